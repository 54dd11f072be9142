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
