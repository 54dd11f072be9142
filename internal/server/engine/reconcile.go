package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// reconcile does all that the state allows without a further input.
func (d *decision) reconcile() {
	for !d.status.Ended() {
		switch admitting := cmp.Or(d.continuing.Front(), d.fresh.Front()); {
		case d.plan.FailFast && d.firstFailed != nil:
			d.failFast()
		case d.agenda.Len() > 0:
			d.advance(d.agenda.Front().Value.(*task))
		case admitting != nil && d.admits() && d.takeShare():
			d.assign(admitting.Value.(*task))
		case d.unended == 0:
			d.finish()
		default:
			return
		}
	}
}

// batchAssignments bounds the assignments of one run in a batch, so that a huge
// fan-out doesn't hold up the commit that every run shares.
const batchAssignments = 2048

// share is how much of the next batch a run has used.
type share struct {
	assigned  int
	postponed time.Time // when it last had to leave an assignment to a later batch, or zero
}

// takeShare counts an assignment, or returns false if that must wait for a later batch.
func (d *decision) takeShare() bool {
	s := d.engine.shares[d.Run]
	s.assigned++
	if s.assigned > batchAssignments {
		s.postponed = d.now
	}
	d.engine.shares[d.Run] = s
	return s.postponed.IsZero()
}

// assignPostponed starts a batch with the assignments that the one before had no room for.
func (e *Engine) assignPostponed() {
	shares := e.shares
	e.shares = map[*Run]share{}
	maps.DeleteFunc(shares, func(_ *Run, s share) bool { return s.postponed.IsZero() })
	for _, r := range slices.SortedFunc(maps.Keys(shares), older) {
		e.act(r, shares[r].postponed, func(*decision) {}) // every decision ends with a reconcile
	}
}

// admits reports whether the run may have one more task queued or running.
func (r *Run) admits() bool {
	return r.status == runs.Running && (r.parallel() == 0 || r.active < r.parallel())
}

// advance makes the next move of a task that is on the agenda.
func (d *decision) advance(t *task) {
	switch w := t.row; {
	case w.stage == ready:
		d.open(w)
	case w.stage == expanded:
		d.join(w)
	case t.kind() == plan.KindAsk:
		d.askAsPlanned(t)
	default:
		d.askAfterRestore(t)
	}
}

// open decides what becomes of a row whose needs have ended.
func (d *decision) open(w *row) {
	if need := w.unsuccessfulNeed(); need != nil && !w.def.Always {
		reason := fmt.Sprintf("it needs %s, which %s", need.id, pastTense[need.status])
		d.emit(event.StepBlocked(w.id, reason))
		return
	}
	// A condition on the item is each item's own; any other is the whole step's.
	if cond := w.def.If; cond != nil && cond.UsesItem() == (w.parent != nil) {
		holds, err := cond.Bool(d.scope(w))
		if err != nil {
			d.fail(w, "if: "+err.Error())
			return
		}
		if !holds {
			d.emit(event.StepSkipped(w.id, "its condition is false"))
			return
		}
	}
	if w.def.ForEach != nil && w.parent == nil {
		d.expand(w)
		return
	}
	if d.reuse(w) {
		return
	}
	w.stage = working
	w.work.schedule()
}

func (w *row) unsuccessfulNeed() *row {
	if w.parent != nil {
		return nil
	}
	for _, i := range w.run.plan.Graph().Needs(w.step) {
		if need := &w.run.steps[i]; need.unsuccessful() {
			return need
		}
	}
	return nil
}

// assign hands a task to whatever does its kind of work. For an executor it evaluates nothing. That
// waits for the claim, because one decision may assign a whole fan-out, and each of its inputs may be large.
func (d *decision) assign(t *task) {
	switch t.kind() {
	case plan.KindRole, plan.KindScript:
		d.emit(event.Assigned(t.next(""), t.role()))
	case plan.KindPlan, plan.KindGenerated:
		d.startPlan(t)
	case plan.KindAsk:
		panic("a question needs no admission, so schedule puts it on the agenda")
	}
}
