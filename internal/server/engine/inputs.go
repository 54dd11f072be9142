package engine

import (
	"encoding/json"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Submission is a request for a run, with what the orchestrator works out from it.
type Submission struct {
	runs.Submission
	// ID must be new, and fit for a subject.
	ID, Actor string
	Parsed    *plan.Plan
	// Stored is the plan's stored form, and Bound the inputs with their defaults.
	Stored, Bound json.RawMessage
	// KeyDigest stands for the key in the ledger. No other run may have it.
	KeyDigest string
	// Legacy is set for a retry.
	Legacy *Legacy
}

// Submit starts a run.
func (e *Engine) Submit(now time.Time, s Submission) (*Run, error) { return e.start(now, s, nil, nil) }

func (e *Engine) start(now time.Time, s Submission, line *ledger.Lineage, waiter *task) (*Run, error) {
	// Runs are listed by their creation, so no two may share that.
	if now = now.Truncate(time.Microsecond); line == nil && !now.After(e.latest) {
		now = e.latest.Add(time.Microsecond)
	}
	r := &Run{id: s.ID, engine: e, blobs: e.cfg.Blobs, plan: s.Parsed, family: family{lineage: line, waiter: waiter}}
	err := e.decide(r, now, func(d *decision) error {
		data := ledger.Data{
			Name: s.Parsed.Name, Key: s.KeyDigest, Local: e.local(r), Parent: line, Plan: d.value(s.Stored), Inputs: d.value(s.Bound),
		}
		if s.Legacy != nil {
			data.RetryOf = s.Legacy.Run
		}
		if line != nil && line.Workspace {
			data.Heads = d.headsValue(waiter.row.current())
		}
		d.emit(ledger.Event{Type: ledger.RunSubmitted, Actor: s.Actor, Data: data})
		d.bequeath(s)
		if waiter != nil && waiter.runsPlan() && waiter.row.run.restored {
			// The parent may have started such a child since its backup.
			d.emit(ledger.Event{Type: ledger.RunRestored, Data: ledger.Data{Note: "with its parent"}})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.add(r)
	return r, nil
}

func (e *Engine) add(r *Run) {
	e.runs[r.id] = r
	if r.key != "" {
		e.keys[r.key] = r
	}
	if r.created.After(e.latest) {
		e.latest = r.created
	}
}

func (e *Engine) local(r *Run) string {
	if e.cfg.Drives(r.Root()) {
		return e.cfg.Local
	}
	return ""
}

// Claim answers a claim. The grant has no task if the claim is refused.
func (e *Engine) Claim(now time.Time, from wire.Sender, c wire.Claim) (g wire.Grant) {
	r := e.runs[c.Assignment.Task.Run]
	if r == nil || !e.cfg.Drives(r.Root()) || wire.CheckName("nonce", c.Nonce) != nil {
		return wire.Grant{}
	}
	if e.decide(r, now, func(d *decision) error { g = d.claim(from, c); return nil }) != nil {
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
	t := e.attempt(r.Claim)
	return t != nil && e.decide(t.row.run, now, func(d *decision) error { d.report(t, from, r); return nil }) == nil
}

// Relay answers a report's Next, in the batch that took the report. A repeat gets
// the same grant as the first. mayStart must be false unless the report's claim
// held until now: a late copy would start an attempt that no executor waits for.
func (e *Engine) Relay(now time.Time, from wire.Sender, r wire.Report, mayStart bool) wire.Grant {
	if !wire.IsName(r.Next) {
		return wire.Grant{}
	}
	if granted, ok := e.scheduler.Claimed(from, r.Next); ok {
		return e.Claim(now, from, wire.Claim{Assignment: granted, Nonce: r.Next})
	}
	reported := e.attempt(r.Claim)
	if reported == nil || !mayStart {
		return wire.Grant{}
	}
	choice := e.scheduler.Next(now, scheduler.Slot{From: from, Run: reported.row.run.id, TurnBegan: reported.turnBegan})
	if choice.Assignment == nil {
		return wire.Grant{PassTo: choice.PassTo}
	}
	next := wire.Claim{Assignment: *choice.Assignment, Nonce: r.Next}
	g := e.Claim(now, from, next)
	if g.Task != nil {
		e.attempt(next).turnBegan = choice.TurnBegan
	}
	return g
}

// Beat renews a claim if it is valid. If not, the attempt must stop; known is as for Report.
func (e *Engine) Beat(now time.Time, from wire.Sender, b wire.Beat) (valid, known bool) {
	// The executor may not know yet what its report's Next was granted.
	if granted, ok := e.scheduler.Claimed(from, b.Claim.Nonce); ok && b.Pending {
		b.Claim.Assignment = granted
	}
	t := e.attempt(b.Claim)
	if t == nil {
		return false, false
	}
	if t.holds(from, b.Claim) {
		t.hear(b)
		if t.timer.slot > 0 {
			e.timers.set(&t.timer, now.Add(e.cfg.Lease))
		}
		return true, true
	}
	// A cancelled attempt beats until it hears of it, and that is not news.
	if s := t.staleClaim(from, b.Claim); s != nil && s.lost && !s.beating && !b.Pending {
		_ = e.decide(t.row.run, now, func(d *decision) error {
			d.recordStale(t, s, ledger.Data{Kind: staleHeartbeat})
			return nil
		})
	}
	return false, true
}

// Reply answers, approves or rejects one of r's questions.
func (e *Engine) Reply(now time.Time, r *Run, reply Reply) error {
	return e.decide(r, now, func(d *decision) error { return d.reply(reply) })
}

// command gives a run that has not ended an order from a person.
func (e *Engine) command(now time.Time, r *Run, in input) error {
	if r.status.Ended() {
		return Refuse(ErrConflict, "run %s has already ended: it %s", r.id, pastTense[r.status])
	}
	return e.decide(r, now, in)
}

// Cancel ends a run, or just one step or item of it. It may be repeated.
func (e *Engine) Cancel(now time.Time, r *Run, step, actor string) error {
	if r.broken == nil && r.cancelled(step) {
		return nil
	}
	return e.command(now, r, func(d *decision) error {
		reason := "cancelled by " + actor
		if step == "" {
			d.emit(ledger.Event{Type: ledger.RunCancelRequested, Actor: actor})
			d.abort(ledger.Event{Type: ledger.RunCancelled, Actor: actor}, reason)
			return nil
		}
		w, err := r.find(step)
		if err != nil {
			return err
		}
		if w.stage == ended {
			return Refuse(ErrConflict, "step %s has already ended: its status is %s", step, w.status)
		}
		d.cancel(w, actor, reason)
		return nil
	})
}

func (r *Run) cancelled(step string) bool {
	if step == "" {
		return r.status == runs.Cancelled
	}
	w := r.row(step)
	return w != nil && w.status == runs.Cancelled
}

// Paused reports whether the run's attempts should stop at their next checkpoint.
func (e *Engine) Paused(run string) bool {
	return e.runs[run] != nil && e.runs[run].status == runs.Paused
}

// Pause starts no further attempt or model call in r and its descendants. It may be repeated.
func (e *Engine) Pause(now time.Time, r *Run, actor, reason string) error {
	if err := e.command(now, r, func(*decision) error { return nil }); err != nil {
		return err
	}
	return e.pauseTree(now, r, actor, reason)
}

func (d *decision) pause(actor, reason string) {
	if d.status == runs.Running {
		d.emit(ledger.Event{Type: ledger.RunPaused, Actor: actor, Data: ledger.Data{Reason: reason}})
	}
}
