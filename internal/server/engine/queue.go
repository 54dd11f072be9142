package engine

import "example.com/rostrum/bus/wire"

// list is a first-in, first-out line that a task can leave from anywhere in
// constant time. A task is in at most one.
type list struct {
	first, last *task
	len         int
}

type link struct {
	list       *list
	prev, next *task
}

func (l *list) push(t *task) {
	t.unlink()
	t.link = link{list: l, prev: l.last}
	if l.last == nil {
		l.first = t
	} else {
		l.last.link.next = t
	}
	l.last = t
	l.len++
}

func (t *task) unlink() {
	l, prev, next := t.link.list, t.link.prev, t.link.next
	if l == nil {
		return
	}
	if prev == nil {
		l.first = next
	} else {
		prev.link.next = next
	}
	if next == nil {
		l.last = prev
	} else {
		next.link.prev = prev
	}
	l.len--
	t.link = link{}
}

// queue serves retries, reviews and reworks before first attempts, so that a
// wide fan-out finishes items as it goes and not all at its end.
type queue struct{ begun, fresh list }

func (q *queue) push(t *task) {
	if !t.own() || t.attempts > 0 {
		q.begun.push(t)
	} else {
		q.fresh.push(t)
	}
}

func (q *queue) first() *task {
	if q.begun.first != nil {
		return q.begun.first
	}
	return q.fresh.first
}

// lane is a run's queued tasks for one role. Only a window of them is on the
// bus at a time, so that runs take turns and none waits behind all of another.
type lane struct {
	role    string
	waiting queue
	offered list
	running int
	swept   *task // the last that was on offer at the latest sweep
	// mayHaveRoom says that, since the last offers, a slot was given up or the fleet was looked over.
	mayHaveRoom bool
}

// window is how many offers the lane should have out: as many as the fleet may
// have slots free, since a report can refill its own slot. That falls short while
// tasks run on executors that have left, so on any sign of room one offer tests for it.
func (l *lane) window(slots int) int {
	if slots > 0 && (l.mayHaveRoom || l.running > slots) {
		return max(1, slots-l.running)
	}
	return slots - l.running
}

// overdue reports whether an offer has been out since before the latest sweep.
// The lane then counts as free a slot that is not, and only a pull will take that offer.
func (l *lane) overdue() bool { return l.swept != nil && l.swept.link.list == &l.offered }

// next picks the task for a slot that a report has just freed. It leaves the
// offers to other slots, if there are enough of those.
func (l *lane) next(slots int) *task {
	if l.offered.first != nil && l.offered.len >= slots-l.running {
		return l.offered.first
	}
	return l.waiting.first()
}

func (l *lane) len() int { return l.waiting.begun.len + l.waiting.fresh.len + l.offered.len }

func (r *Run) lane(role string) *lane {
	for _, l := range r.lanes {
		if l.role == role {
			return l
		}
	}
	r.lanes = append(r.lanes, &lane{role: role})
	return r.lanes[len(r.lanes)-1]
}

// offers fills each lane's window, and appends what must be published.
func (r *Run) offers(offers []wire.Offer, slots func(role string) int) []wire.Offer {
	for _, l := range r.lanes {
		published := l.offered.last
		for size := l.window(slots(l.role)); l.offered.len < size && l.waiting.first() != nil; {
			l.offered.push(l.waiting.first())
		}
		l.mayHaveRoom = false
		t := l.offered.first
		if published != nil && !r.reoffer {
			t = published.link.next
		}
		for ; t != nil; t = t.link.next {
			offers = append(offers, wire.Offer{
				Role: l.role, Epoch: r.epoch, Assignment: wire.Assignment{Task: t.id(), Attempt: t.attempts + 1},
			})
		}
	}
	r.reoffer = false
	return offers
}
