package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// zones are those of budgets. Each seed begins shortly before a day, a week and a month end in one of them.
var zones = map[string]*time.Location{"": time.UTC, "Asia/Kathmandu": time.FixedZone("", (5*60+45)*60)}

// period returns the bounds of a budget's that a moment is in.
func period(b *ledger.PeriodBudget, moment time.Time) (from, to time.Time) {
	local := moment.In(zones[b.Zone])
	day := time.Date(local.Year(), local.Month(), local.Day(), 0, 0, 0, 0, local.Location())
	switch b.Per {
	case ledger.Week:
		from = day.AddDate(0, 0, -(int(day.Weekday())+6)%7)
		return from, from.AddDate(0, 0, 7)
	case ledger.Month:
		from = day.AddDate(0, 0, 1-day.Day())
		return from, from.AddDate(0, 1, 0)
	case ledger.Day:
	}
	return day, day.AddDate(0, 0, 1)
}

func covers(b *ledger.PeriodBudget, run *witnessed) bool {
	for name, value := range b.Labels {
		if run.Labels[name] != value {
			return false
		}
	}
	return true
}

func passes(b *ledger.PeriodBudget, a ledger.Amount) bool {
	return b.Tokens > 0 && a.Tokens > b.Tokens || b.USD > 0 && a.USD > b.USD+1e-9
}

// accounts is what the witness knows of budgets, and of all that they count.
type accounts struct {
	budgets map[string]*ledger.PeriodBudget
	reached map[string]time.Time // when each last was, since it was set
	spent   []spent
	calls   []*call
}

// spent is an amount that counts in the period of a time.
type spent struct {
	run *witnessed
	at  time.Time
	ledger.Amount
}

// call is one that was reserved for. The provider's bill has it in the period of its reservation.
type call struct {
	spent
	under  []*ledger.PeriodBudget
	billed int64 // tokens
}

// covering returns the budgets that cover a run, in a fixed order.
func (v *witness) covering(run *witnessed) (all []*ledger.PeriodBudget) {
	for _, name := range slices.Sorted(maps.Keys(v.budgets)) {
		if b := v.budgets[name]; covers(b, run) {
			all = append(all, b)
		}
	}
	return all
}

// standing is what a budget counts at a moment, which must be the latest that has been read.
func (v *witness) standing(b *ledger.PeriodBudget, moment time.Time) (spent, reserved ledger.Amount) {
	from, _ := period(b, moment)
	for _, s := range v.spent {
		if covers(b, s.run) && !s.at.Before(from) {
			spent = spent.Plus(s.Amount)
		}
	}
	for _, run := range v.order {
		if covers(b, run) && run.Parent == nil {
			reserved = reserved.Plus(run.reserved)
		}
	}
	return spent, reserved
}

// readBudgets follows an event of the System ledger.
func (v *witness) readBudgets(e *committed) {
	w, name := v.w, e.Data.Name
	switch e.Type {
	case ledger.BudgetSet:
		b := e.Data.Budget
		if spent, _ := v.standing(b, e.Time); v.budgets[b.Name] == nil && spent.Tokens > 0 {
			w.note(BudgetSetLate, b.Name)
		}
		v.budgets[b.Name] = b
		delete(v.reached, b.Name)
	case ledger.BudgetRemoved:
		delete(v.budgets, name)
	case ledger.SpendingCounted:
		v.readCounted(e)
	case ledger.BudgetReached:
		if b := v.budgets[name]; b != nil {
			from, _ := period(b, e.Time)
			w.require(v.reached[name].Before(from), "budget %s is reached twice in a period", name)
			v.reached[name] = e.Time
		}
	}
}

