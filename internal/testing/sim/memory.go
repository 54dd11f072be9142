package sim

import (
	"bytes"
	"encoding/json"
	"slices"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// settled reports whether the engine's memory ought to equal the journal.
func (o *orchestrator) settled() bool {
	due := o.engine.Due()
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
		if r := o.engine.Run(run.id); !o.deposed() && !o.core.Uncommitted() {
			err := run.CheckView(o.engine.View(r, true), engine.Questions(r))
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
	twin, store := o.newEngine(), w.freshStore()
	twinCore := &core.Core{Engine: twin}
	if err := twinCore.CatchUp(ctx, store); !w.require(err == nil, "a replay fails: %v", err) {
		return
	}
	twin.TakeOver(w.now())
	twin.Tick(w.now()) // the end of a backoff is no event
	batch := twin.Flush()
	w.require(len(batch.Entries)+len(batch.SetAside) == 0, "a replay finds more to decide than %s did: %v", o.name, batch.SetAside)
	w.require(bytes.Equal(o.core.System.Snapshot(), twinCore.System.Snapshot()), "%s has the state %s, and a replay %s", o.name, o.core.System.Snapshot(), twinCore.System.Snapshot())
	mine, its := o.store.Live(), store.Live()
	for _, run := range w.witness.order {
		if run.Sealed && (o.engine.Run(run.id) == nil || twin.Run(run.id) == nil) {
			continue // archived
		}
		head := ledger.Tip{Run: run.id, Seq: run.Seq, Hash: run.Hash}
		if w.require(slices.Contains(mine, head) && slices.Contains(its, head), "the journal has %v, %s %v and a replay %v", head, o.name, mine, its) {
			got, want := show(o.engine, run.id), show(twin, run.id)
			w.require(got == want, "%s shows\n%s\nand a replay\n%s", o.name, got, want)
		}
	}
}

func show(e *engine.Engine, id string) string {
	text, _ := json.Marshal([]any{e.View(e.Run(id), true), engine.Questions(e.Run(id))})
	return string(text)
}
