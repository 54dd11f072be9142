package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// workspace is a run's commits. The engine never looks inside one: it only says
// which to start from, and keeps their bundles.
type workspace struct {
	base string
	// given is what a child run's first steps start from.
	given   []runs.Head
	bundles map[string]*ledger.Value // by commit
	stored  []string                 // their commits, oldest first
}

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// hasWorkspace is also true for the descendants of a run that has one.
func (r *Run) hasWorkspace() bool {
	return r.plan.Workspace != nil || r.lineage != nil && r.lineage.Workspace
}

// keeper returns the run, of r and those above it, that has a commit's bundle.
func (r *Run) keeper(commit string) *Run {
	for r != nil && r.bundles[commit] == nil {
		r = r.parent()
	}
	return r
}

func (r *Run) knows(commit string) bool { return r.keeper(commit) != nil || commit == r.top().base }

func (d *decision) store(b runs.Bundle) {
	if d.keeper(b.Commit) == nil {
		v := ledger.NewBlob(b.Data)
		d.blobs.Hold(d.id, v, b.Data)
		d.emit(ledger.Event{Type: ledger.CommitStored, Data: ledger.Data{Commit: b.Commit, Bundle: v}})
	}
}

func (r *Run) keepCommit(e *ledger.Event) {
	if r.bundles == nil {
		r.bundles = map[string]*ledger.Value{}
	}
	r.bundles[e.Data.Commit], r.stored = e.Data.Bundle, append(r.stored, e.Data.Commit)
}

// adoptCommits copies a child's, so that its parent's ledger is whole without it.
func (d *decision) adoptCommits(child *Run) {
	for _, commit := range child.stored {
		d.store(runs.Bundle{Commit: commit, Data: child.load(child.bundles[commit])})
	}
}

var (
	errNoWorkspace = errors.New("the run has no workspace")
	errBadCommit   = errors.New("a commit needs a whole git id, and a bundle that is not empty")
)

// pin returns the base of the whole tree of runs, which is commit unless there is one already.
func (d *decision) pin(t *task, commit string) (base string, err error) {
	top := d.top()
	switch {
	case !d.hasWorkspace():
		return "", errNoWorkspace
	case !commitID.MatchString(commit):
		return "", errBadCommit
	case top.base != "":
		return top.base, nil
	}
	pinned := ledger.Event{Type: ledger.WorkspacePinned, Executor: t.executor, Data: ledger.Data{Commit: commit}}
	if top == d.Run {
		d.emit(pinned)
	} else {
		d.engine.later(func() { _ = d.engine.decide(top, d.now, func(d *decision) error { d.emit(pinned); return nil }) })
	}
	return commit, nil
}

func (d *decision) storeChecked(b runs.Bundle) error {
	switch {
	case !d.hasWorkspace():
		return errNoWorkspace
	case !commitID.MatchString(b.Commit) || len(b.Data) == 0:
		return errBadCommit
	}
	d.store(b)
	return nil
}

// fetch returns nil if the tree of runs has no such commit.
func (r *Run) fetch(commit string) ([]byte, error) {
	if !r.hasWorkspace() {
		return nil, errNoWorkspace
	}
	if keeper := r.keeper(commit); keeper != nil {
		return keeper.load(keeper.bundles[commit]), nil
	}
	return nil, nil
}

// noteFiles puts in e where an attempt's workspace has got to. If a commit was
// never stored, it says so instead.
func (d *decision) noteFiles(t *task, e *ledger.Event, files wire.Files) error {
	if !d.hasWorkspace() || !t.own() || files.Commit == "" {
		return nil
	}
	if !d.knows(files.Commit) || !commitID.MatchString(files.Since) {
		return fmt.Errorf("its commit %.64s was not stored", files.Commit)
	}
	e.Data.Commit, e.Data.Since = files.Commit, files.Since
	return nil
}

// followFiles folds the commit that any event of a row's own task may name.
func (t *task) followFiles(e *ledger.Event) {
	w := t.row
	if e.Data.Commit != "" && t.own() {
		t.commit, t.merge, w.since = e.Data.Commit, nil, cmp.Or(e.Data.Since, w.since)
	}
	if e.Data.Heads != nil {
		var heads []runs.Head
		must(0, json.Unmarshal(w.run.load(e.Data.Heads), &heads))
		t.merge = append(t.merge, heads...)
	}
}

// revertFiles drops what a failed attempt had saved: a retry starts as its round did.
func (t *task) revertFiles() {
	if t.commit, t.merge = "", nil; !t.own() {
		return
	}
	if heads := t.row.proposed; len(heads) > 0 && heads[0].Step == t.row.id {
		t.commit, t.merge = heads[0].Commit, slices.Clone(heads[1:])
	} else {
		t.merge, t.row.since = slices.Clone(heads), ""
	}
}