// readAccounts follows an event of a run. Those of a commit must come in order of time.
func (v *witness) readAccounts(e *committed) {
	w, root := v.w, v.root(e.run)
	if e.Type == ledger.ChildEnded || e.Type == ledger.ReportStale { // they repeat what other events have
		return
	}
	root.reserved = root.reserved.Plus(e.reserves)
	used := e.Data.Usage.Amount()
	if e.Type == ledger.UsageLate { // it takes back what was assumed at the loss, from that period
		v.count(root, e.claim.lost, ledger.Amount{}.Minus(e.Data.Amount()))
		used = used.Plus(e.Data.Amount())
	}
	v.count(root, e.Time, used)
	switch {
	case e.Type == ledger.RunSealed && e.run == root:
		v.closeAccount(root)
	case e.Type == ledger.UsageReserved:
		v.checkReservation(e)
	case e.Type == ledger.AttemptReleased && e.Data.Kind == "budget":
		w.note(BudgetWaited, e.claim.nonce)
		b := v.budgets[e.Data.Name]
		if w.require(b != nil && covers(b, e.run), "%s waits for budget %s, which doesn't cover it", e.claim.nonce, e.Data.Name) {
			_, end := period(b, e.Time)
			w.require(e.Data.Due.Equal(end), "%s waits for budget %s until %s, and its period ends at %s", e.claim.nonce, b.Name, e.Data.Due, end)
			e.run.atBudget[e.claim.task] = end
		}
	case e.Type == ledger.StepAssigned || e.Type == ledger.ReviewAssigned || e.Type == ledger.ConsultAssigned || e.Type == ledger.RetryScheduled:
		if end, waited := e.run.atBudget[e.task]; waited {
			delete(e.run.atBudget, e.task)
			w.note(map[bool]Kind{true: BudgetRaised, false: BudgetRenewed}[e.Time.Before(end)], e.Step)
		}
	}
}

func (v *witness) count(root *witnessed, at time.Time, amount ledger.Amount) {
	if !audit.Same(amount, ledger.Amount{}) {
		v.spent, root.owed = append(v.spent, spent{root, at, amount}), new(cmp.Or(root.owed, new(ledger.Amount)).Plus(amount))
	}
}

// closeAccount is for a root that has ended. Under a budget, what its cancelled calls had reserved counts as spent.
func (v *witness) closeAccount(root *witnessed) {
	if len(v.covering(root)) > 0 {
		v.count(root, root.ended, root.reserved)
	} else {
		root.uncounted = !audit.Same(root.reserved, ledger.Amount{})
	}
	root.reserved = ledger.Amount{}
}

// readCounted requires that the first account of a root has all that its tree's ledgers do. Any other has a report that came after the seal.
func (v *witness) readCounted(e *committed) {
	root, total := v.runs[e.Data.Name], ledger.SpentSince(e.Data.Spending.Spent, time.Time{})
	if root.owed != nil {
		v.w.require(audit.Same(total, *root.owed), "run %s is counted for %v, and its ledgers have %v", root.id, total, *root.owed)
		root.owed = nil
		return
	}
	v.w.note(CountedAfterEnd, root.id)
	for _, s := range e.Data.Spending.Spent {
		v.spent = append(v.spent, spent{root, s.At, s.Amount})
	}
}

// checkReservation requires that it fits in each budget over its run.
func (v *witness) checkReservation(e *committed) {
	c := &call{spent: spent{e.run, e.Time, e.Data.Amount()}, under: v.covering(e.run)}
	v.calls, e.claim.calls[e.Data.Reservation] = append(v.calls, c), c
	for _, b := range c.under {
		spent, reserved := v.standing(b, e.Time)
		v.w.require(c.bounds(b), "%s reserves %v, which budget %s doesn't count", e.claim.nonce, c.Amount, b.Name)
		v.w.require(!passes(b, spent.Plus(reserved)), "%s reserves %v, which leaves %v spent and %v reserved under the budget %+v",
			e.claim.nonce, c.Amount, spent, reserved, *b)
	}
}

// bounds reports whether the call was held to an amount in each unit that a budget counts.
func (c *call) bounds(b *ledger.PeriodBudget) bool {
	return (b.Tokens == 0 || c.Tokens > 0) && (b.USD == 0 || c.USD > 0)
}

