package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/runs"
)

// awaitedItems counts the items. While none is running, a count alone would pass
// for progress, so it adds what the first that has not ended waits for.
func (e *Engine) awaitedItems(f *fan) string {
	text := fmt.Sprintf("its items: %d of %d have ended", f.settled, len(f.rows))
	var first *row
	for i := range f.rows {
		if item := &f.rows[i]; item.work.state == running {
			return text
		} else if first == nil && item.stage != ended && item.stage != unready {
			first = item
		}
	}
	if first == nil {
		return text
	}
	return text + "; " + first.id + ": " + e.viewRow(first).WaitingFor
}

func (w *row) awaitedNeeds() string {
	if w.parent != nil {
		return fmt.Sprintf("its turn: parallel is %d", w.def.Parallel)
	}
	const named = 3
	var ids []string
	for _, i := range w.run.plan.Graph().Needs(w.step) {
		if need := &w.run.steps[i]; need.stage != ended {
			if ids = append(ids, need.id); len(ids) == named {
				break
			}
		}
	}
	text := "needs " + strings.Join(ids, ", ")
	if more := w.run.frontier.Waiting(w.step) - len(ids); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func (e *Engine) viewTask(t *task) (runs.Status, string) {
	r, status := t.row.run, runs.Waiting
	switch t.state {
	case running:
		return runs.Running, "executor " + t.executor
	case backingOff:
		return status, "a retry at " + t.due.Format(time.RFC3339)
	case delegating:
		wait := "child run " + t.child
		if holdup := e.holdup(e.runs[t.child]); holdup != "" {
			wait += ": " + holdup
		}
		if t.runsPlan() {
			return runs.Running, wait
		}
		return status, wait
	case asking:
		if t.question.withRole {
			_, wait := e.viewTask(t.consult)
			return status, fmt.Sprintf("role %s to answer question %s: %s", t.consult.role(), t.question.id(), wait)
		}
		return status, string(t.question.kind) + " " + t.question.id()
	case queued:
		status = runs.Queued
	default:
		if t.attempts == 0 {
			status = runs.Pending
		}
	}
	switch {
	case r.status == runs.Paused:
		return status, "a resume: the run is paused"
	case t.state != queued:
		if r.admits() {
			return status, "its assignment, in one of the next commits"
		}
		return status, fmt.Sprintf("its turn: limits.parallel is %d", r.parallel())
	case !e.cfg.Drives(r.Root()):
		return status, "no executor serves role " + t.role() + ": no server is driving this run"
	case e.cfg.Slots(t.role()) == 0:
		return status, "no executor serves role " + t.role()
	}
	return status, "a free slot for role " + t.role()
}

// holdup says what, if anything, a person would have to do for a child to go on.
func (e *Engine) holdup(child *Run) string {
	if child == nil {
		return ""
	}
	for _, r := range e.Tree(child) {
		switch {
		case r.broken != nil:
			return r.broken.Error()
		case r.status == runs.Paused:
			return "run " + r.id + " is paused"
		}
		for _, number := range slices.Sorted(maps.Keys(r.questions)) {
			if q := r.questions[number]; !q.withRole {
				return "a person's reply to " + q.id()
			}
		}
		for _, l := range r.lanes {
			if l.len() > 0 && e.cfg.Slots(l.role) == 0 {
				return "no executor serves role " + l.role
			}
		}
	}
	return ""
}
