package engine

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
)

// family is a run's place in a tree of runs. What passes between a parent and a
// child is decided in one batch, so it is committed in both ledgers or in neither.
type family struct {
	lineage  *ledger.Lineage  // nil for a root
	children map[string]*task // the task that waits for each live child
	spawned  int
	// inherited counts the steps of children: those they began with, and once they have ended, all.
	inherited int

	// The rest links runs in memory, and is made again at a takeover.
	waiter *task // the parent's task that waits for this run
	below  tally // of live descendants
	passed tally // what the parent's below has of this run
}

// tally is what a run counts for against its ancestors' limits.
type tally struct {
	usage ledger.Usage
	steps int
}

func (t tally) plus(u tally) tally { return tally{t.usage.Plus(u.usage), t.steps + u.steps} }

func (t tally) minus(u tally) tally {
	return t.plus(tally{ledger.Usage{InputTokens: -u.usage.InputTokens, OutputTokens: -u.usage.OutputTokens, USD: -u.usage.USD}, -u.steps})
}

// tally leaves out the plan's own steps, which the parent counted when it started the run.
func (r *Run) tally() tally { return r.below.plus(tally{r.usage, r.rows - len(r.steps) + r.inherited}) }

// parent is nil for a root, and for a run that has ended.
func (r *Run) parent() *Run {
	if r.waiter == nil {
		return nil
	}
	return r.waiter.row.run
}

// Root is the id of the run that a person submitted.
func (r *Run) Root() string {
	if r.lineage == nil {
		return r.id
	}
	return r.lineage.Root
}

func (r *Run) top() *Run {
	for r.parent() != nil {
		r = r.parent()
	}
	return r
}

// forReview reports whether t serves a review, of its own run or of one above.
func (t *task) forReview() bool {
	for t != nil && t.review == 0 {
		t = t.row.run.waiter
	}
	return t != nil
}

// recount passes a run's tally up the tree.
func (r *Run) recount() {
	for ; r.parent() != nil && r.tally() != r.passed; r = r.parent() {
		r.parent().below = r.parent().below.plus(r.tally().minus(r.passed))
		r.passed = r.tally()
	}
}

// unlink takes an ended child out of its parent's count, which is about to get its total by an event.
func (r *Run) unlink() {
	parent := r.parent()
	if parent.below = parent.below.minus(r.passed); len(parent.children) == 1 {
		parent.below = tally{} // no rounding of dollars outlives the last child
	}
	r.waiter, r.passed = nil, tally{}
}

// childID is fixed by the parent's ledger, so that the engine needs no randomness.
func childID(parent string, n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", parent, n))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}

// Tree returns r and its live descendants, parents first.
func (e *Engine) Tree(r *Run) []*Run {
	runs := []*Run{r}
	for i := 0; i < len(runs); i++ {
		for _, id := range slices.Sorted(maps.Keys(runs[i].children)) {
			if child := e.runs[id]; child != nil {
				runs = append(runs, child)
			}
		}
	}
	return runs
}

// link joins a parent to its children after a replay.
func (e *Engine) link(parent *Run) {
	for id, t := range parent.children {
		if child := e.runs[id]; child != nil {
			child.waiter = t
		}
	}
}

// later runs f once the decision under way is over, for it concerns another run.
func (e *Engine) later(f func()) { e.deferred = append(e.deferred, f) }

func (e *Engine) pauseTree(now time.Time, r *Run, actor, reason string) error {
	var first error
	for i, member := range e.Tree(r) {
		err := e.decide(member, now, func(d *decision) error { d.pause(actor, reason); return nil })
		if i == 0 {
			first = err
		}
	}
	return first
}

// halt pauses the whole tree, because whoever waits for it is watching its root.
func (d *decision) halt(reason string) {
	d.engine.later(func() { _ = d.engine.pauseTree(d.now, d.top(), "", reason) })
}

// Busy reports whether an attempt is running in r or a descendant.
func (e *Engine) Busy(r *Run) bool {
	return slices.ContainsFunc(e.Tree(r), func(member *Run) bool { return member.running > 0 && member.broken == nil })
}
