package core

import (
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SetBudget makes a budget, or replaces the one of its name.
func (c *Core) SetBudget(now time.Time, b ledger.PeriodBudget, actor string) error {
	c.ConfirmOwnership() // what changes nothing here might under a later owner
	c.System.Account(c.Engine.TakeAccounts(), c.cfg.Notify)
	b, changed, err := c.System.SetBudget(now, b, actor)
	if changed {
		c.Engine.SetBudgets(now, c.System.Spent, b)
	}
	return err
}

// RemoveBudget ends a budget.
func (c *Core) RemoveBudget(now time.Time, name, actor string) error {
	c.System.Account(c.Engine.TakeAccounts(), c.cfg.Notify)
	err := c.System.RemoveBudget(now, name, actor)
	if err == nil {
		c.Engine.RemoveBudget(now, name)
	}
	return err
}

// Budgets lists the budgets by name, as they stand.
func (c *Core) Budgets(now time.Time) []runs.Budget { return c.Engine.Budgets(now) }