// checkBills requires that what the provider billed for a period's calls was within each budget
// that the last of them was under. It leaves out calls that were permitted, or cut off, with no such budget to hold them to.
func (v *witness) checkBills() {
	for i, last := range v.calls {
		for _, b := range last.under {
			from, _ := period(b, last.at)
			var tokens int64
			for _, c := range v.calls[:i+1] {
				if covers(b, c.run) && c.bounds(b) && !v.root(c.run).uncounted && !c.at.Before(from) {
					tokens += c.billed
				}
			}
			v.w.require(!passes(b, cost(tokens)), "the calls up to %s are billed for %v, past the budget %+v", last.at, cost(tokens), *b)
		}
	}
}

// checkBudgetsShown requires, when the owner has nothing more to decide, that it counts what the journal has.
func (o *orchestrator) checkBudgetsShown() {
	w, v := o.w, o.w.witness
	shown := o.core.Budgets(w.now())
	w.require(len(shown) == len(v.budgets), "%s shows %d budgets of %d", o.name, len(shown), len(v.budgets))
	for _, b := range shown {
		spent, reserved := v.standing(&b.PeriodBudget, w.now())
		same := audit.Same(spent, amountOf(b.Spent)) && audit.Same(reserved, amountOf(b.Reserved))
		w.require(same, "%s shows %+v, and the journal has %v spent and %v reserved", o.name, b, spent, reserved)
	}
}

func amountOf(a runs.Amount) ledger.Amount { return ledger.Amount{Tokens: a.Tokens, USD: a.USD} }

func sameBudget(a, b runs.Budget) bool {
	return a.Name == b.Name && a.Resets.Equal(b.Resets) && a.Waiting == b.Waiting &&
		audit.Same(amountOf(a.Spent), amountOf(b.Spent)) && audit.Same(amountOf(a.Reserved), amountOf(b.Reserved))
}

// manageBudgets sets, changes and removes budgets while the faults last, and from then on only frees what waits at one.
func (p *people) manageBudgets() {
	w := p.w
	name := pick(w, "all", "web")
	switch {
	case w.healed && !w.witness.waitsAtBudget():
	case w.healed && w.oneIn(2):
		p.setBudget(name, 1<<12)
	case w.healed || w.oneIn(30):
		p.removeBudget(name)
	case w.oneIn(8) || w.Elapsed < 2*time.Second:
		p.setBudget(name, pick[int64](w, 4, 8, 8, 16, 32))
	}
}

func (v *witness) waitsAtBudget() bool {
	for _, run := range v.order {
		for task := range run.atBudget {
			if task.Row.Ending == "" {
				return true
			}
		}
	}
	return false
}

func (p *people) setBudget(name string, tokens int64) {
	w := p.w
	b := ledger.PeriodBudget{Name: name, Per: pick(w, ledger.Day, ledger.Week, ledger.Month), Zone: pick(w, w.zone, w.zone, "")}
	limit := pick(w, ledger.Amount{Tokens: tokens}, ledger.Amount{USD: cost(tokens).USD}, cost(tokens))
	if b.Tokens, b.USD = limit.Tokens, limit.USD; name != "all" {
		b.Labels = map[string]string{"team": name}
	}
	p.request(0, func(o *orchestrator, done func()) {
		err := o.core.SetBudget(w.now(), b, "ann")
		w.require(err == nil, "%s refuses a budget: %v", o.name, err)
		o.answer(err, done)
	})
}

func (p *people) removeBudget(name string) {
	p.request(0, func(o *orchestrator, done func()) {
		err := o.core.RemoveBudget(p.w.now(), name, "ann")
		p.w.require(err == nil || errors.Is(err, engine.ErrUnknown), "%s can't remove a budget: %v", o.name, err)
		o.answer(err, done)
	})
}
