package sim

import (
	"errors"
	"reflect"
	"slices"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// claim, report, update and heartbeat pass an executor's call to the core, and
// check its answer against the journal at the moment when that is given.
func (o *orchestrator) claim(from wire.Sender, c wire.Claim, reply func(wire.Grant)) {
	w := o.w
	wasValid := w.witness.valid(c)
	g := o.core.Claim(w.now(), from, []wire.Claim{c})[0]
	o.answer(nil, func() {
		if g.Task == nil {
			w.require(!wasValid || !w.witness.valid(c), "%s refuses claim %s, which the ledger has granted", o.name, c.Nonce)
		} else {
			w.witness.checkGrant(c, g)
		}
		reply(g)
	})
}

func (v *witness) checkGrant(c wire.Claim, g wire.Grant) {
	w, started := v.w, v.claims[c.Nonce]
	if !w.require(started != nil, "claim %s is granted, and is not in the ledger", c.Nonce) {
		return
	}
	if started.grant.Task != nil {
		w.note(GrantRepeated, c.Nonce)
		// Only an attempt that already has its grant can have added checkpoints.
		first := *started.grant.Task
		first.Checkpoints, started.grant.Task = g.Task.Checkpoints, &first
		w.require(reflect.DeepEqual(g, started.grant), "claim %s gets two different grants", c.Nonce)
	}
	if len(g.Task.Checkpoints) > 0 {
		w.note(CheckpointsResumed, c.Nonce)
	}
	started.grant = g
	if v.valid(c) {
		err := v.runs[g.Task.Run].CheckTask(g.Task)
		w.require(err == nil, "%v", err)
	}
}

func (o *orchestrator) report(from wire.Sender, batch wire.ReportBatch, reply func([]wire.Grant)) {
	w, reports := o.w, batch.Reports
	results, repeated := make([]engine.Result, len(reports)), make([]bool, len(reports))
	for i, r := range reports {
		switch c := w.witness.claims[r.Claim.Nonce]; {
		case c.taken:
			w.note(ReportRepeated, r.Claim.Nonce)
		case c.task.Claim != "" && c.task.Claim != r.Claim.Nonce:
			w.note(StaleRival, r.Claim.Nonce)
		}
		results[i], repeated[i] = engine.Check(r), !o.core.Engine.Holds(from, r.Claim)
	}
	grants := o.core.Report(w.now(), from, results, !batch.Draining)
	for i, g := range grants {
		switch {
		case g.Task != nil && repeated[i]:
			w.note(RelayRepeated, reports[i].Next)
		case g.Task != nil:
			w.note(Relayed, reports[i].Next)
		}
	}
	o.answer(nil, func() {
		for i, r := range reports {
			w.require(!w.witness.valid(r.Claim), "%s acknowledges report %s, which is not in the ledger", o.name, r.Claim.Nonce)
			if next := (wire.Claim{Nonce: r.Next}); grants[i].Task != nil {
				w.witness.checkGrant(next, grants[i])
			} else if r.Next != "" {
				w.require(!w.witness.valid(next), "%s refuses claim %s, which the ledger has granted", o.name, r.Next)
			}
		}
		reply(grants)
	})
}

func (o *orchestrator) update(from wire.Sender, u wire.Update, reply func(wire.UpdateReply)) {
	w, v, run := o.w, o.w.witness, u.Claim.Assignment.Task.Run
	task, reached := v.claims[u.Claim.Nonce].task, v.forest.Reached(run)
	record, isRecord := u.Call.(wire.Record)
	if v.valid(u.Claim) && isRecord && record.Seq <= task.Records {
		w.note(RecordRepeated, u.Claim.Nonce)
	}
	paused, toggles := v.runs[run].Paused, v.runs[run].toggles
	permit, _ := u.Call.(wire.Permit)
	budgets := v.covering(v.runs[run])
	r := o.core.Update(w.now(), from, u)
	o.answer(nil, func() {
		switch {
		case r.Revoked:
			w.require(!v.valid(u.Claim), "%s revokes claim %s, which is valid", o.name, u.Claim.Nonce)
		case r.Paused:
			w.note(CallWithheld, run)
		case r.Crowded:
		case !isRecord && r.Reserved: // checkCap has seen to it, if this is not a repeat
		case !isRecord:
			stands := slices.ContainsFunc(budgets, func(b *ledger.PeriodBudget) bool { return v.budgets[b.Name] == b })
			w.require(!stands || permit.Reservation == 0, "%s permits a call in run %s, which is under a budget, and reserves nothing", o.name, run)
			w.require(reached.Run == "" || reached != v.forest.Reached(run), "%s permits a call in run %s at the limit %v", o.name, run, reached)
			w.require(!paused || v.runs[run].toggles > toggles, "%s permits a call in run %s, which is paused", o.name, run)
		default:
			w.require(!v.valid(u.Claim) || task.Records >= record.Seq, "%s acknowledges a record of %s that is not in the ledger", o.name, u.Claim.Nonce)
		}
		reply(r)
	})
}

func (o *orchestrator) heartbeat(from wire.Sender, h wire.Heartbeat, reply func(wire.Pulse)) {
	w, now := o.w, o.w.now()
	for _, b := range h.Beats {
		o.heartbeats[b.Claim.Nonce] = append(o.heartbeats[b.Claim.Nonce], now)
	}
	pulse, mustWait := o.core.Heartbeat(now, from, h)
	o.core.Register(now, from, h)
	give := func() {
		for _, nonce := range pulse.Revoked {
			w.require(!w.witness.valid(wire.Claim{Nonce: nonce}), "%s revokes claim %s, which is valid", o.name, nonce)
		}
		reply(pulse)
	}
	if mustWait {
		o.answer(nil, give)
	} else {
		o.wake()
		give()
	}
}

func (o *orchestrator) submit(s engine.Submission, reply func(run string)) {
	w := o.w
	repeated := func(earlier *store.Summary, archived bool) {
		w.note(map[bool]Kind{false: KeyFoundLive, true: KeyFoundArchived}[archived], s.KeyDigest)
		err := core.CheckRepeat(earlier, s)
		w.require(err == nil, "%s refuses a plan that is sent again: %v", o.name, err)
		o.answer(err, func() { reply(earlier.Run) })
	}
	o.unlessRepeated([]string{s.KeyDigest}, repeated, func() {
		s.ID = w.name("r")
		_, err := o.core.Engine.Submit(w.now(), s)
		w.require(err == nil, "%s refuses a plan: %v", o.name, err)
		o.answer(err, func() { reply(s.ID) })
	})
}

// unlessRepeated calls start if no run has any of the keys. It calls nothing if it can't tell.
func (o *orchestrator) unlessRepeated(keys []string, repeated func(earlier *store.Summary, archived bool), start func()) {
	if slices.ContainsFunc(keys, func(key string) bool { return o.submitting[key] }) {
		return // the service would wait its turn; here the resend does
	}
	lock := func(locked bool) {
		for _, key := range keys {
			o.submitting[key] = locked
		}
	}
	lock(true)
	o.spawn(func() {
		defer lock(false)
		for _, key := range keys {
			if live := o.core.SummaryByKey(key); live != nil {
				repeated(live, false)
				return
			}
			archived, err := o.store.SummaryByKey(ctx, key)
			if archived != nil {
				repeated(archived, true)
			}
			if archived != nil || err != nil {
				return
			}
		}
		start()
	})
}

func (o *orchestrator) order(id string, order core.Order, reply func(error)) {
	o.withRun(id, func(r *engine.Run) error { return o.core.Order(o.w.now(), r, order) }, reply)
}

// withRun gives a person's input to a run, which it reads back from HISTORY if need be.
func (o *orchestrator) withRun(id string, input func(*engine.Run) error, reply func(error)) {
	answer := func(err error) {
		o.answer(err, func() {
			if errors.Is(err, engine.ErrStopping) {
				o.after(0, func() { o.withRun(id, input, reply) })
			} else {
				reply(err)
			}
		})
	}
	if r := o.core.Run(id); r != nil {
		answer(input(r))
		return
	}
	o.spawn(func() {
		summary, err := o.store.Summary(ctx, id)
		if err != nil {
			return
		}
		if summary == nil {
			answer(engine.ErrUnknown)
			return
		}
		var lines [][]byte
		if !o.keepTrying(func() (err error) { lines, err = ledger.Collect(o.store.Read(ctx, id, 0)); return err }) {
			return
		}
		r, err := core.ReplayArchived(id, func(yield func([][]byte, error) bool) { yield(lines, nil) }, o.w.blobs)
		if o.w.require(err == nil, "%s can't read archived run %s back: %v", o.name, id, err) {
			o.core.Remember(r)
			answer(input(r))
		}
	})
}
