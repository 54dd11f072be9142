package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"example.com/rostrum/bus/wire"
)

// A task that must run alone has an executor to itself, across all that executor's roles.
// It never passes through the work queue, from which any executor might draw it. Instead an
// executor is reserved, takes nothing new, and once it is empty is told which task to claim.

// Admits reports whether an executor may start a queued task now. It may take back the task's offer.
func (s *Scheduler) Admits(executor string, id wire.TaskID) bool {
	e := s.executors[executor]
	t := s.tasks[id]
	switch {
	case t != nil && t.lane != nil && t.lane.queue.waits:
		return false
	case t != nil && e != nil && t.alone:
		return e.running.Len() == 0
	}
	return !s.Closed(executor) && (t == nil || t.lane == nil || !s.givesWay(t))
}

// Closed reports whether an executor may take nothing from the work queue or by a relay.
func (f *Fleet) Closed(executor string) bool {
	e := f.executors[executor]
	return e != nil && e.closed
}

// OfferAlone returns the task that an executor should claim, if it was reserved for that role and is empty.
func (s *Scheduler) OfferAlone(to wire.Sender) *wire.Assignment {
	e, q := s.executors[to.Executor], s.alone[to.Role]
	if e == nil || e.reservedFor != to.Role || e.running.Len() > 0 || !q.hasReady() {
		return nil
	}
	return new(q.pick().assignment)
}

// Nudges returns, once, the executors for which Closed or OfferAlone has news. Call it after Offers.
func (f *Fleet) Nudges() []wire.Sender {
	nudges := f.nudges
	f.nudges = nil
	return nudges
}

// reserve chooses executors for the tasks that wait to run alone. Those take at most half
// of a role's executors, or its only one, so the rest of the fleet goes on with other work.
func (s *Scheduler) reserve() {
	if len(s.alone) == 0 && !s.reserving {
		return
	}
	s.reserving = len(s.alone) > 0
	all := slices.SortedFunc(maps.Values(s.executors), func(a, b *executor) int { return cmp.Compare(a.name, b.name) })
	chosen, wanted := map[*executor]string{}, map[*executor]bool{}
	for _, role := range slices.Sorted(maps.Keys(s.alone)) {
		var due []*executor
		serving, taken, waiting := 0, 0, s.alone[role].ready
		for _, e := range all {
			if !s.alone[role].hasReady() || e.loads[role].limit == 0 {
				continue
			}
			serving++
			if e.alone > 0 || chosen[e] != "" {
				taken++
				continue
			}
			wanted[e] = true
			if s.due(e) {
				due = append(due, e)
			}
		}
		slices.SortStableFunc(due, func(a, b *executor) int { return slices.Compare(a.distance(), b.distance()) })
		for _, e := range due[:min(len(due), waiting, max(0, max(1, serving/2)-taken))] {
			chosen[e] = role
		}
	}
	for _, e := range all {
		if !wanted[e] {
			e.wantedSince = 0
		}
		s.setReserved(e, chosen[e])
	}
}

// due reports whether e may be reserved. It goes on taking tasks until those that it was running
// when it was first wanted have ended, so that it doesn't stand idle through the whole of a
// long one. And between two tasks that run alone, other work gets a turn.
func (s *Scheduler) due(e *executor) bool {
	if e.wantedSince == 0 {
		for role, l := range e.loads {
			if e.ranAlone && l.limit > 0 && s.queues[role].hasReady() {
				return false
			}
		}
		e.wantedSince = s.starts + 1
	}
	oldest := e.running.Front()
	return oldest == nil || oldest.Value.(*task).started >= e.wantedSince
}

// distance orders executors by how soon they may be empty. One that is being emptied
// keeps its place, unless another is empty already.
func (e *executor) distance() []int {
	unreserved := 1
	if e.reservedFor != "" {
		unreserved = 0
	}
	return []int{min(1, e.running.Len()), unreserved, e.running.Len()}
}

// setReserved takes the role whose task e is to run alone, or "" for none.
func (f *Fleet) setReserved(e *executor, role string) {
	if role != "" && role != e.reservedFor && e.closed {
		f.nudges = append(f.nudges, wire.Sender{Role: role, Executor: e.name})
	}
	e.reservedFor = role
	f.openOrClose(e)
}

// openOrClose counts an executor's slots as free just while it may fill them.
func (f *Fleet) openOrClose(e *executor) {
	closed := e.reservedFor != "" || e.alone > 0
	if closed == e.closed {
		return
	}
	for role, l := range e.loads {
		if l.limit > 0 {
			f.free[role] += freeSlots(l, closed) - freeSlots(l, e.closed)
			f.changed[role] = true
			f.nudges = append(f.nudges, wire.Sender{Role: role, Executor: e.name})
		}
	}
	e.closed = closed
}
