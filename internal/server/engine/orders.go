package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// command gives a run that has not ended an order from a person.
func (e *Engine) command(now time.Time, r *Run, in input) error {
	if r.status.Ended() {
		return Refuse(ErrConflict, "run %s has already ended: it %s", r.id, pastTense[r.status])
	}
	if r.halted() {
		// A stop that is postponed would otherwise wait for its tree's job, whose result is of no use now.
		e.act(r, now, func(*decision) {})
		return ErrStopping
	}
	return e.decide(r, now, in)
}

// Cancel ends a run, or just one step or item of it. It may be repeated. For a wide
// fan that takes several batches, and until it is done the error is ErrStopping.
func (e *Engine) Cancel(now time.Time, r *Run, step, actor string) error {
	if r.broken == nil && r.cancelled(step) {
		return nil
	}
	err := e.command(now, r, func(d *decision) error {
		if step == "" {
			d.cancelFor(actor, "", nil)
			return nil
		}
		w, err := r.find(step)
		if err != nil {
			return err
		}
		if w.stage == ended {
			return Refuse(ErrConflict, "step %s has already ended: its status is %s", step, w.status)
		}
		d.cancelFor(actor, "", w)
		return nil
	})
	if err == nil && !r.cancelled(step) {
		return ErrStopping
	}
	return err
}

// cancelFor begins to cancel a row, or with none the run. A person's order has no reason.
func (d *decision) cancelFor(actor, reason string, w *row) {
	if w == nil {
		d.emit(event.RunCancelRequested(actor, reason))
	} else if d.stopOf(w) == nil {
		d.stops = append(d.stops, &stop{rows: w.alone(), actor: actor, reason: cancelReason(actor, reason)})
	}
}

func (r *Run) cancelled(step string) bool {
	if step == "" {
		return r.status == runs.Cancelled
	}
	w := r.row(step)
	return w != nil && w.status == runs.Cancelled
}

// Pause starts no further attempt or model call in r and its descendants. It may be repeated.
func (e *Engine) Pause(now time.Time, r *Run, actor, reason string) error {
	if err := e.command(now, r, func(*decision) error { return nil }); err != nil {
		return err
	}
	e.pauseTree(now, r, actor, reason, ledger.Amount{})
	return r.broken
}

func (d *decision) pause(actor, reason string, needs ledger.Amount) {
	if d.status == runs.Running && !d.cancelRequested {
		d.emit(event.RunPaused(actor, reason, needs))
	}
}

// Resume undoes a pause of r, with any ancestor that is paused and all their
// descendants, and ties them to the process that does them locally, if one does. It first sets any
// of r's limits that are given. It may be repeated. For a run that is not paused, or that passes to another
// process, it also brings the next try at any provider forward to now.
func (e *Engine) Resume(now time.Time, r *Run, actor string, raise runs.Limits) error {
	if err := e.command(now, r, func(*decision) error { return nil }); err != nil {
		return err
	}
	top := r
	for up := r.parent(); up != nil; up = up.parent() {
		if up.status == runs.Paused || up.local != e.local(up) {
			top = up
		}
	}
	limits := runs.Limits{Tokens: cmp.Or(raise.Tokens, r.limits.Tokens), USD: cmp.Or(raise.USD, r.limits.USD)}
	// A run's ledger can't say that the call which didn't fit has been cancelled in another.
	tree := e.Tree(top)
	var needs ledger.Amount
	if limits == r.limits && !slices.ContainsFunc(tree, func(member *Run) bool { return member.nextCall != r.nextCall }) {
		needs = r.nextCall
	}
	if reason := r.shortfall(limits, needs); reason != "" && r.status == runs.Paused {
		return Refuse(ErrConflict, "the run would stop again at once: %s", reason)
	}
	if r.status == runs.Running && limits == r.limits || r.local != e.local(r) {
		defer e.tryNow(now, top, actor)
	}
	for _, member := range tree {
		var set runs.Limits
		if member == r && limits != r.limits {
			set = raise
		}
		e.act(member, now, func(d *decision) {
			if d.cancelRequested {
				return
			}
			if local := e.local(member); d.status == runs.Paused || d.local != local || set.Tokens > 0 || set.USD > 0 {
				d.emit(event.RunResumed(actor, local, set))
			}
		})
	}
	return nil
}

// Tell leaves a message for a step's handler.
func (e *Engine) Tell(now time.Time, r *Run, step, text, actor string) error {
	return e.command(now, r, func(d *decision) error {
		w, err := r.find(step)
		switch {
		case err != nil:
			return err
		case strings.TrimSpace(text) == "" || len(text) > maxNote:
			return Refuse(ErrInvalid, "a message needs some text, of at most 64 KiB")
		case w.stage == ended:
			return Refuse(ErrConflict, "step %s has already ended: its status is %s", step, w.status)
		case w.def.ForEach != nil && w.parent == nil:
			return Refuse(ErrInvalid, "step %s is done by its items: tell one of them, such as %[1]s[0]", step)
		case w.def.Kind != plan.KindRole:
			return Refuse(ErrInvalid, "step %s has no agent to hear a message", step)
		}
		d.emit(event.StepTold(w.id, actor, d.text(text)))
		return nil
	})
}

// Reply answers, approves or rejects one of r's questions.
func (e *Engine) Reply(now time.Time, r *Run, reply Reply) error {
	if r.halted() {
		return ErrStopping
	}
	return e.decide(r, now, func(d *decision) error { return d.reply(reply) })
}
