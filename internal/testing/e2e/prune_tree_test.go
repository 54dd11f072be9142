package e2e

import (
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func TestPruneTakesOnlyWholeFinishedTrees(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	const child = "{id: a, plan: {steps: [{id: b, plan: {steps: []}}]}}"
	tree := func(steps string) (root, child string) {
		root = r.Submit("steps: [" + steps + "]")
		return root, rig.JSON[runs.Run](r.Do(0, "status", root, "--json")).Steps[0].Children[0]
	}
	named, namedChild := tree(child)
	aged, agedChild := tree(child)
	_, liveChild := tree(child + ", {id: wait, ask: Go on}")

	r.Do(2, "prune", namedChild).Says("prune run " + named)
	for _, c := range []struct {
		args        []string
		root, child string
	}{{[]string{named}, named, namedChild}, {[]string{"--older-than", "1ms"}, aged, agedChild}} {
		gone := strings.Fields(r.Do(0, append([]string{"prune"}, c.args...)...).Stdout())
		if len(gone) != 3 || gone[0] != c.root || !slices.Contains(gone, c.child) {
			t.Errorf("prune %v removed %v, want %s, %s and its child", c.args, gone, c.root, c.child)
		}
		r.Do(2, "status", c.child)
	}
	r.Do(0, "verify", liveChild)
}
