package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/roles"
)

const (
	retryPause    = 50 * time.Millisecond
	clockInterval = 250 * time.Millisecond
	beaconEvery   = 500 * time.Millisecond
	beaconQuiet   = 2 * time.Second
	sweepEvery    = 2 * time.Second
	// A deposed owner with nothing to commit would never find out, and its
	// beacon would hold the standbys back after its successor had died.
	proveEvery = 5 * time.Second
)

// ctx never ends: a coroutine is stopped by unwinding it.
var ctx = context.Background()

// orchestrator models the service around the production engine and store: first
// a standby, then for one term the owner. Its name is its store's Writer.
type orchestrator struct {
	*process
	store    *store.Store
	core     *core.Core
	engine   *engine.Engine
	registry roles.Registry

	term                   uint64 // its own, or the highest that it has heard of
	rash, serving, stalled bool
	beaconAt, committedAt  time.Duration
	looked, heardSince     time.Time
	alarm                  time.Time

	committing, prove bool
	next, inFlight    []func() // answers that wait for a commit
	appending         bool

	state     []byte // the engine's, as last committed
	archiving bool
	ended     []*store.Summary
	trimAfter int // commits
	trimmer   *coroutine

	inJournal bool
	waiting   []*coroutine

	submitting map[string]bool
	// renewed is when each claim's lease last began, for the witness.
	renewed map[string]time.Time
	tookAt  time.Time
}

func (w *world) startOrchestrator() *orchestrator {
	o := &orchestrator{
		process: w.newProcess(w.name("o")), beaconAt: w.Elapsed - w.upTo(beaconQuiet), trimAfter: pick(w, 4, 12, 40),
		submitting: map[string]bool{}, renewed: map[string]time.Time{},
	}
	o.store = store.New(store.Config{
		Journal: remote{o, w.journal}, History: remote{o, w.history}, Summaries: remote{o, w.summaries},
		Writer: o.name, Retry: o.stall,
	})
	o.engine = o.newEngine()
	o.core = &core.Core{Engine: o.engine}
	w.witness.writers[o.name] = o
	o.spawn(o.standBy)
	return o
}

func (o *orchestrator) newEngine() *engine.Engine {
	return engine.New(engine.Config{Lease: lease, Key: sealKey, Blobs: o.w.blobs, Slots: o.registry.Slots})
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
	o.end()
}

// deposed is what the orchestrator itself can't know. Only checks may use it.
func (o *orchestrator) deposed() bool { return o.w.witness.owner != o.name }

func (o *orchestrator) standBy() {
	w := o.w
	for !o.tryTakeover() {
		w.sleep(w.upTo(time.Second))
	}
	now := w.now()
	o.serving, o.stalled, o.committedAt, o.state = true, false, w.Elapsed, o.core.System.Snapshot()
	o.term, o.tookAt, o.looked, o.heardSince = o.store.Position(), now, now, now
	o.engine.TakeOver(now)
	o.core.System.Record(now, ledger.Event{Type: ledger.SystemTakeover, Data: ledger.Data{Name: o.name}})
	o.tick()
	o.answer(o.compareWithReplay)
	o.beacon()
	o.every(beaconEvery, o.beacon)
	o.every(sweepEvery, o.sweep)
}

// tryTakeover follows the journal, and takes it if its owner has gone quiet.
func (o *orchestrator) tryTakeover() bool {
	w := o.w
	err := o.core.CatchUp(ctx, o.store)
	w.require(err == nil || errors.Is(err, errTimeout), "%s can't follow the journal: %v", o.name, err)
	if err != nil || !o.rash && w.Elapsed-o.beaconAt < beaconQuiet {
		return false
	}
	err = o.store.Commit(ctx, nil)
	w.require(err == nil || errors.Is(err, store.ErrFenced) || errors.Is(err, errGaveUp), "%s can't take over: %v", o.name, err)
	o.rash, o.beaconAt = false, w.Elapsed
	return err == nil
}

func (o *orchestrator) beacon() {
	for _, other := range o.w.orchestrators {
		if other != o && !o.stalled && o.w.Elapsed >= o.w.estranged {
			o.send(other.process, func() { other.hear(o.term) })
		}
	}
}

func (o *orchestrator) hear(term uint64) {
	switch {
	case term < o.term:
	case o.serving:
		o.w.log("%s hears of a later term", o.name)
		o.end()
	default:
		o.term, o.beaconAt = term, o.w.Elapsed
	}
}

// tick fires the engine's timers, after making up for any time in which no executor could be heard.
func (o *orchestrator) tick() {
	now := o.w.now()
	if o.cutOff() || o.looked.Before(epoch.Add(o.cutUntil)) || now.Sub(o.looked) > 3*clockInterval {
		o.engine.RenewLeases(now)
		o.heardSince = now
	}
	o.looked = now
	o.engine.Tick(now)
	if now.Sub(o.heardSince) > lease {
		o.registry.Expire(now)
	}
	o.setAlarm(now.Add(clockInterval))
	o.stir()
}

func (o *orchestrator) setAlarm(at time.Time) {
	o.alarm = at
	o.after(at.Sub(o.w.now()), func() {
		if o.alarm.Equal(at) {
			o.tick()
		}
	})
}

func (o *orchestrator) sweep() {
	o.prove = o.prove || o.store.Unnoted() || o.w.Elapsed-o.committedAt > proveEvery
	o.engine.Sweep()
	o.stir()
}
