package reduce_test

import (
	"slices"
	"testing"

	"example.com/rostrum/dag"
	"example.com/rostrum/dag/reduce"
	"example.com/rostrum/internal/testing/expect"
)

func implied(t *testing.T, needs [][]int) [][]int {
	t.Helper()
	g, err := dag.New(needs)
	expect.NoError(t, err)
	return reduce.Implied(g)
}

func TestOnlyShortcutsAreImplied(t *testing.T) {
	// A diamond from 4 to 1, whose end also needs its start, and 0, which needs all four.
	got := implied(t, [][]int{{4, 3, 2, 1}, {2, 3, 4}, {4}, {4}, {}})
	if want := [][]int{{2, 3, 4}, {4}, {}, {}, {}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Each node needs those just before it, so the number of paths is exponential.
func TestBounds(t *testing.T) {
	for _, c := range []struct{ nodes, reach, want int }{{500, 4, 3}, {501, 2, 0}, {500, 5, 0}, {100_000, 4, 0}} {
		needs := make([][]int, c.nodes)
		for i := range needs {
			for need := max(0, i-c.reach); need < i; need++ {
				needs[i] = append(needs[i], need)
			}
		}
		if got := implied(t, needs)[c.nodes-1]; len(got) != c.want {
			t.Errorf("the last of %d nodes that each need %d has %v implied, want %d", c.nodes, c.reach, got, c.want)
		}
	}
}
