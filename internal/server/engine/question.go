package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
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
	asked  time.Time
	// withRole says that questions.role has it, and no person need look yet.
	withRole bool
}

// A question's id starts with its run's, so it can be found with no index.
func questionID(run string, number int) string { return run + "-" + strconv.Itoa(number) }

func (q *question) id() string { return questionID(q.task.row.run.id, q.number) }

// candidate is the output that approving q accepts, if any.
func (q *question) candidate() *ledger.Value {
	if w := q.task.row; q.kind == runs.KindApproval && q.reason != forApproval && w.stage == reviewing {
		return w.judgement.candidate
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
	text, err := t.ask().Text(d.scope(t.row))
	if err != nil {
		d.failTask(t, "ask: "+err.Error())
		return
	}
	if t.own() {
		text += t.row.findings()
	}
	d.ask(t, t.event(""), byPlan, text)
}

func (d *decision) ask(t *task, e ledger.Event, reason, text string) {
	def, kind := t.row.def, runs.KindApproval
	if reason == byHandler || reason == byPlan && t.review == 0 && !def.Approval {
		kind = runs.KindQuestion
	}
	e.Type = ledger.QuestionAsked
	e.Data.Question, e.Data.Kind, e.Data.Reason, e.Data.Text = questionID(d.id, d.asked+1), string(kind), reason, d.text(text)
	if timeout := t.questionTimeout(); timeout > 0 {
		e.Data.Due = d.now.Add(timeout)
	}
	d.emit(e)
}

func (t *task) questionTimeout() time.Duration {
	if review := t.reviewDef(); review != nil && review.Ask != nil && review.Timeout > 0 {
		return time.Duration(review.Timeout)
	}
	return time.Duration(t.row.def.Questions.Timeout)
}

func (t *task) openQuestion(e *ledger.Event) {
	r := t.row.run
	r.asked++
	t.become(asking)
	t.due = e.Data.Due
	t.question = &question{
		task: t, number: r.asked, kind: runs.QuestionKind(e.Data.Kind), reason: e.Data.Reason, text: e.Data.Text, asked: e.Time,
	}
	if r.questions == nil {
		r.questions = map[int]*question{}
	}
	r.questions[r.asked] = t.question
	if e.Data.Reason == byHandler {
		t.row.questions.Spend()
	}
	if e.Data.Role != "" {
		t.consultRole()
	}
	if t.row.started.IsZero() {
		t.row.started = e.Time
	}
}

func (t *task) closeQuestion(e *ledger.Event) {
	q := t.question
	t.become(idle)
	switch {
	case q.reason == byHandler, q.reason == forApproval:
		t.answers = append(t.answers, answer{q.text, e.Data.Answer, e.Data.Note, q.reason == forApproval})
		t.schedule()
	case (q.reason == afterLoss || q.reason == afterRestore) && string(e.Data.Answer.JSON) == "true":
		t.row.inDoubt = false
		t.schedule()
	}
}

// Reply settles a question. An approval has Approve set; an answer has Value,
// or else Text, which is read by the question's schema.
type Reply struct {
	Question, Actor string
	Value           json.RawMessage
	Text            string
	Approve         *bool
	Note            string
}

// NoQuestion is the refusal of an id that no question has had.
func NoQuestion(id string) error {
	return Refuse(ErrUnknown, "there is no question %.80q; `orchestrator questions` lists the open ones", id)
}

func (r *Run) findQuestion(id string, now time.Time) (*question, error) {
	number, _ := strconv.Atoi(strings.TrimPrefix(id, r.id+"-"))
	q := r.questions[number]
	switch {
	case number < 1 || number > r.asked || id != questionID(r.id, number):
		return nil, NoQuestion(id)
	case q == nil:
		return nil, Refuse(ErrConflict, "question %s is closed: it was already answered, or its step has ended", id)
	case !q.task.due.IsZero() && now.After(q.task.due):
		return nil, Refuse(ErrConflict, "question %s has expired", id)
	}
	return q, nil
}

func (d *decision) reply(r Reply) error {
	q, err := d.findQuestion(r.Question, d.now)
	switch {
	case err != nil:
		return err
	case q.kind == runs.KindApproval && r.Approve == nil:
		return Refuse(ErrInvalid, "question %s is an approval: use approve or reject", r.Question)
	case q.kind == runs.KindQuestion && r.Approve != nil:
		return Refuse(ErrInvalid, "question %s is not an approval: use answer", r.Question)
	case len(r.Note) > maxNote:
		return Refuse(ErrInvalid, "the note is longer than the limit of 64 KiB")
	case r.Approve != nil:
		d.settle(q, r)
		return nil
	}
	return d.answer(q, r)
}

// read gives the value of what a person typed. Where the question offers choices, a
// bare word is one of them or a wrong choice, and never broken JSON.
func (q *question) read(text string) (json.RawMessage, error) {
	value, err := plan.ParseValue(q.schema(), text)
	if err != nil {
		err = fmt.Errorf("it %w", err)
	}
	var offers struct{ Enum []json.RawMessage }
	if json.Unmarshal(q.schema(), &offers) != nil || offers.Enum == nil {
		return value, err
	}
	fits := func(v json.RawMessage) bool { return q.task.row.def.Output.Check(v) == nil }
	if word, bad := schema.FromText(nil, []byte(text)); bad == nil && (err != nil || !fits(value) && fits(word)) {
		return word, nil
	}
	return value, err
}

func (d *decision) answer(q *question, r Reply) error {
	value, err := jsonv.Clean(r.Value)
	if r.Value == nil {
		value, err = q.read(r.Text)
	}
	if err == nil && q.reason == byPlan {
		err = q.task.row.def.Output.Check(value)
	}
	if err != nil {
		return Refuse(ErrInvalid, "the answer doesn't fit, and question %s stays open: %v", r.Question, err)
	}
	e := d.answered(q, r, value, "")
	if q.reason == byPlan {
		must(0, d.accept(q.task, e, value))
	}
	return nil
}

// answered records a reply, and starts the event of what follows from it.
func (d *decision) answered(q *question, r Reply, value json.RawMessage, note string) ledger.Event {
	d.stopChild(q.task.consult, r.Actor, "the question was answered")
	next := q.task.event("")
	next.Actor, next.Executor = r.Actor, ""
	e := next
	e.Type, e.Data = ledger.QuestionAnswered, ledger.Data{Question: r.Question, Kind: string(q.kind), Answer: d.value(value), Note: note}
	if c := q.candidate(); c != nil {
		e.Data.Digest = c.Digest()
	}
	d.emit(e)
	return next
}

func (d *decision) settle(q *question, r Reply) {
	t, approved := q.task, *r.Approve
	e := d.answered(q, r, jsonv.Must(approved), r.Note)
	rejection := "rejected by " + r.Actor
	switch {
	case q.reason == forApproval: // the handler hears of it, either way
	case t.review > 0:
		verdict := reviews.Verdict{Approved: approved}
		if !approved {
			verdict.Findings = []reviews.Finding{{Text: cmp.Or(r.Note, rejection), Severity: reviews.Blocker}}
		}
		d.judge(t, e, verdict)
	case !approved && r.Note != "":
		d.fail(t.row, rejection+": "+r.Note)
	case !approved:
		d.fail(t.row, rejection)
	case q.reason == afterRejection:
		d.acceptCandidate(t.row, r.Actor)
	case q.reason == byPlan:
		must(0, d.accept(t, e, jsonv.Must(true)))
	}
}
