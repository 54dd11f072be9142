package engine

import (
	"cmp"
	"container/list"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

type taskState uint8

const (
	idle           taskState = iota
	onAgenda                 // its next move needs no executor
	admitting                // waiting to be assigned
	queued                   // assigned, and not yet claimed
	running                  // claimed
	backingOff               // until due, after a failure or a deferral
	asking                   // a question is open
	delegating               // a child run is under way
	sleeping                 // until due
	awaitingSignal           // until due, if that is set
	awaitingKey
)

const taskStates = awaitingKey + 1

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
	due             time.Time // when its lease, backoff, question, child, sleep or wait runs out, by its state
	question        *question
	listed          *question // that the inboxes have
	retries         ledger.Budget
	setbacks
	answers         []answer
	superseded      []*superseded
	calls           *calls // nil until it reserves or is deferred
	child           string // while delegating
	delegations     []*ledger.Value
	refused         []string    // the digests of the subtasks of each delegation that was refused
	records         int         // that the latest attempt has made
	commit          string      // that its next attempt carries on from, if any
	merge           []runs.Head // what its children have made since
	checkpoints     []*ledger.Value
	checkpointBytes int

	turnBegan time.Time  // when its run got the slot that it holds
	list      *list.List // the run's list of the tasks in its state, if it keeps one
	place     *list.Element
	timer     timer
	live      *progress
	jobs      jobs
}

type answer struct {
	question, value *ledger.Value
	original        *ledger.Value // as the question's
	note            string
	approval        bool
	round           int
}

func (t *task) id() wire.TaskID {
	return wire.TaskID{Run: t.row.run.id, Step: t.row.step, Item: t.row.item, Review: t.review, Consult: t.asker != nil}
}

// own reports whether the task is the work of the row itself.
func (t *task) own() bool { return t == &t.row.work }

// continues reports whether the task is a retry, a review or a rework. Those go before first
// attempts, so that a wide fan-out finishes items as it goes and not all at its end.
func (t *task) continues() bool { return !t.own() || t.attempts > 0 }

func (t *task) traits() scheduler.Traits {
	return scheduler.Traits{Root: t.row.run.Root(), Priority: t.row.run.priority, Continues: t.continues(), Alone: t.mustRunAlone()}
}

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

// work says what the task is, and who does it.
func (t *task) work() plan.Work {
	switch {
	case t.asker != nil:
		return plan.Work{Kind: plan.KindRole, Role: t.row.def.Questions.Role}
	case t.review > 0:
		return t.reviewDef().Work
	}
	return t.row.def.Work
}

func (t *task) kind() plan.Kind { return t.work().Kind }
func (t *task) role() string    { return t.work().Role }

// holder is the executor of the latest attempt.
func (t *task) holder() wire.Sender { return wire.Sender{Role: t.role(), Executor: t.executor} }

// holds reports whether c is the task's one valid claim.
func (t *task) holds(from wire.Sender, c wire.Claim) bool {
	return t.state == running && t.attempts == c.Assignment.Attempt && t.claim == c.Nonce && from == t.holder()
}

// setState is the only way that a task changes state, so it alone keeps the run's
// lists and counts true.
func (t *task) setState(state taskState) {
	r := t.row.run
	if t.list == &r.parked {
		r.parkedBy[t.state]--
	}
	if t.list != nil {
		t.list.Remove(t.place)
		t.list, t.place = nil, nil
	}
	if t.state == queued || t.state == running {
		r.active--
	}
	if t.state == running {
		r.running--
	}
	t.endCalls()
	if t.question != nil {
		delete(r.questions, t.question.number)
		if t.consult != nil {
			t.consult.withdraw(false)
		}
	}
	if state != running { // an attempt's claim may be repeated
		t.jobs = nil
	}
	delete(r.children, t.child)
	t.child = ""
	t.state, t.due, t.question, t.live = state, time.Time{}, nil, nil
	switch {
	case state == onAgenda:
		t.list = &r.agenda
	case state == admitting && t.continues():
		t.list = &r.continuing
	case state == admitting:
		t.list = &r.fresh
	case state == queued:
		r.active++
	case state == running:
		r.active++
		r.running++
		t.list = &r.claimed
	case state == delegating:
		t.list = &r.awaiting
	}
	if t.list != nil {
		t.place = t.list.PushBack(t)
	}
	r.touched = append(r.touched, t)
	t.row.changed()
}

// park folds an event from which the task waits for something outside its run, until the event's due time if it has one.
func (t *task) park(state taskState, e *ledger.Event) {
	t.setState(state)
	t.due, t.list = e.Data.Due, &t.row.run.parked
	t.place = t.list.PushBack(t)
	t.row.run.parkedBy[state]++
	if state != awaitingKey {
		t.row.started = cmp.Or(t.row.started, e.Time)
	}
}

// schedule puts the task in line for its next attempt, or else for whatever it has to wait for.
func (t *task) schedule() {
	if kind := t.kind(); !kind.HasRole() && !kind.HasChild() || t.inDoubt() || t.lacksKey() {
		t.setState(onAgenda)
	} else {
		t.setState(admitting)
	}
}

// withdraw stops the task without a report. An attempt that is running is revoked.
func (t *task) withdraw(lost bool) {
	if t.state == running {
		t.supersede(lost)
	}
	if t.state != idle {
		t.setState(idle)
	}
}

// latest names the task's latest attempt, for an event.
func (t *task) latest() event.Task {
	return event.Task{
		Step: t.row.id, Review: t.reviewID(), Consult: t.asker != nil,
		Attempt: t.attempts, Round: t.row.rounds.Number(), Executor: t.executor,
	}
}

// next names the attempt after that.
func (t *task) next(executor string) event.Task {
	next := t.latest()
	next.Attempt, next.Executor = t.attempts+1, executor
	return next
}

// noReport is for an event that could end an attempt, when no executor's report has led to it.
func (t *task) noReport() event.Report { return event.Report{Task: t.latest()} }

func newTask(w *row, review, retries int) task {
	return task{row: w, review: review, retries: ledger.Budget{Allowed: retries}, setbacks: setbacks{losses: ledger.Budget{Allowed: toleratedLosses}}}
}
