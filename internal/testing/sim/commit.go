package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/system"
)

const retryPause = 50 * time.Millisecond

var errGaveUp = errors.New("gave up on an append")

// answer holds reply back for as long as the core says. err is the error that it gives, if any.
func (o *orchestrator) answer(err error, reply func()) {
	if o.deposed() {
		o.w.Tally[DeposedAsked]++
	}
	commit := o.core.AnswerAfter(o.w.now(), err)
	o.wake()
	if commit == 0 {
		reply()
	} else {
		o.answers[commit] = append(o.answers[commit], reply)
	}
}

// wake starts whatever work an input has led to.
func (o *orchestrator) wake() {
	if o.core.NextTick().Before(o.nextTick) {
		o.scheduleTick()
	}
	if o.core.HasReady() {
		o.loop(&o.committing, o.core.HasReady, o.commit)
	}
}

// loop repeats work in a coroutine while it is due, unless that coroutine is running already.
func (o *orchestrator) loop(running *bool, due func() bool, work func()) {
	if *running {
		return
	}
	*running = true
	o.spawn(func() {
		for !o.dead && due() {
			work()
		}
		*running = false
	})
}

func (o *orchestrator) commit() {
	w, ready := o.w, o.core.Ready()
	w.require(len(ready.SetAside) == 0, "%s sets a run aside: %v", o.name, ready.SetAside)
	for _, job := range ready.Jobs {
		o.offLock(job.Do, func() { o.core.Engine.Finish(w.now(), job) })
	}
	for _, firing := range ready.Firings {
		o.offLock(firing.Do, func() { o.core.Fire(w.now(), firing) })
	}
	if ready.Commit != 0 {
		began := w.now()
		o.appending = true
		o.awaitJournal()
		if err := o.store.Commit(ctx, ready.Entries); err != nil {
			o.stepDown(err)
			return
		}
		o.appending, o.failing = false, false
		if w.now().Sub(began) > time.Second {
			o.stalled = w.now()
		}
		o.checkCommit(ready.Entries)
	}
	for _, offer := range ready.Offers {
		w.witness.checkOffer(offer)
		o.send(w.queue.process, func() { w.queue.publish(offer) })
	}
	for _, x := range w.executors {
		if slices.Contains(ready.Nudged, x.from) {
			o.send(x.process, x.heartbeat)
		}
	}
	o.deliver(ready.System.Queued)
	o.core.Advance(w.now(), &ready)
	o.wake()
	for _, reply := range o.answers[ready.Commit] {
		reply()
	}
	delete(o.answers, ready.Commit)
	if o.core.HasUpkeep() {
		o.loop(&o.archiving, o.core.HasUpkeep, o.archive)
	}
}

// offLock does some work after a while, in which other inputs go on, and gives the core the result.
func (o *orchestrator) offLock(do, finish func()) {
	o.working++
	o.after(o.w.upTo(lease/50), func() {
		do()
		finish()
		o.working--
		o.wake()
	})
}

// deliver has the receiver of webhooks take each notification, after a while.
func (o *orchestrator) deliver(notifications []system.Notification) {
	for _, n := range notifications {
		o.after(o.w.upTo(lease), func() {
			o.core.System.Settle(o.w.now(), n.ID, "delivered")
			o.wake()
		})
	}
}

func (o *orchestrator) archive() {
	upkeep := o.core.Upkeep()
	if !o.keepTrying(func() error { return o.store.Archive(ctx, upkeep.Ended...) }) {
		return
	}
	if !o.core.Archived(upkeep) {
		return
	}
	o.trimmer = o.w.running
	if o.keepTrying(func() error { o.awaitJournal(); return o.store.Trim(ctx, core.Snapshot) }) {
		o.trimmer, o.failing = nil, false
		o.w.note(Trimmed, o.name)
	}
}

// keepTrying repeats op through timeouts. Any other error ends the term.
func (o *orchestrator) keepTrying(op func() error) bool {
	err := op()
	for ; errors.Is(err, errTimeout); err = op() {
		o.w.sleep(retryPause)
	}
	if err != nil {
		o.stepDown(err)
	}
	return err == nil
}

func (o *orchestrator) beforeResend(context.Context, error) error {
	o.failing = true
	if o.w.strikes(GaveUp, 10) {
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
