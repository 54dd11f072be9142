package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 400, "how many random histories to try")

// TestRandomHistories injects faults, heals them, and demands that every run
// ends. To repeat one history, use -run 'TestRandomHistories/^SEED$'.
func TestRandomHistories(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestSameInputsGiveSameBatches(t *testing.T) {
	for seed := range *seeds / 8 {
		if first, second := simulate(t, seed), simulate(t, seed); !slices.Equal(first, second) {
			t.Fatalf("seed %d gave two different histories", seed)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
