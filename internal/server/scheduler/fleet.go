package scheduler

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/runs"
)

// Registration says that an executor serves one role.
type Registration struct {
	Role string
	// Instance tells apart executors that share a Name.
	Name, Instance string
	// Slots are the whole executor's, and RoleSlots those that this role may fill: none while it drains or is sick.
	Slots, RoleSlots int
	Busy             int
	// Sick is the fault of its own that keeps it from working, if it has one.
	Sick string
	// Deaf says that its handler never reads what people tell a step.
	Deaf bool
	// Expires is when it lapses unless it is renewed.
	Expires time.Time
}

type registrationKey struct{ name, instance, role string }

func (r Registration) key() registrationKey { return registrationKey{r.Name, r.Instance, r.Role} }

func compareKeys(a, b registrationKey) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.instance, b.instance), cmp.Compare(a.role, b.role))
}

// Fleet knows who serves what, and how many of their slots are free. It is rebuilt from heartbeats.
type Fleet struct {
	registered map[registrationKey]Registration
	sick       map[string]map[registrationKey]string // faults, by role
	executors  map[string]*executor                  // by name
	// free counts a slot that roles share for each of them, and so may be too high. Then a role
	// has spare offers out, at most one for each of its slots, and a run that arrives later waits behind them.
	slots, free map[string]int  // by role
	changed     map[string]bool // the roles that may have offers to make
	starts      uint64
	nudges      []wire.Sender
}

// executor is all the processes of one name, which is all that a claim says of them.
type executor struct {
	name    string
	loads   map[string]load // by role
	running list.List       // of *task, oldest first

	// These are for tasks that run alone.
	alone       int    // of those that are running
	ranAlone    bool   // true of the last that it started
	wantedSince uint64 // the number of the first start since one has waited for it, or 0
	reservedFor string // a role
	closed      bool
}

// load is how many tasks of one role an executor may run, and is running.
type load struct{ limit, running int }

func freeSlots(l load, closed bool) int {
	if closed {
		return 0
	}
	return max(0, l.limit-max(0, l.running))
}

func newFleet() Fleet {
	return Fleet{
		registered: map[registrationKey]Registration{}, sick: map[string]map[registrationKey]string{}, executors: map[string]*executor{},
		slots: map[string]int{}, free: map[string]int{}, changed: map[string]bool{},
	}
}

// Register adds or renews a registration.
func (f *Fleet) Register(r Registration) {
	if was, now := f.registered[r.key()].load(), r.load(); was != now {
		f.adjust(f.executor(r.Name), r.Role, load{now.limit - was.limit, now.running - was.running})
	}
	f.registered[r.key()] = r
	delete(f.sick[r.Role], r.key())
	switch {
	case r.Sick != "" && f.sick[r.Role] == nil:
		f.sick[r.Role] = map[registrationKey]string{r.key(): r.Sick}
	case r.Sick != "":
		f.sick[r.Role][r.key()] = r.Sick
	case len(f.sick[r.Role]) == 0:
		delete(f.sick, r.Role)
	}
}

// load is what r adds to the load of its name, under which occupy counts running tasks. A process
// that drains subtracts its own, so that they fill no slot of a new process with the same name.
func (r Registration) load() load {
	if r.RoleSlots == 0 {
		return load{running: -r.Busy}
	}
	return load{limit: r.RoleSlots}
}

// Withdraw removes a registration.
func (f *Fleet) Withdraw(r Registration) {
	r.RoleSlots, r.Busy, r.Sick = 0, 0, ""
	f.Register(r)
	delete(f.registered, r.key())
}

// Expire removes the registrations that have lapsed by now.
func (f *Fleet) Expire(now time.Time) {
	for _, r := range f.registered {
		if r.Expires.Before(now) {
			f.Withdraw(r)
		}
	}
}

// RegisteredAt reports whether an executor has a registration that lasts until a time.
func (f *Fleet) RegisteredAt(executor string, at time.Time) bool {
	for _, r := range f.registered {
		if r.Name == executor && !r.Expires.Before(at) {
			return true
		}
	}
	return false
}

// executor makes one if need be, which adjust drops again unless it has a slot or a task.
func (f *Fleet) executor(name string) *executor {
	if f.executors[name] == nil {
		f.executors[name] = &executor{name: name, loads: map[string]load{}}
	}
	return f.executors[name]
}

