package client

import (
	"context"
	"net/http"
	"net/url"

	"example.com/rostrum/runs"
)

// Commits names all of a run's accepted work, or if step is not empty, that
// step's latest, accepted or not.
func (c *Client) Commits(ctx context.Context, run, step string) (*runs.Commits, error) {
	return call[*runs.Commits](ctx, c, http.MethodGet, runPath(run, "/commits"), url.Values{"step": {step}}, nil)
}

// Bundle returns the git bundle that holds one of a run's commits.
func (c *Client) Bundle(ctx context.Context, run, commit string) ([]byte, error) {
	return c.read(ctx, http.MethodGet, runPath(run, "/commits/"+segment(commit)), nil, nil)
}
