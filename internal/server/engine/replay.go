package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Replay folds a whole ledger, checking its chain. The run is only for reading,
// and for being refused orders if it has ended.
func Replay(id string, batches ledger.Batches, blobs Blobs) (*Run, error) {
	r := &Run{id: id, blobs: blobs}
	for lines, err := range batches {
		if err == nil {
			err = r.replay(lines)
		}
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *Run) replay(lines [][]byte) error {
	return r.guard(func() error {
		for _, line := range lines {
			e, err := r.chain.Accept(line)
			if err != nil {
				panic(fmt.Errorf("%w: line %d: %w", ledger.ErrDamaged, r.chain.Seq()+1, err))
			}
			r.apply(e)
			r.touched, r.touchedHolds, r.revoked, r.unbooked = r.touched[:0], nil, nil, nil
		}
		return nil
	})
}

// Followed returns how many of a run's lines have been folded, and whether it can take more.
func (e *Engine) Followed(id string) (lines uint64, sound bool) {
	r := e.follower(id)
	return r.chain.Seq(), r.broken == nil
}

// SetAside takes the place of Follow for a run whose next lines can't be read.
func (e *Engine) SetAside(id string, cause error) {
	r := e.follower(id)
	_ = r.guard(func() error { panic(cause) }) // the first batch reports it
	e.add(r)
}

// Follow folds a run's next committed lines. It is for an engine
// that has not yet taken over. A run whose lines are wrong is set aside.
func (e *Engine) Follow(id string, lines [][]byte) {
	r := e.follower(id)
	_ = r.replay(lines) // the first batch reports it
	e.add(r)
}

func (e *Engine) follower(id string) *Run {
	if r := e.runs[id]; r != nil {
		return r
	}
	return &Run{id: id, engine: e, blobs: e.cfg.Blobs}
}

// TakeOver starts to drive the runs that were followed. Every claim gets a whole
// lease, but those of a local run whose process has stopped died with it, and it waits to be resumed.
func (e *Engine) TakeOver(now time.Time) {
	runs := slices.SortedFunc(maps.Values(e.runs), older)
	for _, r := range runs {
		e.addRoot(r)
		for id, t := range r.children {
			if child := e.runs[id]; child != nil {
				child.parentTask = t
			}
		}
		if r.status.Ended() && r.broken == nil {
			e.batch.Ended = append(e.batch.Ended, r.summary())
		}
	}
	for _, r := range runs {
		r.recount()
	}
	e.leading = true
	// No key is handed on before all its holders are known, and the runs that must pause have.
	e.together(now, func() {
		for _, r := range runs {
			e.findStopping(now, r)
			e.book(now, r)
		}
		for _, r := range runs {
			e.findHolds(now, r)
		}
		for _, r := range runs {
			if !r.status.Ended() {
				e.act(r, now, takeOver)
			}
		}
	})
}

func (e *Engine) findStopping(now time.Time, r *Run) {
	for _, s := range r.superseded {
		if !s.Lost && !s.reported {
			e.awaitStop(now, s)
		}
	}
}

func (e *Engine) findHolds(now time.Time, r *Run) {
	r.hold.touch()
	r.each(func(w *row) { w.hold.touch() })
	e.trackHolds(now, r)
}

// takeOver marks as touched every task that the scheduler, an inbox or a timer must hear of.
func takeOver(d *decision) {
	for key := range d.adopted {
		d.engine.heirs[key.run] = d.Run
	}
	d.lastRevoked = d.now // a cancelled attempt may have had nobody to report to
	dead := d.deadLocal()
	if dead != "" {
		d.pause("", Interrupted, ledger.Amount{})
	}
	d.each(func(w *row) {
		for _, t := range w.tasks() {
			switch {
			case t.state == running && t.executor == dead:
				d.lose(t, "the local run that it was part of died", d.logSoFar(t))
			case t.state == delegating && d.engine.hasEnded(t.child):
				// Only a run that was salvaged, or set aside at the wrong moment, can have missed this, or the next.
				child := d.engine.runs[t.child]
				if t.kind().HasChild() && child.status == runs.Succeeded { // no ledger has the result of this check
					child.misfit = checkOutput(nil, t.row.def.Output, child.values().Open(nil, child.output))
				}
				d.collect(t, child)
			case t.state == delegating && !d.engine.hasLive(t.child):
				child := t.child
				d.stopChild(t, "", "")
				d.failTask(t, "the result of child run "+child+" was not recorded")
			case t.state == queued || t.state == running || t.state == asking || t.state == awaitingSignal || !t.due.IsZero():
				d.touched = append(d.touched, t)
			}
		}
	})
}

func (e *Engine) hasEnded(id string) bool {
	r := e.runs[id]
	return r != nil && r.broken == nil && r.status.Ended()
}

func (e *Engine) hasLive(id string) bool { return e.runs[id] != nil && !e.runs[id].status.Ended() }
