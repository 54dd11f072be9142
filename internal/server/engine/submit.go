package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Submission is a request for a run, with what the orchestrator works out from it.
type Submission struct {
	runs.Submission
	// ID must be new, and fit for a subject.
	ID, Actor string
	Parsed    *plan.Plan
	// Trigger is set for a run of a stored plan.
	Trigger *ledger.Trigger
	// Bind sets these. Stored is the plan's stored form, unless that is set already, and Bound the inputs with their defaults.
	Stored, Bound json.RawMessage
	heading       plan.Heading
	priority      int
	// KeyDigest stands for the key in the ledger. No other run may have it.
	KeyDigest string
	// Reusable is empty unless this is a retry.
	Reusable Reusable
}

// Bind checks a submission, and works out all that follows from its plan and inputs. It must
// come before Submit or Draft, and needs no lock. m, which may be nil, is charged for expressions.
func (s *Submission) Bind(m *cost.Meter) error {
	if s.Stored == nil {
		s.Stored = s.Parsed.Stored()
	}
	if err := checkSnapshot(s.Parsed, s.Snapshot, s.Reusable.Workspace); err != nil {
		return err
	}
	given, err := s.Inputs.JSON()
	if err == nil {
		s.Bound, err = s.Parsed.Bind(given)
	}
	if err == nil && len(s.Bound) > jsonv.MaxBytes {
		err = fmt.Errorf("the inputs are %w", jsonv.ErrTooLarge)
	}
	if err == nil {
		err = s.bindHeading(m)
	}
	if err != nil {
		return Refuse(ErrInvalid, "%v", err)
	}
	return nil
}

func (s *Submission) bindHeading(m *cost.Meter) (err error) {
	if s.heading, err = s.Parsed.Heading(m, plan.NewValue(s.Bound)); err != nil {
		return err
	}
	if old := s.Reusable; old.Run != "" {
		if len(s.Labels) > 0 || s.Priority != nil {
			return errors.New("a retry has the labels and the priority of the run that it retries: to change them, submit a new run")
		}
		s.heading.Labels, s.priority = old.labels, old.priority
		return nil
	}
	if len(s.Labels) > 0 {
		s.heading.Labels = Labels(s.heading.Labels)
		maps.Copy(s.heading.Labels, s.Labels)
	}
	s.priority = *cmp.Or(s.Priority, &s.Parsed.Priority)
	return cmp.Or(plan.CheckLabels(s.heading.Labels), plan.CheckPriority(s.priority))
}

// Submit starts a run.
func (e *Engine) Submit(now time.Time, s Submission) (*Run, error) {
	draft := e.Draft(now, s)
	draft.Write()
	return e.Start(now, draft)
}

// Large reports whether the run's first events are too much to write while other inputs wait.
func (s *Submission) Large() bool {
	size := len(s.Stored) + len(s.Bound)
	if s.Snapshot != nil {
		size += len(s.Snapshot.Data)
	}
	return len(s.Reusable.events)*eventCost+len(s.Parsed.Steps)*rowCost+cost.Scan(size) > batchShare/10
}

// Draft is a run on its way in. Submit takes its three steps at once, and a
// driver may take them apart so as to call Write while other inputs go on.
type Draft struct {
	submission Submission
	local      string
	decision   *decision
	lines      [][]byte
	blobs      *draftBlobs
}

// draftBlobs keeps a draft's new values back until Start, since no prune would find those of a run that never began.
type draftBlobs struct {
	stored Blobs
	held   []heldBlob
}

type heldBlob struct {
	value *ledger.Value
	data  []byte
}

func (b *draftBlobs) Hold(_ string, v *ledger.Value, data []byte) {
	b.held = append(b.held, heldBlob{v, data})
}

func (b *draftBlobs) Get(owner string, v *ledger.Value) ([]byte, error) {
	for _, h := range b.held {
		if h.value.SHA256 == v.SHA256 {
			return h.data, nil
		}
	}
	return b.stored.Get(owner, v)
}

// Draft gives a new run its time. Nothing knows of the run until Start.
func (e *Engine) Draft(now time.Time, s Submission) *Draft {
	// Runs are listed by their creation, so no two may share that.
	now = now.UTC().Truncate(time.Microsecond)
	if !now.After(e.latest) {
		now = e.latest.Add(time.Microsecond)
	}
	e.latest = now
	blobs := &draftBlobs{stored: e.cfg.Blobs}
	r := &Run{id: s.ID, blobs: blobs, plan: s.Parsed}
	return &Draft{submission: s, local: e.local(r), blobs: blobs, decision: &decision{Run: r, share: &share{}, now: now}}
}

