package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// reconcile does all that the state allows without a further input.
func (d *decision) reconcile() {
	for !d.status.Ended() {
		switch {
		case d.plan.FailFast && d.culprit != nil:
			d.failFast()
		case d.agenda.first != nil:
			d.advance(d.agenda.first)
		case d.admission.first() != nil && d.admits() && !d.engine.puttingOff(d):
			d.assign(d.admission.first())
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

// share is what a run has had of the next batch.
type share struct {
	assigned int
	putOff   time.Time // when the last of its further assignments was, or zero
}

// puttingOff counts an assignment, or leaves it to a later batch.
func (e *Engine) puttingOff(d *decision) bool {
	s := e.shares[d.Run]
	if s.assigned++; s.assigned > batchAssignments {
		s.putOff = d.now
	}
	e.shares[d.Run] = s
	return !s.putOff.IsZero()
}

// carryOn starts a batch with the assignments that the one before put off.
func (e *Engine) carryOn() {
	shares := e.shares
	e.shares = map[*Run]share{}
	maps.DeleteFunc(shares, func(_ *Run, s share) bool { return s.putOff.IsZero() })
	for _, r := range slices.SortedFunc(maps.Keys(shares), older) {
		_ = e.decide(r, shares[r].putOff, func(*decision) error { return nil }) // the batch reports a run that is set aside
	}
}

func (r *Run) admits() bool {
	return r.status == runs.Running && (r.parallel() == 0 || r.active < r.parallel())
}

func (d *decision) advance(t *task) {
	switch w := t.row; {
	case w.stage == ready:
		d.open(w)
	case w.stage == expanded:
		d.join(w)
	case t.ask() == nil:
		d.askAfterRestore(t)
	default:
		d.askAsPlanned(t)
	}
}

// open decides what becomes of a row whose needs have ended.
func (d *decision) open(w *row) {
	if need := w.lostNeed(); need != nil && !w.def.Always {
		reason := fmt.Sprintf("it needs %s, which %s", need.id, pastTense[need.status])
		d.emit(ledger.Event{Type: ledger.StepBlocked, Step: w.id, Data: ledger.Data{Reason: reason}})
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
			d.emit(ledger.Event{Type: ledger.StepSkipped, Step: w.id, Data: ledger.Data{Reason: "its condition is false"}})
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

var pastTense = map[runs.Status]string{
	runs.Succeeded: "succeeded", runs.Failed: "failed", runs.Blocked: "was blocked", runs.Cancelled: "was cancelled",
}

func (w *row) lostNeed() *row {
	if w.parent != nil {
		return nil
	}
	for _, i := range w.run.plan.Graph().Needs(w.step) {
		if need := &w.run.steps[i]; need.lost() {
			return need
		}
	}
	return nil
}

func (d *decision) expand(w *row) {
	list, err := w.def.ForEach.JSON(d.scope(w))
	if err != nil {
		d.fail(w, "for_each: "+err.Error())
		return
	}
	if list[0] != '[' {
		d.fail(w, fmt.Sprintf("for_each needs a list, not %.100s; if a step prints one, give it `output: {type: array}`", list))
		return
	}
	// Counted first, since a list far past the limit would not fit in memory once split.
	count := jsonv.Len(list)
	if err := d.roomFor(count); err != nil {
		d.fail(w, fmt.Sprintf("for_each: %d items %v", count, err))
		return
	}
	items := make([]json.RawMessage, 0, count)
	must(0, json.Unmarshal(list, &items))
	d.emit(ledger.Event{Type: ledger.StepExpanded, Step: w.id, Data: ledger.Data{Count: len(items), Items: d.value(list)}})
	w.fan.values = items
}

// join ends a step whose items have all ended.
func (d *decision) join(w *row) {
	if w.fan.failed > w.def.Tolerate {
		d.fail(w, w.itemFailures())
		return
	}
	list := bytes.NewBufferString("[")
	for i := range w.fan.rows {
		if i > 0 {
			list.WriteByte(',')
		}
		if list.Write(d.load(w.fan.rows[i].output)); list.Len() >= jsonv.MaxBytes {
			d.fail(w, "the list of its items' outputs is "+jsonv.ErrTooLarge.Error())
			return
		}
	}
	list.WriteByte(']')
	d.succeed(w, ledger.Event{Data: ledger.Data{Output: d.value(list.Bytes())}})
}

func (w *row) itemFailures() string {
	f := w.fan
	text := fmt.Sprintf("%d of %d items failed", f.failed, len(f.rows))
	if w.def.Tolerate > 0 {
		text += fmt.Sprintf(", and it tolerates %d", w.def.Tolerate)
	}
	for i := range f.rows {
		if item := &f.rows[i]; item.lost() {
			return fmt.Sprintf("%s; %s: %s", text, item.id, item.err)
		}
	}
	return text
}

// assign evaluates nothing. That waits for the claim, because one decision may
// assign a whole fan-out, and each of its inputs may be large.
func (d *decision) assign(t *task) {
	if t.runsPlan() {
		d.startPlan(t)
		return
	}
	e := t.event(t.pick(ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned))
	e.Attempt, e.Executor, e.Data.Role = t.attempts+1, "", t.role()
	d.emit(e)
}

// succeed ends a row with the output in e.
func (d *decision) succeed(w *row, e ledger.Event) {
	e.Type, e.Step = ledger.StepSucceeded, w.id
	d.emit(e)
	if w.def.Milestone != "" && w.parent == nil {
		d.emit(ledger.Event{Type: ledger.MilestoneReached, Step: w.id, Data: ledger.Data{Note: w.def.Milestone}})
	}
}

func (d *decision) fail(w *row, cause string) {
	d.stopChildren(w, "", "its parent step failed")
	d.emit(ledger.Event{Type: ledger.StepFailed, Step: w.id, Data: ledger.Data{Error: cause}})
}

func (d *decision) failTask(t *task, cause string) {
	if t.asker != nil {
		d.pass(t, t.event(""), "", cause)
		return
	}
	if t.review > 0 {
		cause = "review " + t.reviewID() + ": " + cause
	}
	d.fail(t.row, cause)
}

// cancel ends a row and its items, without waiting for any executor.
func (d *decision) cancel(w *row, actor, reason string) {
	if w.stage == ended {
		return
	}
	d.cancelItems(w, actor, reason)
	d.stopChildren(w, actor, reason)
	e := ledger.Event{Step: w.id}
	if w.work.state == running {
		e = w.work.event("")
	}
	e.Type, e.Actor, e.Data = ledger.StepCancelled, actor, ledger.Data{Reason: reason, Log: d.logSoFar(&w.work)}
	d.emit(e)
}

func (d *decision) cancelItems(w *row, actor, reason string) {
	if w.fan == nil {
		return
	}
	for i := range w.fan.rows {
		d.cancel(&w.fan.rows[i], actor, reason)
	}
}

// abort cancels every unfinished step, and ends the run with outcome.
func (d *decision) abort(outcome ledger.Event, reason string) {
	for i := range d.steps {
		d.cancel(&d.steps[i], outcome.Actor, reason)
	}
	d.emit(outcome)
}

func (d *decision) failFast() {
	w := d.culprit
	reason := fmt.Sprintf("fail_fast, after %s", w.id)
	if w.stage != ended {
		cause := w.itemFailures()
		d.cancelItems(w, "", reason)
		d.fail(w, cause)
	}
	d.abort(d.failure(), reason)
}

func (r *Run) failure() ledger.Event {
	w := r.culprit
	cause := fmt.Sprintf("step %s %s", w.id, pastTense[w.status])
	if w.status == runs.Failed {
		cause += ": " + w.err
	}
	return runFailed(cause)
}

func runFailed(cause string) ledger.Event {
	return ledger.Event{Type: ledger.RunFailed, Data: ledger.Data{Error: cause}}
}

func (d *decision) finish() {
	if d.culprit != nil {
		d.emit(d.failure())
		return
	}
	output, err := d.plan.Output.JSON(d.scope(nil))
	if err != nil {
		d.emit(runFailed("output: " + err.Error()))
		return
	}
	e := ledger.Event{Type: ledger.RunSucceeded}
	if output != nil {
		e.Data.Output = d.value(output)
	}
	d.emit(e)
}
