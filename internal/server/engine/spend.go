package engine

import (
	"cmp"
	"fmt"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func tokens(u ledger.Usage) int64 { return u.InputTokens + u.OutputTokens }

// limitReached says which of the given limits r has reached, with the flag that raises it.
func (r *Run) limitReached(limit runs.Limits) string {
	const slack = 1e-9 // sums of prices round a little below the true figure
	switch used := r.totals().usage; {
	case limit.Tokens > 0 && tokens(used) >= limit.Tokens:
		return fmt.Sprintf("%d tokens are used, and limits.tokens is %d; raise it with %s", tokens(used), limit.Tokens, runs.CauseTokens.Remedy(r.id))
	case limit.USD > 0 && used.USD >= limit.USD-slack:
		return fmt.Sprintf("$%.4f is spent, and limits.usd is %g; raise it with %s", used.USD, limit.USD, runs.CauseUSD.Remedy(r.id))
	}
	return ""
}

// maySpend pauses the tree if the run, or one above it, is at a limit. That is
// found out only when something is about to start, so a run whose last call
// reaches its limit still ends.
func (d *decision) maySpend() bool {
	for r := d.Run; r != nil; r = r.parent() {
		if reason := r.limitReached(r.limits); reason != "" {
			d.pauseRoot(reason)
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
		used := r.totals().usage
		if left := r.limits.Tokens - tokens(used); r.limits.Tokens > 0 {
			reply.TokensLeft = min(left, cmp.Or(reply.TokensLeft, left))
		}
		if left := r.limits.USD - used.USD; r.limits.USD > 0 {
			reply.USDLeft = min(left, cmp.Or(reply.USDLeft, left))
		}
		if r.limits.USD > 0 && !gate.Priced {
			return wire.Permission{}, fmt.Errorf("model %.200s has no known price, so limits.usd could not hold: "+
				"give it usd_per_mtok in the roles file, or use limits.tokens", gate.Name)
		}
	}
	reply.Paused = !d.maySpend()
	return reply, nil
}

// roomFor checks that n more steps keep the run, and each one above it, within its limit.
func (r *Run) roomFor(n int) error {
	n += r.totals().steps - r.counted.steps // what this decision has added, and those above don't have yet
	for at := r; at != nil; at = at.parent() {
		have := len(at.steps) + at.totals().steps
		if at == r {
			have = len(r.steps) + r.counted.steps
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
