// Package scheduler says who gets a role's next slot, across all runs: pick chooses
// among runs, and Next among roles. It sees only the tasks that a run's own limits
// have let through, which the engine's reconcile decides.
//
// It stores nothing and reads no clock. The engine tells it of each task that is
// queued, starts or stops, and after a takeover tells it of them all again.
//
// A slot is filled in one of two ways. A free slot draws an offer from the work
// queue, so a role has about as many offers out as the fleet has slots free for
// it. A slot that a report frees is refilled in that report's own commit: a relay.
// A task that must run alone takes neither way: see alone.go. An offer that nobody
// draws is named to an executor, so that work goes on while the queue is down.
// A role whose provider is away gets no slots: see deferred.go. Turns are only among
// equals: see priority.go.
package scheduler

import (
	"maps"
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
)

// turn is how long a slot may go from task to task of one root run and role while others wait.
const turn = 100 * time.Millisecond

// drawnWithin is far longer than a free slot takes to draw an offer from a queue that works.
const drawnWithin = 500 * time.Millisecond

// Scheduler is not safe for concurrent use.
type Scheduler struct {
	Fleet
	queues    map[string]*queue    // by role, while it has a queued task
	alone     map[string]*queue    // likewise, for the tasks that must run alone
	deferred  map[string]*deferred // by role, while it has a deferred task
	reserving bool                 // there were some of those at the last Offers
	runs      map[string]*run      // while it has a task
	tasks     map[wire.TaskID]*task
	claims    map[claim]*task
}

// Traits are what the scheduler must know of a task, besides its role.
type Traits struct {
	// Root is the run that a person submitted. Turns go by that.
	Root string
	// Priority is the root's. A higher one goes first.
	Priority int
	// Continues says that it continues earlier work. Within a run, such tasks go first.
	Continues bool
	// Alone says that its executor may run nothing else meanwhile.
	Alone bool
}

// claim identifies a running task by what its executor knows before the grant arrives.
type claim struct {
	from  wire.Sender
	nonce string
}

// New returns a scheduler with no tasks and no executors.
func New() *Scheduler {
	return &Scheduler{
		Fleet: newFleet(), queues: map[string]*queue{}, alone: map[string]*queue{}, deferred: map[string]*deferred{},
		runs: map[string]*run{}, tasks: map[wire.TaskID]*task{}, claims: map[claim]*task{},
	}
}

// add replaces whatever was known of a task.
func (s *Scheduler) add(a wire.Assignment, traits Traits) *task {
	r := s.runs[a.Task.Run]
	if r == nil {
		r = &run{id: a.Task.Run, root: traits.Root, priority: traits.Priority}
		s.runs[r.id] = r
	}
	t := &task{assignment: a, alone: traits.Alone, continues: traits.Continues, run: r}
	t.inRun = r.tasks.PushBack(t)
	s.Remove(a.Task)
	s.tasks[a.Task] = t
	return t
}

// Queue puts a task in line, in place of whatever was known of it.
func (s *Scheduler) Queue(role string, a wire.Assignment, traits Traits) {
	t := s.add(a, traits)
	t.lane = s.lane(t.run, role, t.alone)
	t.lane.add(t)
	s.changed[role] = true
}

// Start notes that a task holds a slot, in place of whatever was known of it.
func (s *Scheduler) Start(from wire.Sender, c wire.Claim, traits Traits) {
	t := s.add(c.Assignment, traits)
	t.claim = claim{from, c.Nonce}
	s.claims[t.claim] = t
	overfull := s.occupy(t)
	if q := s.queues[from.Role]; q != nil && overfull {
		q.probe = true
	}
}

// Remove forgets a task, and frees any slot that it holds.
func (s *Scheduler) Remove(id wire.TaskID) {
	t := s.tasks[id]
	if t == nil {
		return
	}
	delete(s.tasks, id)
	t.run.tasks.Remove(t.inRun)
	if t.run.tasks.Len() == 0 {
		delete(s.runs, id.Run)
	}
	if t.deferred != nil {
		s.undefer(t)
		return
	}
	if t.lane != nil {
		t.lane.remove(t)
		s.changed[t.lane.queue.role] = true
		s.dropIfEmpty(t.lane)
		return
	}
	if s.claims[t.claim] == t {
		delete(s.claims, t.claim)
	}
	s.vacate(t)
}

// RemoveRun forgets all of a run's tasks.
func (s *Scheduler) RemoveRun(id string) {
	for r := s.runs[id]; r != nil && r.tasks.Len() > 0; {
		s.Remove(r.tasks.Front().Value.(*task).assignment.Task)
	}
}

// Hold keeps a run's queued tasks from being chosen, or lets them be again. It holds none
// of its children's. It is forgotten with the run's last task, so call it after every Queue.
func (s *Scheduler) Hold(id string, held bool) {
	r := s.runs[id]
	if r == nil || r.held == held {
		return
	}
	r.held = held
	for _, l := range r.lanes {
		if held {
			l.takeBackOffers()
			l.countReady(-l.size())
		} else {
			l.countReady(l.size())
		}
		l.joinOrLeave()
		s.changed[l.queue.role] = true
	}
}

// HasOffers reports whether Offers may have any.
func (s *Scheduler) HasOffers() bool { return len(s.changed) > 0 }

// Offers returns what must be published for the free slots.
func (s *Scheduler) Offers() (offers []wire.Offer) {
	s.reserve()
	for _, role := range slices.Sorted(maps.Keys(s.changed)) {
		if q := s.queues[role]; q != nil && !q.waits {
			offers = q.offer(offers, s.free[role], s.Slots(role) > 0)
		}
	}
	clear(s.changed)
	return offers
}

