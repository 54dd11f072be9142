package engine

import (
	"container/heap"
	"time"
)

// timer is a task's lease, backoff or question timeout, or a run's deadline.
type timer struct {
	run   *Run
	task  *task // nil for a run's deadline
	due   time.Time
	order uint64 // breaks ties, so that the order of firing can be reproduced
	slot  int    // its place in the heap, from 1; 0 while stopped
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
