package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Run returns a run that is in memory, or nil.
func (e *Engine) Run(id string) *Run { return e.runs[id] }

// RunByKey returns the run in memory whose submit key has the digest, or nil.
func (e *Engine) RunByKey(digest string) *Run { return e.submitted[digest] }

// Runs returns the runs in memory, in no order.
func (e *Engine) Runs() []*Run { return slices.Collect(maps.Values(e.runs)) }

// ID is the run's id.
func (r *Run) ID() string { return r.id }

// BlobOwner is the id under which the run's blobs are stored.
func (r *Run) BlobOwner() string { return r.lineage.BlobOwner(r.id) }

// Plan is the run's plan. It is nil if the run was set aside before that was read.
func (r *Run) Plan() *plan.Plan { return r.plan }

// Broken says why the run was set aside, or is nil.
func (r *Run) Broken() error { return r.broken }

// Request is the Submission.Request of a run that has a submit key.
func (r *Run) Request() string { return r.request }

func (r *Run) summary() *store.Summary {
	output := r.output
	if output.InParts() {
		output = &ledger.Value{Size: output.Size}
	}
	return &store.Summary{
		Run: r.id, Name: r.plan.Name, Status: string(r.status), Error: r.err, Created: r.created, Ended: r.ended,
		Output: output, Usage: r.usage, Key: r.key, Request: r.request, Parent: r.lineage, Children: r.spawned, RetryOf: r.retryOf,
		Title: r.title, Labels: r.labels, Priority: r.priority, Trigger: r.trigger,
	}
}

// Outline describes a run without its steps and output.
func (r *Run) Outline() runs.Run {
	v := runs.Run{ID: r.id, Status: r.shownStatus(), Error: r.err, Reason: r.reason, Created: r.created, Ended: r.ended, RetryOf: r.retryOf}
	v.Usage, v.Limits, v.Parent = r.totals().usage, r.limits, ParentOf(r.lineage)
	v.OpenQuestions = r.inbox.Len()
	if r.status == runs.Paused {
		v.Cause = r.cause
	}
	if v.Status == runs.Queued && r.engine != nil {
		v.Cause, v.Reason = runs.CauseKey, "it waits for "+r.engine.withHolder(r.hold.wait("")).text
	}
	if r.plan != nil {
		v.Name = r.plan.Name
	}
	v.Title, v.Labels, v.Priority, v.Trigger = cmp.Or(r.title, v.Name), Labels(r.labels), r.priority, r.trigger
	if r.broken != nil {
		// Whatever it seems to have come to was never committed.
		v.Status, v.Error, v.Reason, v.Ended = runs.Paused, r.broken.Error(), r.broken.Error(), time.Time{}
		v.Cause = runs.CauseSetAside
	}
	return v
}

// Labels returns a copy that is not nil, as runs.Run has them.
func Labels(stored map[string]string) map[string]string {
	labels := make(map[string]string, len(stored))
	maps.Copy(labels, stored)
	return labels
}

// ParentOf is nil for a root.
func ParentOf(line *ledger.Lineage) *runs.Parent {
	if line == nil {
		return nil
	}
	return &runs.Parent{Run: line.Run, Step: line.Step, Root: line.Root}
}

// View describes a run, with its steps if they are wanted. Of an output in parts it has only the size.
func (e *Engine) View(r *Run, steps bool) runs.Run {
	v := r.Outline()
	err := r.guard(func() error {
		if r.output.InParts() {
			v.OutputBytes = r.output.Len()
		} else {
			v.Output = r.load(r.output)
		}
		if steps {
			v.Steps = make([]runs.Step, 0, r.rows)
			r.each(func(w *row) { v.Steps = append(v.Steps, e.viewRow(w)) })
		}
		return nil
	})
	if err != nil {
		return r.Outline()
	}
	return v
}

func (e *Engine) viewRow(w *row) runs.Step {
	v := runs.Step{
		ID: w.id, Role: w.def.Role, Status: w.status, Attempts: w.work.attempts, Executor: w.work.executor,
		Error: w.err, Started: w.started, Ended: w.ended, Usage: w.usage, Children: slices.Clip(w.children),
		Reused: w.reused, Commit: w.work.commit,
	}
	if w.def.ForEach == nil || w.parent != nil {
		v.Budgets.Retries = w.work.retries
		if len(w.def.Reviews) > 0 {
			v.Budgets.Reworks.Allowed = w.def.MaxReworks
		}
		if w.def.Kind.HasRole() {
			v.Budgets.Questions = w.questions
		}
	}
	if w.rounds != nil {
		v.Round, v.Budgets.Reworks = w.rounds.Number(), w.rounds.Reworks
	}
	for _, t := range w.tasks() {
		if t.live != nil && t.live.status != "" {
			v.Doing = t.live.status
		}
	}
	if w.stage != ended {
		wait := e.rowWait(w)
		v.Status, v.WaitingFor, v.Wait = wait.status, wait.text, wait.Wait
	}
	return v
}

func (r *Run) find(step string) (*row, error) {
	if w := r.row(step); w != nil {
		return w, nil
	}
	return nil, Refuse(ErrUnknown, "run %s has no step %.200q; `orchestrator status %[1]s` lists its steps", r.id, step)
}
