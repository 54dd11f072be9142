package engine

import (
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Claim answers a claim. The grant has no task if the claim is refused.
func (e *Engine) Claim(now time.Time, from wire.Sender, c wire.Claim) (g wire.Grant) {
	r := e.runs[c.Assignment.Task.Run]
	if r == nil || !e.cfg.Drives(r.Root()) || !wire.IsName(c.Nonce) {
		return wire.Grant{}
	}
	if local := e.local(r); local != "" && from.Executor != local && !e.Holds(from, c) {
		return wire.Grant{}
	}
	if !e.scheduler.Admits(from.Executor, c.Assignment.Task) && !e.Holds(from, c) {
		return wire.Grant{Closed: e.scheduler.Closed(from.Executor)}
	}
	if !e.act(r, now, func(d *decision) { g = d.claim(from, c) }) {
		return wire.Grant{}
	}
	return g
}

// attempt finds the task of a claim that was once granted. If there is none, the
// run may have ended long ago, or this engine may have been deposed.
func (e *Engine) attempt(c wire.Claim) *task {
	r := e.runs[c.Assignment.Task.Run]
	if r == nil || r.broken != nil {
		return nil
	}
	if t := r.task(c.Assignment.Task); t != nil && c.Assignment.Attempt <= t.attempts {
		return t
	}
	return nil
}

// Holds reports whether c is a valid claim.
func (e *Engine) Holds(from wire.Sender, c wire.Claim) bool {
	t := e.attempt(c)
	return t != nil && t.holds(from, c)
}

// Report takes the result of an attempt. If the attempt is not known, the
// executor may be told to drop it only after a commit has proved ownership.
func (e *Engine) Report(now time.Time, from wire.Sender, r Result) (known bool) {
	defer func() { e.stopped(now, e.stopping[claimKey(from, r.Claim)]) }() // the report itself may meet a cancel
	if s := e.adoptedClaim(from, r.Claim); s != nil {
		return e.act(s.task.row.run, now, func(d *decision) { d.lateReport(s, r.Report) })
	}
	t := e.attempt(r.Claim)
	return t != nil && e.act(t.row.run, now, func(d *decision) { d.report(d.unlessHalted(t), from, r) })
}

// Relay answers a report's Next, in the batch that took the report. A repeat gets
// the same grant as the first. mayStart must be false unless the report's claim
// held until now: a late copy would start an attempt that no executor waits for.
func (e *Engine) Relay(now time.Time, from wire.Sender, r wire.Report, mayStart bool) wire.Grant {
	if !wire.IsName(r.Next) {
		return wire.Grant{}
	}
	if granted, ok := e.scheduler.Claimed(e.Queued(from), r.Next); ok {
		return e.Claim(now, from, wire.Claim{Assignment: granted, Nonce: r.Next})
	}
	reported := e.attempt(r.Claim)
	if reported == nil || !mayStart {
		return wire.Grant{}
	}
	run := reported.row.run
	choice := e.scheduler.Next(now, scheduler.Slot{From: e.Queued(from), Root: run.Root(), Run: run.id, TurnBegan: reported.turnBegan})
	if choice.Assignment == nil {
		return wire.Grant{PassTo: RoleOf(choice.PassTo)}
	}
	next := wire.Claim{Assignment: *choice.Assignment, Nonce: r.Next}
	g := e.Claim(now, from, next)
	if g.Task != nil {
		e.attempt(next).turnBegan = choice.TurnBegan
	}
	return g
}

// Beat renews a claim if it is valid. If not, the attempt must stop; known is as for Report.
// paused says that a valid attempt should stop at its next checkpoint.
func (e *Engine) Beat(now time.Time, from wire.Sender, b wire.Beat) (valid, known, paused bool) {
	// The executor may not know yet what its report's Next was granted.
	if granted, ok := e.scheduler.Claimed(e.Queued(from), b.Claim.Nonce); ok && b.Pending {
		b.Claim.Assignment = granted
	}
	if a := e.stopping[claimKey(from, b.Claim)]; a != nil {
		e.timers.set(&a.timer, now.Add(e.cfg.Lease))
	}
	t := e.attempt(b.Claim)
	if t == nil {
		return false, false, false
	}
	if t.holds(from, b.Claim) {
		t.takeBeat(b)
		if t.timer.InHeap() {
			e.timers.set(&t.timer, now.Add(e.cfg.Lease))
		}
		return true, true, t.row.run.status == runs.Paused
	}
	// Only a lost attempt's heartbeat is worth recording: a cancelled one is expected to beat until it is told.
	if s := t.staleClaim(from, b.Claim); s != nil && s.Lost && !s.noted && !b.Pending {
		e.act(t.row.run, now, func(d *decision) { d.recordStale(s, staleHeartbeat, ledger.Usage{}) })
	}
	return false, true, false
}

// Update takes a running attempt's call, which has been through CheckUpdate. A
// reply that revokes may be sent only after a commit has proved ownership.
func (e *Engine) Update(now time.Time, from wire.Sender, u wire.Update) (reply wire.UpdateReply) {
	if s := e.adoptedClaim(from, u.Claim); s != nil {
		e.act(s.task.row.run, now, func(d *decision) { d.lateUpdate(s, u) })
		return wire.UpdateReply{Revoked: true}
	}
	t := e.attempt(u.Claim)
	if t == nil || !e.act(t.row.run, now, func(d *decision) { reply = d.update(d.unlessHalted(t), from, u) }) {
		return wire.UpdateReply{Revoked: true}
	}
	return reply
}
