package engine

import (
	"cmp"
	"slices"
	"time"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// A budget counts all that was spent in its period, even before it was set, and even by runs that are pruned. So each run
// keeps what it has spent by time. A child hands that to its parent when it ends, and a root to the driver, which journals it.

// spending is a run's part in the budgets.
type spending struct {
	spent []ledger.Spent // by its own attempts, and by children that have ended

	// These are not folded from events.
	unbooked []ledger.Spent // what the budgets have yet to hear of
	booked   totals         // the reservations that they count
	// closed says that the root ended under this engine, and charged that its reservations were then taken for spent.
	closed, charged bool
}

// Accounts is what the driver must journal outside runs, in the commit of the batch that it comes with.
type Accounts struct {
	Spent   []Spent
	Reached []Reached
}

// Spent is what a root run has spent with its descendants, or a change to that.
type Spent struct {
	Time time.Time
	Run  string
	ledger.Spending
}

// Reached says that a budget has no more room until it resets. It may be said again after a takeover.
type Reached struct {
	Time, Resets time.Time
	Budget       string
}

// TakeAccounts takes them out of the batch so far, for a driver that is about to read what it has journalled.
func (e *Engine) TakeAccounts() Accounts {
	accounts := e.batch.Accounts
	e.batch.Accounts = Accounts{}
	return accounts
}

func (r *Run) count(at time.Time, amount ledger.Amount) {
	if s := (ledger.Spent{At: at, Amount: amount}); amount != (ledger.Amount{}) {
		r.spent, r.unbooked = ledger.AddSpent(r.spent, s), ledger.AddSpent(r.unbooked, s)
	}
}

// countUsage folds the usage of any event.
func (r *Run) countUsage(e *ledger.Event) {
	switch own := (ledger.Spent{At: e.Time, Amount: e.Data.Usage.Amount()}); {
	case e.Type == ledger.UsageLate: // applyLate knows when the attempt was lost
	case e.Type != ledger.ChildEnded:
		r.count(own.At, own.Amount)
	case e.Data.Spending != nil: // the budgets have heard of it from the child
		for _, s := range e.Data.Spending.Spent {
			r.spent = ledger.AddSpent(r.spent, s)
		}
	case own.Amount != ledger.Amount{}:
		r.spent = ledger.AddSpent(r.spent, own)
	}
}

// spendingForParent is nil if the time and the usage of child.ended say it all.
func (r *Run) spendingForParent(now time.Time) *ledger.Spending {
	if len(r.spent) == 0 || len(r.spent) == 1 && r.spent[0].At.Equal(now.Truncate(ledger.SpentEvery)) {
		return nil
	}
	return &ledger.Spending{Spent: slices.Clone(ledger.RecentSpent(r.spent, now))}
}

// closeAccount is for a root that has just ended. Under a budget, the calls that its end has cut off count as
// all that they reserved, since no ledger is left to hold a reservation.
func (e *Engine) closeAccount(r *Run) {
	r.closed, r.charged = true, len(e.budgets.covering(r, r.ended)) > 0
	if r.charged && isSome(r.reserved) {
		r.count(r.ended, r.reserved)
	}
	e.handOver(r, r.ended, r.spent)
}

func (e *Engine) handOver(r *Run, now time.Time, spent []ledger.Spent) {
	if spent = ledger.RecentSpent(spent, now); len(spent) > 0 {
		e.batch.Spent = append(e.batch.Spent, Spent{now, r.id, ledger.Spending{Labels: ledger.LabelDigests(r.labels), Spent: slices.Clone(spent)}})
	}
}

// countAfterEnd corrects a root's account by what an attempt reports after the seal. Only the engine that closed the
// account does: no ledger says which reports it has taken, so another could count one twice.
func (d *decision) countAfterEnd(s *superseded, late event.Late) {
	if !d.closed {
		return
	}
	change := ledger.AddSpent(nil, ledger.Spent{At: d.now, Amount: late.Usage.Amount()})
	if s.Lost || d.charged {
		change = ledger.AddSpent(change, ledger.Spent{At: cmp.Or(s.LostAt, d.ended), Amount: ledger.Amount{}.Minus(late.Replaces)})
	}
	change = slices.DeleteFunc(change, func(s ledger.Spent) bool { return s.Amount == ledger.Amount{} })
	for _, part := range change {
		d.count(part.At, part.Amount)
	}
	s.settle(late.Seq, late.Settles)
	d.engine.handOver(d.Run, d.now, change)
}
