package sim

import (
	"reflect"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/roles"
)

// claim, report and heartbeat are the side of an owner that executors call.
// Each checks its answer against the journal at the moment of giving it.
func (o *orchestrator) claim(from wire.Sender, c wire.Claim, reply func(wire.Grant)) {
	w := o.w
	wasValid := w.witness.valid(c)
	g := o.engine.Claim(w.now(), from, c)
	if _, again := o.renewed[c.Nonce]; g.Task != nil && !again && !wasValid {
		o.renewed[c.Nonce] = w.now()
	}
	// A refusal is final, and a deposed owner's would make the executor drop what the true owner grants.
	o.prove = o.prove || g.Task == nil
	o.answer(func() {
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
	if started.grant = g; v.valid(c) {
		err := v.runs[g.Task.Run].CheckTask(g.Task)
		w.require(err == nil, "%v", err)
	}
}

func (o *orchestrator) report(from wire.Sender, batch wire.ReportBatch, reply func([]wire.Grant)) {
	w, reports, grants := o.w, batch.Reports, make([]wire.Grant, len(batch.Reports))
	for i, r := range reports {
		switch c := w.witness.claims[r.Claim.Nonce]; {
		case c.taken:
			w.note(ReportRepeated, r.Claim.Nonce)
		case c.task.Claim != "" && c.task.Claim != r.Claim.Nonce:
			w.note(StaleRival, r.Claim.Nonce)
		}
		held := o.engine.Holds(from, r.Claim)
		if !o.engine.Report(w.now(), from, engine.Check(r)) {
			o.prove = true
		}
		switch grants[i] = o.engine.Relay(w.now(), from, r, held && !batch.Draining); {
		case grants[i].Task != nil && held:
			w.note(Relayed, r.Next)
			o.renewed[r.Next] = w.now()
		case grants[i].Task != nil:
			w.note(RelayRepeated, r.Next)
		}
	}
	o.answer(func() {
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
	r := o.engine.Update(w.now(), from, u)
	o.prove = o.prove || r.Revoked || !isRecord
	o.answer(func() {
		switch {
		case r.Revoked:
			w.require(!v.valid(u.Claim), "%s revokes claim %s, which is valid", o.name, u.Claim.Nonce)
		case r.Paused:
			w.note(CallWithheld, run)
		case !isRecord:
			w.require(reached.Run == "" || reached != v.forest.Reached(run), "%s permits a call in run %s at the limit %v", o.name, run, reached)
			w.require(!paused || v.runs[run].toggles > toggles, "%s permits a call in run %s, which is paused", o.name, run)
		default:
			w.require(!v.valid(u.Claim) || task.Records >= record.Seq, "%s acknowledges a record of %s that is not in the ledger", o.name, u.Claim.Nonce)
		}
		reply(r)
	})
}

func (o *orchestrator) heartbeat(from wire.Sender, h wire.Heartbeat, reply func(revoked []wire.Claim)) {
	w, now := o.w, o.w.now()
	var revoked []wire.Claim
	for _, b := range h.Beats {
		if valid, known := o.engine.Beat(now, from, b); valid {
			o.renewed[b.Claim.Nonce] = now
		} else if !b.Pending {
			revoked, o.prove = append(revoked, b.Claim), o.prove || !known
		}
	}
	offer := roles.Registration{Role: from.Role, Name: from.Executor, Instance: h.Instance, Expires: now.Add(lease)}
	if !h.Draining {
		offer.RoleSlots = h.RoleSlots
	}
	before := o.registry.Slots(from.Role)
	if o.registry.Register(offer); h.Gone {
		o.registry.Withdraw(offer)
	}
	if o.registry.Slots(from.Role) > before {
		o.engine.Widen()
	}
	if len(revoked) == 0 {
		o.stir()
		return
	}
	o.answer(func() {
		for _, c := range revoked {
			w.require(!w.witness.valid(c), "%s revokes claim %s, which is valid", o.name, c.Nonce)
		}
		reply(revoked)
	})
}
