package core

import (
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// How far the journal grows between trims, and so the most that a start after a crash replays.
const (
	trimCommits = 4096
	trimBytes   = 16 << 20
)

// archive follows finished runs on their way out of memory and the journal.
type archive struct {
	ended  []*store.Summary // committed, and waiting to be archived
	recent []*engine.Run    // a few that are archived, the last used last

	trimCommits, trimBytes int
	// farBehind says that catching up took a long stretch of @system, as it does after a restore. A trim spares the next start that.
	farBehind bool
}

// Upkeep is the work that keeps memory and the journal small. Commits go on
// meanwhile, but only one Upkeep or prune may be under way. A driver does it in this order:
//
//  1. If Pruning, finish the prune: a new run may have taken a key whose old record must go first.
//  2. Move the Ended runs to HISTORY.
//  3. Call Archived, and trim the journal with Snapshot if that says so.
type Upkeep struct {
	Pruning bool
	Ended   []*store.Summary
}

// HasUpkeep reports whether an Upkeep would have anything to do. Only Advance makes that true.
func (c *Core) HasUpkeep() bool { return len(c.archive.ended) > 0 || c.pruning() || c.trimDue() }

func (c *Core) pruning() bool { return len(c.System.Pruning()) > 0 }

func (c *Core) trimDue() bool {
	return c.archive.farBehind || c.cfg.Store.Grown(c.archive.trimCommits, c.archive.trimBytes)
}

// Upkeep returns the work so far.
func (c *Core) Upkeep() Upkeep {
	u := Upkeep{Pruning: c.pruning(), Ended: c.archive.ended}
	c.archive.ended = nil
	return u
}

// Archived forgets the runs of u, which must be whole in HISTORY, and reports
// whether the journal is due a trim.
func (c *Core) Archived(u Upkeep) (trim bool) {
	for _, summary := range u.Ended {
		c.Remember(c.Engine.Run(summary.Run))
		c.Engine.Forget(summary.Run)
	}
	trim, c.archive.farBehind = c.trimDue(), false
	return trim
}

// commitArchived asks for a commit if the journal has yet to say that some runs are archived.
func (c *Core) commitArchived() { c.confirmOwnershipIf(c.cfg.Store.NewlyArchived()) }

// PrepareToStop has the commits and the upkeep that follow leave the next start little to replay.
func (c *Core) PrepareToStop() {
	c.archive.trimCommits, c.archive.trimBytes = 24, 1<<20
	c.commitArchived()
}

// FinishPrune records that the runs of System.Pruning are gone from storage.
func (c *Core) FinishPrune(now time.Time, actor string) {
	c.archive.recent = nil
	c.System.FinishPrune(now, actor)
}

// Run returns a run that is in memory, or nil for one that is archived or unknown.
func (c *Core) Run(id string) *engine.Run {
	if r := c.Engine.Run(id); r != nil {
		return r
	}
	for _, r := range c.archive.recent {
		if r.ID() == id {
			c.Remember(r)
			return r
		}
	}
	return nil
}

// Remember keeps an archived run in memory for a while, because whoever waited for it is about to ask for its
// steps and outputs. Small runs don't push out a large one, whose replay takes far longer than theirs.
func (c *Core) Remember(r *engine.Run) {
	const largeEvents = 4096
	large := func(r *engine.Run) bool { return r.Events() > largeEvents }
	room := 4
	if large(r) {
		room = 2
	}
	recent := append(slices.DeleteFunc(c.archive.recent, func(other *engine.Run) bool { return other == r }), r)
	for i, other := range slices.Backward(recent) {
		if large(other) != large(r) {
			continue
		}
		if room--; room < 0 {
			recent = slices.Delete(recent, i, i+1)
			break
		}
	}
	c.archive.recent = recent
}

// ReplayArchived folds the lines of an archived run. It needs no Core, and so no lock.
func ReplayArchived(id string, lines ledger.Batches, blobs engine.Blobs) (*engine.Run, error) {
	r, err := engine.Replay(id, lines, blobs)
	if err == nil && !r.Outline().Status.Ended() {
		err = errors.Join(ledger.ErrDamaged, errors.New("run "+id+" has lost the end of its ledger"))
	}
	return r, err
}
