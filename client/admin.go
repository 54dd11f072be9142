package client

import (
	"context"
	"io"
	"net/http"
	"time"

	"example.com/rostrum/runs"
)

// CreateToken makes a token with t's name, and its scopes or roles.
func (c *Client) CreateToken(ctx context.Context, t runs.Token) (*runs.Token, error) {
	return call[*runs.Token](ctx, c, http.MethodPost, "/v1/tokens", nil, runs.Token{Name: t.Name, Scopes: t.Scopes, Roles: t.Roles})
}

// Tokens lists the tokens.
func (c *Client) Tokens(ctx context.Context) ([]runs.Token, error) {
	return call[[]runs.Token](ctx, c, http.MethodGet, "/v1/tokens", nil, nil)
}

// RevokeToken ends a token at once.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, err := c.read(ctx, http.MethodPost, "/v1/tokens/"+segment(name)+"/revoke", nil, nil)
	return err
}

// PruneOptions picks finished runs, by either Runs or OlderThan.
type PruneOptions struct {
	Runs []string
	// OlderThan is measured from a run's end.
	OlderThan time.Duration
	// DryRun only says which runs would go.
	DryRun bool
}

// Prune removes finished runs for good, with their blobs and submit keys, and returns their ids.
func (c *Client) Prune(ctx context.Context, opts PruneOptions) ([]string, error) {
	body := map[string]any{"runs": opts.Runs, "dry_run": opts.DryRun}
	if opts.OlderThan != 0 {
		body["older_than"] = opts.OlderThan.String()
	}
	return call[[]string](ctx, c, http.MethodPost, "/v1/prune", nil, body)
}

// Backup writes a backup of every run to w, for `orchestrator restore`. After
// an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	body, err := c.open(ctx, http.MethodGet, "/v1/backup", nil, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// SignInLink returns an address that signs one browser in to the web UI, within
// ten minutes. It needs the orchestrator's own admin token.
func (c *Client) SignInLink(ctx context.Context) (string, error) {
	issued, err := call[struct{ Code string }](ctx, c, http.MethodPost, "/web/code", nil, nil)
	if err != nil {
		return "", err
	}
	// A browser never sends a fragment, so no proxy's log has the code.
	return c.server + "/#code=" + issued.Code, nil
}
