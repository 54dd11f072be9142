package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

var pastTense = map[runs.Status]string{
	runs.Succeeded: "succeeded", runs.Failed: "failed", runs.Blocked: "was blocked", runs.Cancelled: "was cancelled",
}

// succeed ends a row with its step.succeeded.
func (d *decision) succeed(w *row, succeeded event.Event) {
	d.emit(succeeded)
	if w.def.Milestone != "" && w.parent == nil {
		d.emit(event.MilestoneReached(w.id, w.def.Milestone))
	}
}

func (d *decision) fail(w *row, cause string) {
	d.stopChildren(w, "", "its parent step failed")
	d.emit(event.StepFailed(w.id, cause))
}

func (d *decision) failTask(t *task, cause string) {
	if t.asker != nil {
		d.passToPerson(t, t.noReport(), "", cause)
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
	at := event.Task{Step: w.id}
	if w.work.state == running {
		at = w.work.latest()
	}
	at.Actor = actor
	d.emit(event.StepCancelled(at, reason, d.logSoFar(&w.work)))
}

func (d *decision) cancelItems(w *row, actor, reason string) {
	for i := range w.items() {
		d.cancel(&w.fan.rows[i], actor, reason)
	}
}

// abort cancels every unfinished step, and ends the run with outcome.
func (d *decision) abort(actor, reason string, outcome event.Event) {
	for i := range d.steps {
		d.cancel(&d.steps[i], actor, reason)
	}
	d.emit(outcome)
}

func (d *decision) failFast() {
	w := d.firstFailed
	reason := fmt.Sprintf("fail_fast, after %s", w.id)
	if w.stage != ended {
		cause := w.itemFailures()
		d.cancelItems(w, "", reason)
		d.fail(w, cause)
	}
	d.abort("", reason, d.failure())
}

func (r *Run) failure() event.Event {
	w := r.firstFailed
	cause := fmt.Sprintf("step %s %s", w.id, pastTense[w.status])
	if w.status == runs.Failed {
		cause += ": " + w.err
	}
	return event.RunFailed(cause)
}

func (d *decision) finish() {
	if d.firstFailed != nil {
		d.emit(d.failure())
		return
	}
	type checked struct {
		output json.RawMessage
		misfit error
	}
	// The parent takes the output in this same batch, so the check against its step's schema can't wait until then.
	var schema *plan.Schema
	if t := d.parentTask; t != nil && t.kind().HasChild() {
		schema = t.row.def.Output
	}
	r := d.Run
	result, err := compute(d, &d.jobs, forOutput, func(m *cost.Meter) (c checked, err error) {
		if c.output, err = r.plan.Output.JSON(r.scope(m, nil)); err == nil {
			c.misfit = checkOutput(m, schema, c.output)
		}
		return c, err
	})
	if err != nil {
		if !errors.Is(err, errPostponed) {
			d.emit(event.RunFailed("output: " + err.Error()))
		}
		return
	}
	output := result.output
	d.misfit, d.jobs = result.misfit, nil
	var value *ledger.Value
	if output != nil {
		value = d.value(output)
	}
	d.emit(event.RunSucceeded(value))
}
