package sim

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/ledger"
)

// stuckAfter outlasts the outages and late messages that are under way when the
// faults stop. It is far below any run's timeout, which would hide a hang.
const stuckAfter = 30 * time.Second

// heal stops the faults, on an emptied queue, and demands that everything finishes.
func (w *world) heal() {
	w.log("the faults stop")
	w.armed, w.healed = nil, true
	w.queue.offers = nil
	w.witness.progress = w.Elapsed
	for w.err == nil {
		unfinished := w.unfinished()
		if unfinished == "" {
			w.checkArchive()
			return
		}
		w.require(w.Elapsed-w.witness.progress < stuckAfter && w.Elapsed < time.Hour, "stuck: %s", unfinished)
		w.runFor(time.Second)
	}
}

// unfinished names something that has yet to finish or drain.
func (w *world) unfinished() string {
	owners := w.owners()
	if len(owners) != 1 || !owners[0].settled() {
		return fmt.Sprintf("%d orchestrators serve, and there should be one with nothing to commit", len(owners))
	}
	o := owners[0]
	for _, run := range w.witness.order {
		switch {
		case o.core.Engine.Run(run.id) != nil:
			return fmt.Sprintf("run %s is still in memory, and sealed is %t", run.id, run.Sealed)
		case !run.Sealed:
			return "the owner has forgotten run " + run.id
		case slices.ContainsFunc(o.store.Live(), func(h ledger.Tip) bool { return h.Run == run.id }):
			return "the journal still counts as live run " + run.id
		}
	}
	switch {
	case w.people.unanswered > 0:
		return "a person has no answer"
	case len(w.queue.offers) > 0 || len(o.core.Engine.Ready()) > 0:
		return "tasks are queued"
	case len(o.core.System.Notifications()) > 0:
		return "a notification is not delivered"
	case !o.core.Engine.Due().IsZero():
		return "a timer is set"
	case slices.ContainsFunc(w.executors, func(x *executor) bool { return len(x.attempts) > 0 }):
		return "an executor holds an attempt"
	case slices.ContainsFunc(w.parked, func(c *coroutine) bool { return c.process == o.process }):
		return "the owner is waiting for storage"
	}
	return ""
}

// checkArchive reads every run back as a new process would.
func (w *world) checkArchive() {
	store := w.freshStore()
	err := store.CatchUp(ctx)
	w.require(err == nil, "the journal can't be read: %v", err)
	w.require(len(w.witness.keys) == len(w.witness.plans), "%d runs came of %d keys", len(w.witness.keys), len(w.witness.plans))
	w.require(len(w.summaries.records) == len(w.witness.order), "%d runs have %d summaries", len(w.witness.order), len(w.summaries.records))
	for _, run := range w.witness.order {
		lines, err := store.Lines(ctx, run.id, 0)
		w.require(err == nil && slices.EqualFunc(lines, run.lines, bytes.Equal), "HISTORY doesn't hold what was committed to run %s: %v", run.id, err)
		summary, err := store.Summary(ctx, run.id)
		used := w.witness.forest.Usage(run.id)
		w.require(summary != nil && summary.Usage == used, "the summary of run %s doesn't have its tree's usage, %v: %v", run.id, used, err)
		proof, err := ledger.Verify(lines)
		w.require(err == nil && proof.Signer.Equal(sealKey.Public()), "run %s has no valid seal: %v", run.id, err)
	}
}
