package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

// Inbox is some of the questions that wait for a person, oldest first. Like the scheduler, it is
// filled from the tasks that decisions and the takeover touch. The zero value is empty.
type Inbox struct {
	tree *btree.BTreeG[entry]
	// Version grows with every change.
	Version uint64
}

// Position is a question's place in any inbox. It outlasts the question, and the zero value precedes all.
type Position struct {
	Asked  time.Time
	Run    string
	Number int
}

type entry struct {
	Position
	*question
}

func (q *question) entry() entry { return entry{Position{q.asked, q.task.row.run.id, q.number}, q} }

func askedBefore(a, b entry) bool {
	return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Number, b.Number)) < 0
}

// Inbox returns the questions of a run and its descendants, or of all runs if r is nil.
func (e *Engine) Inbox(r *Run) *Inbox {
	if r == nil {
		return &e.inbox
	}
	return &r.inbox
}

// InboxOf returns the questions of one step or item, and its reviews.
func (r *Run) InboxOf(step string) (*Inbox, error) {
	inbox := new(Inbox)
	return inbox, r.guard(func() error {
		w, err := r.find(step)
		if err != nil {
			return err
		}
		for _, t := range w.tasks() {
			if t.listed != nil {
				inbox.add(t.listed)
			}
		}
		return nil
	})
}

// Len counts the questions.
func (in *Inbox) Len() int {
	if in.tree == nil {
		return 0
	}
	return in.tree.Len()
}

func (in *Inbox) add(q *question) {
	if in.tree == nil {
		in.tree = ordered(askedBefore)
	}
	in.tree.Set(q.entry())
	in.Version++
}

// At returns the position after which the first n questions have been passed.
func (in *Inbox) At(n int) Position {
	if n = min(n, in.Len()); n <= 0 {
		return Position{}
	}
	last, _ := in.tree.GetAt(n - 1)
	return last.Position
}

func (in *Inbox) after(p Position, yield func(entry) bool) {
	if in.tree != nil {
		p.Number++
		in.tree.Ascend(entry{Position: p}, yield)
	}
}

// Positions yields those of the questions that follow p.
func (in *Inbox) Positions(p Position) iter.Seq[Position] {
	return func(yield func(Position) bool) { in.after(p, func(e entry) bool { return yield(e.Position) }) }
}

// Questions yields the questions that follow p.
func (in *Inbox) Questions(p Position) iter.Seq[Question] {
	return func(yield func(Question) bool) { in.after(p, func(e entry) bool { return yield(e.view()) }) }
}

// ID is the id of the question that is, or was, at p.
func (p Position) ID() string { return questionID(p.Run, p.Number) }

// Question is an open question whose text and candidate have yet to be read. That needs no lock.
type Question struct {
	Position
	rest            runs.Question
	text, candidate Output
	note            string // to follow the text
}

// Load completes the question, with a function that returns a value's JSON. After an error it lacks only those values.
func (q Question) Load(load func(Output) ([]byte, error)) (runs.Question, error) {
	v := q.rest
	text, err := load(q.text)
	if err == nil && q.candidate.Value != nil {
		v.Candidate, err = load(q.candidate)
	}
	v.Text = jsonv.Text(text) + q.note
	return v, err
}

// Question returns the question with an id, if it waits for a person.
func (r *Run) Question(id string) (_ Question, open bool) {
	if q, _ := r.findQuestion(id, time.Time{}); q != nil && q.task.listed == q {
		return q.view(), true
	}
	return Question{}, false
}

func (q *question) view() Question {
	w := q.task.row
	v := Question{
		Position: q.entry().Position,
		rest: runs.Question{
			ID: q.id(), Run: w.run.id, Step: w.id, Review: q.task.reviewID(), Kind: q.kind, Schema: q.schema(), Asked: q.asked, Expires: q.task.due,
		},
		text: w.run.named(q.text), candidate: w.run.named(q.candidate()),
	}
	if q.reason == afterLoss && w.inDoubt {
		v.note = restoreNote
	}
	if q.reason == byPlan || q.reason == afterRejection {
		v.rest.Criteria = w.def.Acceptance
		if review := q.task.reviewDef(); review != nil {
			v.rest.Criteria = slices.Concat(v.rest.Criteria, review.Checklist)
		}
	}
	return v
}

// list brings the inboxes up to date with a task. A run that is set aside can take no answer.
func (e *Engine) list(t *task) {
	if t.asker != nil {
		e.list(t.asker) // a consult may have passed its question on
	}
	open := t.question
	if open != nil && (open.withRole || t.row.run.broken != nil) {
		open = nil
	}
	if open == t.listed {
		return
	}
	if q := t.listed; q != nil {
		for _, in := range q.inboxes {
			in.tree.Delete(q.entry())
			in.Version++
		}
	}
	if t.listed = open; open == nil {
		return
	}
	open.inboxes = []*Inbox{&e.inbox}
	for r := t.row.run; r != nil; r = r.parent() {
		open.inboxes = append(open.inboxes, &r.inbox)
	}
	for _, in := range open.inboxes {
		in.add(open)
	}
}

// hide is for a run that has just been set aside.
func (e *Engine) hide(r *Run) {
	for _, t := range r.touched {
		e.list(t)
	}
	for _, q := range r.questions {
		e.list(q.task)
	}
	r.changedBelow()
}
