package client

import (
	"context"
	"net/http"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SetBudget makes a budget, or replaces all of the one of its name, labels and zone
// included. It counts what was spent in its current period before it was set.
func (c *Client) SetBudget(ctx context.Context, b ledger.PeriodBudget) (*runs.Budget, error) {
	return call[*runs.Budget](ctx, c, http.MethodPost, "/v1/budgets/"+segment(b.Name), nil, b)
}

// Budgets lists the budgets by name, each with how its period stands.
func (c *Client) Budgets(ctx context.Context) ([]runs.Budget, error) {
	return call[[]runs.Budget](ctx, c, http.MethodGet, "/v1/budgets", nil, nil)
}

// RemoveBudget ends a budget. The calls that wait at it go on.
func (c *Client) RemoveBudget(ctx context.Context, name string) error {
	_, err := c.read(ctx, http.MethodPost, "/v1/budgets/"+segment(name)+"/remove", nil, nil)
	return err
}
