//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

var (
	seed   = flag.Uint64("seed", 0, "choose the faults and the load with this seed (default: a random one)")
	faults = flag.Int("faults", 200, "go on until there have been this many, and one of every kind")
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(rand.Uint32()) + 1
	}
	t.Logf("seed %d: -seed repeats the order of the faults and of each client's plans, but not their timing", *seed)
	c := startCluster(t)
	l := startLoad(c, *seed)

	began := time.Now()
	s := newInjector(c)
	stopWatching := c.watchWants()
	s.injectAll(*seed, *faults)
	wants := stopWatching()
	healed := time.Now()
	s.report(healed.Sub(began))

	l.finish()
	t.Logf("every run had ended %.1f s after the last fault was mended", time.Since(healed).Seconds())
	c.awaitIdle()
	reportStalls(t, auditAll(c, l), wants)
	c.checkAlive()
}

const (
	takeoverSamples = 5
	takeoverLimit   = 10 * time.Second
)

// TestTakeoverTime has one fault at a time and no load, so that it times nothing else.
func TestTakeoverTime(t *testing.T) {
	r := rig.New(t)
	var urls []string
	for _, n := range r.Cluster() {
		urls = append(urls, n.URL())
	}
	start := func() *rig.Process { return r.Replica(strings.Join(urls, ",")).AwaitReady() }
	owner := start()
	for _, signal := range []struct {
		action
		syscall.Signal
	}{{kill, syscall.SIGKILL}, {freeze, syscall.SIGSTOP}, {terminate, syscall.SIGTERM}} {
		var took []time.Duration
		for i := range takeoverSamples {
			standby := start()
			if !owner.Owns() || standby.Owns() {
				t.Fatal("the ownership moved with no fault")
			}
			api := standby.Client(rig.AdminToken)
			began := time.Now()
			owner.Signal(signal.Signal)
			// Only now, or the write could be one that a stopping owner still took.
			r.Until("the standby to take over", standby.Owns)
			_, err := api.Submit(t.Context(), client.Submission{Plan: []byte("steps: [{id: a, role: echo}]"), Key: fmt.Sprint(signal.action, i)})
			expect.NoError(t, err)
			took = append(took, time.Since(began).Round(time.Millisecond))
			switch signal.action {
			case terminate:
				owner.Exits(0)
			case freeze:
				owner.Kill()
			}
			owner = standby
		}
		slices.Sort(took)
		t.Logf("from %s to the standby's first acknowledged write: median %s, of %v", signal.action, took[len(took)/2], took)
		if slowest := slices.Max(took); slowest > takeoverLimit {
			t.Errorf("a takeover after %s took %s, and may take %s", signal.action, slowest, takeoverLimit)
		}
	}
}
