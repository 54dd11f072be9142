package sim

import (
	"context"
	"errors"
	"time"

	"example.com/rostrum/ledger/store"
)

var errGaveUp = errors.New("gave up on an append")

// answer holds reply back until all that the engine has done or shown is committed.
func (o *orchestrator) answer(reply func()) {
	if o.deposed() {
		o.w.Tally[DeposedAsked]++
	}
	switch o.stir(); {
	case o.prove || o.core.Uncommitted():
		o.next = append(o.next, reply)
	case o.appending:
		o.inFlight = append(o.inFlight, reply)
	default:
		reply()
	}
}

// stir follows every input to the engine.
func (o *orchestrator) stir() {
	if due := o.engine.Due(); !due.IsZero() && due.Before(o.alarm) {
		o.setAlarm(due)
	}
	if o.committing || !o.prove && !o.core.HasReady() {
		return
	}
	o.committing = true
	o.spawn(func() {
		for !o.dead && (o.prove || o.core.HasReady()) {
			o.commit()
		}
		o.committing = false
	})
}

// commit is the group commit: it takes all that was decided during the one before.
func (o *orchestrator) commit() {
	w, batch := o.w, o.core.Ready()
	w.require(len(batch.SetAside) == 0, "%s sets a run aside: %v", o.name, batch.SetAside)
	if len(batch.Entries) > 0 || o.prove {
		o.inFlight, o.next, o.prove, o.appending = o.next, nil, false, true
		o.awaitJournal()
		if err := o.store.Commit(ctx, batch.Entries); err != nil {
			o.stepDown(err)
			return
		}
		replies := o.inFlight
		o.inFlight, o.appending, o.stalled, o.committedAt = nil, false, false, w.Elapsed
		if batch.System.Snapshot != nil {
			o.state = batch.System.Snapshot
		}
		o.checkCommit(batch.Entries)
		for _, reply := range replies {
			reply()
		}
	}
	for _, offer := range batch.Offers {
		w.witness.checkOffer(offer)
		o.send(w.queue.process, func() { w.queue.publish(offer) })
	}
	for _, x := range w.executors {
		for _, revoked := range batch.Revoked {
			if x.from == revoked {
				o.send(x.process, x.heartbeat)
			}
		}
	}
	if o.ended = append(o.ended, batch.Ended...); !o.archiving && (len(o.ended) > 0 || o.grown()) {
		o.archiving = true
		o.spawn(o.archive)
	}
}

func (o *orchestrator) stall(context.Context, error) error {
	if o.stalled = true; o.w.strikes(GaveUp, 10) {
		return errGaveUp
	}
	o.holdJournal(retryPause)
	return nil
}

// holdJournal sleeps where the store may be holding its mutex. Another coroutine
// that reached for that mutex would block the only thread, so any that might
// calls awaitJournal first.
func (o *orchestrator) holdJournal(d time.Duration) {
	o.inJournal = true
	o.w.sleep(d)
	for _, c := range o.waiting {
		c.wake(0)
	}
	o.inJournal, o.waiting = false, nil
}

func (o *orchestrator) awaitJournal() {
	for o.inJournal {
		o.waiting = append(o.waiting, o.w.running)
		o.w.running.park()
	}
}

func (o *orchestrator) grown() bool { return o.store.Grown(o.trimAfter, 1<<20) }

// archive moves finished runs to HISTORY and trims the journal, while commits go on.
func (o *orchestrator) archive() {
	for len(o.ended) > 0 {
		ended := o.ended
		o.ended = nil
		for _, summary := range ended {
			summary.Archived = o.w.now()
		}
		if !o.persist(func() error { return o.store.Archive(ctx, ended...) }) {
			return
		}
		for _, summary := range ended {
			o.engine.Forget(summary.Run)
		}
	}
	if o.grown() {
		o.trim()
	}
	if o.archiving = !o.dead && len(o.ended) > 0; o.archiving {
		o.spawn(o.archive)
	}
}

func (o *orchestrator) trim() {
	state := o.state
	o.trimmer = o.w.running
	if o.persist(func() error { o.awaitJournal(); return o.store.Trim(ctx, state) }) {
		o.trimmer, o.stalled = nil, false
		o.w.note(Trimmed, o.name)
	}
}

// persist repeats op through timeouts. Any other error ends the term.
func (o *orchestrator) persist(op func() error) bool {
	err := op()
	for ; errors.Is(err, errTimeout); err = op() {
		o.w.sleep(retryPause)
	}
	if err != nil {
		o.stepDown(err)
	}
	return err == nil
}

// freshStore reads the streams directly, within the present step.
func (w *world) freshStore() *store.Store {
	return store.New(store.Config{Journal: w.journal, History: w.history, Summaries: w.summaries})
}
