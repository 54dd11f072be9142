package engine

import (
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/minheap"
	"example.com/rostrum/internal/server/event"
)

// timer is the end of a task's lease or wait, a run's deadline, or the lease of an attempt that is stopping.
type timer struct {
	run     *Run
	task    *task            // nil for a run's deadline
	attempt *stoppingAttempt // in place of both
	due     time.Time
	order   uint64 // breaks ties, so that the order of firing can be reproduced
	lease   bool   // which heap it is in, unless it is stopped
	minheap.Place
}

func (t *timer) Before(other *timer) bool {
	return t.due.Before(other.due) || t.due.Equal(other.due) && t.order < other.order
}

// timers keeps leases apart, so that going through them costs what is running, however much waits.
type timers struct {
	leases, others minheap.Heap[*timer]
	sets           uint64
}

// set starts or moves t, or stops it if due is zero.
func (ts *timers) set(t *timer, due time.Time) {
	ts.heapOf(t).Remove(t)
	ts.sets++
	t.due, t.order, t.lease = due, ts.sets, t.attempt != nil || t.task != nil && t.task.state == running
	if !due.IsZero() {
		ts.heapOf(t).Add(t)
	}
}

func (ts *timers) heapOf(t *timer) *minheap.Heap[*timer] {
	if t.lease {
		return &ts.leases
	}
	return &ts.others
}

// first returns the earliest timer, or nil.
func (ts *timers) first() (first *timer) {
	for _, h := range [...][]*timer{ts.leases, ts.others} {
		if len(h) > 0 && (first == nil || h[0].Before(first)) {
			first = h[0]
		}
	}
	return first
}

// Due returns when Tick next has something to do, or zero for never.
func (e *Engine) Due() time.Time {
	if t := e.timers.first(); t != nil {
		return t.due
	}
	return time.Time{}
}

// Tick fires the timers that are due, or a share of them if they are many, which leaves Due in the
// past. If executors may have gone unheard through no fault of theirs, call RenewLeases first.
func (e *Engine) Tick(now time.Time) {
	e.now = now
	for used := 0; used < e.batchShare() && !e.Due().IsZero() && !e.Due().After(now); used += eventCost {
		t := e.timers.first()
		e.timers.set(t, time.Time{})
		if t.attempt != nil {
			e.expireStop(now, t.attempt)
			continue
		}
		e.act(t.run, now, func(d *decision) {
			if d.halted() {
				return
			}
			if t.task != nil {
				d.expire(t.task, e.cfg.Lease)
				return
			}
			cause := "the run timed out: limits.timeout is " + time.Duration(d.plan.Limits.Timeout).String()
			d.abort("", cause, event.RunFailed(cause))
		})
		if t.task == nil {
			e.timers.set(t, time.Time{}) // a run that takes several batches to stop has just set it again
		}
	}
}

// RenewLeases gives every claim a whole lease from now.
func (e *Engine) RenewLeases(now time.Time) {
	e.moveLeases(func(time.Time) time.Time { return now.Add(e.cfg.Lease) })
}

// ExtendLeases makes up for a time in which no heartbeat could be taken. Unlike
// renewals, however often that happens, a dead executor's leases still run out.
func (e *Engine) ExtendLeases(by time.Duration) {
	e.moveLeases(func(due time.Time) time.Time { return due.Add(by) })
}

func (e *Engine) moveLeases(move func(due time.Time) time.Time) {
	for _, t := range slices.Clone(e.timers.leases) {
		e.timers.set(t, move(t.due))
	}
}

// expire acts on a task whose time is up: its lease, its backoff, its question, its child, its sleep or its wait.
func (d *decision) expire(t *task, lease time.Duration) {
	switch t.state {
	case running:
		d.lose(t, fmt.Sprintf("executor %s was silent for %s", t.executor, lease), d.logSoFar(t))
	case delegating:
		cause := "timed out after " + t.row.def.Timeout.String()
		if child := d.windDown(t, "", "its parent step "+cause); child != nil {
			child.timedOut = cause
			return
		}
		d.stopChild(t, "", "its parent step "+cause)
		d.childFailed(t, cause)
	case backingOff:
		if t.deferral().forBudget() {
			d.endBudgetWait(t)
		} else {
			t.schedule()
		}
	case sleeping:
		d.wake(t)
	case awaitingSignal:
		d.failTask(t, fmt.Sprintf("timed out: no signal %s came within %s", t.row.def.Wait, t.row.def.Timeout))
	case asking:
		d.failTask(t, fmt.Sprintf("question %s expired: no answer within %s", t.question.id(), t.questionTimeout()))
	}
}
