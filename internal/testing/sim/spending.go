package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
)

// A token costs an eighth of a dollar, so that every order of adding gives the same sum. Calls count theirs
// as input, which tells them from the output that a lost attempt's reservations are counted as.
func cost(tokens int64) ledger.Amount { return ledger.Amount{Tokens: tokens, USD: float64(tokens) / 8} }

// bill is the provider's own count, which the ledger may never hear of.
func (w *world) bill(a *attempt, tokens int64) ledger.Usage {
	v := w.witness
	a.paid += tokens
	v.claims[a.claim.Nonce].billed += tokens
	for run := v.runs[a.claim.Assignment.Task.Run]; run != nil; run = v.parent(run) {
		run.billed += tokens
		w.require(!w.reserving || !run.Exceeds(cost(run.billed)), "run %s is billed for %d tokens, past its limits of %v", run.id, run.billed, run.Limits())
	}
	return ledger.Usage{InputTokens: tokens, USD: cost(tokens).USD}
}

// turn is an agent's or a coding CLI's: it asks for a permit, calls a model and records that.
func (x *executor) turn(a *attempt, takes time.Duration) {
	w, permit := x.w, wire.Permit{Gate: bus.Gate{Priced: true}}
	if w.reserving || w.oneIn(2) {
		permit.Reservation = a.reservations + 1
		permit.Estimate = bus.Estimate{Least: cost(2), Enough: cost(3), Most: pick(w, cost(3), cost(3), bus.Unbounded)}
	}
	x.update(a, permit, func(r wire.UpdateReply) {
		switch {
		case r.Crowded && (r.Spent || w.oneIn(8)):
			x.endAttempt(a, wire.Report{Outcome: wire.Deferred, Awaits: wire.Room, Error: r.Why, Log: a.claim.Nonce})
		case r.Crowded:
			w.note(CallCrowded, a.claim.Nonce)
			x.after(w.upTo(time.Second), func() { x.turn(a, takes) })
		default:
			x.call(a, r.Permission, takes)
		}
	})
}

// call spends within what it is allowed. Its attempt may be stopped before it is recorded.
func (x *executor) call(a *attempt, allowed wire.Permission, takes time.Duration) {
	w := x.w
	a.records++
	paid := wire.Paid{Seq: a.records}
	if allowed.Reserved {
		a.reservations++
		paid.Settles = a.reservations
	}
	if tokens := min(w.rand.Int64N(4), cmp.Or(allowed.TokensLeft, 3), int64(8*cmp.Or(allowed.USDLeft, 1))); tokens > 0 {
		paid.Model = &bus.ModelCall{Name: "m", Usage: w.bill(a, tokens)}
		if allowed.Reserved {
			w.witness.claims[a.claim.Nonce].calls[paid.Settles].billed = tokens
		}
	}
	a.unconfirmed = []wire.Paid{paid}
	record := wire.Record{Seq: paid.Seq, Model: paid.Model, Settles: paid.Settles, Checkpoint: fmt.Appendf(nil, `"%s.%d"`, a.claim.Nonce, paid.Seq)}
	x.after(takes/2, func() {
		x.update(a, record, func(wire.UpdateReply) {
			if w.oneIn(2) {
				x.turn(a, takes)
			} else {
				x.endAttempt(a, x.outcome(a))
			}
		})
	})
}

func (v *witness) parent(run *witnessed) *witnessed {
	if run.Parent == nil {
		return nil
	}
	return v.runs[run.Parent.Run]
}

func (v *witness) root(run *witnessed) *witnessed {
	if run.Parent == nil {
		return run
	}
	return v.runs[run.Parent.Root]
}

