package engine

import (
	"encoding/json"
	"fmt"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
)

func checkOutput(m *cost.Meter, schema *plan.Schema, output *plan.Value) error {
	if err := schema.CheckValue(m, output); err != nil {
		return fmt.Errorf("the output doesn't fit its schema: %w", err)
	}
	return nil
}

// accept takes what a task produced: a row's output that fits its schema, a review's verdict or
// a consulted role's answer. If a verdict is unfit, it emits nothing and says why.
func (d *decision) accept(t *task, end event.Report, output json.RawMessage) error {
	w := t.row
	if t.asker != nil {
		d.consultAnswered(t, end, output)
		return nil
	}
	if t.review > 0 {
		verdict, err := reviews.ParseVerdict(output)
		if err != nil {
			return fmt.Errorf("unreadable verdict: %w", err)
		}
		d.judge(t, end, verdict)
		return nil
	}
	d.acceptOutput(w, end, d.outputValue(output))
	return nil
}

func (d *decision) acceptOutput(w *row, end event.Report, output *ledger.Value) {
	if len(w.def.Reviews) == 0 {
		d.succeed(w, event.StepSucceeded(end, output))
	} else {
		d.emit(event.StepProposed(end, output))
	}
}

// judge records a verdict, and acts on the round's outcome.
func (d *decision) judge(t *task, end event.Report, v reviews.Verdict) {
	w := t.row
	var findings *ledger.Value
	if !v.Approved || len(v.Findings) > 0 {
		findings = d.value(jsonv.Must(append([]reviews.Finding{}, v.Findings...)))
	}
	d.emit(event.Verdict(end, v.Approved, w.rounds.Candidate.Output, w.work.commit, findings))

	switch w.rounds.Outcome() {
	case reviews.Open:
	case reviews.Accepted:
		d.acceptCandidate(w, "")
	case reviews.Rework:
		d.emit(event.StepSentBack(w.id, w.rounds.Number()))
	case reviews.Escalated:
		text := fmt.Sprintf("The output of %s was %s\nAccept it all the same?", w.id, clip(w.rejection()))
		d.ask(&w.work, w.work.noReport(), afterRejection, text)
	case reviews.Rejected:
		d.fail(w, w.rejection())
	}
}

func (d *decision) acceptCandidate(w *row, actor string) {
	at, commit := w.work.latest(), w.work.commit
	at.Actor = actor
	if len(w.work.merge) > 0 {
		commit = "" // its children's commits count too, and naming its own would drop them
	}
	d.succeed(w, event.StepAccepted(at, w.rounds.Candidate.Output, commit))
}

// propose folds step.proposed.
func (w *row) propose(output *ledger.Value) {
	w.work.dropCheckpoints()
	w.proposed = w.work.committed()
	w.work.setState(idle)
	if w.rounds == nil {
		w.rounds = reviews.NewRounds(reviews.Rules{Needs: w.def.ReviewNeeds(), MaxReworks: w.def.MaxReworks, Escalate: w.def.OnRejected == plan.Ask})
		w.reviews = make([]task, len(w.def.Reviews))
		for i, def := range w.def.Reviews {
			w.reviews[i] = newTask(w, i+1, def.Retries)
		}
	}
	w.stage, w.err = reviewing, ""
	w.startReviews(w.rounds.Propose(output))
}

func (w *row) startReviews(which []int) {
	for _, i := range which {
		w.reviews[i].schedule()
	}
}

// applyAuthor notes work that an agent did. Only executors know a role's kind,
// but every agent and coding CLI records its calls to a model.
func (t *task) applyAuthor(e *ledger.Event) {
	w := t.row
	if t.own() && (e.Type == ledger.ModelCalled || e.Data.ByAgent) {
		w.byAgent, w.run.byAgent = true, true
	}
}

// feedback reads the findings against an output.
func (w *row) feedback(work reviews.Work) []reviews.Feedback {
	var all []reviews.Feedback
	for i, findings := range work.Findings {
		if findings != nil {
			f := reviews.Feedback{Review: w.def.Reviews[i].ID}
			must(0, json.Unmarshal(w.run.load(findings), &f.Findings))
			all = append(all, f)
		}
	}
	return all
}

func (w *row) rejection() string { return w.rounds.Rejection(w.feedback(w.rounds.Candidate)) }

// findings are those that a rework must answer, for a step that has no handler to give them to.
func (w *row) findings() string {
	if w.rounds == nil {
		return ""
	}
	return reviews.Lines(w.feedback(w.rounds.Previous))
}
