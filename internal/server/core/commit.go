package core

import (
	"errors"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// Commit numbers the appends of one term, from 1. Zero is none.
type Commit uint64

// commits is the group commit. One append is in flight at a time, and the next
// takes all that was decided meanwhile, so groups grow with the load and an
// idle orchestrator waits for no timer.
type commits struct {
	begun, done Commit
	doneAt      time.Time
	confirm     bool // the next Ready must append, even with no entries
}

// ConfirmOwnership makes answers wait for a new append, even an empty one. An
// orchestrator learns that it was deposed only when an append fails, so this
// must come before any answer that a later owner could contradict.
func (c *Core) ConfirmOwnership() { c.commits.confirm = true }

func (c *Core) confirmOwnershipIf(needed bool) {
	if needed {
		c.ConfirmOwnership()
	}
}

// AnswerAfter returns the commit that makes all that is in memory durable, or zero
// if that is so already. err is the error that is about to be answered, if any.
func (c *Core) AnswerAfter(now time.Time, err error) Commit {
	c.confirmOwnershipIf(errors.Is(err, engine.ErrStopping)) // so that there is a commit to wait for
	// What is unknown here may be known to a later owner.
	c.confirmOwnershipIf(errors.Is(err, engine.ErrUnknown) || c.wasSuspended(now))
	switch {
	case c.commits.confirm || c.Uncommitted():
		return c.commits.begun + 1
	case c.commits.begun > c.commits.done:
		return c.commits.begun
	}
	return 0
}

// Uncommitted reports whether there are events that no Ready has taken yet.
func (c *Core) Uncommitted() bool { return c.Engine.Uncommitted() || c.System.Uncommitted() }

// Ready is the work that the inputs since the last one led to. A driver does it in this order:
//
//  1. If Commit is not zero, store the blobs that the engine has held, and then
//     append the Entries as one group, even if there are none.
//  2. Publish the Offers, nudge the Nudged executors and send the notifications.
//  3. Call Advance, and then give the answers that waited for Commit.
type Ready struct {
	Commit Commit
	// The Entries of Batch include the lines of System.
	engine.Batch
	System system.Batch
	// Jobs may be begun at once, and take as long as they need.
	Jobs []*engine.Job
	// Firings may too.
	Firings []*Firing
}

// HasReady reports whether Ready may have anything to return.
func (c *Core) HasReady() bool {
	return c.commits.confirm || c.Engine.HasWork() || c.System.HasWork() || c.schedules.hasWork()
}

// Ready returns the work so far. Inputs may go on while that is done, but the
// next Ready must wait for Advance.
func (c *Core) Ready() Ready {
	rd := Ready{Batch: c.Engine.Flush(), Jobs: c.Engine.Jobs()}
	c.System.Account(rd.Accounts, c.cfg.Notify)
	// A notification shares its event's commit, so a crash can't keep one without the other.
	for i := 0; c.cfg.Notify && i < len(rd.Facts); i++ {
		c.System.Announce(&rd.Facts[i])
	}
	c.readySchedules(&rd)
	rd.System = c.System.Flush()
	if len(rd.System.Lines) > 0 {
		rd.Entries = append(rd.Entries, store.Entry{Run: ledger.System, First: rd.System.First, Lines: rd.System.Lines})
	}
	if len(rd.Entries) > 0 || c.commits.confirm {
		c.commits.begun++
		c.commits.confirm = false
		rd.Commit = c.commits.begun
	}
	return rd
}

// Advance says that a Ready has been carried out.
func (c *Core) Advance(now time.Time, rd *Ready) {
	if rd.Commit != 0 {
		c.commits.done, c.commits.doneAt = rd.Commit, now
	}
	c.Engine.Scheduler().Published(now, rd.Offers)
	c.advanceSchedules(now)
	c.archive.ended = append(c.archive.ended, rd.Archive...)
}
