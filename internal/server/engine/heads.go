package engine

import (
	"maps"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// committed is all that a task has committed: its own commit, and its children's.
func (t *task) committed() []runs.Head {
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
		seen[i], found[i] = true, r.steps[i].acceptedHeads()
		if len(found[i]) == 0 {
			needs := r.plan.Graph().Needs(i)
			steps = append(steps, needs...)
			toStart = toStart || len(needs) == 0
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
	w.withItems(func(w *row) {
		if w.status == runs.Succeeded {
			heads = append(heads, w.heads...)
		}
	})
	return heads
}

// startHeads is what a row's first attempt merges.
func (w *row) startHeads() []runs.Head { return w.run.headsOf(w.run.plan.Graph().Needs(w.step)) }

// acceptedHeads is all of the run's accepted work.
func (r *Run) acceptedHeads() []runs.Head {
	var last []int
	for i := range r.steps {
		if len(r.plan.Graph().Dependents(i)) == 0 {
			last = append(last, i)
		}
	}
	return r.headsOf(last)
}

// currentHeads is where a row's files stand now.
func (w *row) currentHeads() []runs.Head {
	if w.work.commit != "" {
		return w.work.committed()
	}
	return slices.Concat(w.startHeads(), w.work.merge)
}

// workspaceFor is nil for a run that has none.
func (r *Run) workspaceFor(t *task) *bus.Workspace {
	if !r.hasWorkspace() {
		return nil
	}
	top, w := r.top(), t.row
	ws := &bus.Workspace{
		URL: top.plan.Workspace.URL, Ref: top.plan.Workspace.Ref, Base: top.base,
		Own: w.work.commit, Merge: w.currentHeads(), Discard: !t.own(),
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
		from, to := []runs.Head(nil), r.acceptedHeads()
		if step != "" {
			w, err := r.find(step)
			if err != nil {
				return err
			}
			from, to = w.startHeads(), w.acceptedHeads()
			if len(to) == 0 {
				to = w.currentHeads()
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
