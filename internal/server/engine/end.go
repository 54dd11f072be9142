package engine

import (
	"errors"
	"fmt"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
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
		output *plan.Value
		misfit error
	}
	// The parent takes the output in this same batch, so the check against its step's schema can't wait until then.
	var schema *plan.Schema
	r, form := d.Run, d.form()
	if t := d.parentTask; t != nil && t.kind().HasChild() {
		schema, form = t.row.def.Output, plan.Portable
		// A verdict names the digest of the bytes, and a parent with other blobs copies them.
		if len(t.row.def.Reviews) > 0 || t.row.run.BlobOwner() != d.BlobOwner() {
			form = plan.Whole
		}
	}
	result, err := compute(d, &d.jobs, forOutput, func(m *cost.Meter) (c checked, err error) {
		if c.output, err = r.plan.Output.Value(r.scope(m, nil)); err == nil {
			c.misfit = checkOutput(m, schema, c.output)
			c.output, err = c.output.Prepare(m, form)
		}
		return c, err
	})
	if err != nil {
		if !errors.Is(err, errPostponed) {
			d.emit(event.RunFailed("output: " + err.Error()))
		}
		return
	}
	d.misfit, d.jobs = result.misfit, nil
	d.emit(event.RunSucceeded(d.recordValue(result.output, form)))
}
