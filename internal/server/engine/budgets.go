package engine

import (
	"cmp"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// budget is one with how its present period stands. The driver stores what it is, and the rest follows from the ledgers.
type budget struct {
	ledger.PeriodBudget
	zone        *time.Location
	from, until time.Time

	spent, reserved ledger.Amount
	calls           int       // as in totals
	lastRevoked     time.Time // as in outstanding
	reached         bool      // a batch has said so

	waiting list.List     // of the tasks whose next call doesn't fit
	least   ledger.Amount // in each unit, no more than any of them needs
}

// budgets are in order of name.
type budgets []*budget

func (bs budgets) find(name string) (int, bool) {
	return slices.BinarySearchFunc(bs, name, func(b *budget, name string) int { return cmp.Compare(b.Name, name) })
}

// covering returns the budgets of a run, each in its present period.
func (bs budgets) covering(r *Run, now time.Time) (found budgets) {
	for _, b := range bs {
		if b.covers(r) {
			b.advance(now)
			found = append(found, b)
		}
	}
	return found
}

func (b *budget) covers(r *Run) bool {
	for name, value := range b.Labels {
		if have, ok := r.labels[name]; !ok || have != value {
			return false
		}
	}
	return true
}

// advance begins a new period if it is time. What is reserved stays so, and counts in the period in which it is settled.
func (b *budget) advance(now time.Time) {
	if !now.Before(b.until) {
		b.from, b.until = b.Per.Span(now, b.zone)
		b.spent, b.reached = ledger.Amount{}, false
	}
}

func (b *budget) limits() runs.Limits { return runs.Limits{Tokens: b.Tokens, USD: b.USD} }

func (b *budget) totals() totals {
	return totals{usage: b.spent.Usage(), reserved: b.reserved, calls: b.calls}
}

// fits looks only at the units in which something is needed.
func (b *budget) fits(needs ledger.Amount) bool {
	return lacks(onlyUnitsOf(b.limits(), needs), b.totals().left(b.limits()), needs) == ""
}

// SetBudgets adds budgets, or replaces those of their names. ended says what the runs that a budget covers, and that
// the driver has been given Accounts of, have spent since a time. A takeover needs it to be called first.
func (e *Engine) SetBudgets(now time.Time, ended func(labels map[string]string, from time.Time) ledger.Amount, all ...ledger.PeriodBudget) {
	if len(all) == 0 {
		return
	}
	var spenders []*Run
	for r := range maps.Values(e.runs) {
		if !r.status.Ended() && len(r.spent) > 0 || r.booked != (totals{}) {
			spenders = append(spenders, r)
		}
	}
	slices.SortFunc(spenders, older) // so that dollars add up the same each time
	for _, def := range all {
		zone, err := calendar.Zone(def.Zone)
		if err != nil {
			zone = time.UTC // a name that this build lacks must not lift the cap
		}
		b := &budget{PeriodBudget: def, zone: zone, lastRevoked: now}
		b.advance(now)
		b.spent = ended(def.Labels, b.from)
		for _, r := range spenders {
			if b.covers(r) {
				b.spent, b.reserved, b.calls = b.spent.Plus(ledger.SpentSince(r.spent, b.from)), b.reserved.Plus(r.booked.reserved), b.calls+r.booked.calls
			}
		}
		if i, found := e.budgets.find(def.Name); found {
			old := e.budgets[i]
			e.budgets[i] = b
			e.reconsider(now, old)
		} else {
			e.budgets = slices.Insert(e.budgets, i, b)
		}
	}
}

// RemoveBudget lets all that waits for a budget go on.
func (e *Engine) RemoveBudget(now time.Time, name string) {
	if i, found := e.budgets.find(name); found {
		old := e.budgets[i]
		e.budgets = slices.Delete(e.budgets, i, i+1)
		e.reconsider(now, old)
	}
}

// Budgets lists them by name.
func (e *Engine) Budgets(now time.Time) []runs.Budget {
	shown := func(a ledger.Amount) runs.Amount {
		if a.USD < slack {
			a.USD = 0 // all that sums of prices leave of nothing
		}
		return runs.Amount{USD: a.USD, Tokens: a.Tokens}
	}
	all := make([]runs.Budget, len(e.budgets))
	for i, b := range e.budgets {
		b.advance(now)
		all[i] = runs.Budget{PeriodBudget: b.PeriodBudget, Spent: shown(b.spent), Reserved: shown(b.reserved), Resets: b.until, Waiting: b.waiting.Len()}
	}
	return all
}

// book brings the budgets up to date with a run.
func (e *Engine) book(now time.Time, r *Run) {
	var held totals
	switch {
	case r.broken != nil: // its calls will never be settled, so nobody may wait for that
		held.reserved = r.booked.reserved
	case !r.status.Ended():
		held.reserved, held.calls = r.reserved, r.calls
	}
	if held == r.booked && len(r.unbooked) == 0 {
		return
	}
	change, spent := held.minus(r.booked), r.unbooked
	r.booked, r.unbooked = held, nil
	for _, b := range e.budgets.covering(r, now) {
		added := ledger.SpentSince(spent, b.from)
		b.spent, b.reserved, b.calls = b.spent.Plus(added), b.reserved.Plus(change.reserved), b.calls+change.calls
		if len(r.revoked) > 0 {
			b.lastRevoked = now
		}
		if len(spent) > 0 && lacks(b.limits(), totals{usage: b.spent.Usage()}.left(b.limits()), ledger.Amount{}) != "" {
			e.reach(now, b)
		}
		if b.waiting.Len() > 0 && (b.least.Tokens > 0 && b.fits(ledger.Amount{Tokens: b.least.Tokens}) || b.least.USD > 0 && b.fits(ledger.Amount{USD: b.least.USD})) {
			e.reconsider(now, b)
		}
	}
}

func (e *Engine) reach(now time.Time, b *budget) {
	if !b.reached {
		b.reached, e.batch.Reached = true, append(e.batch.Reached, Reached{now, b.until, b.Name})
	}
}

// shortage is what a task's next call needs of a budget that lacks it, in one unit.
type shortage struct {
	budget string
	needs  ledger.Amount
}

// refuse answers a permit that a budget can't cover. If the attempt then leaves its slot, its task waits for the budget.
func (d *decision) refuse(t *task, b *budget, cause runs.Cause, least ledger.Amount) wire.Permission {
	needs, limit := ledger.Amount{Tokens: max(least.Tokens, 1)}, fmt.Sprintf("%d tokens", b.Tokens)
	if cause == runs.CauseUSD {
		needs, limit = ledger.Amount{USD: max(least.USD, 2*slack)}, fmt.Sprintf("$%g", b.USD)
	}
	t.ensureCalls().shortage = &shortage{b.Name, needs}
	d.engine.reach(d.now, b)
	why := fmt.Sprintf("budget %s, of %s a %s, has too little left for its next call", b.Name, limit, b.Per)
	if lacks(onlyUnitsOf(b.limits(), needs), ledger.Amount(b.limits()), needs) != "" {
		why = fmt.Sprintf("its next call needs more than the whole of budget %s, of %s a %s", b.Name, limit, b.Per)
	}
	return wire.Permission{Crowded: true, Spent: true, Why: why}
}

// deferForBudget reports whether an attempt that has left its slot for want of room must wait for a budget.
func (d *decision) deferForBudget(t *task, end event.Report, reason string) bool {
	if t.calls == nil || t.calls.shortage == nil {
		return false
	}
	short := *t.calls.shortage
	b := d.engine.shortOf(d.now, d.Run, short)
	if b != nil {
		d.emit(event.DeferredForBudget(end, b.Name, reason, short.needs, b.until))
	}
	return b != nil
}

// shortOf returns the budget of a shortage, or nil if that no longer holds the run up.
func (e *Engine) shortOf(now time.Time, r *Run, short shortage) *budget {
	i, found := e.budgets.find(short.budget)
	if !found {
		return nil
	}
	b := e.budgets[i]
	if b.advance(now); !b.covers(r) || b.fits(short.needs) {
		return nil
	}
	return b
}

// awaitedBudget is for a task that was deferred for one. It returns nil if the task should try again now.
func (e *Engine) awaitedBudget(now time.Time, t *task) *budget {
	if b := e.shortOf(now, t.row.run, t.deferral().shortage); b != nil && b.until.Equal(t.due) {
		return b
	}
	return nil
}

// trackBudgetWait brings the lists of those that wait up to date with a task, and returns when its timer is due.
// Whether it must still wait follows from the ledgers, so no raise is lost in a takeover.
func (e *Engine) trackBudgetWait(now time.Time, t *task) time.Time {
	c := t.calls
	if c == nil {
		return t.due
	}
	if c.listed != nil {
		c.listed.waiting.Remove(c.place)
		c.listed, c.place = nil, nil
	}
	if !c.deferral.forBudget() {
		return t.due
	}
	b := e.awaitedBudget(now, t)
	if b == nil {
		return now
	}
	if b.waiting.Len() == 0 {
		b.least = ledger.Amount{}
	}
	needs := c.deferral.needs
	b.least = ledger.Amount{Tokens: lesser(b.least.Tokens, needs.Tokens), USD: lesser(b.least.USD, needs.USD)}
	c.listed, c.place = b, b.waiting.PushBack(t)
	return t.due
}

// lesser passes over zero.
func lesser[T int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// reconsider sets off the timers of the tasks that need wait no longer for a budget. Tick then takes them a share at a time.
func (e *Engine) reconsider(now time.Time, b *budget) {
	var tasks []*task
	for b.waiting.Len() > 0 {
		t := b.waiting.Remove(b.waiting.Front()).(*task)
		t.calls.listed, t.calls.place, tasks = nil, nil, append(tasks, t)
	}
	for _, t := range tasks {
		// One whose own decision is under way may have stopped waiting, and is about to be tracked.
		if due := e.trackBudgetWait(now, t); t.deferral().forBudget() && t.timer.InHeap() && !due.Equal(t.timer.due) {
			e.timers.set(&t.timer, due)
		}
	}
}

// endBudgetWait is for a task whose timer has fired.
func (d *decision) endBudgetWait(t *task) {
	switch {
	case !t.due.After(d.now):
		t.schedule()
	case d.engine.awaitedBudget(d.now, t) == nil:
		d.emit(event.RetryScheduled(t.next(t.executor), d.now))
	default: // the room has been taken since
		d.touched = append(d.touched, t)
	}
}

func (t *task) budgetWait() wait {
	why := t.deferral()
	text := fmt.Sprintf("a raise, or the next period at %s: %s", t.due.Format(time.RFC3339), why.reason)
	return wait{runs.Wait{Kind: runs.WaitBudget, Name: why.budget, Until: t.due}, runs.Waiting, text}
}
