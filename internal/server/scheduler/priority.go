package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// level is the trees of one priority in a queue. They take turns, once no higher level has a task to pick.
type level struct {
	priority int
	trees    int
	line     line[*tree] // those with a task to pick
	ready    int         // as in queue
}

// level makes one if need be.
func (q *queue) level(priority int) *level {
	i, found := slices.BinarySearchFunc(q.levels, priority, func(l *level, priority int) int { return cmp.Compare(priority, l.priority) })
	if !found {
		q.levels = slices.Insert(q.levels, i, &level{priority: priority})
	}
	return q.levels[i]
}

// highest returns the highest priority that has a task ready, on offer or not.
func (q *queue) highest() int {
	for i := 0; q.hasReady() && i < len(q.levels); i++ {
		if q.levels[i].ready > 0 {
			return q.levels[i].priority
		}
	}
	return math.MinInt
}

// givesWay reports whether the claim of a queued task must be refused, so that its slot goes to one of higher
// priority, which came after it was offered. Its offer is then taken back, to be made again behind the other's.
//
// A slot that roles share may not be as free as it seems. So a task gives way once even if there seems to be
// room for both, and after that only if there isn't: or a stream of urgent work would leave slots idle.
func (s *Scheduler) givesWay(t *task) bool {
	q, higher := t.lane.queue, 0
	for i := 0; q.levels[i] != t.lane.tree.level; i++ {
		higher += q.levels[i].ready
	}
	if higher == 0 || t.gaveWay && t.offered != nil && higher < s.free[q.role] {
		return false
	}
	if t.offered != nil {
		t.gaveWay, s.changed[q.role] = true, true
		t.takeBackOffer()
		t.lane.joinOrLeave()
	}
	return true
}
