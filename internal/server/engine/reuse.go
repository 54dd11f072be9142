package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// earlier is a result of the run that this one retries. A retry's ledger starts
// with them all, so the old run may be pruned.
type earlier struct {
	event.Earlier
	taken bool // by a row of this run
}

// earlierRun is all of those.
type earlierRun struct {
	retryOf       string
	byID          map[string]*earlier
	byFingerprint map[string][]*earlier // those with an output, less some that are taken
}

func (p *earlierRun) inherit(e *ledger.Event) {
	if p.byID == nil {
		p.byID, p.byFingerprint = map[string]*earlier{}, map[string][]*earlier{}
	}
	d := e.Data
	one := &earlier{Earlier: event.Earlier{Step: d.Name, Fingerprint: d.Digest, Origin: d.Origin, Output: d.Output, Heads: d.Heads, Since: d.Since}}
	p.byID[one.Step] = one
	if one.Output != nil {
		p.byFingerprint[one.Fingerprint] = append(p.byFingerprint[one.Fingerprint], one)
	}
}

// findEarlier prefers the row's own result, and otherwise takes that of an item that has moved in its list.
func (p *earlierRun) findEarlier(id, fingerprint string) *earlier {
	if own := p.byID[id]; own != nil && own.Fingerprint == fingerprint && !own.taken {
		return own
	}
	for others := p.byFingerprint[fingerprint]; len(others) > 0; others = others[1:] {
		if !others[0].taken {
			return others[0]
		}
		p.byFingerprint[fingerprint] = others[1:] // so that equal items don't each pass over all that are taken
	}
	return nil
}

// fingerprint covers all that decides what a row is asked to do and how that is
// judged, and leaves out how hard it may try. It is empty if an expression fails.
func (r *Run) fingerprint(m *cost.Meter, w *row, heads []runs.Head) string {
	def, scope, failed := w.def, r.scope(m, w), false
	text := func(t *plan.Template) string {
		value, err := t.Text(scope)
		failed = failed || err != nil
		return value
	}
	parts := []any{def.ID, r.plan.Description, def.Acceptance, def.Output.JSON(), text(def.Ask), def.Approval, text(def.Generated), def.AllowRoles}
	if def.Kind == plan.KindPlan {
		parts = append(parts, w.inlinePlan(m).stored.JSON())
	}
	if def.Kind == plan.KindSleep || def.Kind == plan.KindWait {
		parts = append(parts, text(def.Sleep), def.Wait)
	}
	if r.hasWorkspace() {
		parts = append(parts, heads)
	}
	for review := range len(def.Reviews) + 1 {
		t := newTask(w, review, 0)
		task, err := r.evaluate(m, &t)
		if err != nil {
			return ""
		}
		parts = append(parts, r.inputDigest(m, w, task))
		if review > 0 {
			parts = append(parts, t.reviewID(), t.reviewDef().Checklist, t.reviewDef().Needs, text(t.work().Ask))
		}
	}
	if failed {
		return ""
	}
	encoded := jsonv.Must(parts)
	m.Spend(eventCost/2 + cost.Scan(len(encoded)))
	return ledger.Digest(encoded)
}

// fingerprintHeads is not for a Job to find: behind a need that was cancelled, a step may still be running.
func (w *row) fingerprintHeads() []runs.Head {
	if !w.run.hasWorkspace() {
		return nil
	}
	return w.startHeads()
}

// reuse ends a row of a retry with its earlier result, if nothing about it has
// changed. A step that it needs may have had effects that no output shows, so
// if one of those was done again, so is this. It returns false if the row is yet to be begun.
func (d *decision) reuse(w *row) bool {
	if d.byID == nil {
		return false
	}
	heads := w.fingerprintHeads()
	fingerprint, err := compute(d, &w.work.jobs, forFingerprint, func(m *cost.Meter) (string, error) { return w.run.fingerprint(m, w, heads), nil })
	if errors.Is(err, errPostponed) {
		return true
	}
	p := d.findEarlier(w.id, fingerprint)
	if p == nil {
		return false
	}
	if p.Output == nil || w.needRedone() {
		d.emit(event.StepUnchanged(w.id, p.Earlier))
		return false
	}
	d.succeed(w, event.StepReused(w.id, d.retryOf, p.Earlier))
	return true
}

// needRedone reports whether a need was done again in this retry, even one behind a need that was skipped or blocked.
func (w *row) needRedone() bool {
	return w.run.byID != nil && slices.ContainsFunc(w.def.Needs, func(id string) bool { return w.run.row(id).redone })
}

