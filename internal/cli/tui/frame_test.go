package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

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
	if err != nil {
		t.Fatal(err)
	}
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

// crowd has 10,000 steps: 100 failures, and at the very end one that runs and one that asks.
func crowd() *snapshot {
	run := &runs.Run{ID: "r", Name: strings.Repeat("潮", 90), Status: runs.Running, Steps: make([]runs.Step, 10_000)}
	for i := range run.Steps {
		if run.Steps[i] = (runs.Step{ID: fmt.Sprint("s", i), Status: runs.Succeeded}); i%100 == 50 {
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
	if got := words(frame{snapshot: crowd(), width: 80}.table(6)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestViewFitsAnyTerminal(t *testing.T) {
	m := &model{snapshot: crowd(), paint: true, keys: true}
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

func TestTypingDoesNotSpillIntoTheNextQuestion(t *testing.T) {
	p := new(prompt)
	open := []runs.Question{{ID: "r-1", Kind: runs.KindQuestion}, {ID: "r-2", Kind: runs.KindApproval}}
	p.offer(open)
	p.insert("Tuesda")
	p.offer(open[1:])
	p.insert("y")
	if p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) != nil {
		t.Error("the end of an answer approved the next question")
	}
	p.deaf = p.deaf.Add(-time.Minute)
	if p.insert("y"); p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) == nil {
		t.Error("an approval was not sent")
	}
}

func TestTabKeepsWhatWasTypedButForAnApproval(t *testing.T) {
	p := new(prompt)
	p.offer([]runs.Question{{ID: "r-1", Kind: runs.KindQuestion}, {ID: "r-2", Kind: runs.KindApproval}})
	tab := tea.KeyPressMsg{Code: tea.KeyTab}
	p.insert("Tuesday")
	p.press(tab)
	p.insert("y")
	if p.press(tab); string(p.typed) != "Tuesday" {
		t.Errorf("back at the first question, the answer is %q", string(p.typed))
	}
	p.settle(replied{question: "r-1"})
	if p.deaf = p.deaf.Add(-time.Minute); p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) != nil {
		t.Error("a second Enter approved the next question")
	}
}

func TestKeysForOneQuestionDoNotApproveTheNext(t *testing.T) {
	open := []runs.Question{{ID: "r-1", Run: "r", Kind: runs.KindApproval}, {ID: "r-2", Run: "r", Kind: runs.KindApproval}}
	f := frame{snapshot: crowd(), width: 80}
	for how, closeFirst := range map[string]func(*prompt){
		"here":      func(p *prompt) { p.settle(replied{question: "r-1"}) },
		"elsewhere": func(p *prompt) { p.offer(open[1:]) },
	} {
		p := new(prompt)
		p.offer(open)
		closeFirst(p)
		if p.insert("y"); p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) != nil {
			t.Errorf("keys for a question that was settled %s approved the next", how)
		}
		if lines, _ := p.panel(f, 20, true); len(lines) > 0 {
			t.Errorf("it asks while it takes no keys: %q", lines)
		}
		p.deaf = p.deaf.Add(-time.Minute)
		lines, _ := p.panel(f, 20, true)
		if p.insert("y"); len(lines) == 0 || p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) == nil {
			t.Errorf("after one that was settled %s, the next question can't be approved", how)
		}
	}
}

func TestASecondEnterDoesNotRejectWithoutANote(t *testing.T) {
	p, enter := new(prompt), tea.KeyPressMsg{Code: tea.KeyEnter}
	p.offer([]runs.Question{{ID: "r-1", Kind: runs.KindApproval}})
	p.insert("n")
	if p.press(enter); p.press(enter) != nil {
		t.Error("the rejection was sent")
	}
	if p.entered = p.entered.Add(-time.Minute); p.press(enter) == nil {
		t.Error("a later Enter did not send it")
	}
}

func BenchmarkFrameOf10000Steps(b *testing.B) {
	m := &model{snapshot: crowd(), paint: true, width: 120, height: 40}
	for b.Loop() {
		m.View()
	}
}
