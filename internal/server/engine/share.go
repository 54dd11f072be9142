package engine

import (
	"cmp"
	"slices"
	"time"

	"example.com/rostrum/internal/base/calendar"
)

// Work is counted in the units of package cost.
const (
	// batchShare is what a tree of runs may do of its own accord in one batch, so that it holds
	// up neither the inputs of other runs nor the commit that they all wait for.
	batchShare = 250_000

	moveCost  = 10  // taking a task off a list
	rowCost   = 10  // making a step's or an item's row
	eventCost = 100 // folding an event, and encoding, hashing and storing its line
	childCost = 500 // starting a run and archiving it, apart from its events
)

// share is how much of the next batch a tree of runs has used, and what it has left for later ones.
type share struct {
	used int
	// granting is counted apart, so that a run's backlog doesn't stop the attempts that it has assigned.
	granting int
	stopping int // likewise

	postponed []*Run // in the order that they will carry on
	inLine    bool   // it waits in Engine.line for a later batch
	job       *Job   // that it waits for instead
}

func (e *Engine) batchShare() int { return cmp.Or(e.cfg.Share, batchShare) }

func (e *Engine) shareOf(r *Run) *share {
	s := e.shares[r.Root()]
	if s == nil {
		s = &share{}
		e.shares[r.Root()] = s
	}
	return s
}

func (e *Engine) hasRoom(s *share) bool { return !s.inLine && s.job == nil && s.used < e.batchShare() }

// spend counts work against the tree's share.
func (d *decision) spend(units int) { d.share.used += units }

// postpone has the run reconciled again in a later batch, or after its tree's job.
// Nothing of that is stored: a takeover reconciles every run.
func (d *decision) postpone() {
	if d.postponed.IsZero() {
		d.share.postponed = append(d.share.postponed, d.Run)
	}
	d.postponed = d.now
	d.engine.joinLine(d.share)
}

func (e *Engine) joinLine(s *share) {
	if len(s.postponed) > 0 && s.job == nil && !s.inLine {
		s.inLine, e.line = true, append(e.line, s)
	}
}

// renewShares starts a batch with postponed work. Trees take turns, so that many
// heavy ones together add no more to a batch than two would.
func (e *Engine) renewShares() {
	// A new map, since one that a takeover has filled with every run would cost as much to go through for ever after.
	kept := map[string]*share{}
	for root, s := range e.shares {
		s.used, s.granting, s.stopping = 0, 0, 0
		if s.inLine || s.job != nil {
			kept[root] = s
		}
	}
	e.shares = kept
	for used, turns := 0, len(e.line); turns > 0 && used < e.batchShare(); turns-- {
		s := e.line[0]
		e.line, s.inLine = slices.Delete(e.line, 0, 1), false
		e.carryOn(s)
		used += s.used
	}
}

// carryOn reconciles a tree's postponed runs, for as long as its share lasts.
func (e *Engine) carryOn(s *share) {
	for len(s.postponed) > 0 && e.hasRoom(s) {
		r := s.postponed[0]
		s.postponed[0], s.postponed = nil, s.postponed[1:]
		now := calendar.Later(e.now, r.postponed)
		r.postponed, r.held = time.Time{}, false
		if !r.status.Ended() {
			e.act(r, now, func(*decision) {}) // every decision ends with a reconcile
		}
		s.used += moveCost
	}
	e.joinLine(s)
}

// Postponing reports whether some run has more to do without a further input, in a later batch or after a job.
func (e *Engine) Postponing() bool {
	for _, s := range e.shares {
		if s.inLine || s.job != nil {
			return true
		}
	}
	return len(e.keys.postponed) > 0
}
