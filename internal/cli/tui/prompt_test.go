package tui

import (
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"

	"example.com/rostrum/runs"
)

var (
	question = runs.Question{ID: "r-1", Run: "r", Kind: runs.KindQuestion}
	approval = runs.Question{ID: "r-2", Run: "r", Kind: runs.KindApproval}
)

// sends types text and Enter, and reports whether that sent a reply.
func (p *prompt) sends(text string) bool {
	p.insert(text)
	return p.press(tea.KeyPressMsg{Code: tea.KeyEnter}) != nil
}

func TestKeysForOneQuestionDoNotApproveTheNext(t *testing.T) {
	f := frame{snapshot: largeRun(), width: 80}
	for how, closeFirst := range map[string]func(*prompt){
		"here":      func(p *prompt) { p.finishReply(replied{question: "r-1"}) },
		"elsewhere": func(p *prompt) { p.setOpen([]runs.Question{approval}) },
	} {
		for kind, typed := range map[runs.QuestionKind]string{runs.KindQuestion: "Tuesda", runs.KindApproval: ""} {
			synctest.Test(t, func(t *testing.T) {
				p := new(prompt)
				p.setOpen([]runs.Question{{ID: "r-1", Run: "r", Kind: kind}, approval})
				p.insert(typed)
				closeFirst(p)
				for range 2 { // each key starts the wait again
					time.Sleep(keyGap - time.Millisecond)
					if lines, _ := p.panel(f, 20, true); len(lines) > 0 || p.sends("y") {
						t.Errorf("just after a %s was settled %s, the next was shown or approved: %q", kind, how, lines)
					}
				}
				time.Sleep(keyGap)
				if lines, _ := p.panel(f, 20, true); len(lines) == 0 || !p.sends("y") {
					t.Errorf("after a %s that was settled %s, the next question can't be approved", kind, how)
				}
			})
		}
	}
}

func TestTabKeepsWhatWasTypedButForAnApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(prompt)
		p.setOpen([]runs.Question{question, approval})
		for _, text := range []string{"Tuesday", "y"} {
			p.insert(text)
			p.press(tea.KeyPressMsg{Code: tea.KeyTab})
		}
		if string(p.typed) != "Tuesday" {
			t.Errorf("back at the first question, the answer is %q", string(p.typed))
		}
		p.finishReply(replied{question: question.ID})
		time.Sleep(keyGap)
		if p.sends("") {
			t.Error("a second Enter approved the next question")
		}
	})
}

func TestASecondEnterDoesNotRejectWithoutANote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(prompt)
		p.setOpen([]runs.Question{approval})
		if p.sends("n") || p.sends("") {
			t.Error("the rejection was sent")
		}
		time.Sleep(keyGap)
		if !p.sends("") {
			t.Error("a later Enter did not send it")
		}
	})
}