// readSpending follows an event that the audit has taken.
func (v *witness) readSpending(run *witnessed, c *claimed, e ledger.Event) {
	w := v.w
	switch e.Type {
	case ledger.ChildEnded, ledger.ReportStale:
		return
	case ledger.RunPaused:
		run.awaitsCall = e.Data.Amount() != ledger.Amount{}
		run.short = run.short || strings.Contains(e.Data.Reason, "resume "+run.id+" --")
	case ledger.RunResumed:
		run.short = run.short && e.Data.Amount() == ledger.Amount{}
	case ledger.UsageReserved:
		c.reservedUnder = v.owner
	case ledger.ModelCalled:
		if e.Data.Reservation > 0 && c.reservedUnder != v.owner {
			w.note(SettledAfterTakeover, c.nonce)
		}
	case ledger.AttemptLost:
		if e.Data.Usage != (ledger.Usage{}) {
			w.note(ReservationLost, c.nonce)
		}
	case ledger.UsageLate:
		if e.Data.Child != "" {
			w.note(LateBelow, c.nonce)
		}
		if e.Data.Amount() != (ledger.Amount{}) {
			w.note(ReservationReplaced, c.nonce)
		}
	}
	if tokens := e.Data.Usage.InputTokens; tokens > 0 {
		c.counted += tokens
		w.require(c.counted <= c.billed, "claim %s is counted for %d tokens, and was billed for %d", c.nonce, c.counted, c.billed)
	}
}

// checkCap holds between any two commits. What the provider has billed is always spent or reserved, in the ledger's eyes.
func (v *witness) checkCap(id string) {
	w := v.w
	if !w.reserving {
		return
	}
	err := v.forest.CheckCap(id)
	w.require(err == nil, "%v", err)
	for run := v.runs[id]; run != nil; run = v.parent(run) {
		known, billed, limits := v.forest.Usage(run.id).Amount().Plus(v.forest.Reserved(run.id)), cost(run.billed), run.Limits()
		hidden := limits.Tokens > 0 && billed.Tokens > known.Tokens || limits.USD > 0 && billed.USD > known.USD
		w.require(!hidden, "run %s is billed for %v, and has only %v spent or reserved", run.id, billed, known)
	}
}

// checkCounted requires, when an executor is told that it need not send a call again, that the ledger has its tokens, unless that is sealed.
func (v *witness) checkCounted(a *attempt, tokens int64) {
	c := v.claims[a.claim.Nonce]
	v.w.require(v.root(c.run).Sealed || c.counted >= tokens, "claim %s has reported %d tokens, and %d are counted", c.nonce, tokens, c.counted)
}

// reset is a time that a provider has named, until which a role waits.
type reset struct {
	role     string
	task     *audit.Task
	from, to time.Time
}

// readWaits follows an event that the audit has taken.
func (v *witness) readWaits(run *witnessed, e ledger.Event) {
	name := audit.TaskOf(e)
	task := run.Tasks[name]
	if e.Type != ledger.ReportStale && e.Type != ledger.UsageLate && e.Type != ledger.StepTold {
		v.resets = slices.DeleteFunc(v.resets, func(r reset) bool { return r.task == task || r.task.Row.Ending != "" || !r.task.Deferred() })
	}
	switch e.Type {
	case ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned:
		run.roles[name] = e.Data.Role
	case ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted:
		v.starts = append(v.starts, reset{role: run.roles[name], from: e.Time})
	case ledger.RetryScheduled:
		if e.Actor != "" {
			v.w.note(TriedNow, name)
		}
	case ledger.AttemptReleased:
		if e.Data.Kind == string(wire.Reset) {
			v.w.note(RoleWaited, name)
			v.resets = append(v.resets, reset{run.roles[name], task, e.Time, e.Data.Due})
		}
	}
}

// checkWaits requires that the commit has started no task of a role that waits.
func (v *witness) checkWaits() {
	for _, start := range v.starts {
		early := func(r reset) bool {
			return r.role == start.role && r.from.Before(start.from) && start.from.Before(r.to)
		}
		v.w.require(!slices.ContainsFunc(v.resets, early), "a task of role %s starts while that waits for its provider", start.role)
	}
	v.starts = nil
}
