package sim

import (
	"bytes"
	"encoding/json"
	"slices"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// settled reports whether the engine's memory ought to equal the journal.
func (o *orchestrator) settled() bool {
	due := o.core.Engine.Due()
	return !o.deposed() && !o.appending && !o.core.Uncommitted() && (due.IsZero() || due.After(o.w.now()))
}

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
			err := run.CheckView(o.core.Engine.View(r, true), engine.Questions(r))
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
	if !o.settled() {
		return
	}
	w.note(ReplayCompared, o.name)
	store := w.freshStore()
	twin := w.newCore(store, 0)
	if err := twin.CatchUp(ctx); !w.require(err == nil, "a replay fails: %v", err) {
		return
	}
	for _, role := range roleNames { // no ledger records the fleet
		twin.Register(w.now(), wire.Sender{Role: role}, wire.Heartbeat{RoleSlots: o.core.Engine.Fleet().Slots(role)})
	}
	twin.Engine.TakeOver(w.now())
	twin.Engine.Tick(w.now()) // the end of a backoff is no event
	ready := twin.Ready()
	w.require(len(ready.Entries)+len(ready.SetAside) == 0, "a replay finds more to decide than %s did: %v", o.name, ready.SetAside)
	state, replayed := o.core.System.Snapshot(), twin.System.Snapshot()
	w.require(bytes.Equal(state, replayed), "%s has the state %s, and a replay %s", o.name, state, replayed)
	mine, its := o.store.Live(), store.Live()
	for _, run := range w.witness.order {
		if run.Sealed && (o.core.Engine.Run(run.id) == nil || twin.Engine.Run(run.id) == nil) {
			continue // archived
		}
		head := ledger.Tip{Run: run.id, Seq: run.Seq, Hash: run.Hash}
		if w.require(slices.Contains(mine, head) && slices.Contains(its, head), "the journal has %v, %s %v and a replay %v", head, o.name, mine, its) {
			got, want := show(o.core.Engine, run.id), show(twin.Engine, run.id)
			w.require(got == want, "%s shows\n%s\nand a replay\n%s", o.name, got, want)
		}
	}
}

// freshStore reads the streams directly, within the present step.
func (w *world) freshStore() *store.Store {
	return store.New(store.Config{Journal: w.journal, History: w.history, Summaries: w.summaries})
}

func show(e *engine.Engine, id string) string {
	text, _ := json.Marshal([]any{e.View(e.Run(id), true), engine.Questions(e.Run(id))})
	return string(text)
}
