package show

import (
	"strings"
	"testing"

	"example.com/rostrum/runs"
)

func TestReusedStepsAreCountedOnlyIfTheStepsAreKnown(t *testing.T) {
	for want, steps := range map[string][]runs.Step{"A retry of run old": nil, "A retry of run old, with 1 step reused": {{Reused: true}, {}}} {
		if got := Headline(&runs.Run{Status: runs.Running, RetryOf: "old", Steps: steps}); !strings.HasSuffix(got, want) {
			t.Errorf("%q doesn't end with %q", got, want)
		}
	}
}
