package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// ErrStopping says that an order can't be answered while a stop is under way. The
// driver must give it again after the next commit, until it gets another answer.
var ErrStopping = errors.New("the run is being stopped")

// stop is the cancelling of some rows. Each gets an event, so a wide fan takes several batches, in which
// the run does nothing else of its own accord. Most stops are over within the decision that began them.
type stop struct {
	rows          []row // that are left, with their items
	item          int   // the first that is left of rows[0]
	actor, reason string
	// then follows the last row, and ends the run or leads to that. It is nil if the run goes on.
	then func(*decision)
}

// abort cancels every unfinished step, and ends the run with outcome. It takes the place of any other stop.
func (r *Run) abort(actor, reason string, outcome event.Event) {
	r.stops = []*stop{{rows: r.steps, actor: actor, reason: reason, then: func(d *decision) { d.emit(outcome) }}}
}

// applyCancel folds run.cancel_requested, so that a takeover finishes what it began.
func (r *Run) applyCancel(e *ledger.Event) {
	r.cancelRequested = true
	r.abort(e.Actor, cancelReason(e.Actor, e.Data.Reason), event.RunCancelledAsAsked(e.Actor, e.Data.Reason))
}

func cancelReason(actor, given string) string { return cmp.Or(given, "cancelled by "+actor) }

func (d *decision) failFast() {
	w := d.firstFailed
	reason := fmt.Sprintf("fail_fast, after %s", w.id)
	if w.stage == ended {
		d.abort("", reason, d.failure())
		return
	}
	cause := w.itemFailures()
	d.stops = []*stop{{rows: w.items(), reason: reason, then: func(d *decision) { d.fail(w, cause) }}}
}

// ending reports whether the run is being stopped whole.
func (r *Run) ending() bool { return len(r.stops) > 0 && r.stops[0].then != nil && !r.status.Ended() }

// halt returns the stop that is ending the run, or one above it. The run then starts and accepts nothing.
func (r *Run) halt() *stop {
	for ; r != nil; r = r.parent() {
		if r.ending() && r.broken == nil {
			return r.stops[0]
		}
	}
	return nil
}

func (r *Run) halted() bool { return r.halt() != nil }

// unlessHalted returns t, whose attempt it first cancels if a stop has yet to come to that. So
// the attempt's calls are stale, and the ledger says why before its executor is told.
func (d *decision) unlessHalted(t *task) *task {
	if s := d.halt(); s != nil && t.state == running {
		d.cancel(t.row, s.actor, s.reason)
	}
	return t
}

// stopping reports whether a cancel, or the like, has yet to reach some of the run's steps.
func (r *Run) stopping() bool { return len(r.stops) > 0 && !r.status.Ended() && r.broken == nil }

// stopOf returns the stop that is yet to cancel w, if any.
func (r *Run) stopOf(w *row) *stop {
	for _, s := range r.stops {
		if s.then != nil || len(s.rows) > 0 && (&s.rows[0] == w || &s.rows[0] == w.parent) {
			return s
		}
	}
	return nil
}

// beingStopped reports whether some stop is yet to cancel the row.
func (w *row) beingStopped() bool { return w.run.halted() || w.run.stopOf(w) != nil }

// carryOut goes on with the run's first stop, and reports whether that is over.
func (d *decision) carryOut() bool {
	s := d.stops[0]
	for ; len(s.rows) > 0; s.rows, s.item = s.rows[1:], 0 {
		w := &s.rows[0]
		for ; s.item < len(w.items()); s.item++ {
			if !d.cancelIfRoom(&w.fan.rows[s.item], s) {
				return false
			}
		}
		if !d.cancelIfRoom(w, s) {
			return false
		}
	}
	d.stops = d.stops[1:]
	if s.then != nil {
		s.then(d)
	}
	return true
}

// cancelIfRoom reports whether w has ended. Stops have a share of their own, so that a small one never waits.
func (d *decision) cancelIfRoom(w *row, s *stop) bool {
	if w.stage == ended {
		return true
	}
	if d.share.stopping >= d.engine.batchShare() {
		return false
	}
	for _, t := range w.tasks() {
		if d.windDown(t, s.actor, s.reason) != nil {
			return false
		}
	}
	d.share.stopping += eventCost
	d.cancel(w, s.actor, s.reason)
	return true
}

// windDown stops t's child, if it has one, and returns it if that takes further batches.
func (d *decision) windDown(t *task, actor, reason string) *Run {
	if t.state != delegating {
		return nil
	}
	d.engine.startChild(t.child) // in case this same decision spawned it
	child := d.engine.runs[t.child]
	if child == nil || child.status.Ended() {
		return nil
	}
	d.engine.act(child, d.now, func(c *decision) {
		if !c.ending() {
			c.abort(actor, reason, event.RunCancelled(actor, reason))
		}
	})
	if child.stopping() {
		return child
	}
	d.share.stopping += childCost
	return nil
}

// cancelRunning goes ahead of a stop that is postponed, so that no attempt is left to be lost or to report.
func (d *decision) cancelRunning() {
	if s := d.stops[0]; s.then != nil && d.running > 0 {
		isRunning := func(t *task) bool { return t.state == running }
		d.each(func(w *row) {
			if d.running > 0 && w.stage != ended && slices.ContainsFunc(w.tasks(), isRunning) {
				d.cancel(w, s.actor, s.reason)
			}
		})
	}
}

// cancel ends a row and its items at once, without waiting for any executor.
func (d *decision) cancel(w *row, actor, reason string) {
	if w.stage == ended {
		return
	}
	for i := range w.items() {
		d.cancel(&w.fan.rows[i], actor, reason)
	}
	d.stopChildren(w, actor, reason)
	at := event.Task{Step: w.id}
	if w.work.state == running {
		at = w.work.latest()
	}
	at.Actor = actor
	d.emit(event.StepCancelled(at, reason, d.logSoFar(&w.work)))
}

// abortNow is abort for a child whose parent can't wait.
func (d *decision) abortNow(actor, reason string) {
	for i := range d.steps {
		d.cancel(&d.steps[i], actor, reason)
	}
	d.emit(event.RunCancelled(actor, reason))
}

// alone returns w as a list of one.
func (w *row) alone() []row {
	if w.parent != nil {
		return w.parent.fan.rows[w.item-1 : w.item]
	}
	return w.run.steps[w.step : w.step+1]
}

var stopWait = waitFor(runs.WaitTurn, runs.Waiting, "its cancelling, in one of the next commits")