// made is what a task has to show: its own commit, and its children's.
func (t *task) made() []runs.Head {
	if t.commit == "" {
		return t.merge
	}
	return append([]runs.Head{{Step: t.row.id, Commit: t.commit}}, t.merge...)
}

// headsOf returns the latest accepted commits that the given steps stand for, in
// plan order. One that has none, such as a question or a step that was skipped
// or failed, stands for those of its needs.
func (r *Run) headsOf(steps []int) []runs.Head {
	found, seen, toStart := map[int][]runs.Head{}, map[int]bool{}, len(steps) == 0
	for steps = slices.Clone(steps); len(steps) > 0; steps = steps[1:] {
		i := steps[0]
		if seen[i] {
			continue
		}
		if seen[i], found[i] = true, r.steps[i].acceptedHeads(); len(found[i]) == 0 {
			needs := r.plan.Graph().Needs(i)
			steps, toStart = append(steps, needs...), toStart || len(needs) == 0
		}
	}
	var heads []runs.Head
	if toStart {
		heads = slices.Clone(r.given)
	}
	for _, i := range slices.Sorted(maps.Keys(found)) {
		heads = append(heads, found[i]...)
	}
	once := map[string]bool{}
	return slices.DeleteFunc(heads, func(h runs.Head) bool {
		again := once[h.Commit]
		once[h.Commit] = true
		return again
	})
}

func (w *row) acceptedHeads() (heads []runs.Head) {
	if w.status == runs.Succeeded {
		heads = w.heads
	}
	for i := 0; w.fan != nil && i < len(w.fan.rows); i++ {
		heads = append(heads, w.fan.rows[i].acceptedHeads()...)
	}
	return heads
}

// starts is what a row's first attempt merges.
func (w *row) starts() []runs.Head { return w.run.headsOf(w.run.plan.Graph().Needs(w.step)) }

// accepted is all of the run's work that has been.
func (r *Run) accepted() []runs.Head {
	var last []int
	for i := range r.steps {
		if len(r.plan.Graph().Dependents(i)) == 0 {
			last = append(last, i)
		}
	}
	return r.headsOf(last)
}

// current is where a row's files stand now.
func (w *row) current() []runs.Head {
	if w.work.commit != "" {
		return w.work.made()
	}
	return slices.Concat(w.starts(), w.work.merge)
}

// workspaceFor is nil for a run that has none.
func (r *Run) workspaceFor(t *task) *bus.Workspace {
	if !r.hasWorkspace() {
		return nil
	}
	top, w := r.top(), t.row
	ws := &bus.Workspace{
		URL: top.plan.Workspace.URL, Ref: top.plan.Workspace.Ref, Base: top.base,
		Own: w.work.commit, Merge: w.current(), Discard: !t.own(),
	}
	if ws.Own != "" {
		ws.Merge, ws.Since = ws.Merge[1:], w.since
	}
	return ws
}

func (d *decision) headsValue(heads []runs.Head) *ledger.Value {
	if len(heads) == 0 {
		return nil
	}
	return d.value(jsonv.Must(heads))
}

// Commits names the accepted work of a run, or the latest of one step.
func (r *Run) Commits(step string) (work runs.Commits, err error) {
	err = r.guard(func() error {
		if r.plan.Workspace == nil && r.hasWorkspace() {
			return Refuse(ErrConflict, "run %s is a child: its work is part of run %s", r.id, r.Root())
		} else if r.plan.Workspace == nil {
			return Refuse(ErrConflict, "run %s has no workspace, so it keeps no files", r.id)
		}
		work = runs.Commits{Run: r.id, URL: r.plan.Workspace.URL, Ref: r.plan.Workspace.Ref, Base: r.base}
		from, to := []runs.Head(nil), r.accepted()
		if step != "" {
			w, err := r.find(step)
			if err != nil {
				return err
			}
			if from, to = w.starts(), w.acceptedHeads(); len(to) == 0 {
				to = w.current()
			}
			if w.since != "" {
				from = []runs.Head{{Step: w.id, Commit: w.since}}
			}
		}
		work.From = append([]runs.Head{}, from...) // never null in JSON
		work.To = append([]runs.Head{}, to...)
		return nil
	})
	return work, err
}

// Bundle names the blob that holds a commit, or is nil.
func (r *Run) Bundle(commit string) *ledger.Value { return r.bundles[commit] }
