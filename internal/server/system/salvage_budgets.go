package system

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// BudgetChanges is TokenChanges for budgets, and for the spending that they count.
func (s *System) BudgetChanges(snapshot *System, later map[uint64]*ledger.Event, actor string) (changes []event.Event) {
	want, beyond := s.newest(snapshot, later)
	for _, e := range beyond {
		want.state.accounts.apply(e)
	}
	for _, b := range s.Budgets() {
		if want.state.Budgets[b.Name] == nil {
			changes = append(changes, event.BudgetRemoved(actor, b.Name))
		}
	}
	for _, b := range want.Budgets() {
		if kept := s.state.Budgets[b.Name]; kept == nil || !reflect.DeepEqual(kept.PeriodBudget, b) {
			changes = append(changes, event.BudgetSet(actor, b))
		}
	}
	for _, labels := range slices.Sorted(maps.Keys(want.state.Spent)) {
		var missing []ledger.Spent
		have := s.state.Spent[labels]
		for _, spent := range want.state.Spent[labels] {
			if i := slices.IndexFunc(have, func(kept ledger.Spent) bool { return kept.At.Equal(spent.At) }); i >= 0 {
				spent.Amount = spent.Minus(have[i].Amount)
			}
			if spent.Amount != (ledger.Amount{}) {
				missing = append(missing, spent)
			}
		}
		for some := range slices.Chunk(missing, spentPerLine) {
			changes = append(changes, event.SpendingCounted("", ledger.Spending{Labels: strings.Fields(labels), Spent: some}))
		}
	}
	return changes
}
