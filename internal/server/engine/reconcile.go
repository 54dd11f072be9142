package engine

import (
	"cmp"
	"fmt"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// reconcile does all that the state allows without a further input, and postpones what the run's share has no room for.
func (d *decision) reconcile() {
	for !d.status.Ended() {
		admitting := cmp.Or(d.continuing.Front(), d.fresh.Front())
		admitted := admitting != nil && d.admits()
		switch {
		case len(d.stops) > 0:
			if !d.carryOut() {
				d.held = true
				d.cancelRunning()
				d.postpone()
				return
			}
		case d.plan.FailFast && d.firstFailed != nil:
			d.failFast()
		case d.halted(), d.awaitsKey(): // its parent is about to stop it, or it has yet to begin
			return
		case d.agenda.Len() == 0 && !admitted && d.unended > 0:
			return
		case !d.engine.hasRoom(d.share):
			d.postpone()
			return
		case d.agenda.Len() > 0:
			d.advance(d.agenda.Front().Value.(*task))
		case admitted:
			d.assign(admitting.Value.(*task))
		default:
			d.finish()
		}
		d.spend(moveCost)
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
	case t.lacksKey():
		d.askForStepKey(t)
	case t.kind() == plan.KindAsk:
		d.askAsPlanned(t)
	case t.kind() == plan.KindSleep:
		d.sleep(t)
	case t.kind() == plan.KindWait:
		d.awaitSignal(t)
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
	if cond := w.def.If; cond != nil {
		holds, err := compute(d, &w.work.jobs, forCondition, func(m *cost.Meter) (bool, error) {
			// A condition on the item is each item's own; any other is the whole step's.
			if cond.UsesItemWithin(m) != (w.parent != nil) {
				return true, nil
			}
			return cond.Bool(w.run.scope(m, w))
		})
		if d.failed(&w.work, "if: ", err) {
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
	case plan.KindAsk, plan.KindSleep, plan.KindWait:
		panic("what only waits needs no admission, so schedule puts it on the agenda")
	}
}
