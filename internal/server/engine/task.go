package engine

import (
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// toleratedLosses is how often a task may lose its executor and start again.
const toleratedLosses = 2

type taskState uint8

const (
	idle       taskState = iota
	listed               // on the agenda
	admitting            // waiting to be assigned
	queued               // assigned, and not yet claimed
	running              // claimed
	backingOff           // until due
	asking               // a question is open
	delegating           // a child run is under way
)

// task is a row's own work or one of its reviews, through all its attempts.
type task struct {
	row    *row
	review int // from 1, or 0 for the row's own work
	// A task that answers another's question, for questions.role, is its consult.
	asker, consult *task

	state           taskState
	attempts        int
	claim, executor string    // of the latest attempt
	began           time.Time // likewise
	due             time.Time
	question        *question
	retries, losses ledger.Budget
	answers         []answer
	superseded      []superseded
	child           string // while delegating
	delegations     []*ledger.Value
	records         int         // that the latest attempt has made
	commit          string      // that its next attempt carries on from, if any
	merge           []runs.Head // what its children have made since
	checkpoints     []*ledger.Value
	checkpointBytes int

	turnBegan time.Time // for the slot that it holds; see scheduler.Turn
	link      link
	timer     timer
	live      *liveness
}

type answer struct {
	question, value *ledger.Value
	note            string
	approval        bool
}

// superseded is an attempt that ended without its executor's report, and so may
// yet be heard from. Each way of hearing from it is recorded once.
type superseded struct {
	attempt                 int
	claim, executor         string
	lost, beating, reported bool
}

// liveness is what heartbeats have brought of a running attempt: its status, and the end of its log.
type liveness struct {
	status string
	text   []byte
	end    int64
}

func (t *task) id() wire.TaskID {
	return wire.TaskID{Run: t.row.run.id, Step: t.row.step, Item: t.row.item, Review: t.review, Consult: t.asker != nil}
}

// own reports whether the task is the work of the row itself.
func (t *task) own() bool { return t == &t.row.work }

// reviewDef is nil for a row's own work.
func (t *task) reviewDef() *plan.Review {
	if t.review == 0 {
		return nil
	}
	return t.row.def.Reviews[t.review-1]
}

func (t *task) reviewID() string {
	if t.review == 0 {
		return ""
	}
	return t.reviewDef().ID
}

func (t *task) role() string {
	if t.asker != nil {
		return t.row.def.Questions.Role
	}
	if t.review == 0 {
		return t.row.def.Role
	}
	return t.reviewDef().Role
}

// ask is the task's question if it is a person's to do, and otherwise nil.
func (t *task) ask() *plan.Template {
	if t.asker != nil {
		return nil
	}
	if t.review == 0 {
		return t.row.def.Ask
	}
	return t.reviewDef().Ask
}

// holder is the executor of the latest attempt.
func (t *task) holder() wire.Sender { return wire.Sender{Role: t.role(), Executor: t.executor} }

// holds reports whether c is the task's one valid claim.
func (t *task) holds(from wire.Sender, c wire.Claim) bool {
	return t.state == running && t.attempts == c.Assignment.Attempt && t.claim == c.Nonce && from == t.holder()
}

func (t *task) findSuperseded(attempt int) *superseded {
	if i := slices.IndexFunc(t.superseded, func(s superseded) bool { return s.attempt == attempt }); i >= 0 {
		return &t.superseded[i]
	}
	return nil
}

// become is the only way that a task changes state, so it alone keeps the run's
// lists and counts true.
func (t *task) become(state taskState) {
	r := t.row.run
	t.unlink()
	if t.state == queued || t.state == running {
		r.active--
	}
	if t.state == running {
		r.running--
	}
	if t.question != nil {
		delete(r.questions, t.question.number)
		if t.consult != nil {
			t.consult.withdraw(false)
		}
	}
	delete(r.children, t.child)
	t.child = ""
	t.state, t.due, t.question, t.live = state, time.Time{}, nil, nil
	switch state {
	case listed:
		r.agenda.push(t)
	case admitting:
		r.admission.push(t)
	case queued:
		r.active++
	case running:
		r.active++
		r.running++
	}
	r.touched = append(r.touched, t)
}

// schedule puts the task in line for its next attempt, or for its question.
func (t *task) schedule() {
	if t.ask() != nil || t.inDoubt() {
		t.become(listed)
	} else {
		t.become(admitting)
	}
}

// withdraw stops the task without a report. An attempt that is running is revoked.
func (t *task) withdraw(lost bool) {
	if t.state == running {
		t.superseded = append(t.superseded, superseded{attempt: t.attempts, claim: t.claim, executor: t.executor, lost: lost})
		t.row.run.revoked = append(t.row.run.revoked, t.holder())
	}
	if t.state != idle {
		t.become(idle)
	}
}

// event starts an event about the task's latest attempt.
func (t *task) event(kind ledger.Type) ledger.Event {
	return ledger.Event{
		Type: kind, Step: t.row.id, Review: t.reviewID(), Consult: t.asker != nil,
		Attempt: t.attempts, Round: t.row.round(), Executor: t.executor,
	}
}

// pick returns the type of event that fits the kind of task.
func (t *task) pick(own, review, consult ledger.Type) ledger.Type {
	switch {
	case t.asker != nil:
		return consult
	case t.review > 0:
		return review
	}
	return own
}
