//go:build slow

package e2e

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func TestARunPrintsAnOutputPastTheLimitOfOneValue(t *testing.T) {
	r := parallelRig(t)
	r.ExitTimeout = rig.HeavyTimeout
	plan := r.Write("plan.yaml", `
steps: [{id: each, for_each: [1, 2, 3, 4, 5, 6, 7, 8, 9], run: head -c 8000000 /dev/zero | tr '\0' x}]
output: ${{ steps.each.output }}`)
	item := `"` + strings.Repeat("x", 8_000_000) + `"`
	list := "[" + strings.Repeat(item+",", 8) + item + "]\n"
	for _, command := range [][]string{{"run", plan}, {"output", "@latest"}, {"retry", "@latest"}} {
		if got := r.Do(0, command...).Stdout(); got != list {
			t.Errorf("%s printed %d bytes: %.100s", command[0], len(got), got)
		}
	}
	if run := rig.JSON[runs.Run](r.Do(0, "status", "@latest", "--json")); string(run.Output) != "null" || run.OutputBytes != len(list)-1 {
		t.Errorf("status has %d bytes of output, and says that there are %d", len(run.Output), run.OutputBytes)
	}
}
