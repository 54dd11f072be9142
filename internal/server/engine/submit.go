package engine

import (
	"encoding/json"
	"time"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Submission is a request for a run, with what the orchestrator works out from it.
type Submission struct {
	runs.Submission
	// ID must be new, and fit for a subject.
	ID, Actor string
	Parsed    *plan.Plan
	// Stored is the plan's stored form, and Bound the inputs with their defaults.
	Stored, Bound json.RawMessage
	// KeyDigest stands for the key in the ledger. No other run may have it.
	KeyDigest string
	// Reusable is empty unless this is a retry.
	Reusable Reusable

	plan, inputs *ledger.Value // of a child, in place of Stored and Bound
}

// Submit starts a run.
func (e *Engine) Submit(now time.Time, s Submission) (*Run, error) { return e.start(now, s, nil, nil) }

func (e *Engine) start(now time.Time, s Submission, line *ledger.Lineage, parentTask *task) (*Run, error) {
	// Runs are listed by their creation, so no two may share that.
	now = now.Truncate(time.Microsecond)
	if line == nil && !now.After(e.latest) {
		now = e.latest.Add(time.Microsecond)
	}
	r := &Run{id: s.ID, engine: e, blobs: e.cfg.Blobs, plan: s.Parsed, family: family{lineage: line, parentTask: parentTask}}
	err := e.decide(r, now, func(d *decision) error {
		data := event.Submission{
			Name: s.Parsed.Name, Key: s.KeyDigest, Local: e.local(r), RetryOf: s.Reusable.Run, Parent: line,
			Plan: s.plan, Inputs: s.inputs,
		}
		if line == nil {
			data.Plan, data.Inputs = d.value(s.Stored), d.value(s.Bound)
		}
		if line != nil && line.Workspace {
			data.Heads = d.headsValue(parentTask.row.currentHeads())
		}
		d.emit(event.RunSubmitted(s.Actor, data))
		if s.Snapshot != nil {
			d.store(*s.Snapshot)
			d.emit(event.WorkspacePinned("", s.Snapshot.Commit))
		}
		for _, inherited := range s.Reusable.events {
			d.emit(inherited)
		}
		if parentTask != nil && parentTask.kind().HasChild() && parentTask.row.run.restored {
			// The parent may have started such a child since its backup.
			d.emit(event.RunRestored("", "with its parent"))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.add(r)
	e.addRoot(r)
	return r, nil
}

func (e *Engine) add(r *Run) {
	e.runs[r.id] = r
	if r.key != "" {
		e.keys[r.key] = r
	}
	if r.created.After(e.latest) {
		e.latest = r.created
	}
}

func (e *Engine) local(r *Run) string {
	if e.cfg.Drives(r.Root()) {
		return e.cfg.Local
	}
	return ""
}

// RequestDigest identifies a plan with its inputs, to tell a repeated submission
// from the misuse of its key.
func RequestDigest(storedPlan, inputs *ledger.Value) string {
	return ledger.Digest([]byte(storedPlan.Digest() + inputs.Digest()))
}

// CheckSnapshot refuses one that doesn't go with the plan.
func CheckSnapshot(p *plan.Plan, snapshot *runs.Bundle, inherited bool) error {
	switch wanted := p.Workspace != nil && p.Workspace.Path != "" && !inherited; {
	case wanted && snapshot == nil:
		return Refuse(ErrInvalid, "the plan's workspace is a path, which the server never opens: submit it with the orchestrator command, or use a url")
	case !wanted && snapshot != nil:
		return Refuse(ErrInvalid, "a snapshot goes only with a workspace that is a path")
	case wanted && (!commitID.MatchString(snapshot.Commit) || len(snapshot.Data) == 0):
		return Refuse(ErrInvalid, "a snapshot needs a whole git id, and a bundle that is not empty")
	}
	return nil
}
