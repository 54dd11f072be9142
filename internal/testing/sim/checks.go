package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/viewtest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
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
			w.witness.checkBills()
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
	case w.witness.anyEnabled():
		return "a stored plan is enabled"
	case len(w.queue.offers) > 0 || len(o.core.Engine.Scheduler().Backlog()) > 0:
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
		lines, err := ledger.Collect(store.Read(ctx, run.id, 0))
		w.require(err == nil && slices.EqualFunc(lines, run.lines, bytes.Equal), "HISTORY doesn't hold what was committed to run %s: %v", run.id, err)
		summary, err := store.Summary(ctx, run.id)
		used := w.witness.forest.Usage(run.id)
		w.require(summary != nil && summary.Usage == used, "the summary of run %s doesn't have its tree's usage, %v: %v", run.id, used, err)
		proof, err := ledger.Verify(lines)
		w.require(err == nil && proof.Signer.Equal(sealKey.Public()), "run %s has no valid seal: %v", run.id, err)
	}
}

// settled reports whether the engine's memory ought to equal the journal.
func (o *orchestrator) settled() bool {
	due := o.core.Engine.Due()
	return !o.deposed() && !o.appending && !o.core.Uncommitted() && !o.core.Engine.Postponing() && (due.IsZero() || due.After(o.w.now()))
}

// idle reports whether, besides, it has nothing at all under way.
func (o *orchestrator) idle() bool { return o.settled() && !o.core.HasReady() && o.working == 0 }

// checkCommit looks only at the runs that a commit touched, and now and then at everything.
func (o *orchestrator) checkCommit(entries []store.Entry) {
	w := o.w
	for _, entry := range entries {
		if entry.Run == ledger.System {
			continue
		}
		run, end := w.witness.runs[entry.Run], entry.First+uint64(len(entry.Lines))-1
		stored := run != nil && run.Seq >= end && string(run.lines[end-1]) == string(entry.Lines[len(entry.Lines)-1])
		if !w.require(stored, "%s is told of a commit to run %s that is not in the journal", o.name, entry.Run) {
			return
		}
		if r := o.core.Engine.Run(run.id); !o.deposed() && !o.core.Uncommitted() {
			open, err := viewtest.Questions(o.core.Engine, r, w.blobs)
			err = errors.Join(err, run.CheckView(o.core.Engine.View(r, true), open))
			w.require(err == nil, "run %s on %s: %v", run.id, o.name, err)
		}
	}
	for _, run := range w.witness.order { // a child's commit changes its parent's rows
		if r := o.core.Engine.Run(run.id); r != nil {
			err := w.polls.Check(o.core.Engine, r)
			w.require(err == nil, "run %s on %s: %v", run.id, o.name, err)
		}
	}
	if w.oneIn(40) {
		o.compareWithReplay()
	}
}

// compareWithReplay starts a new store and engine from whatever trims have left.
func (o *orchestrator) compareWithReplay() {
	w := o.w
	// An instant that is on its way to a run is in no ledger yet.
	if !o.settled() || w.witness.anyEnabled() && !o.idle() {
		return
	}
	w.note(ReplayCompared, o.name)
	store := w.freshStore()
	twin := w.newCore(store, 0, 0)
	if err := twin.CatchUp(ctx); !w.require(err == nil, "a replay fails: %v", err) {
		return
	}
	for _, role := range roleNames { // no ledger records the fleet
		twin.Register(w.now(), wire.Sender{Role: role}, wire.Heartbeat{RoleSlots: o.core.Engine.Scheduler().Slots(role)})
		if name, fault := o.core.Engine.Scheduler().Sick(role); fault != "" {
			twin.Register(w.now(), wire.Sender{Role: role, Executor: name}, wire.Heartbeat{Sick: fault})
		}
	}
	state, replayed := o.core.System.Snapshot(), twin.System.Snapshot()
	w.require(bytes.Equal(state, replayed), "%s has the state %s, and a replay %s", o.name, state, replayed)
	twin.TakeOver(w.now(), "twin")
	twin.Engine.Tick(w.now()) // the end of a backoff is no event
	ready := twin.Ready()
	w.require(len(ready.SetAside) == 0, "a replay sets a run aside: %v", ready.SetAside)
	for _, entry := range ready.Entries {
		takesOver := entry.Run == ledger.System && len(entry.Lines) == 1
		w.require(takesOver, "a replay finds more to decide than %s did: %s", o.name, entry.Lines)
	}
	budgets, again := o.core.Budgets(w.now()), twin.Budgets(w.now())
	w.require(slices.EqualFunc(budgets, again, sameBudget), "%s has the budgets %+v, and a replay %+v", o.name, budgets, again)
	mine, its := o.store.Live(), store.Live()
	for _, run := range w.witness.order {
		if run.Sealed && (o.core.Engine.Run(run.id) == nil || twin.Engine.Run(run.id) == nil) {
			continue // archived
		}
		head := ledger.Tip{Run: run.id, Seq: run.Seq, Hash: run.Hash}
		if w.require(slices.Contains(mine, head) && slices.Contains(its, head), "the journal has %v, %s %v and a replay %v", head, o.name, mine, its) {
			got, want := w.show(o.core.Engine, run.id), w.show(twin.Engine, run.id)
			w.require(got == want, "%s shows\n%s\nand a replay\n%s", o.name, got, want)
		}
	}
}

// freshStore reads the streams directly, within the present step.
func (w *world) freshStore() *store.Store {
	return store.New(store.Config{Journal: w.journal, History: w.history, Summaries: w.summaries})
}

func (w *world) show(e *engine.Engine, id string) string {
	open, err := viewtest.Questions(e, e.Run(id), w.blobs)
	text, _ := json.Marshal([]any{e.View(e.Run(id), true), open, err})
	return string(text)
}
