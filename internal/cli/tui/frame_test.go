package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func words(lines []string) string {
	for i := range lines {
		lines[i] = strings.Join(strings.Fields(lines[i]), " ")
	}
	return strings.Join(lines, "\n")
}

func TestFrameFoldsItemsInDependencyOrder(t *testing.T) {
	p, err := plan.Parse("plan.yaml", []byte(`steps: [{id: sum, needs: each, run: x}, {id: each, for_each: [1], run: x}]`))
	expect.NoError(t, err)
	run := &runs.Run{
		ID: "r", Status: runs.Running, Limits: runs.Limits{USD: 2}, Usage: ledger.Usage{USD: 0.5, InputTokens: 1000, OutputTokens: 500},
		Steps: []runs.Step{
			{ID: "sum", Role: "shell", Status: runs.Pending, WaitingFor: "needs each"},
			{ID: "each", Role: "shell", Status: runs.Running},
			{ID: "each[0]", Role: "shell", Status: runs.Succeeded},
			{ID: "each[1]", Role: "shell", Status: runs.Failed, Attempts: 2, Error: "no\x1b[2J\nluck", Usage: ledger.Usage{USD: 0.5}},
			{ID: "each[2]", Role: "shell", Status: runs.Queued},
		},
	}
	f := frame{snapshot: newSnapshot(run, nil, dependencyOrder(p), nil), width: 100}
	want := `running run r
█████▒▒▒▒▒░░░░░░░░░░ 2/4 1 failed, 1 queued, 1 pending
Cost $0.5000 of $2 (25%), tokens 1.5k
STEP STATUS ROLE ATTEMPT TIME COST DETAIL
each running shell $0.5000 ███▒▒▒▒░░░░ 2/3 1 failed, 1 queued
each[1] failed shell 2 $0.5000 no luck
sum pending shell needs each`
	if got := words(append(f.header(), f.table(10)...)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestARowSaysWhatItsStepWaitsFor(t *testing.T) {
	now := time.Now()
	p := poller{failures: map[string]failure{}}
	p.see(&ledger.Event{Type: ledger.AttemptFailed, Step: "a", Data: ledger.Data{Error: "no luck"}})
	p.see(&ledger.Event{Type: ledger.RetryScheduled, Step: "a", Data: ledger.Data{Due: now.Add(3 * time.Second)}})
	for kind, want := range map[runs.WaitKind]string{
		runs.WaitRetry: "retry in 3s: no luck", runs.WaitPerson: "needs you: for some-long-id", runs.WaitNeeds: "for …long-id", runs.WaitSlot: "for some-long-id",
	} {
		run := &runs.Run{Steps: []runs.Step{{ID: "a", Status: runs.Waiting, Wait: runs.Wait{Kind: kind}, WaitingFor: "for some-long-id"}}}
		f := frame{snapshot: p.snapshot(run, nil), now: now}
		if got := f.detail(f.rows[0], 12); got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}

// largeRun has 10,000 steps: 100 failures, and at the very end one that runs and one that asks.
func largeRun() *snapshot {
	run := &runs.Run{ID: "r", Name: strings.Repeat("潮", 90), Status: runs.Running, Steps: make([]runs.Step, 10_000)}
	for i := range run.Steps {
		run.Steps[i] = runs.Step{ID: fmt.Sprint("s", i), Status: runs.Succeeded}
		if i%100 == 50 {
			run.Steps[i].Status = runs.Failed
		}
	}
	run.Steps[9998].Status, run.Steps[9998].Doing = runs.Running, "thinking"
	run.Steps[9999].Status = runs.Waiting
	ask := runs.Question{ID: "r-1", Run: "r", Step: "s9999", Kind: runs.KindApproval, Text: "Go?", Candidate: []byte(`"` + strings.Repeat(`潮 line\n`, 200) + `"`)}
	return newSnapshot(run, []runs.Question{ask}, nil, nil)
}

func TestScarceRowsGoToPeopleFailuresAndWork(t *testing.T) {
	want := `STEP STATUS ROLE ATTEMPT TIME DETAIL
s50 failed
s150 failed
s9998 running thinking
s9999 waiting needs you: Go?
… and 9996 more: 98 failed, 9898 succeeded`
	if got := words(frame{snapshot: largeRun(), width: 80}.table(6)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestViewFitsAnyTerminal(t *testing.T) {
	m := &model{snapshot: largeRun(), paint: true, keys: true}
	m.Update(readyMsg{})
	m.Update(tea.PasteMsg{Content: strings.Repeat("潮\n", 100)})
	for _, width := range []int{2, 10, 40, 80, 200} {
		for _, height := range []int{1, 3, 8, 24, 60} {
			m.Update(tea.WindowSizeMsg{Width: width, Height: height})
			lines := strings.Split(m.View().Content, "\n")
			if len(lines) > height {
				t.Errorf("%d lines at %dx%d", len(lines), width, height)
			}
			for _, line := range lines {
				if ansi.StringWidth(line) >= width {
					t.Errorf("%q at %dx%d", line, width, height)
				}
			}
		}
	}
}

func BenchmarkFrameOf10000Steps(b *testing.B) {
	m := &model{snapshot: largeRun(), paint: true, width: 120, height: 40}
	for b.Loop() {
		m.View()
	}
}

func TestAWaitForAProviderLeavesRoomForItsWords(t *testing.T) {
	now := time.Now().UTC()
	wait := runs.Wait{Kind: runs.WaitProvider, Until: now.Add(time.Minute)}
	step := runs.Step{ID: "a", Status: runs.Waiting, Wait: wait, WaitingFor: "the next try, at " + wait.Until.Format(time.RFC3339) + ": HTTP 503"}
	f := frame{snapshot: new(poller).snapshot(&runs.Run{Steps: []runs.Step{step}}, nil), now: now}
	if got, want := f.detail(f.rows[0], 40), "next try in 1m0s: HTTP 503"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFrameSaysWhatAnUnattendedRunWaitsFor(t *testing.T) {
	now := time.Now()
	waiting := func(id string, kind runs.WaitKind, name string, left time.Duration) runs.Step {
		return runs.Step{ID: id, Status: runs.Waiting, Wait: runs.Wait{Kind: kind, Name: name, Until: now.Add(left)}}
	}
	run := &runs.Run{ID: "r", Name: "job", Title: "Fix\x1b[2J\nit", Status: runs.Running, Steps: []runs.Step{
		waiting("a", runs.WaitSleep, "", 3*time.Second), waiting("b", runs.WaitSignal, "ci", time.Hour),
		waiting("c", runs.WaitSignal, "ci", time.Minute), waiting("d", runs.WaitBudget, "web", 49*time.Hour),
	}}
	f := frame{snapshot: newSnapshot(run, nil, nil, nil), width: 100, now: now}
	expect.Equal(t, words(append(f.header(), f.table(10)...)), `Fix it running run r
░░░░░░░░░░░░░░░░░░░░ 0/4 4 waiting
Send: orchestrator signal r ci VALUE
STEP STATUS ROLE ATTEMPT TIME DETAIL
a waiting wakes in 3s
b waiting the signal ci, 1h00m left
c waiting the signal ci, 1m00s left
d waiting budget web: 2d01h, or until raised`)
	f.snapshot = newSnapshot(&runs.Run{ID: "r", Status: runs.Queued, Reason: `it waits for the key "db"`}, nil, nil, nil)
	expect.Has(t, words(f.header()), "queued run r", `the key "db"`)
}