// Sweep has Offers repeat all that are unclaimed, in case the work queue has lost
// them, and returns how many those are.
func (s *Scheduler) Sweep() (offers int) {
	for role, q := range s.queues {
		q.repeat, q.probe = true, true
		s.changed[role] = true
		offers += q.offered.Len()
	}
	return offers
}

// Published notes when offers went out.
func (s *Scheduler) Published(now time.Time, offers []wire.Offer) {
	for _, o := range offers {
		if t := s.tasks[o.Assignment.Task]; t != nil && t.offered != nil && t.assignment == o.Assignment && t.outSince.IsZero() {
			t.outSince = now
		}
	}
}

// Overdue returns, for each slot that is free in an executor with so many, an offer that should have been
// drawn by now. That starts the offer's wait again, so executors are not sent after the same ones.
func (s *Scheduler) Overdue(now time.Time, to wire.Sender, slots int) (overdue []wire.Assignment) {
	e, q := s.executors[to.Executor], s.queues[to.Role]
	if e == nil || q == nil {
		return nil
	}
	for range min(freeSlots(e.loads[to.Role], e.closed), slots-e.running.Len(), q.offered.Len()) {
		t := q.offered.Front().Value.(*task)
		if t.outSince.IsZero() || now.Sub(t.outSince) < drawnWithin {
			break
		}
		t.outSince = now
		q.offered.MoveToBack(t.offered)
		overdue = append(overdue, t.assignment)
	}
	return overdue
}

// Slot is one that a report has just freed.
type Slot struct {
	From wire.Sender
	// Run had it last, and the runs under Root have had it since TurnBegan.
	Root, Run string
	TurnBegan time.Time
}

// Choice is who gets a Slot. If it is nobody, the slot draws from the work queue.
type Choice struct {
	// Assignment is the task to grant, or nil.
	Assignment *wire.Assignment
	TurnBegan  time.Time
	// PassTo is another role of the same executor, which is to draw for the slot.
	PassTo string
}

// Next chooses for a relay. The caller must then start the task, remove it or hold its run.
func (s *Scheduler) Next(now time.Time, slot Slot) Choice {
	if s.Closed(slot.From.Executor) {
		return Choice{}
	}
	q := s.queues[slot.From.Role]
	highest := q.highest()
	if q.hasReady() && now.Sub(slot.TurnBegan) < turn {
		if t := q.pickWithinTurn(slot.Root, s.runs[slot.Run]); t != nil && t.run.priority == highest {
			return Choice{Assignment: &t.assignment, TurnBegan: slot.TurnBegan}
		}
	}
	for _, role := range s.otherRoles(slot.From) {
		if other := s.queues[role]; other.hasReady() && other.highest() >= highest {
			return Choice{PassTo: role}
		}
	}
	// While an offer is out, the slot must go and draw it. If every slot relayed instead, that task would never start.
	if q.hasReady() && q.offered.Len() == 0 {
		if t := q.pick(); t != nil {
			return Choice{Assignment: &t.assignment, TurnBegan: now}
		}
	}
	return Choice{}
}

// Claimed returns the running task that a claim was granted, if there is one.
func (s *Scheduler) Claimed(from wire.Sender, nonce string) (wire.Assignment, bool) {
	if t := s.claims[claim{from, nonce}]; t != nil {
		return t.assignment, true
	}
	return wire.Assignment{}, false
}

// Backlog counts, by role, the tasks that could start now.
func (s *Scheduler) Backlog() map[string]int {
	ready := map[string]int{}
	for _, queues := range []map[string]*queue{s.queues, s.alone} {
		for role, q := range queues {
			if q.hasReady() {
				ready[role] += q.ready
			}
		}
	}
	return ready
}

// Unserved returns a role that a run's queued tasks need and no executor serves, or "".
// Of several it is the first by name, since a takeover may queue them in another order.
func (s *Scheduler) Unserved(id string) (first string) {
	if r := s.runs[id]; r != nil {
		for _, l := range r.lanes {
			if role := l.queue.role; s.Slots(role) == 0 && (first == "" || role < first) {
				first = role
			}
		}
	}
	return first
}

func (s *Scheduler) queuesFor(alone bool) map[string]*queue {
	if alone {
		return s.alone
	}
	return s.queues
}

// lane returns a run's lane for a role, and makes one if need be.
func (s *Scheduler) lane(r *run, role string, alone bool) *lane {
	q := s.queuesFor(alone)[role]
	if q == nil {
		q = &queue{role: role, alone: alone, waits: s.Waits(role), trees: map[string]*tree{}}
		s.queuesFor(alone)[role] = q
	}
	t := q.trees[r.root]
	if t == nil {
		t = &tree{level: q.level(r.priority)}
		q.trees[r.root] = t
		t.level.trees++
	}
	l := r.lane(q)
	if l == nil {
		l = &lane{run: r, queue: q, tree: t}
		t.lanes, r.lanes = t.lanes+1, append(r.lanes, l)
	}
	return l
}

func (s *Scheduler) dropIfEmpty(l *lane) {
	if l.size() > 0 {
		return
	}
	r, q := l.run, l.queue
	r.lanes = slices.DeleteFunc(r.lanes, func(other *lane) bool { return other == l })
	l.tree.lanes--
	if l.tree.lanes == 0 {
		delete(q.trees, r.root)
		if l.tree.level.trees--; l.tree.level.trees == 0 {
			q.levels = slices.DeleteFunc(q.levels, func(other *level) bool { return other == l.tree.level })
		}
	}
	if len(q.trees) == 0 {
		delete(s.queuesFor(q.alone), q.role)
	}
}
