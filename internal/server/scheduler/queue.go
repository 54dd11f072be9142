package scheduler

import (
	"cmp"
	"container/list"
	"time"

	"example.com/rostrum/bus/wire"
)

// task is queued in a lane, deferred, or else running under a claim.
type task struct {
	assignment wire.Assignment
	alone      bool
	run        *run
	inRun      *list.Element
	place      *list.Element // in one of its lane's lists, or among those that its executor runs

	claim   claim
	started uint64 // its number among all starts

	deferred *deferred
	delay    *Delay

	lane      *lane
	continues bool
	gaveWay   bool          // to a higher priority
	offered   *list.Element // in its queue's offered, or nil
	epoch     int           // see wire.Offer
	outSince  time.Time     // when its offer was published or last named, or zero before that
}

// line is those that take turns at something, in the order that they will be served.
type line[T comparable] struct {
	waiting list.List
	served  T // the last that next chose
}

// next must not be called on an empty line. Whoever was served last moves to the back
// now, and not when it was served, so that one that has arrived in between goes first.
func (l *line[T]) next() T {
	if front := l.waiting.Front(); front.Value.(T) == l.served {
		l.waiting.MoveToBack(front)
	}
	l.served = l.waiting.Front().Value.(T)
	return l.served
}

// keep has v join the line or leave it. Its place is nil while it is not in line.
func (l *line[T]) keep(v T, place **list.Element, in bool) {
	switch {
	case in && *place == nil:
		*place = l.waiting.PushBack(v)
	case !in && *place != nil:
		l.waiting.Remove(*place)
		*place = nil
	}
}

func (l *line[T]) empty() bool { return l.waiting.Len() == 0 }

// queue is the queued tasks of one role: those that must run alone, or all the others.
type queue struct {
	role    string
	alone   bool
	waits   bool             // for its provider, so that no task may be picked
	trees   map[string]*tree // by root
	levels  []*level         // the highest priority first
	ready   int              // the tasks of runs that are not held, on offer or not
	offered list.List        // of *task: those in the work queue, in the order that they were published or named
	repeat  bool             // the work queue may have lost them
	// probe asks for one offer though no slot seems free. Running tasks are counted by executor's name,
	// so one that is restarted under the same name seems full until its dead process's leases run out.
	probe bool
}

// tree is the lanes, in one queue, of a root run and all its descendants.
type tree struct {
	level *level
	lanes int
	line  line[*lane]   // those with a task to pick
	place *list.Element // in its level's line, or nil
}

// pick chooses the role's next task: of the highest priority, from each root in turn and under it from
// each run in turn. So a small run never waits behind all of a large one, whatever children that has.
func (q *queue) pick() *task {
	for _, l := range q.levels {
		if !l.line.empty() {
			return l.line.next().line.next().first()
		}
	}
	return nil
}

// pickWithinTurn is pick, but prefers the given run, and then the others under its root.
func (q *queue) pickWithinTurn(root string, r *run) *task {
	t := q.trees[root]
	if t == nil || t.line.empty() {
		return q.pick()
	}
	if l := r.lane(q); l != nil && l.place != nil {
		return l.first()
	}
	return t.line.next().first()
}

// hasReady is false of a nil queue.
func (q *queue) hasReady() bool { return q != nil && q.ready > 0 && !q.waits }

// offer appends what must be published, so that each free slot has an offer to draw.
func (q *queue) offer(offers []wire.Offer, free int, hasExecutors bool) []wire.Offer {
	for at := q.offered.Front(); q.repeat && at != nil; at = at.Next() {
		offers = append(offers, at.Value.(*task).offer())
	}
	if q.probe && hasExecutors {
		free = max(free, 1)
	}
	q.repeat, q.probe = false, false
	for q.offered.Len() < free {
		t := q.pick()
		if t == nil {
			break
		}
		t.lane.listOf(t).Remove(t.place)
		t.offered, t.place = q.offered.PushBack(t), t.lane.offered.PushBack(t)
		t.lane.joinOrLeave()
		offers = append(offers, t.offer())
	}
	return offers
}

func (t *task) offer() wire.Offer {
	return wire.Offer{Role: t.lane.queue.role, Assignment: t.assignment, Epoch: t.epoch}
}

// run is what the scheduler knows of a run that has a task queued, deferred or running.
type run struct {
	id, root string
	priority int
	held     bool
	tasks    list.List
	lanes    []*lane
	deferred []*task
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

// lane is one run's tasks in one queue.
type lane struct {
	run               *run
	queue             *queue
	tree              *tree
	continuing, fresh list.List     // of *task: those that wait to be picked
	offered           list.List     // and those that have been
	place             *list.Element // in its tree's line, or nil
}

func (l *lane) size() int { return l.continuing.Len() + l.fresh.Len() + l.offered.Len() }

func (l *lane) listOf(t *task) *list.List {
	switch {
	case t.offered != nil:
		return &l.offered
	case t.continues:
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

func (l *lane) countReady(n int) {
	l.queue.ready += n
	l.tree.level.ready += n
}

func (l *lane) add(t *task) {
	t.place = l.listOf(t).PushBack(t)
	if !l.run.held {
		l.countReady(1)
	}
	l.joinOrLeave()
}

func (l *lane) remove(t *task) {
	l.listOf(t).Remove(t.place)
	if t.offered != nil {
		l.queue.offered.Remove(t.offered)
	}
	if !l.run.held {
		l.countReady(-1)
	}
	l.joinOrLeave()
}

// takeBackOffers makes room for other runs' offers. Claims of these will be refused.
func (l *lane) takeBackOffers() {
	for l.offered.Len() > 0 {
		l.offered.Back().Value.(*task).takeBackOffer()
	}
}

func (t *task) takeBackOffer() {
	l := t.lane
	l.offered.Remove(t.place)
	l.queue.offered.Remove(t.offered)
	t.offered, t.outSince = nil, time.Time{}
	t.place = l.listOf(t).PushFront(t)
	t.epoch++
}

// joinOrLeave keeps the lane, and its tree, in line just while they have a task that may be picked.
func (l *lane) joinOrLeave() {
	l.tree.line.keep(l, &l.place, !l.run.held && l.first() != nil)
	l.tree.level.line.keep(l.tree, &l.tree.place, !l.tree.line.empty())
}