// Write folds and encodes the run's first events, which share a commit, so that
// no retry is ever without what it inherits. Of the engine it only reads the Blobs.
func (draft *Draft) Write() {
	d, s := draft.decision, draft.submission
	_ = d.guard(func() error { // Start reports it
		d.emit(event.RunSubmitted(s.Actor, event.Submission{
			Name: s.Parsed.Name, Key: s.KeyDigest, Local: draft.local, RetryOf: s.Reusable.Run, Plan: d.value(s.Stored), Inputs: d.value(s.Bound),
			Title: s.heading.Title, Labels: s.heading.Labels, Priority: s.priority, Trigger: s.Trigger,
		}))
		d.askForKey(s.heading.Key)
		if s.Snapshot != nil {
			d.store(*s.Snapshot)
			d.emit(event.WorkspacePinned("", s.Snapshot.Commit))
		}
		for _, inherited := range s.Reusable.events {
			d.emit(inherited)
		}
		for _, e := range d.events {
			draft.lines = append(draft.lines, d.chain.Append(e))
		}
		return nil
	})
}

// Start adds a run that has been written to the batch, and begins it.
func (e *Engine) Start(now time.Time, draft *Draft) (*Run, error) {
	r := draft.decision.Run
	if r.broken != nil {
		return nil, r.broken
	}
	r.blobs, r.shared.blobs = e.cfg.Blobs, e.cfg.Blobs
	for _, h := range draft.blobs.held {
		r.blobs.Hold(r.id, h.value, h.data)
	}
	r.engine, e.shared[r.id], e.entries[r.id] = e, r.shared, len(e.batch.Entries)
	e.batch.Entries = append(e.batch.Entries, store.Entry{Run: r.id, First: 1, Lines: draft.lines})
	e.batch.Facts = append(e.batch.Facts, draft.decision.facts[0]) // observers have no use for what it inherits
	e.add(r)
	e.addRoot(r)
	e.act(r, calendar.Later(now, r.created), func(d *decision) {
		if d.deadLocal() != "" { // since Draft
			d.pause("", Interrupted, ledger.Amount{})
		}
	})
	return r, nil
}

// startBelow starts a child run. data has its plan and its inputs as they are recorded, and its lineage.
func (e *Engine) startBelow(now time.Time, id string, c newChild, data event.Submission, parentTask *task) (*Run, error) {
	p := c.plan
	r := &Run{id: id, engine: e, blobs: e.cfg.Blobs, plan: p, family: family{lineage: data.Parent, parentTask: parentTask}}
	err := e.decide(r, now, func(d *decision) error {
		parent := parentTask.row.run
		data.Name, data.Title, data.Local, data.Labels, data.Priority = p.Name, c.heading.Title, e.local(r), parent.labels, parent.priority
		if data.Parent.Workspace {
			data.Heads = d.headsValue(parentTask.row.currentHeads())
		}
		d.emit(event.RunSubmitted("", data))
		if parentTask.kind().HasChild() && parent.restored {
			// The parent may have started such a child since its backup.
			d.emit(event.RunRestored("", "with its parent"))
		}
		d.askForKey(c.heading.Key)
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.add(r)
	return r, nil
}

func (e *Engine) add(r *Run) {
	e.runs[r.id] = r
	e.retally(r)
	if r.key != "" {
		e.submitted[r.key] = r
	}
	if key := r.trigger.DeliveryKey(); key != "" {
		e.submitted[key] = r
	}
	e.latest = calendar.Later(e.latest, r.created)
}

// Request identifies what is asked for, to tell a repeated submission from the misuse of its key.
func (s *Submission) Request() string {
	return requestDigest(s.Trigger, ledger.NewValue(s.Stored), ledger.NewValue(s.Bound), s.heading.Labels, s.priority)
}

// requestDigest is stored in summaries, so what a run lacks adds nothing to it.
func requestDigest(trigger *ledger.Trigger, storedPlan, inputs *ledger.Value, labels map[string]string, priority int) string {
	request := []byte(storedPlan.Digest() + inputs.Digest())
	if trigger != nil { // it asked for a name, and is the same request whatever has been applied since
		request = []byte(trigger.Plan + " " + inputs.Digest())
	}
	if len(labels) > 0 || priority != 0 {
		request = append(request, jsonv.Must([]any{Labels(labels), priority})...)
	}
	return ledger.Digest(request)
}

// checkSnapshot refuses one that doesn't go with the plan.
func checkSnapshot(p *plan.Plan, snapshot *runs.Bundle, inherited bool) error {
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
