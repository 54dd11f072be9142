package engine

import (
	"container/list"
	"slices"
	"time"

	"example.com/rostrum/ledger"
)

// A reservation ends in one of four ways. The record of its call takes its place. Its attempt's report
// frees it. If the attempt is lost it counts as spent, and if the attempt is cancelled it stays
// reserved: in both cases until the executor is heard from, which stale.go deals with.

// outstanding is what a run's own attempts may have spent, and it has yet to hear of.
type outstanding struct {
	reserved ledger.Amount
	assumed  ledger.Amount // what lost attempts had reserved
	calls    int           // the reservations of running attempts

	superseded []*superseded // in the order of their ends, with those that it has adopted
	adopted    map[adoptedKey]*superseded

	lastRevoked time.Time // of a root: when an attempt in its tree last was, or else the takeover. It is not folded from events
}

// calls is what a task keeps about its calls to models.
type calls struct {
	// open are the running attempt's reservations, and made is the number of its last.
	open []ledger.Reservation
	made int

	deferral  *deferral
	deferrals int // since a model last wrote anything

	// These are not folded from events.
	shortage *shortage // for which the running attempt was last refused a call
	listed   *budget   // among whose waiting tasks it is
	place    *list.Element
}

func (t *task) ensureCalls() *calls {
	if t.calls == nil {
		t.calls = new(calls)
	}
	return t.calls
}

func (t *task) reservations() []ledger.Reservation {
	if t.calls == nil {
		return nil
	}
	return t.calls.open
}

func sum(reservations []ledger.Reservation) (total ledger.Amount) {
	for _, r := range reservations {
		total = total.Plus(r.Amount)
	}
	return total
}

// find returns the zero reservation if none has the number.
func find(reservations []ledger.Reservation, number int) ledger.Reservation {
	if i := slices.IndexFunc(reservations, func(r ledger.Reservation) bool { return r.Number == number }); i >= 0 {
		return reservations[i]
	}
	return ledger.Reservation{}
}

// without leaves its argument as it is, since an event may hold that.
func without(reservations []ledger.Reservation, number int) []ledger.Reservation {
	return slices.DeleteFunc(slices.Clone(reservations), func(r ledger.Reservation) bool { return r.Number == number })
}

// setReservations is the only way that a running attempt's change, so it alone keeps the run's counts true.
func (t *task) setReservations(open []ledger.Reservation) {
	r, c := t.row.run, t.ensureCalls()
	r.reserved = r.reserved.Minus(sum(c.open)).Plus(sum(open))
	r.calls += len(open) - len(c.open)
	c.open = open
}

func (t *task) applyReservation(e *ledger.Event) {
	t.setReservations(append(slices.Clip(t.reservations()), ledger.Reservation{Number: e.Data.Reservation, Amount: e.Data.Amount()}))
	t.calls.made = e.Data.Reservation
}

// applyCall folds one of a running attempt's records.
func (t *task) applyCall(e *ledger.Event) {
	if e.Data.Reservation > 0 {
		t.setReservations(without(t.reservations(), e.Data.Reservation))
	}
	if t.calls != nil && e.Data.Usage.OutputTokens > 0 {
		t.calls.deferrals = 0
	}
}

// endCalls goes with every change of the task's state.
func (t *task) endCalls() {
	if t.calls != nil {
		t.setReservations(nil)
		t.calls.made, t.calls.deferral, t.calls.shortage = 0, nil, nil
	}
}
