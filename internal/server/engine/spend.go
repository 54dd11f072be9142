package engine

import (
	"fmt"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// slack allows for sums of prices, which round a little off the true figure.
const slack = 1e-9

// left is what is neither spent nor reserved. It means nothing in a unit that has no limit.
func (t totals) left(limit runs.Limits) ledger.Amount {
	return ledger.Amount(limit).Minus(t.usage.Amount()).Minus(t.reserved)
}

func isSome(a ledger.Amount) bool { return a.Tokens > 0 || a.USD > slack }

// lacks names a limit that leaves nothing, or less than is needed.
func lacks(limit runs.Limits, left, needs ledger.Amount) runs.Cause {
	switch {
	case limit.Tokens > 0 && left.Tokens < max(needs.Tokens, 1):
		return runs.CauseTokens
	case limit.USD > 0 && left.USD < max(needs.USD-slack, slack):
		return runs.CauseUSD
	}
	return ""
}

// shortfall says which of the given limits r has reached, or has too little left of, with the flag that
// raises it. What is reserved counts only against a call that needs something, which might spend it twice.
func (r *Run) shortfall(limit runs.Limits, needs ledger.Amount) string {
	total := r.totals()
	if needs == (ledger.Amount{}) {
		total.reserved = needs
	}
	used := total.usage.Amount()
	cause := lacks(limit, total.left(limit), needs)
	if cause == "" {
		return ""
	}
	text := fmt.Sprintf("%d tokens are used, and limits.tokens is %d", used.Tokens, limit.Tokens)
	show := func(a ledger.Amount) string { return fmt.Sprint(a.Tokens) }
	if cause == runs.CauseUSD {
		text = fmt.Sprintf("$%.4f is spent, and limits.usd is %g", used.USD, limit.USD)
		show = func(a ledger.Amount) string { return fmt.Sprintf("$%.4f", max(a.USD, 0)) }
	}
	if show(total.assumed) != show(ledger.Amount{}) {
		text += " (" + show(total.assumed) + " of what counts as spent was only reserved, by attempts that were lost)"
	}
	if show(total.reserved) != show(ledger.Amount{}) {
		text += ", with " + show(total.reserved) + " reserved for calls that have not reported"
	}
	if lacks(limit, total.left(limit), ledger.Amount{}) == "" {
		text += ", which leaves too little for a call that needs " + show(needs)
	}
	return text + "; raise it with " + cause.Remedy(r.id)
}

// maySpend pauses the tree if the run, or one above it, is at a limit. That is
// found out only when something is about to start, so a run whose last call
// reaches its limit still ends.
func (d *decision) maySpend() bool {
	for r := d.Run; r != nil; r = r.parent() {
		if reason := r.shortfall(r.limits, ledger.Amount{}); reason != "" {
			d.pauseRoot(reason, ledger.Amount{})
			return false
		}
	}
	return true
}

// permit answers an attempt that is about to call a model. Spent plus reserved never passes a limit or a budget by its doing.
func (d *decision) permit(t *task, p wire.Permit) (wire.Permission, error) {
	if d.status == runs.Paused { // as it is whenever a run above it is
		return wire.Permission{Paused: true}, nil
	}
	bounds := d.bounds()
	for _, b := range bounds {
		if b.limit.USD > 0 && !p.Gate.Priced {
			return wire.Permission{}, b.unpriced(p.Gate.Name)
		}
	}
	if p.Reservation > 0 && t.calls != nil && p.Reservation <= t.calls.made {
		// If it has been settled too, nobody waits for this answer.
		made := find(t.calls.open, p.Reservation)
		return wire.Permission{TokensLeft: made.Tokens, USDLeft: made.USD, Reserved: true}, nil
	}
	if !d.maySpend() {
		return wire.Permission{Paused: true}, nil
	}
	allowed, refusal := d.allowance(t, p, bounds)
	if refusal != (wire.Permission{}) {
		return refusal, nil
	}
	if turn := d.engine.gates.admit(d.now, p); turn.Wait > 0 {
		return turn, nil
	}
	reserves := p.Reservation > 0 && allowed != ledger.Amount{}
	if reserves {
		d.emit(event.UsageReserved(t.latest(), clip(p.Gate.Name), ledger.Reservation{Number: p.Reservation, Amount: allowed}))
	}
	return wire.Permission{TokensLeft: allowed.Tokens, USDLeft: allowed.USD, Reserved: reserves}, nil
}

// bound is a run's limits or a budget, with what counts against it.
type bound struct {
	limit       runs.Limits
	total       totals
	lastRevoked time.Time
	// It has one of these.
	run    *Run
	budget *budget
}

// bounds are those of the run, of each run above it, and then the budgets. So a run that is at a limit pauses, and doesn't wait.
func (d *decision) bounds() (all []bound) {
	for r := d.Run; r != nil; r = r.parent() {
		if r.limits != (runs.Limits{}) {
			all = append(all, bound{limit: r.limits, total: r.totals(), lastRevoked: d.top().lastRevoked, run: r})
		}
	}
	for _, b := range d.engine.budgets.covering(d.Run, d.now) {
		all = append(all, bound{limit: b.limits(), total: b.totals(), lastRevoked: b.lastRevoked, budget: b})
	}
	return all
}

func (b bound) name(cause runs.Cause) string {
	switch {
	case b.budget != nil:
		return "budget " + b.budget.Name
	case cause == runs.CauseTokens:
		return "limits.tokens"
	}
	return "limits.usd"
}

func (b bound) unpriced(model string) error {
	instead := "use limits.tokens"
	if b.budget != nil {
		instead = "set the budget in tokens"
	}
	return fmt.Errorf("model %.200s has no known price, so %s could not hold: %s%s", model, b.name(runs.CauseUSD), wire.GivePrice, instead)
}

// onlyUnitsOf leaves out the limits in a unit of which an amount has nothing.
func onlyUnitsOf(limit runs.Limits, a ledger.Amount) runs.Limits {
	if a.Tokens == 0 {
		limit.Tokens = 0
	}
	if a.USD == 0 {
		limit.USD = 0
	}
	return limit
}

// allowance is what a call may spend under all its bounds. A call is given less than enough only when
// no other can free anything. So money is lost to a reply that is cut short only at the very end.
func (d *decision) allowance(t *task, p wire.Permit, bounds []bound) (allowed ledger.Amount, refusal wire.Permission) {
	want := p.Estimate
	if p.Reservation == 0 {
		want = bus.Estimate{Most: bus.Unbounded}
	}
	for _, b := range bounds {
		limit := onlyUnitsOf(b.limit, want.Most)
		if refusal = d.checkRoom(t, b, limit, want); refusal != (wire.Permission{}) {
			if refusal.Crowded && p.Reservation == 0 {
				refusal.Wait = time.Second // an older executor would take an answer without one for leave to spend with no limit
			}
			return allowed, refusal
		}
		left, sharers := b.total.left(limit), 1
		if p.Reservation > 0 {
			sharers = d.sharers(t, b)
		}
		if limit.Tokens > 0 {
			allowed.Tokens = lesser(allowed.Tokens, min(left.Tokens, want.Most.Tokens, max(want.Least.Tokens, want.Enough.Tokens, left.Tokens/int64(sharers), 1)))
		}
		if limit.USD > 0 {
			allowed.USD = lesser(allowed.USD, min(left.USD, want.Most.USD, max(want.Least.USD, want.Enough.USD, left.USD/float64(sharers))))
		}
	}
	return allowed, wire.Permission{}
}

// checkRoom returns the refusal of a call that must not start now, if it must not.
func (d *decision) checkRoom(t *task, b bound, limit runs.Limits, want bus.Estimate) wire.Permission {
	left, unspent := b.total.left(limit), totals{usage: b.total.usage}.left(limit)
	if cause := lacks(limit, unspent, want.Least); cause != "" && b.budget != nil {
		return d.refuse(t, b.budget, cause, want.Least)
	}
	if cause := lacks(limit, left, want.Enough); cause != "" && d.maySettle(b) {
		return wire.Permission{Crowded: true, Why: "what is left of " + b.name(cause) + " is reserved for other calls"}
	}
	switch cause := lacks(limit, left, want.Least); {
	case cause == "":
		return wire.Permission{}
	case b.budget != nil:
		return d.refuse(t, b.budget, cause, want.Least)
	}
	needs := ledger.Amount{Tokens: max(want.Least.Tokens, 1), USD: want.Least.USD}
	d.pauseRoot(b.run.shortfall(limit, needs), needs)
	return wire.Permission{Paused: true}
}

// sharers is among how many a call that could spend anything shares what is left. That is twice
// what can run at once, so that something is left for whoever comes next.
func (d *decision) sharers(t *task, b bound) int {
	twice := 2 * d.engine.scheduler.Slots(d.engine.queue(t))
	if b.budget != nil { // any run may be next, even one that is yet to be submitted
		return max(2, twice)
	}
	return max(1, min(b.total.active, max(twice, d.running))-b.total.calls)
}

// maySettle reports whether waiting may free any of what is reserved. An attempt that was cancelled gets a lease to report in.
func (d *decision) maySettle(b bound) bool {
	return b.total.calls > 0 || isSome(b.total.reserved) && d.now.Before(b.lastRevoked.Add(d.engine.cfg.Lease))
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
