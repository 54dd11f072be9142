package scheduler

import (
	"cmp"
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
	// Slots are the whole executor's, and RoleSlots those that this role may fill: none while it drains.
	Slots, RoleSlots int
	Busy             int
	// Expires is when it lapses unless it is renewed.
	Expires time.Time
}

type registrationKey struct{ name, instance, role string }

func (r Registration) key() registrationKey { return registrationKey{r.Name, r.Instance, r.Role} }

// Fleet knows who serves what, and how many of their slots are free. It is rebuilt from heartbeats.
type Fleet struct {
	registered map[registrationKey]Registration
	loads      map[string]map[string]load // by executor, then role
	// free counts a slot that roles share for each of them, and so may be too high. Then a role
	// has spare offers out, at most one for each of its slots, and a run that arrives later waits behind them.
	slots, free map[string]int  // by role
	changed     map[string]bool // the roles that may have offers to make
}

// load is how many tasks of one role an executor may run, and is running.
type load struct{ limit, running int }

func (l load) free() int { return max(0, l.limit-max(0, l.running)) }

func newFleet() Fleet {
	return Fleet{
		registered: map[registrationKey]Registration{}, loads: map[string]map[string]load{},
		slots: map[string]int{}, free: map[string]int{}, changed: map[string]bool{},
	}
}

// Register adds or renews a registration.
func (f *Fleet) Register(r Registration) {
	if was, now := f.registered[r.key()].load(), r.load(); was != now {
		f.adjust(r.Name, r.Role, load{now.limit - was.limit, now.running - was.running})
	}
	f.registered[r.key()] = r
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
	r.RoleSlots, r.Busy = 0, 0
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

// occupy counts tasks that start or stop, and reports whether the executor runs more than it has slots for.
func (f *Fleet) occupy(at wire.Sender, tasks int) (overfull bool) {
	now := f.adjust(at.Executor, at.Role, load{running: tasks})
	return now.running > now.limit
}

// adjust adds to an executor's load, and keeps the role's totals true.
func (f *Fleet) adjust(executor, role string, by load) load {
	if f.loads[executor] == nil {
		f.loads[executor] = map[string]load{}
	}
	loads := f.loads[executor]
	was := loads[role]
	now := load{was.limit + by.limit, was.running + by.running}
	loads[role] = now
	f.slots[role] += by.limit
	f.free[role] += now.free() - was.free()
	f.changed[role] = true
	if now == (load{}) {
		delete(loads, role)
	}
	if len(loads) == 0 {
		delete(f.loads, executor)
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
	for role, l := range f.loads[at.Executor] {
		if role != at.Role && l.free() > 0 {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	after, _ := slices.BinarySearch(roles, at.Role)
	return slices.Concat(roles[after:], roles[:after])
}

// Slots is how many tasks of a role the fleet can run at once.
func (f *Fleet) Slots(role string) int { return f.slots[role] }

// Executors lists the fleet, in order of name.
func (f *Fleet) Executors() []runs.Executor {
	keys := slices.SortedFunc(maps.Keys(f.registered), func(a, b registrationKey) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.instance, b.instance), cmp.Compare(a.role, b.role))
	})
	all := []runs.Executor{}
	for i, key := range keys {
		r := f.registered[key]
		if i == 0 || key.name != keys[i-1].name || key.instance != keys[i-1].instance {
			all = append(all, runs.Executor{Name: r.Name, Slots: r.Slots})
		}
		e := &all[len(all)-1]
		e.Roles, e.Busy = append(e.Roles, r.Role), e.Busy+r.Busy
	}
	return all
}
