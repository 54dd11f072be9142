package inspect

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestStepTableFoldsALargeFanOutAndSumsItsCost(t *testing.T) {
	steps := []runs.Step{{ID: "each", Status: runs.Running}}
	for i := range 20 {
		item := runs.Step{ID: fmt.Sprintf("each[%d]", i), Status: runs.Succeeded, Attempts: 1, Usage: ledger.Usage{USD: 0.25}}
		item.Budgets.Questions.Allowed = 3
		switch {
		case i == 3:
			item.Status, item.Error = runs.Failed, "no luck"
		case i >= 10:
			item = runs.Step{ID: item.ID, Status: runs.Queued, WaitingFor: "a slot"}
		}
		steps = append(steps, item)
	}
	steps = append(steps, runs.Step{ID: "eachother", Status: runs.Pending})
	shown := func(fold bool) string {
		var out strings.Builder
		stepTable(&out, steps, fold)
		return regexp.MustCompile(" +").ReplaceAllString(out.String(), " ")
	}
	const want = `STEP STATUS ATTEMPTS COST DETAIL
each running 0 $2.5000 items: 9 succeeded, 1 failed, 10 queued
each[3] failed 1 $0.2500 no luck
each[10] queued 0 a slot
eachother pending 0
… and 18 more items, which --all shows
`
	if got := shown(true); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := shown(false); strings.Count(got, "each[") != 20 || strings.Count(got, "3/3 left") != 10 {
		t.Errorf("unfolded, it is\n%s", got)
	}
}

func TestStepTableOfNoStepsHasNoHeader(t *testing.T) {
	var out strings.Builder
	if stepTable(&out, nil, false); out.Len() > 0 {
		t.Errorf("got %q", out.String())
	}
}