// occupy counts a task that starts, and reports whether its executor runs more than it has slots for.
func (f *Fleet) occupy(t *task) (overfull bool) {
	e := f.executor(t.claim.from.Executor)
	f.starts++
	t.place, t.started, e.ranAlone = e.running.PushBack(t), f.starts, t.alone
	if t.alone {
		e.alone, e.wantedSince = e.alone+1, 0
		f.setReserved(e, "")
	}
	now := f.adjust(e, t.claim.from.Role, load{running: 1})
	return now.running > now.limit
}

// vacate counts a task that stops.
func (f *Fleet) vacate(t *task) {
	e := f.executors[t.claim.from.Executor]
	e.running.Remove(t.place)
	if t.alone {
		e.alone--
		f.openOrClose(e)
	}
	if e.reservedFor != "" && e.running.Len() == 0 {
		f.nudges = append(f.nudges, wire.Sender{Role: e.reservedFor, Executor: e.name})
	}
	f.adjust(e, t.claim.from.Role, load{running: -1})
}

// adjust adds to an executor's load, and keeps the role's totals true.
func (f *Fleet) adjust(e *executor, role string, by load) load {
	was := e.loads[role]
	now := load{was.limit + by.limit, was.running + by.running}
	e.loads[role] = now
	f.slots[role] += by.limit
	f.free[role] += freeSlots(now, e.closed) - freeSlots(was, e.closed)
	f.changed[role] = true
	if now == (load{}) {
		delete(e.loads, role)
	}
	if len(e.loads) == 0 && e.running.Len() == 0 {
		delete(f.executors, e.name)
	}
	if f.slots[role] == 0 {
		delete(f.slots, role)
		delete(f.free, role)
	}
	return now
}

// otherRoles lists the executor's other roles that are below their limits. The list starts
// after the given role's name and wraps round, so that three or more roles all get turns.
func (f *Fleet) otherRoles(at wire.Sender) (roles []string) {
	e := f.executors[at.Executor]
	if e == nil {
		return nil
	}
	for role, l := range e.loads {
		if role != at.Role && freeSlots(l, e.closed) > 0 {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	after, _ := slices.BinarySearch(roles, at.Role)
	return slices.Concat(roles[after:], roles[:after])
}

// Slots is how many tasks of a role the fleet can run at once.
func (f *Fleet) Slots(role string) int { return f.slots[role] }

// Sick returns the first, by name, of a role's sick executors and its fault, or nothing if none is sick.
func (f *Fleet) Sick(role string) (executor, fault string) {
	var first registrationKey
	for key, why := range f.sick[role] {
		if fault == "" || compareKeys(key, first) < 0 {
			first, fault = key, why
		}
	}
	return first.name, fault
}

// Hears reports whether the named executor of a role, or with no name any, may read what people
// tell a step. known is false if no such executor is registered.
func (f *Fleet) Hears(role, name string) (hears, known bool) {
	for key, r := range f.registered {
		if key.role == role && (name == "" || key.name == name) {
			hears, known = hears || !r.Deaf, true
		}
	}
	return hears, known
}

// AwaitsHeartbeat reports whether some executor runs a task of a role for which it isn't registered.
func (f *Fleet) AwaitsHeartbeat() bool {
	heard := map[wire.Sender]bool{}
	for key := range f.registered {
		heard[wire.Sender{Role: key.role, Executor: key.name}] = true
	}
	for _, e := range f.executors {
		for role, l := range e.loads {
			if l.running > 0 && !heard[wire.Sender{Role: role, Executor: e.name}] {
				return true
			}
		}
	}
	return false
}

// Executors lists the fleet, in order of name.
func (f *Fleet) Executors() []runs.Executor {
	keys := slices.SortedFunc(maps.Keys(f.registered), compareKeys)
	all := []runs.Executor{}
	for i, key := range keys {
		r := f.registered[key]
		if i == 0 || key.name != keys[i-1].name || key.instance != keys[i-1].instance {
			all = append(all, runs.Executor{Name: r.Name, Slots: r.Slots, Reserved: f.Closed(r.Name)})
		}
		e := &all[len(all)-1]
		e.Roles, e.Busy, e.Sick = append(e.Roles, r.Role), e.Busy+r.Busy, cmp.Or(e.Sick, r.Sick)
	}
	return all
}
