package engine

import (
	"encoding/json"
	"fmt"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
)

// accept takes what a task produced, and records it in e: a row's output, or a
// review's verdict. If that is unfit, it emits nothing and says why.
func (d *decision) accept(t *task, e ledger.Event, output json.RawMessage) error {
	w := t.row
	if t.asker != nil {
		d.advise(t, e, output)
		return nil
	}
	if t.review > 0 {
		verdict, err := reviews.ParseVerdict(output)
		if err != nil {
			return fmt.Errorf("unreadable verdict: %w", err)
		}
		d.judge(t, e, verdict)
		return nil
	}
	if err := w.def.Output.Check(output); err != nil {
		return fmt.Errorf("the output doesn't fit its schema: %w", err)
	}
	e.Data.Output = d.value(output)
	if len(w.def.Reviews) == 0 {
		d.succeed(w, e)
		return nil
	}
	e.Type, e.Data.Digest = ledger.StepProposed, e.Data.Output.Digest()
	d.emit(e)
	return nil
}

// followAuthor notes work that an agent did. Only executors know a role's kind,
// but every agent and coding CLI records its calls to a model.
func (t *task) followAuthor(e *ledger.Event) {
	w := t.row
	if t.own() && (e.Type == ledger.ModelCalled || e.Data.ByAgent) {
		w.byAgent, w.run.byAgent = true, true
	}
}

// judge records a verdict, and ends the round if it was the last.
func (d *decision) judge(t *task, e ledger.Event, v reviews.Verdict) {
	w, j := t.row, t.row.judgement
	e.Type, e.Data.Digest, e.Data.Commit = ledger.ReviewRejected, j.candidate.Digest(), w.work.commit
	if v.Approved {
		e.Type = ledger.ReviewApproved
	}
	if !v.Approved || len(v.Findings) > 0 {
		e.Data.Findings = d.value(jsonv.Must(append([]reviews.Finding{}, v.Findings...)))
	}
	d.emit(e)

	switch j.round.Outcome(j.reworks.Left()) {
	case reviews.Open: // other reviews have yet to give their verdicts
	case reviews.Accepted:
		d.acceptCandidate(w, "")
	case reviews.Rework:
		d.emit(ledger.Event{Type: ledger.StepSentBack, Step: w.id, Round: w.round()})
	case reviews.Exhausted:
		if w.def.OnRejected != plan.Ask {
			d.fail(w, w.rejection())
			return
		}
		text := fmt.Sprintf("The output of %s was %s\nAccept it all the same?", w.id, clip(w.rejection()))
		d.ask(&w.work, w.work.event(""), afterRejection, text)
	}
}

func (d *decision) acceptCandidate(w *row, actor string) {
	e := w.work.event("")
	e.Actor, e.Data = actor, ledger.Data{Output: w.judgement.candidate, Digest: w.judgement.candidate.Digest()}
	if len(w.work.merge) == 0 {
		e.Data.Commit = w.work.commit
	}
	d.succeed(w, e)
}

// rejection says why the last round failed.
func (w *row) rejection() string {
	var parts []string
	for _, f := range w.feedback(w.judgement.rejected) {
		part := f.Review
		if len(f.Findings) > 0 {
			part += ": " + f.Findings[0].Text
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("rejected in round %d, with no rework left, by %s", w.round(), strings.Join(parts, "; "))
}

// findings are those that a rework must answer, a line each, for a step that has no handler to give them to.
func (w *row) findings() (text string) {
	if w.judgement == nil {
		return ""
	}
	for _, f := range w.feedback(w.judgement.feedback) {
		for _, finding := range f.Findings {
			text += "\nReview " + f.Review + " sent the last answer back: " + finding.Text
		}
	}
	return text
}
