package engine

import (
	"container/heap"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/server/event"
)

// timer is the end of a task's lease or wait, a run's deadline, or the lease of an attempt that is stopping.
type timer struct {
	run     *Run
	task    *task            // nil for a run's deadline
	attempt *stoppingAttempt // in place of both
	due     time.Time
	order   uint64 // breaks ties, so that the order of firing can be reproduced
	slot    int    // its place in the heap, from 1; 0 while stopped
}

// timers is a heap with the earliest timer first.
type timers struct {
	heap []*timer
	sets uint64
}

// set starts or moves t, or stops it if due is zero.
func (ts *timers) set(t *timer, due time.Time) {
	ts.sets++
	t.due, t.order = due, ts.sets
	switch {
	case t.slot > 0 && due.IsZero():
		heap.Remove(ts, t.slot-1)
	case t.slot > 0:
		heap.Fix(ts, t.slot-1)
	case !due.IsZero():
		heap.Push(ts, t)
	}
}

func (ts *timers) Len() int { return len(ts.heap) }

func (ts *timers) Less(i, j int) bool {
	a, b := ts.heap[i], ts.heap[j]
	return a.due.Before(b.due) || a.due.Equal(b.due) && a.order < b.order
}

func (ts *timers) Swap(i, j int) {
	ts.heap[i], ts.heap[j] = ts.heap[j], ts.heap[i]
	ts.heap[i].slot, ts.heap[j].slot = i+1, j+1
}

func (ts *timers) Push(x any) {
	t, _ := x.(*timer)
	ts.heap = append(ts.heap, t)
	t.slot = len(ts.heap)
}

func (ts *timers) Pop() any {
	last := len(ts.heap) - 1
	t := ts.heap[last]
	ts.heap[last], ts.heap, t.slot = nil, ts.heap[:last], 0
	return t
}

// Due returns when Tick next has something to do, or zero for never.
func (e *Engine) Due() time.Time {
	if e.timers.Len() == 0 {
		return time.Time{}
	}
	return e.timers.heap[0].due
}

// Tick fires the timers that are due, or a share of them if they are many, which leaves Due in the
// past. If executors may have gone unheard through no fault of theirs, call RenewLeases first.
func (e *Engine) Tick(now time.Time) {
	e.now = now
	for used := 0; used < e.batchShare() && !e.Due().IsZero() && !e.Due().After(now); used += eventCost {
		t := e.timers.heap[0]
		e.timers.set(t, time.Time{})
		if t.attempt != nil {
			e.stopped(now, t.attempt)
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
	for _, t := range slices.Clone(e.timers.heap) {
		if t.attempt != nil || t.task != nil && t.task.state == running {
			e.timers.set(t, move(t.due))
		}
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
