package core

import (
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SetBudget makes a budget, or replaces the one of its name.
func (c *Core) SetBudget(time.Time, ledger.PeriodBudget, string) error {
	return engine.Refuse(engine.ErrInvalid, "not yet written")
}

// RemoveBudget ends a budget.
func (c *Core) RemoveBudget(time.Time, string, string) error {
	return engine.Refuse(engine.ErrUnknown, "not yet written")
}

// Budgets lists the budgets by name, as they stand.
func (c *Core) Budgets(time.Time) []runs.Budget { return nil }
