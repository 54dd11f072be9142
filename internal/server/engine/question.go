package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Why a question was asked, as the ledger has it. That decides what its answer does.
const (
	byPlan         = "plan"     // an ask step or review
	byHandler      = "handler"  // an attempt ended by asking
	forApproval    = "approval" // an attempt ended by asking for approval
	afterLoss      = "lost"     // on_lost
	afterRestore   = "restored" // on_lost, for what may have run since a backup
	afterRejection = "rejected" // on_rejected
)

const maxNote = 64 << 10

type question struct {
	task   *task
	number int
	kind   runs.QuestionKind
	reason string
	text   *ledger.Value
	// original is the text before a role passed it on, if one has.
	original *ledger.Value
	asked    time.Time
	// withRole says that questions.role has it, and no person need look yet.
	withRole bool
	inboxes  []*Inbox // that have it, once it is listed
}

// A question's id starts with its run's, so it can be found with no index.
func questionID(run string, number int) string { return run + "-" + strconv.Itoa(number) }

func (q *question) id() string { return questionID(q.task.row.run.id, q.number) }

func (q *question) named() event.Question { return event.Question{ID: q.id(), Kind: q.kind} }

// candidate is the output that approving q accepts, if any.
func (q *question) candidate() *ledger.Value {
	if w := q.task.row; q.kind == runs.KindApproval && q.reason != forApproval && w.stage == reviewing {
		return w.rounds.Candidate.Output
	}
	return nil
}

func (q *question) schema() json.RawMessage {
	if q.kind == runs.KindQuestion && q.reason == byPlan {
		return q.task.row.def.Output.JSON()
	}
	return nil
}

func (d *decision) askAsPlanned(t *task) {
	text, err := compute(d, &t.jobs, forQuestion, func(m *cost.Meter) (string, error) { return t.work().Ask.Text(t.row.run.scope(m, t.row)) })
	if d.failed(t, "ask: ", err) {
		return
	}
	if t.own() {
		text += t.row.findings()
	}
	d.ask(t, t.noReport(), byPlan, text)
}

func (d *decision) handlerAsks(t *task, end event.Report, r Result) {
	switch {
	case r.Approval:
		d.ask(t, end, forApproval, r.Question)
	case t.asker != nil:
		d.passToPerson(t, end, r.Question, "role "+t.role()+" passed it on")
	case t.row.questions.Left() == 0:
		cause := fmt.Sprintf("one question too many (questions.max is %d): %s", t.row.questions.Allowed, r.Question)
		d.attemptFailed(t, end, failure{cause: cause, permanent: true})
	default:
		d.ask(t, end, byHandler, r.Question)
	}
}

func (d *decision) ask(t *task, at event.Report, reason, text string) {
	q, role := event.Question{ID: questionID(d.id, d.asked+1), Kind: runs.KindApproval}, ""
	switch def := t.row.def; {
	case reason == byHandler:
		q.Kind, role = runs.KindQuestion, def.Questions.Role
	case reason == byPlan && t.review == 0 && !def.Approval:
		q.Kind = runs.KindQuestion
	}
	d.emit(event.QuestionAsked(at, q, reason, d.text(text), role, d.after(t.questionTimeout())))
}

func (t *task) questionTimeout() time.Duration {
	if review := t.reviewDef(); review != nil && review.Kind == plan.KindAsk && review.Timeout > 0 {
		return time.Duration(review.Timeout)
	}
	return time.Duration(t.row.def.Questions.Timeout)
}

func (t *task) openQuestion(e *ledger.Event) {
	r := t.row.run
	r.asked++
	t.setState(asking)
	t.due = e.Data.Due
	t.question = &question{
		task: t, number: r.asked, kind: runs.QuestionKind(e.Data.Kind), reason: e.Data.Reason, text: e.Data.Text, asked: e.Time,
	}
	r.questions[r.asked] = t.question
	if e.Data.Reason == byHandler {
		t.row.questions.Spend()
	}
	if e.Data.Role != "" {
		t.consultRole()
	}
	t.row.started = cmp.Or(t.row.started, e.Time)
}

func (t *task) closeQuestion(e *ledger.Event) {
	q := t.question
	t.setState(idle)
	switch {
	case q.reason == byHandler, q.reason == forApproval:
		t.answers = append(t.answers, answer{q.text, e.Data.Answer, q.original, e.Data.Note, q.reason == forApproval, t.row.rounds.Number()})
		t.schedule()
	case (q.reason == afterLoss || q.reason == afterRestore) && string(e.Data.Answer.JSON) == "true":
		t.row.inDoubt = false
		t.schedule()
	}
}

// OpenQuestion returns the kind and text of a question, or nothing once it is closed.
func (r *Run) OpenQuestion(id string) (kind, text string) {
	if q, _ := r.findQuestion(id, time.Time{}); q != nil {
		_ = r.guard(func() error { kind, text = string(q.kind), r.loadText(q.text); return nil })
	}
	return kind, text
}
