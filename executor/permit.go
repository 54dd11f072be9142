package executor

import (
	"cmp"
	"context"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

const (
	// patience is how long an attempt keeps its slot while it waits for other calls, or at a closed gate.
	patience = 30 * time.Second
	// crowdedDelay is how long it then stays away, if that was for other calls.
	crowdedDelay = 10 * time.Second
)

// Allowance is what a call may spend. A field is zero if there is no such limit.
type Allowance = ledger.Amount

// Reservation is the answer to Reserve.
type Reservation struct {
	// Allowance is set aside for the call, which must keep within it.
	Allowance
	// ClosedFor, unless zero, says that the call may not start: Throttle has
	// closed the gate for that long yet, for the reason in Why.
	ClosedFor time.Duration
	Why       string

	number int
}

// Reserve returns when a model call may start, with what it may spend. That is taken out
// of the run's limits on tokens and dollars, and of the budgets that cover it, across the whole
// fleet, until a Record Settles it or the attempt ends. If the attempt is lost, it counts as spent.
//
// It waits for the gate's rate, and for other calls that have reserved what is left; the
// step's timeouts stand still meanwhile. A handler should return its error, which at a
// limit, a budget, a pause or a long wait frees the slot until the task can go on.
func (t *Task[In]) Reserve(ctx context.Context, gate bus.Gate, cost bus.Estimate) (Reservation, error) {
	return t.permit(ctx, gate, &cost)
}

// PermitIfOpen is Reserve for a call whose cost is not known. It sets nothing aside, and returns all that
// is left, so calls in flight can together pass a limit. No call may start unless closedFor is zero.
func (t *Task[In]) PermitIfOpen(ctx context.Context, gate bus.Gate) (left Allowance, closedFor time.Duration, err error) {
	r, err := t.permit(ctx, gate, nil)
	return r.Allowance, r.ClosedFor, err
}

// Permit is PermitIfOpen, but waits at a closed gate: in its slot if that is brief, and otherwise by the error of Defer.
func (t *Task[In]) Permit(ctx context.Context, gate bus.Gate) (Allowance, error) {
	for {
		r, err := t.permit(ctx, gate, nil)
		switch {
		case err != nil || r.ClosedFor == 0:
			return r.Allowance, err
		case r.ClosedFor > patience:
			return Allowance{}, Defer(r.Why, r.ClosedFor)
		}
		if err := t.Wait(ctx, r.ClosedFor, "waiting: "+r.Why); err != nil {
			return Allowance{}, err
		}
	}
}

func (t *Task[In]) permit(ctx context.Context, gate bus.Gate, cost *bus.Estimate) (Reservation, error) {
	ask := wire.Permit{Gate: gate, IfOpen: true}
	for crowded := time.Duration(0); ; {
		if err := t.Yield(); err != nil {
			return Reservation{}, err
		}
		reply, number, err := t.askPermit(ctx, ask, cost)
		switch {
		case err != nil:
			return Reservation{}, err
		case reply.Closed:
			return Reservation{ClosedFor: reply.Wait, Why: cmp.Or(reply.Why, "the fleet is waiting for the rate limit of model "+gate.Name)}, nil
		case reply.Spent:
			wait := taskstate.Crowded{Reason: reply.Why} // the orchestrator knows until when
			if cost != nil {
				wait.Needs = cost.Least
			}
			return Reservation{}, wait
		case reply.Crowded && crowded > cmp.Or(gate.Patience, patience):
			return Reservation{}, taskstate.Crowded{Reason: reply.Why, Delay: crowdedDelay}
		case reply.Crowded:
			pause := min(10*time.Millisecond+crowded/4, 500*time.Millisecond)
			crowded += pause
			ask.Gate.Patience = min(gate.Patience, max(gate.Patience-crowded, 1))
			ask.HasTurn, err = false, t.Wait(ctx, pause, "waiting: "+reply.Why)
		case reply.Wait > 0:
			ask.HasTurn, err = true, t.Wait(ctx, reply.Wait, "waiting for the rate limit of model "+gate.Name)
		default:
			r := Reservation{Allowance: Allowance{Tokens: reply.TokensLeft, USD: reply.USDLeft}, number: number}
			if number == 0 || covers(r.Allowance, cost.Least) {
				return r, nil
			}
			// A late copy of an earlier permit, for a smaller call, took the number.
			err = t.Record(ctx, Record{Settles: r})
		}
		if err != nil {
			return Reservation{}, err
		}
	}
}

func covers(a Allowance, least ledger.Amount) bool {
	return (a.Tokens == 0 || a.Tokens >= least.Tokens) && (a.USD == 0 || a.USD >= least.USD-1e-9)
}

// askPermit asks once, and returns the number of any reservation that was made.
func (t *Task[In]) askPermit(ctx context.Context, ask wire.Permit, cost *bus.Estimate) (_ wire.Permission, number int, err error) {
	a := t.attempt
	if a == nil || cost == nil {
		reply, err := t.update(ctx, ask)
		return reply.Permission, 0, err
	}
	a.reserving.Lock()
	defer a.reserving.Unlock()
	ask.Reservation, ask.Estimate = a.reservations+1, *cost
	reply, err := t.update(ctx, ask)
	if reply.Reserved || err != nil && ctx.Err() != nil { // with no answer, it may have been made
		a.mayOwe.Store(true)
	}
	if reply.Reserved {
		a.reservations, number = ask.Reservation, ask.Reservation
	}
	return reply.Permission, number, err
}

// Throttle keeps the whole fleet from starting a call through gate for a time, as a
// provider asks with Retry-After. Its words, if they are given, are shown for whatever waits.
func (t *Task[In]) Throttle(ctx context.Context, gate bus.Gate, d time.Duration, why ...string) error {
	words := strings.Join(why, " ")
	if t.attempt != nil {
		words = t.attempt.worker.role.secrets.Mask.Hide(words)
	}
	_, err := t.update(ctx, wire.Throttle{Gate: gate, For: max(d, 1), Why: words})
	return err
}
