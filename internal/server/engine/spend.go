package engine

import (
	"cmp"
	"fmt"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Spending is the limits on a run's usage, with that of its descendants. Zero is none.
type Spending struct {
	Tokens int64
	USD    float64
}

func tokens(u ledger.Usage) int64 { return u.InputTokens + u.OutputTokens }

// The ends of the reasons for a pause at a limit. Stored ledgers have them, and causeOf reads them.
const (
	raiseTokens = " --tokens N`"
	raiseUSD    = " --usd X`"
)

// exhausted says which of the given limits r has reached, with the flag that raises it.
func (r *Run) exhausted(limit Spending) string {
	const slack = 1e-9 // sums of prices round a little below the true figure
	switch used := r.tally().usage; {
	case limit.Tokens > 0 && tokens(used) >= limit.Tokens:
		return fmt.Sprintf("%d tokens are used, and limits.tokens is %d; raise it with `orchestrator resume %s",
			tokens(used), limit.Tokens, r.id) + raiseTokens
	case limit.USD > 0 && used.USD >= limit.USD-slack:
		return fmt.Sprintf("$%.4f is spent, and limits.usd is %g; raise it with `orchestrator resume %s", used.USD, limit.USD, r.id) + raiseUSD
	}
	return ""
}

// maySpend pauses the tree if the run, or one above it, is at a limit. That is
// found out only when something is about to start, so a run whose last call
// reaches its limit still ends.
func (d *decision) maySpend() bool {
	for r := d.Run; r != nil; r = r.parent() {
		if reason := r.exhausted(r.spending); reason != "" {
			d.halt(reason)
			return false
		}
	}
	return true
}

// permit answers an attempt that is about to call a model.
func (d *decision) permit(gate bus.Gate) (reply wire.Permission, err error) {
	if d.status == runs.Paused { // as it is whenever a run above it is
		return wire.Permission{Paused: true}, nil
	}
	for r := d.Run; r != nil; r = r.parent() {
		used := r.tally().usage
		if left := r.spending.Tokens - tokens(used); r.spending.Tokens > 0 {
			reply.TokensLeft = min(left, cmp.Or(reply.TokensLeft, left))
		}
		if left := r.spending.USD - used.USD; r.spending.USD > 0 {
			reply.USDLeft = min(left, cmp.Or(reply.USDLeft, left))
		}
		if r.spending.USD > 0 && !gate.Priced {
			return wire.Permission{}, fmt.Errorf("model %.200s has no known price, so limits.usd could not hold: "+
				"give it usd_per_mtok in the roles file, or use limits.tokens", gate.Name)
		}
	}
	reply.Paused = !d.maySpend()
	return reply, nil
}

// roomFor checks that n more steps keep the run, and each one above it, within its limit.
func (r *Run) roomFor(n int) error {
	n += r.tally().steps - r.passed.steps // what this decision has added, and those above don't have yet
	for at := r; at != nil; at = at.parent() {
		have := len(at.steps) + at.tally().steps
		if at == r {
			have = len(r.steps) + r.passed.steps
		}
		limit, name := plan.MaxSteps, "the limit"
		if at.plan.Limits.Steps > 0 {
			limit, name = min(limit, at.plan.Limits.Steps), "limits.steps"
		}
		if have+n > limit {
			return fmt.Errorf("would take the run past %s of %d steps", name, limit)
		}
	}
	return nil
}

// Resume undoes a pause of r, with any ancestor that is paused and all their
// descendants, and ties them to this process if that is local. It first sets any
// of r's limits that are given. It may be repeated.
func (e *Engine) Resume(now time.Time, r *Run, actor string, raise Spending) error {
	if err := e.command(now, r, func(*decision) error { return nil }); err != nil {
		return err
	}
	top := r
	for up := r.parent(); up != nil; up = up.parent() {
		if up.status == runs.Paused || up.local != e.local(up) {
			top = up
		}
	}
	limits := Spending{cmp.Or(raise.Tokens, r.spending.Tokens), cmp.Or(raise.USD, r.spending.USD)}
	if reason := r.exhausted(limits); reason != "" && r.status == runs.Paused {
		return Refuse(ErrConflict, "the run would stop again at once: %s", reason)
	}
	for _, member := range e.Tree(top) {
		_ = e.decide(member, now, func(d *decision) error { // the batch reports a run that is set aside
			data := ledger.Data{Local: e.local(member)}
			if member == r && limits != r.spending {
				data.Tokens, data.USD = raise.Tokens, raise.USD
			}
			if d.status == runs.Paused || d.local != data.Local || data.Tokens > 0 || data.USD > 0 {
				d.emit(ledger.Event{Type: ledger.RunResumed, Actor: actor, Data: data})
			}
			return nil
		})
	}
	return nil
}