// applyReuse folds the events that tie a row to an earlier result.
func (w *row) applyReuse(e *ledger.Event) {
	if e.Data.Origin != "" {
		w.origin, w.reused, w.since = e.Data.Origin, e.Data.Reused != "", e.Data.Since
		w.run.byID[e.Data.Name].taken = true
	}
}

func (w *row) keyOrigin() string { return cmp.Or(w.origin, w.run.id+" "+w.id) }

// Reusable is what a retry may take from a run that has ended.
type Reusable struct {
	// Run is the old run.
	Run    string
	events []event.Event
	// Inputs are the old run's. Blobs must be copied from it before the retry is submitted.
	Inputs map[string]json.RawMessage
	Blobs  []*ledger.Value
	// Workspace says that there is a base to carry on from.
	Workspace bool

	labels   map[string]string
	priority int
}

// MayRetry refuses a run that can't be retried.
func (r *Run) MayRetry() error {
	switch {
	case r.broken != nil:
		return r.broken
	case !r.status.Ended():
		return Refuse(ErrConflict, "run %s has not ended: resume it, or cancel it first", r.id)
	case r.lineage != nil:
		return Refuse(ErrConflict, "run %s is a child: retry run %s", r.id, r.Root())
	}
	return nil
}

// Reusable gathers what a retry with plan p could reuse: nothing of the step
// named by from, if any, nor of those that come after it.
// snapshot is the folder of p's workspace, if one came with it. It evaluates every
// row, so it is for a run from Replay, and gives up once abandoned returns an error.
func (r *Run) Reusable(abandoned func() error, p *plan.Plan, snapshot *runs.Bundle, from string) (l Reusable, err error) {
	err = r.guard(func() error {
		if err := r.MayRetry(); err != nil {
			return err
		}
		redo, err := r.redo(p, from)
		if err != nil {
			return err
		}
		l.Run, l.labels, l.priority = r.id, r.labels, r.priority
		must(0, json.Unmarshal(r.load(r.inputs), &l.Inputs))
		// A path may be spelt another way, and still hold the same files.
		sameFiles := snapshot != nil && snapshot.Commit == r.base
		if was := r.plan.Workspace; was != nil && p.Workspace != nil && (*was == *p.Workspace || sameFiles) && r.base != "" {
			l.Workspace = true
			for _, commit := range r.stored {
				l.add(event.CommitStored(commit, r.bundles[commit]))
			}
			l.add(event.WorkspacePinned("", r.base))
		}
		r.each(func(w *row) {
			if _, kept := p.Index(w.def.ID); kept && w.fan == nil && abandoned() == nil {
				l.addRow(w, redo[w.id] || redo[w.def.ID] || r.hasWorkspace() && !l.Workspace)
			}
		})
		return abandoned()
	})
	return l, err
}

func (l *Reusable) add(e event.Event) {
	l.events = append(l.events, e)
	l.Blobs = append(l.Blobs, e.In(l.Run, time.Time{}).Blobs()...)
}

func (l *Reusable) addRow(w *row, redo bool) {
	r := w.run
	if w.started.IsZero() && w.status != runs.Succeeded {
		// It never started. If the old run was itself a retry, what that inherited for it still holds, unless a need has run since.
		if p := r.byID[w.id]; p != nil && !redo && !w.needRedone() {
			l.add(event.RunInherited(p.Earlier))
		}
		return
	}
	data := event.Earlier{Step: w.id, Fingerprint: r.fingerprint(nil, w, w.fingerprintHeads()), Origin: w.keyOrigin()}
	if w.status == runs.Succeeded && !redo {
		data.Output, data.Since = w.output, w.since
		if heads := jsonv.Must(w.heads); len(w.heads) > 0 && len(heads) <= ledger.MaxInline {
			data.Heads = ledger.NewValue(heads)
		} else if len(w.heads) > 0 {
			data.Output = nil
		}
	}
	if data.Fingerprint != "" {
		l.add(event.RunInherited(data))
	}
}

// redo returns the id of from, and those of all the steps after it in p.
func (r *Run) redo(p *plan.Plan, from string) (map[string]bool, error) {
	redo := map[string]bool{}
	if from == "" {
		return redo, nil
	}
	id := from
	if w := r.row(from); w != nil {
		id = w.def.ID
	}
	first, ok := p.Index(id)
	if !ok {
		return nil, Refuse(ErrInvalid, "the plan has no step %.200q to retry from", from)
	}
	redo[from] = true
	for next := slices.Clone(p.Graph().Dependents(first)); len(next) > 0; next = next[1:] {
		if id := p.Steps[next[0]].ID; !redo[id] {
			redo[id] = true
			next = append(next, p.Graph().Dependents(next[0])...)
		}
	}
	return redo, nil
}
