package audit

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// The ledger has no list of its types, so this reads their declarations.
func TestEveryTypeOfEventHasASentence(t *testing.T) {
	var source []byte
	files, _ := filepath.Glob("../../../../ledger/*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		expect.NoError(t, err)
		source = append(source, text...)
	}
	declared := regexp.MustCompile(` Type = "(.+?)"`).FindAllSubmatch(source, -1)
	if len(declared) != len(predicates) {
		t.Errorf("%d types are declared, and %d have a sentence", len(declared), len(predicates))
	}
	for _, kind := range declared {
		if predicates[ledger.Type(kind[1])] == "" {
			t.Errorf("%s has no sentence", kind[1])
		}
	}
}

func TestAFilterDoesNotChangeHowLongAStepTook(t *testing.T) {
	began := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	events := []*ledger.Event{
		{Time: began, Type: ledger.StepStarted, Step: "a"},
		{Time: began.Add(time.Minute), Type: ledger.StepStarted, Step: "a"},
		{Time: began.Add(70 * time.Second), Type: ledger.StepSucceeded, Step: "a"},
	}
	var out strings.Builder
	found := survey{filter: &eventFilter{Filter: ledger.Filter{Since: began.Add(time.Second)}}}
	for _, e := range events {
		found.add(e)
	}
	story := newStory(&out, found.columns)
	for _, e := range events {
		story.add(e, found.filter.Matches(e))
	}
	if story := out.String(); !strings.Contains(story, "a succeeded after 1m10s") || strings.Count(story, "step.started") != 1 {
		t.Errorf("the story is:\n%s", story)
	}
}

func TestOnlyAnApprovalIsToldAsRejected(t *testing.T) {
	for kind, want := range map[string]string{"approval": "a got its reply to r-1: rejected", "question": "a got its reply to r-1: false"} {
		data := ledger.Data{Question: "r-1", Kind: kind, Answer: &ledger.Value{JSON: []byte("false")}}
		if got := sentence(&ledger.Event{Type: ledger.QuestionAnswered, Step: "a", Data: data}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWaitsAreToldWithWhatTheyWaitFor(t *testing.T) {
	at := time.Date(2030, 1, 1, 12, 0, 0, 0, time.Local)
	for want, e := range map[string]ledger.Event{
		"a began to sleep for 1h0m0s, until 2030-01-01 13:00:00": {Type: ledger.StepSleeping, Step: "a", Data: ledger.Data{Due: at.Add(time.Hour)}},
		"a began to wait for signal ci":                          {Type: ledger.SignalAwaited, Step: "a", Data: ledger.Data{Name: "ci"}},
		"The run was sent signal 1, ci: true; by bot": {
			Type: ledger.SignalReceived, Actor: "bot", Data: ledger.Data{Name: "ci", Signal: 1, Output: &ledger.Value{JSON: []byte("true")}},
		},
		"The run gave signal 1, ci, to step a of run c": {Type: ledger.SignalTaken, Data: ledger.Data{Name: "ci", Signal: 1, Note: "a", Child: "c"}},
		`The run asked for key "db", which 2 may hold`:  {Type: ledger.KeyAwaited, Data: ledger.Data{Name: "db", Limit: 2}},
		"a handed back attempt 1, to wait for budget web, whose period ends in 1h0m0s": {
			Type: ledger.AttemptReleased, Step: "a", Attempt: 1, Data: ledger.Data{Kind: "budget", Name: "web", Due: at.Add(time.Hour)},
		},
		`A run of job was submitted: titled "Fix it"; from revision 2 of stored plan job; labelled a=b; with priority -1`: {
			Type: ledger.RunSubmitted, Data: ledger.Data{
				Name: "job", Title: "Fix it", Labels: map[string]string{"a": "b"}, Priority: -1, Trigger: &ledger.Trigger{Plan: "job", Revision: 2, Kind: ledger.ByHand},
			},
		},
	} {
		e.Time = at
		expect.Equal(t, sentence(&e), want)
	}
}
