package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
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

// runWith returns the run, of r and those above it, that has a commit's bundle.
func (r *Run) runWith(commit string) *Run {
	for r != nil && r.bundles[commit] == nil {
		r = r.parent()
	}
	return r
}

func (r *Run) knows(commit string) bool { return r.runWith(commit) != nil || commit == r.top().base }

func (d *decision) store(b runs.Bundle) {
	if d.runWith(b.Commit) == nil {
		v := ledger.NewBlob(b.Data)
		d.blobs.Hold(d.BlobOwner(), v, b.Data)
		d.emit(event.CommitStored(b.Commit, v))
	}
}

// adoptCommits takes a child's, so that its parent's ledger is whole without it.
func (d *decision) adoptCommits(child *Run) {
	for _, commit := range child.stored {
		if child.BlobOwner() != d.BlobOwner() {
			d.store(runs.Bundle{Commit: commit, Data: child.load(child.bundles[commit])})
		} else if d.runWith(commit) == nil {
			d.emit(event.CommitStored(commit, child.bundles[commit]))
		}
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
	pinned := event.WorkspacePinned(t.executor, commit)
	if top == d.Run {
		d.emit(pinned)
	} else {
		d.engine.afterDecision(func() { d.engine.act(top, d.now, func(d *decision) { d.emit(pinned) }) })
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
	if owner := r.runWith(commit); owner != nil {
		return owner.load(owner.bundles[commit]), nil
	}
	return nil, nil
}

// checkFiles returns what the ledger is to say of an attempt's workspace: nothing for a
// review, whose changes are dropped. It refuses a commit that was never stored.
func (d *decision) checkFiles(t *task, files wire.Files) (wire.Files, error) {
	if !d.hasWorkspace() || !t.own() || files.Commit == "" {
		return wire.Files{}, nil
	}
	if !d.knows(files.Commit) || !commitID.MatchString(files.Since) {
		return wire.Files{}, fmt.Errorf("its commit %.64s was not stored", files.Commit)
	}
	return files, nil
}

// applyFiles folds the commit that any event of a row's own task may name.
func (t *task) applyFiles(e *ledger.Event) {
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
	t.commit, t.merge = "", nil
	if !t.own() {
		return
	}
	if heads := t.row.proposed; len(heads) > 0 && heads[0].Step == t.row.id {
		t.commit, t.merge = heads[0].Commit, slices.Clone(heads[1:])
	} else {
		t.merge, t.row.since = slices.Clone(heads), ""
	}
}

// Bundle names the blob that holds a commit, or is nil.
func (r *Run) Bundle(commit string) *ledger.Value { return r.bundles[commit] }
