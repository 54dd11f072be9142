package scheduler

import (
	"cmp"
	"container/list"

	"example.com/rostrum/bus/wire"
)

// task is queued in a lane, or else running under a claim.
type task struct {
	assignment wire.Assignment
	claim      claim

	lane      *lane
	continues bool
	offered   bool
	place     *list.Element // in its queue's offered, or else among its lane's waiting
	epoch     int           // see wire.Offer
}

// queue is all the queued tasks of one role.
type queue struct {
	role    string
	lanes   int
	line    list.List // of *lane: those with a task to pick, in the order that they will be served
	served  *lane     // the last that pick chose from the line
	offered list.List // of *task: those in the work queue, oldest first
	repeat  bool      // the work queue may have lost them
	// probe asks for one offer though no slot seems free. Running tasks are counted by executor's name,
	// so one that is restarted under the same name seems full until its dead process's leases run out.
	probe bool
}

// pick chooses the role's next task: the preferred lane's if it has one, or else
// one from each run in turn. So a small run never waits behind all of a large one.
func (q *queue) pick(preferred *lane) *task {
	if preferred != nil && preferred.place != nil {
		return preferred.first()
	}
	if q.line.Len() == 0 {
		return nil
	}
	// The lane that was served last moves to the back now, and not when it was served, so that
	// a run which has arrived in between goes first.
	if front := q.line.Front(); front.Value == q.served {
		q.line.MoveToBack(front)
	}
	q.served = q.line.Front().Value.(*lane)
	return q.served.first()
}

func (q *queue) hasReady() bool { return q.line.Len() > 0 || q.offered.Len() > 0 }

// offer appends what must be published, so that each free slot has an offer to draw.
func (q *queue) offer(offers []wire.Offer, free int, hasExecutors bool) []wire.Offer {
	for at := q.offered.Front(); q.repeat && at != nil; at = at.Next() {
		offers = append(offers, at.Value.(*task).offer())
	}
	if q.probe && hasExecutors {
		free = max(free, 1)
	}
	q.repeat, q.probe = false, false
	for q.offered.Len() < free && q.line.Len() > 0 {
		t := q.pick(nil)
		t.lane.waiting(t).Remove(t.place)
		t.place, t.offered = q.offered.PushBack(t), true
		t.lane.joinOrLeave()
		offers = append(offers, t.offer())
	}
	return offers
}

func (t *task) offer() wire.Offer {
	return wire.Offer{Role: t.lane.queue.role, Assignment: t.assignment, Epoch: t.epoch}
}

// run is what the scheduler knows of a run that has queued tasks.
type run struct {
	id    string
	held  bool
	lanes []*lane
}

// lane returns nil if r is nil, or has no task in q.
func (r *run) lane(q *queue) *lane {
	for i := 0; r != nil && i < len(r.lanes); i++ {
		if r.lanes[i].queue == q {
			return r.lanes[i]
		}
	}
	return nil
}

// lane is one run's queued tasks for one role.
type lane struct {
	run               *run
	queue             *queue
	continuing, fresh list.List     // of *task: those that wait to be picked
	size              int           // with those that are on offer
	place             *list.Element // in its queue's line, or nil
}

func (l *lane) waiting(t *task) *list.List {
	if t.continues {
		return &l.continuing
	}
	return &l.fresh
}

// first returns nil if no task is waiting.
func (l *lane) first() *task {
	at := cmp.Or(l.continuing.Front(), l.fresh.Front())
	if at == nil {
		return nil
	}
	return at.Value.(*task)
}

func (l *lane) add(t *task) {
	t.place = l.waiting(t).PushBack(t)
	l.size++
	l.joinOrLeave()
}

func (l *lane) remove(t *task) {
	if t.offered {
		l.queue.offered.Remove(t.place)
	} else {
		l.waiting(t).Remove(t.place)
	}
	l.size--
	l.joinOrLeave()
}

// takeBackOffers makes room for other runs' offers. Claims of these will be refused.
func (l *lane) takeBackOffers() {
	for at := l.queue.offered.Back(); at != nil; {
		t := at.Value.(*task)
		at = at.Prev()
		if t.lane == l {
			l.queue.offered.Remove(t.place)
			t.place, t.offered = l.waiting(t).PushFront(t), false
			t.epoch++
		}
	}
}

// joinOrLeave keeps the lane in its queue's line just while it has a task that may be picked.
func (l *lane) joinOrLeave() {
	switch ready := !l.run.held && l.first() != nil; {
	case ready && l.place == nil:
		l.place = l.queue.line.PushBack(l)
	case !ready && l.place != nil:
		l.queue.line.Remove(l.place)
		l.place = nil
	}
}
