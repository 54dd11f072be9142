package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"example.com/rostrum/runs"
)

func planPath(name, rest string) string { return "/v1/plans/" + segment(name) + rest }

// ApplyPlan stores a plan, in YAML or JSON, under its name. The same plan again is the same revision.
func (c *Client) ApplyPlan(ctx context.Context, plan []byte) (*runs.StoredPlan, error) {
	source, err := asUTF8(plan)
	if err != nil {
		return nil, err
	}
	return call[*runs.StoredPlan](ctx, c, http.MethodPost, "/v1/plans", nil, map[string]runs.Source{"plan": source})
}

// PlanOptions picks stored plans. The zero value picks all.
type PlanOptions struct {
	// Search, if set, keeps those whose name contains it, in any letter case.
	Search string
	// After is the last name of the page before, and Limit the size of a page.
	After string
	Limit int
}

// StoredPlans lists plans in order of name, without their sources and triggers.
func (c *Client) StoredPlans(ctx context.Context, opts PlanOptions) ([]runs.StoredPlan, error) {
	query := url.Values{"search": {opts.Search}, "after": {opts.After}}
	if opts.Limit != 0 {
		query.Set("limit", strconv.Itoa(opts.Limit))
	}
	return call[[]runs.StoredPlan](ctx, c, http.MethodGet, "/v1/plans", query, nil)
}

// StoredPlan returns a plan with its source, its triggers and what those last did.
func (c *Client) StoredPlan(ctx context.Context, name string) (*runs.StoredPlan, error) {
	return call[*runs.StoredPlan](ctx, c, http.MethodGet, planPath(name, ""), nil, nil)
}

// StartPlan is Submit for a stored plan.
func (c *Client) StartPlan(ctx context.Context, name string, start runs.Start) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, planPath(name, "/start"), nil, start)
}

// EnablePlan lets a stored plan's triggers fire, from now on.
func (c *Client) EnablePlan(ctx context.Context, name string) (*runs.StoredPlan, error) {
	return call[*runs.StoredPlan](ctx, c, http.MethodPost, planPath(name, "/enable"), nil, nil)
}

// DisablePlan stops a stored plan's triggers. StartPlan still starts it.
func (c *Client) DisablePlan(ctx context.Context, name string) (*runs.StoredPlan, error) {
	return call[*runs.StoredPlan](ctx, c, http.MethodPost, planPath(name, "/disable"), nil, nil)
}

// RemovePlan forgets a stored plan. Its runs go on.
func (c *Client) RemovePlan(ctx context.Context, name string) error {
	_, err := c.read(ctx, http.MethodPost, planPath(name, "/remove"), nil, nil)
	return err
}
