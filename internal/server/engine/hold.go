package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// arrival is a place in a line. It follows from the ledger, so a takeover keeps the order.
type arrival struct {
	since time.Time
	// The rest breaks ties, in the order of the plan.
	run        string
	step, item int // the step is -1 for the run itself
}

// arrive takes a nil row for the run.
func (r *Run) arrive(e *ledger.Event, w *row) arrival {
	a := arrival{since: e.Time, run: r.id, step: -1}
	if up := r.lineage; up != nil { // by length first, so that the child of item 9 comes before that of item 10
		a.run = fmt.Sprintf("%s %04d %s %s", up.Run, len(up.Step), up.Step, r.id)
	}
	if w != nil {
		a.step, a.item = w.step, w.item
	}
	return a
}

func (a arrival) compare(b arrival) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.run, b.run), cmp.Compare(a.step, b.step), cmp.Compare(a.item, b.item))
}

// hold is a run's or a row's part in a concurrency key, from its asking to its end. keys.go decides whose turn it is.
type hold struct {
	arrival
	name            string
	limit, priority int
	cancels, taken  bool
	owner           *Run
	row             *row // nil for the run's own

	// These are not folded from events.
	standing standing
	above    []*hold        // while it waits: those that can't end before it
	blockers map[string]int // how many wait under it, by key
	stopping int            // attempts under it that were cancelled, and may still be running
}

// newHold folds key.awaited.
func (r *Run) newHold(e *ledger.Event, w *row) *hold {
	h := &hold{arrival: r.arrive(e, w), name: e.Data.Name, limit: e.Data.Limit, priority: r.priority, owner: r, row: w}
	h.cancels = w == nil && r.plan.Concurrency.Cancel
	h.touch()
	return h
}

// take folds key.taken.
func (h *hold) take() {
	h.taken = true
	h.touch()
}

// touch does nothing to a nil hold.
func (h *hold) touch() {
	if h != nil {
		h.owner.touchedHolds = append(h.owner.touchedHolds, h)
	}
}

func (h *hold) stepID() string {
	if h.row == nil {
		return ""
	}
	return h.row.id
}

func (h *hold) ended() bool { return h.owner.status.Ended() || h.row != nil && h.row.stage == ended }

// ending reports whether it has ended, or soon will whatever becomes of its key, or is set aside.
func (h *hold) ending() bool {
	return h.ended() || h.owner.broken != nil || h.owner.halted() || h.row != nil && h.row.beingStopped()
}

// holdsOver returns the holds that are taken by a row, if one is given, by its run, and by all above those.
func (r *Run) holdsOver(w *row) (holds []*hold) {
	for r != nil {
		if w != nil && w.hold != nil && w.hold.taken {
			holds = append(holds, w.hold)
		}
		if r.hold != nil && r.hold.taken {
			holds = append(holds, r.hold)
		}
		if r.parentTask == nil {
			break
		}
		r, w = r.parent(), r.parentTask.row
	}
	return holds
}

// isUnder reports whether the run is, or is under, a holder of a key.
func (r *Run) isUnder(name string) bool {
	return slices.ContainsFunc(r.holdsOver(nil), func(h *hold) bool { return h.name == name })
}

// awaitsKey reports whether the run itself is in line for a key. It then starts nothing.
func (r *Run) awaitsKey() bool { return r.hold != nil && !r.hold.taken && !r.status.Ended() }

// shownStatus tells a run that is queued from one that is running.
func (r *Run) shownStatus() runs.Status {
	if r.status == runs.Running && r.awaitsKey() {
		return runs.Queued
	}
	return r.status
}

// askForKey follows run.submitted. name is empty if the plan has no key.
func (d *decision) askForKey(name string) {
	if name != "" && !d.isUnder(name) {
		d.emit(event.KeyAwaited("", name, d.plan.Concurrency.Limit))
	}
}

// lacksKey reports whether the task can't begin before its row has asked for a key.
func (t *task) lacksKey() bool {
	w := t.row
	return w.def.Concurrency != nil && t.own() && w.hold == nil && !w.underHolder
}

func (d *decision) askForStepKey(t *task) {
	w := t.row
	name, err := compute(d, &t.jobs, forKey, func(m *cost.Meter) (string, error) { return w.def.Concurrency.Name(w.run.scope(m, w)) })
	switch {
	case d.failed(t, "", err):
	case d.isUnder(name):
		w.underHolder = true
		t.schedule()
	default:
		d.emit(event.KeyAwaited(w.id, name, w.def.Concurrency.Limit))
	}
}

func (h *hold) wait(status runs.Status) wait {
	return wait{runs.Wait{Kind: runs.WaitKey, Name: h.name}, status, fmt.Sprintf("the key %q", h.name)}
}
