package engine

import (
	"cmp"
	"encoding/json"
	"slices"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// precedent is what became of a step or item in the run that this one retries.
// A retry's ledger starts with them all, so that it needs the old run no more.
type precedent struct {
	id, fingerprint string
	origin          string // the run and row that its idempotency keys come from
	// output is nil if it was not accepted, or is not to be reused.
	output, heads *ledger.Value
	since         string
	taken         bool
}

type precedents struct {
	retryOf       string
	byID          map[string]*precedent
	byFingerprint map[string][]*precedent // those with an output
}

func (p *precedents) inherit(e *ledger.Event) {
	if p.byID == nil {
		p.byID, p.byFingerprint = map[string]*precedent{}, map[string][]*precedent{}
	}
	d := e.Data
	one := &precedent{id: d.Name, fingerprint: d.Digest, origin: d.Origin, output: d.Output, heads: d.Heads, since: d.Since}
	if p.byID[one.id] = one; one.output != nil {
		p.byFingerprint[one.fingerprint] = append(p.byFingerprint[one.fingerprint], one)
	}
}

// find prefers the row's own precedent, and otherwise takes that of an item that has moved in its list.
func (p *precedents) find(id, fingerprint string) *precedent {
	if own := p.byID[id]; own != nil && own.fingerprint == fingerprint && !own.taken {
		return own
	}
	if i := slices.IndexFunc(p.byFingerprint[fingerprint], func(other *precedent) bool { return !other.taken }); i >= 0 {
		return p.byFingerprint[fingerprint][i]
	}
	return nil
}

// fingerprint covers all that decides what a row is asked to do and how that is
// judged, and leaves out how hard it may try. It is empty if an expression fails.
func (r *Run) fingerprint(w *row) string {
	def, scope, failed := w.def, r.scope(w), false
	text := func(t *plan.Template) string {
		value, err := t.Text(scope)
		failed = failed || err != nil
		return value
	}
	parts := []any{def.ID, r.plan.Description, def.Acceptance, def.Output.JSON(), text(def.Ask), def.Approval, text(def.Generated), def.AllowRoles}
	if def.Plan != nil {
		parts = append(parts, def.Plan.Stored())
	}
	if r.hasWorkspace() {
		parts = append(parts, w.starts())
	}
	for review := range len(def.Reviews) + 1 {
		t := newTask(w, review, 0)
		task, err := r.evaluate(&t)
		if err != nil {
			return ""
		}
		if parts = append(parts, r.inputDigest(w, task)); review > 0 {
			parts = append(parts, t.reviewID(), t.reviewDef().Checklist, t.reviewDef().Needs, text(t.ask()))
		}
	}
	if failed {
		return ""
	}
	return ledger.Digest(jsonv.Must(parts))
}

// reuse ends a row of a retry as its precedent ended, if nothing about it has
// changed. A step that it needs may have had effects that no output shows, so
// if one of those was done again, so is this.
func (d *decision) reuse(w *row) bool {
	if d.byID == nil {
		return false
	}
	p := d.precedents.find(w.id, d.fingerprint(w))
	if p == nil {
		return false
	}
	e := ledger.Event{Type: ledger.StepUnchanged, Step: w.id, Data: ledger.Data{Name: p.id, Origin: p.origin}}
	if p.output == nil || w.needRedone() {
		d.emit(e)
		return false
	}
	e.Data.Reused, e.Data.Output, e.Data.Heads, e.Data.Since = d.retryOf, p.output, p.heads, p.since
	d.succeed(w, e)
	return true
}

// needRedone also holds through a need that was skipped or blocked.
func (w *row) needRedone() bool {
	return w.run.byID != nil && slices.ContainsFunc(w.def.Needs, func(id string) bool { return w.run.row(id).redone })
}

// followPrecedent folds the events that tie a row to one.
func (w *row) followPrecedent(e *ledger.Event) {
	if e.Data.Origin != "" {
		w.origin, w.reused, w.since = e.Data.Origin, e.Data.Reused != "", e.Data.Since
		w.run.byID[e.Data.Name].taken = true
	}
}

func (w *row) keyOrigin() string { return cmp.Or(w.origin, w.run.id+" "+w.id) }

// Legacy is what a run that has ended leaves to its retry.
type Legacy struct {
	// Run is the old run.
	Run    string
	events []ledger.Event
	// Inputs are the old run's. Blobs must be copied from it before the retry is submitted.
	Inputs map[string]json.RawMessage
	Blobs  []*ledger.Value
	// Workspace says that there is a base to carry on from.
	Workspace bool
}

// Legacy gathers what a retry with plan p could reuse: nothing of the step
// named by from, if any, nor of those that come after it.
// snapshot is the folder of p's workspace, if one came with it.
func (r *Run) Legacy(p *plan.Plan, snapshot *runs.Bundle, from string) (l *Legacy, err error) {
	err = r.guard(func() error {
		switch {
		case !r.status.Ended():
			return Refuse(ErrConflict, "run %s has not ended: resume it, or cancel it first", r.id)
		case r.lineage != nil:
			return Refuse(ErrConflict, "run %s is a child: retry run %s", r.id, r.Root())
		}
		barred, err := r.barred(p, from)
		if err != nil {
			return err
		}
		l = &Legacy{Run: r.id}
		must(0, json.Unmarshal(r.load(r.inputs), &l.Inputs))
		// A path may be spelt another way, and still hold the same files.
		sameFiles := snapshot != nil && snapshot.Commit == r.base
		if was := r.plan.Workspace; was != nil && p.Workspace != nil && (*was == *p.Workspace || sameFiles) && r.base != "" {
			l.Workspace = true
			for _, commit := range r.stored {
				l.add(ledger.CommitStored, ledger.Data{Commit: commit, Bundle: r.bundles[commit]})
			}
			l.add(ledger.WorkspacePinned, ledger.Data{Commit: r.base})
		}
		r.each(func(w *row) {
			if _, kept := p.Index(w.def.ID); kept && w.fan == nil {
				l.addRow(w, barred[w.id] || barred[w.def.ID] || r.hasWorkspace() && !l.Workspace)
			}
		})
		return nil
	})
	return l, err
}

func (l *Legacy) add(kind ledger.Type, data ledger.Data) {
	e := ledger.Event{Type: kind, Data: data}
	l.events, l.Blobs = append(l.events, e), append(l.Blobs, e.Blobs()...)
}

func (l *Legacy) addRow(w *row, barred bool) {
	r := w.run
	if w.started.IsZero() && w.status != runs.Succeeded {
		// It never had its turn, so whatever the old run was left for it still holds, unless a need has run since.
		if p := r.byID[w.id]; p != nil && !barred && !w.needRedone() {
			l.add(ledger.RunInherited, ledger.Data{Name: p.id, Digest: p.fingerprint, Origin: p.origin, Output: p.output, Heads: p.heads, Since: p.since})
		}
		return
	}
	data := ledger.Data{Name: w.id, Digest: r.fingerprint(w), Origin: w.keyOrigin()}
	if w.status == runs.Succeeded && !barred {
		data.Output, data.Since = w.output, w.since
		if heads := jsonv.Must(w.heads); len(w.heads) > 0 && len(heads) <= ledger.MaxInline {
			data.Heads = ledger.NewValue(heads)
		} else if len(w.heads) > 0 {
			data.Output = nil
		}
	}
	if data.Digest != "" {
		l.add(ledger.RunInherited, data)
	}
}

// barred returns the id of from, and those of all the steps after it in p.
func (r *Run) barred(p *plan.Plan, from string) (map[string]bool, error) {
	barred := map[string]bool{}
	if from == "" {
		return barred, nil
	}
	id := from
	if w := r.row(from); w != nil {
		id = w.def.ID
	}
	first, ok := p.Index(id)
	if !ok {
		return nil, Refuse(ErrInvalid, "the plan has no step %.200q to retry from", from)
	}
	barred[from] = true
	for next := slices.Clone(p.Graph().Dependents(first)); len(next) > 0; next = next[1:] {
		if id := p.Steps[next[0]].ID; !barred[id] {
			barred[id], next = true, append(next, p.Graph().Dependents(next[0])...)
		}
	}
	return barred, nil
}

// bequeath emits what a new run starts with, besides its plan and inputs.
func (d *decision) bequeath(s Submission) {
	if s.Snapshot != nil {
		d.store(*s.Snapshot)
		d.emit(ledger.Event{Type: ledger.WorkspacePinned, Data: ledger.Data{Commit: s.Snapshot.Commit}})
	}
	if s.Legacy != nil {
		for _, e := range s.Legacy.events {
			d.emit(e)
		}
	}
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
