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
	// childSteps counts a child's planned steps from its start, and the rest once it has ended.
	childSteps int

	// These are not folded from events: TakeOver works them out again.
	parentTask *task  // the parent's task that waits for this run
	below      totals // of live descendants
	timedOut   string // why its parent is stopping it, if that will then try again
	counted    totals // what this run has added to its parent's below
}

// totals is what a run counts for against its ancestors' limits.
type totals struct {
	usage ledger.Usage
	steps int
	// reserved is for the calls of running attempts, which calls counts, and of cancelled ones that have yet to report.
	reserved ledger.Amount
	calls    int
	// assumed is the part of usage that lost attempts had only reserved.
	assumed ledger.Amount
	// active counts tasks that are queued or running.
	active int
}

func (t totals) plus(u totals) totals {
	return totals{t.usage.Plus(u.usage), t.steps + u.steps, t.reserved.Plus(u.reserved), t.calls + u.calls, t.assumed.Plus(u.assumed), t.active + u.active}
}

func (t totals) minus(u totals) totals {
	usage := ledger.Usage{InputTokens: -u.usage.InputTokens, OutputTokens: -u.usage.OutputTokens, USD: -u.usage.USD}
	return t.plus(totals{usage, -u.steps, ledger.Amount{}.Minus(u.reserved), -u.calls, ledger.Amount{}.Minus(u.assumed), -u.active})
}

// totals leaves out the plan's own steps, which the parent counted when it started the run.
func (r *Run) totals() totals {
	return r.below.plus(totals{r.usage, r.rows - len(r.steps) + r.childSteps, r.reserved, r.calls, r.assumed, r.active})
}

// parent is nil for a root, and for a run that has ended.
func (r *Run) parent() *Run {
	if r.parentTask == nil {
		return nil
	}
	return r.parentTask.row.run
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
		t = t.row.run.parentTask
	}
	return t != nil
}

// recount brings the totals of a run's ancestors up to date with its own.
func (r *Run) recount() {
	for ; r.parent() != nil && r.totals() != r.counted; r = r.parent() {
		r.parent().below = r.parent().below.plus(r.totals().minus(r.counted))
		r.counted = r.totals()
	}
}

// unlink takes an ended child out of its parent's count, which is about to get its total by an event.
func (r *Run) unlink() {
	parent := r.parent()
	parent.below = parent.below.minus(r.counted)
	if len(parent.children) == 1 {
		parent.below = totals{} // so that errors of rounding in dollars end with the last child
	}
	r.parentTask, r.counted = nil, totals{}
}

// ChildID is fixed by the parent's ledger, so that the engine needs no randomness.
func ChildID(parent string, n int) string {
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

// afterDecision runs f once the decision under way is over, for it concerns another run.
func (e *Engine) afterDecision(f func()) { e.followUps = append(e.followUps, f) }

// pauseTree pauses r and its descendants.
func (e *Engine) pauseTree(now time.Time, r *Run, actor, reason string, needs ledger.Amount) {
	for _, member := range e.Tree(r) {
		e.act(member, now, func(d *decision) { d.pause(actor, reason, needs) })
	}
}

// pauseRoot pauses the whole tree, because whoever waits for it is watching its root.
func (d *decision) pauseRoot(reason string, needs ledger.Amount) {
	d.engine.afterDecision(func() { d.engine.pauseTree(d.now, d.top(), "", reason, needs) })
}

// Busy reports whether an attempt is running in r or a descendant.
func (e *Engine) Busy(r *Run) bool {
	return slices.ContainsFunc(e.Tree(r), func(member *Run) bool { return member.running > 0 && member.broken == nil })
}
