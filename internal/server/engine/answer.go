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
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// Reply settles a question. An approval has Approve set; an answer has Value,
// or else Text, which is read by the question's schema.
type Reply struct {
	Question, Actor string
	Value           json.RawMessage
	Text            string
	Approve         *bool
	Note            string

	read   bool // Value is the answer, unless there is a misfit
	misfit error
}

// AnswerSchema returns what the answer to a question must fit, if it is open.
func (e *Engine) AnswerSchema(id string) (_ *plan.Schema, open bool) {
	if r := e.runs[runs.QuestionRun(id)]; r != nil && r.broken == nil {
		if q, err := r.findQuestion(id, time.Time{}); err == nil {
			return q.answerSchema(), true
		}
	}
	return nil, false
}

func (q *question) answerSchema() *plan.Schema {
	if q.schema() == nil {
		return nil
	}
	return q.task.row.def.Output
}

// Read checks an answer against its AnswerSchema, which needs no lock. Otherwise Engine.Reply does that.
func (r *Reply) Read(s *plan.Schema) {
	if r.read || r.Approve != nil {
		return
	}
	r.read = true
	if r.Value == nil {
		r.Value, r.misfit = readTyped(s, r.Text)
	} else {
		r.Value, r.misfit = jsonv.Clean(r.Value)
	}
	if r.misfit == nil {
		r.misfit = s.Check(r.Value)
	}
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
		d.approveOrReject(q, r)
		return nil
	}
	return d.answer(q, r)
}

// readTyped gives the value of what a person typed. Where the question offers choices, a
// bare word is one of them or a wrong choice, and never broken JSON.
func readTyped(s *plan.Schema, text string) (json.RawMessage, error) {
	value, err := plan.ParseValue(s.JSON(), text)
	if err != nil {
		err = fmt.Errorf("it %w", err)
	}
	var offers struct{ Enum []json.RawMessage }
	if json.Unmarshal(s.JSON(), &offers) != nil || offers.Enum == nil {
		return value, err
	}
	fits := func(v json.RawMessage) bool { return s.Check(v) == nil }
	if word, bad := schema.FromText(nil, []byte(text)); bad == nil && (err != nil || !fits(value) && fits(word)) {
		return word, nil
	}
	return value, err
}

func (d *decision) answer(q *question, r Reply) error {
	r.Read(q.answerSchema())
	if r.misfit != nil {
		return Refuse(ErrInvalid, "the answer doesn't fit, and question %s stays open: %v", r.Question, r.misfit)
	}
	at := d.answered(q, r.Actor, r.Value, "")
	if q.reason == byPlan {
		must(0, d.accept(q.task, at, r.Value))
	}
	return nil
}

// answered records a reply, and returns the subject of the event that follows from it.
func (d *decision) answered(q *question, actor string, value json.RawMessage, note string) event.Report {
	d.stopChild(q.task.consult, actor, "the question was answered")
	at := q.task.noReport()
	at.Actor, at.Executor = actor, ""
	var digest string
	if c := q.candidate(); c != nil {
		digest = c.Digest()
	}
	d.emit(event.QuestionAnswered(at.Task, q.named(), d.value(value), note, digest))
	return at
}

func (d *decision) approveOrReject(q *question, r Reply) {
	t, approved := q.task, *r.Approve
	at := d.answered(q, r.Actor, jsonv.Must(approved), r.Note)
	rejection := "rejected by " + r.Actor
	switch {
	case q.reason == forApproval: // the handler hears of it, either way
	case t.review > 0:
		d.judge(t, at, reviews.PersonsVerdict(approved, cmp.Or(r.Note, rejection)))
	case !approved && r.Note != "":
		d.fail(t.row, rejection+": "+r.Note)
	case !approved:
		d.fail(t.row, rejection)
	case q.reason == afterRejection:
		d.acceptCandidate(t.row, r.Actor)
	case q.reason == byPlan:
		must(0, d.accept(t, at, jsonv.Must(true)))
	}
}
