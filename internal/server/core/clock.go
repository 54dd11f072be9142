package core

import "time"

const (
	// SweepEvery is the least time between two sweeps, and each offer adds sweepPerOffer.
	SweepEvery    = 2 * time.Second
	sweepPerOffer = 200 * time.Microsecond
	// confirmEvery is how long an idle owner with replicas goes without an append.
	confirmEvery = 5 * time.Second
)

// clock tells silent executors from an orchestrator that could not hear them.
type clock struct {
	ticked         time.Time
	listeningSince time.Time // without a break
	reconnects     uint64
}

// Link is the state of the way from the executors to the journal.
type Link struct {
	// Up is false while executors can't be heard, or commits are failing.
	Up bool
	// Reconnects shows an outage that began and ended between two ticks.
	Reconnects uint64
}

// tickEvery is short and regular, so that a late tick shows that this process was suspended.
func (c *Core) tickEvery() time.Duration { return min(c.cfg.Lease/8, 250*time.Millisecond) }

// NextTick returns when Tick is due.
func (c *Core) NextTick() time.Time {
	next := c.clock.ticked.Add(c.tickEvery())
	for _, due := range [...]time.Time{c.Engine.Due(), c.nextInstant()} {
		if !due.IsZero() && due.Before(next) {
			next = due
		}
	}
	return next
}

// Tick fires the timers that are due. It first makes up for any time in which
// executors could not be heard, because their silence then says nothing about
// them. woke is when the driver began to wait for its turn at the core.
func (c *Core) Tick(now, woke time.Time, link Link) {
	c.confirmOwnershipIf(c.wasSuspended(now))
	outage := !link.Up || link.Reconnects != c.clock.reconnects
	late := woke.Sub(c.clock.ticked) > 3*c.tickEvery()
	waited := now.Sub(woke)
	switch {
	case outage || late:
		c.Engine.RenewLeases(now)
		c.clock.listeningSince = now
	case waited > c.tickEvery(): // heartbeats have been waiting for their turn too
		c.Engine.ExtendLeases(waited)
		c.clock.listeningSince = now
	}
	c.clock.ticked, c.clock.reconnects = now, link.Reconnects
	c.Engine.Tick(now)
	c.tickSchedules(now, link)
	if now.Sub(c.clock.listeningSince) > c.cfg.Lease {
		c.Engine.Scheduler().Expire(now)
	}
}

// wasSuspended reports whether ticks have stopped for so long that a standby
// may have taken over, in which case even a plain read may be out of date.
func (c *Core) wasSuspended(now time.Time) bool {
	return c.cfg.Replicated && now.Sub(c.clock.ticked) > quietBeats*Beat/2
}

// PrepareSweep returns the roles whose queues the driver must open, in case they were lost, before it calls Sweep.
func (c *Core) PrepareSweep(now time.Time) (roles []string) {
	c.commitArchived()
	// An idle owner that has missed its successor's beacons would never learn
	// that it was deposed, and its own would hold the standbys back.
	c.confirmOwnershipIf(c.cfg.Replicated && now.Sub(c.commits.doneAt) > confirmEvery)
	for role, tasks := range c.Engine.Scheduler().Backlog() {
		if tasks > 0 && c.Engine.Scheduler().Slots(role) > 0 {
			roles = append(roles, role)
		}
	}
	return roles
}

// Sweep offers again all that is unclaimed, in case the queue has lost it, and
// returns how long to wait before the next sweep.
func (c *Core) Sweep() time.Duration {
	return SweepEvery + time.Duration(c.Engine.Scheduler().Sweep())*sweepPerOffer
}
