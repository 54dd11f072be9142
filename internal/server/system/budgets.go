package system

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// maxBudgets bounds the work of a permit, which looks at each.
const maxBudgets = 1000

// spentPerLine keeps a spending.counted well within the size of a line.
const spentPerLine = 500

// accounts are the budgets, and what runs that have ended spent lately. The engine adds the live runs, and holds calls to the sum.
type accounts struct {
	Budgets map[string]*budget `json:"budgets,omitempty"`
	// Spent is by the digests of the runs' labels, joined by spaces.
	Spent map[string][]ledger.Spent `json:"spent,omitempty"`
	// Swept is when Spent last lost what is too old for any period.
	Swept time.Time `json:"swept,omitzero"`
}

type budget struct {
	ledger.PeriodBudget
	// Reached is the end of the last period in which it was.
	Reached time.Time `json:"reached,omitzero"`
}

func (a *accounts) apply(e *ledger.Event) {
	switch d := e.Data; e.Type {
	case ledger.BudgetSet:
		if a.Budgets == nil {
			a.Budgets = map[string]*budget{}
		}
		a.Budgets[d.Name] = &budget{PeriodBudget: *d.Budget}
	case ledger.BudgetRemoved:
		delete(a.Budgets, d.Name)
	case ledger.BudgetReached:
		if b := a.Budgets[d.Name]; b != nil {
			b.Reached = d.Due
		}
	default:
		a.count(e.Time, d.Spending)
	}
}

func (a *accounts) count(now time.Time, s *ledger.Spending) {
	if a.Spent == nil {
		a.Spent = map[string][]ledger.Spent{}
	}
	labels := strings.Join(s.Labels, " ")
	for _, spent := range s.Spent {
		a.Spent[labels] = ledger.AddSpent(a.Spent[labels], spent)
	}
	if now.Sub(a.Swept) < 24*time.Hour {
		return
	}
	a.Swept = now
	for labels, spent := range a.Spent {
		if a.Spent[labels] = ledger.RecentSpent(spent, now); len(a.Spent[labels]) == 0 {
			delete(a.Spent, labels)
		}
	}
}

// SetBudget records a budget, unless it is there as it is, and returns it as it is stored.
func (s *System) SetBudget(now time.Time, b ledger.PeriodBudget, actor string) (_ ledger.PeriodBudget, changed bool, err error) {
	if b.Zone == "UTC" {
		b.Zone = ""
	}
	if len(b.Labels) == 0 {
		b.Labels = nil
	}
	if err := checkBudget(b); err != nil {
		return b, false, engine.Refuse(engine.ErrInvalid, "%v", err)
	}
	switch old := s.state.Budgets[b.Name]; {
	case old != nil && reflect.DeepEqual(old.PeriodBudget, b):
		return b, false, nil
	case old == nil && len(s.state.Budgets) >= maxBudgets:
		return b, false, engine.Refuse(engine.ErrConflict, "there are %d budgets, which is the limit: remove some", maxBudgets)
	}
	s.record(now, event.BudgetSet(actor, b))
	return b, true, nil
}

func checkBudget(b ledger.PeriodBudget) error {
	const most = 1e15
	switch {
	case !slices.Contains([]ledger.Period{ledger.Day, ledger.Week, ledger.Month}, b.Per):
		return fmt.Errorf("a budget is per day, week or month, not %.40q", b.Per)
	case b.USD == 0 && b.Tokens == 0:
		return fmt.Errorf("budget %.80s needs usd or tokens, above zero", b.Name)
	case !(b.USD >= 0 && b.USD <= most) || b.Tokens < 0 || b.Tokens > most:
		return fmt.Errorf("a budget's usd and tokens must be above zero, and at most %g", most)
	}
	_, err := calendar.Zone(b.Zone)
	return cmp.Or(wire.CheckName("budget name", b.Name), err, plan.CheckLabels(b.Labels))
}

// RemoveBudget ends a budget. What was spent under it still counts for any other.
func (s *System) RemoveBudget(now time.Time, name, actor string) error {
	if s.state.Budgets[name] == nil {
		return engine.Refuse(engine.ErrUnknown, "there is no budget %.80q; `orchestrator budget list` shows them", name)
	}
	s.record(now, event.BudgetRemoved(actor, name))
	return nil
}

// Budgets lists them by name.
func (s *System) Budgets() (all []ledger.PeriodBudget) {
	for _, name := range slices.Sorted(maps.Keys(s.state.Budgets)) {
		all = append(all, s.state.Budgets[name].PeriodBudget)
	}
	return all
}

// Spent adds up what the runs that had some labels, and have ended, spent from a time on.
func (s *System) Spent(labels map[string]string, from time.Time) (total ledger.Amount) {
	var sums []ledger.Amount
	wanted := ledger.LabelDigests(labels)
	for have, spent := range s.state.Spent {
		if !slices.ContainsFunc(wanted, func(label string) bool { return !strings.Contains(have, label) }) {
			sums = append(sums, ledger.SpentSince(spent, from))
		}
	}
	slices.SortFunc(sums, func(a, b ledger.Amount) int { return cmp.Compare(a.USD, b.USD) }) // so that dollars add up the same each time
	for _, sum := range sums {
		total = total.Plus(sum)
	}
	return total
}

// Account records what the engine has to say of spending. A budget is recorded as reached, and announced if notify is set, once a period.
func (s *System) Account(a engine.Accounts, notify bool) {
	for _, run := range a.Spent {
		for some := range slices.Chunk(run.Spent, spentPerLine) {
			s.record(run.Time, event.SpendingCounted(run.Run, ledger.Spending{Labels: run.Labels, Spent: some}))
		}
	}
	for _, r := range a.Reached {
		if s.state.Budgets[r.Budget].Reached.Equal(r.Resets) {
			continue
		}
		s.record(r.Time, event.BudgetReached(r.Budget, r.Resets))
		if notify {
			s.queue(Notification{ID: fmt.Sprintf("msg_budget_%.16s", s.state.Tip.Hash), Type: string(ledger.BudgetReached), Time: r.Time.UTC(), Name: r.Budget})
		}
	}
}
