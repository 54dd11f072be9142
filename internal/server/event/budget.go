package event

import (
	"time"

	"example.com/rostrum/ledger"
)

// BudgetSet makes a budget, or replaces the one of its name.
func BudgetSet(actor string, b ledger.PeriodBudget) Event {
	return by(actor, ledger.BudgetSet, ledger.Data{Name: b.Name, Budget: &b})
}

// BudgetRemoved ends a budget.
func BudgetRemoved(actor, name string) Event {
	return by(actor, ledger.BudgetRemoved, ledger.Data{Name: name})
}

// BudgetReached has the end of the period in which that happened.
func BudgetReached(name string, resets time.Time) Event {
	return by("", ledger.BudgetReached, ledger.Data{Name: name, Due: resets})
}

// SpendingCounted is what a root run spent with its descendants, or a later correction of that.
func SpendingCounted(run string, s ledger.Spending) Event {
	return by("", ledger.SpendingCounted, ledger.Data{Name: run, Spending: &s})
}

// AwaitsBudget is the kind of an attempt.released whose task waits for a budget.
const AwaitsBudget = "budget"

// DeferredForBudget is the attempt.released of a task whose next call needs more than a budget has left until it resets.
func DeferredForBudget(r Report, name, reason string, needs ledger.Amount, resets time.Time) Event {
	return r.event(ledger.AttemptReleased, ledger.Data{Kind: AwaitsBudget, Name: name, Reason: reason, Tokens: needs.Tokens, USD: needs.USD, Due: resets})
}
