package sim_test

import (
	"bytes"
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/internal/testing/sim"
)

var (
	seeds = flag.Int64("seeds", optional.Seeds, "how many seeds to simulate, from 0")
	seed  = flag.Int64("seed", -1, "simulate only this seed, and print its trace")
)

// With fewer seeds than this, a rare effect may fairly be missing.
const enoughSeeds = 300

func TestSeeds(t *testing.T) {
	if *seed >= 0 {
		_, err := sim.Run(uint64(*seed), os.Stdout)
		expect.NoError(t, err)
		return
	}
	total := simulate(t, *seeds)
	if t.Failed() {
		return
	}
	t.Logf("%d seeds, %d steps, %s of simulated time", *seeds, total.Steps, total.Elapsed)
	for _, kind := range slices.Concat(sim.Faults, sim.Effects) {
		t.Logf("%9d  %s", total.Tally[kind], kind)
		if total.Tally[kind] == 0 && *seeds >= enoughSeeds {
			t.Errorf("no seed saw this, so the simulation has gone soft: %s", kind)
		}
	}
}

// simulate shares the seeds among the cores, and starts no more after a breach.
func simulate(t *testing.T, seeds int64) sim.Result {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
		mu      sync.Mutex
		total   = sim.Result{Tally: sim.Tally{}}
	)
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // a seed makes much garbage, and keeps a few megabytes
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < seeds && !t.Failed(); n = next.Add(1) - 1 {
				result, err := sim.Run(uint64(n), nil)
				if err != nil {
					t.Errorf("seed %d breaks an invariant %v\nto trace it: go test ./internal/testing/sim -seed %[1]d", n, err)
				}
				mu.Lock()
				total.Steps, total.Elapsed = total.Steps+result.Steps, total.Elapsed+result.Elapsed
				for kind, count := range result.Tally {
					total.Tally[kind] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return total
}

func TestSeedRepeatsExactly(t *testing.T) {
	if *seed >= 0 {
		t.Skip("one seed was asked for")
	}
	for n := range uint64(optional.Seeds / 20) {
		var first, second bytes.Buffer
		traced, _ := sim.Run(n, &first)
		_, _ = sim.Run(n, &second)
		untraced, _ := sim.Run(n, nil)
		if !bytes.Equal(first.Bytes(), second.Bytes()) || traced.Steps != untraced.Steps {
			t.Fatalf("seed %d gave two different histories", n)
		}
	}
}
