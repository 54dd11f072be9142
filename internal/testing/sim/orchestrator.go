package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/ledger/store"
)

// ctx never ends: a coroutine is stopped by unwinding it.
var ctx = context.Background()

// orchestrator drives a production core and store, as package service does, but on
// simulated time and I/O. It is first a standby, then for one term the owner. Its
// name is its store's Writer.
type orchestrator struct {
	*process
	store    *store.Store
	core     *core.Core
	election core.Election

	serving bool
	rash    bool // it takes over without waiting for the owner to go quiet
	failing bool // its last append was not acknowledged

	committing, appending, archiving bool
	answers                          map[core.Commit][]func()
	working                          int // jobs and firings
	nextTick                         time.Time
	submitting                       map[string]bool // by submit key

	inJournal bool
	waiting   []*coroutine // for the journal
	trimmer   *coroutine

	// The witness checks leases against these.
	tookOver, ticked time.Time
	heartbeats       map[string][]time.Time // by claim
	// stalled is the last time at which it ticked late, could not commit, or had been slow to.
	stalled time.Time
}

func (w *world) startOrchestrator() *orchestrator {
	o := &orchestrator{
		process: w.newProcess(w.name("o")),
		answers: map[core.Commit][]func(){}, submitting: map[string]bool{}, heartbeats: map[string][]time.Time{},
	}
	o.store = store.New(store.Config{
		Journal: remote{o, w.journal}, History: remote{o, w.history}, Summaries: remote{o, w.summaries},
		Writer: o.name, Retry: o.beforeResend,
	})
	// With a small share, these small plans are postponed, left to jobs and cancelled bit by bit, as large ones are.
	o.core = w.newCore(o.store, pick(w, 4, 12, 40), pick(w, 0, 0, 3000, 150, 5))
	w.witness.writers[o.name] = o
	o.spawn(o.standBy)
	return o
}

func (w *world) newCore(s *store.Store, trimCommits, share int) *core.Core {
	return core.New(core.Config{
		Store: s, Blobs: w.blobs, Key: sealKey, Lease: lease, Dispatch: true, Replicated: true, Notify: true, TrimCommits: trimCommits, Share: share,
	})
}

// end discards all that is in memory. A new standby takes the orchestrator's place.
func (o *orchestrator) end() {
	w := o.w
	o.kill()
	w.schedule(nil, w.upTo(2*time.Second), func() {
		w.orchestrators[slices.Index(w.orchestrators, o)] = w.startOrchestrator()
	})
}

// stepDown ends the term after a failure of the store, which only an injected fault may cause.
func (o *orchestrator) stepDown(err error) {
	o.w.log("%s steps down: %v", o.name, err)
	fenced := errors.Is(err, store.ErrFenced)
	if fenced {
		o.w.note(Fenced, o.name)
	}
	o.w.require(fenced && o.deposed() || errors.Is(err, errGaveUp), "%s steps down with no cause: %v", o.name, err)
	o.beacon(true)
	o.end()
}

// deposed is what the orchestrator itself can't know. Only checks may use it.
func (o *orchestrator) deposed() bool { return o.w.witness.owner != o.name }

func (o *orchestrator) standBy() {
	w := o.w
	for !o.tryTakeover() {
		w.sleep(core.Beat)
	}
	o.core.TakeOver(w.now(), o.name)
	if !o.election.Win(o.store.Position()) {
		o.end()
		return
	}
	o.serving, o.failing, o.tookOver = true, false, w.now()
	o.deliver(o.core.System.Notifications())
	o.tick()
	o.answer(nil, o.compareWithReplay)
	o.after(core.SweepEvery, o.sweep)
	o.every(core.Beat, func() {
		if !o.failing {
			o.beacon(false)
		}
	})
}

// tryTakeover counts a beat, follows the journal now and then, and takes it if its owner has gone quiet.
func (o *orchestrator) tryTakeover() bool {
	w := o.w
	quiet := o.election.Count(!o.cutOff()) || o.rash
	if !quiet && !w.oneIn(3) {
		return false
	}
	err := o.core.CatchUp(ctx)
	w.require(err == nil || errors.Is(err, errTimeout), "%s can't follow the journal: %v", o.name, err)
	if err != nil || !quiet && o.store.Position() != 0 {
		return false
	}
	err = o.store.Commit(ctx, nil)
	w.require(err == nil || errors.Is(err, store.ErrFenced) || errors.Is(err, errGaveUp), "%s can't take over: %v", o.name, err)
	o.rash = false
	o.election.Restart()
	return err == nil
}

func (o *orchestrator) beacon(leaving bool) {
	term := o.election.Term()
	for _, other := range o.w.orchestrators {
		if other != o && o.w.Elapsed >= o.w.noBeaconsUntil {
			o.send(other.process, func() { other.hear(term, leaving) })
		}
	}
}

func (o *orchestrator) hear(term uint64, leaving bool) {
	latest := o.election.Hear(term, leaving)
	if latest && o.serving {
		o.w.log("%s hears of a later term", o.name)
		o.end()
	}
}

func (o *orchestrator) tick() {
	now := o.w.now()
	link := core.Link{Up: !o.cutOff() && !o.failing, Reconnects: o.reconnects}
	if !link.Up || now.Sub(o.ticked) > time.Second {
		o.stalled = now
	}
	o.ticked = now
	o.core.Tick(now, now, link)
	if o.w.theme != attended && link.Up && o.idle() && !o.committing {
		o.w.witness.checkKept()
		o.w.witness.checkLines(o)
		o.w.witness.checkInstants(o)
		o.checkBudgetsShown()
	}
	o.scheduleTick()
	o.wake()
}

func (o *orchestrator) scheduleTick() {
	at := o.core.NextTick()
	o.nextTick = at
	o.after(at.Sub(o.w.now()), func() {
		if o.nextTick.Equal(at) {
			o.tick()
		}
	})
}

func (o *orchestrator) sweep() {
	o.core.PrepareSweep(o.w.now()) // the simulated queue needs no opening
	o.after(o.core.Sweep(), o.sweep)
	o.wake()
}
