package engine

import (
	"fmt"

	"example.com/rostrum/plan"
)

// A restore takes a run back to the moment of its backup, and a salvage to its last intact event. Whatever
// had not ended by then may have run since, in the store that was lost, and no ledger can say.

// restore puts in doubt each row that must not be repeated unasked. An attempt that
// is running keeps its claim, since its executor may still bring the result.
func (r *Run) restore() {
	r.restored = true
	r.each(func(w *row) {
		w.inDoubt = w.stage != ended && (w.def.OnLost == plan.Ask || w.def.OnLost == plan.Fail)
		if t := &w.work; w.inDoubt && (t.state == admitting || t.state == queued) {
			t.schedule()
		}
	})
}

// inDoubt reports whether the task's next attempt needs a person's approval, because of a restore.
func (t *task) inDoubt() bool { return t.own() && t.row.inDoubt }

func (d *decision) askAfterRestore(t *task) {
	text := fmt.Sprintf("This run was restored from a backup or a damaged store, and step %s may have run unrecorded. Start it?", t.row.id)
	d.ask(t, t.noReport(), afterRestore, text)
}

// restoreNote goes with a question about a lost attempt, whose approval settles the doubt too.
const restoreNote = "\nThis run was restored from a backup or a damaged store, so the step may also have run on, or again, unrecorded."
