package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/runs"
)

// Submit returns once the run is on disk.
func (c *Client) Submit(ctx context.Context, s Submission) (_ *Run, err error) {
	s.Plan, err = asUTF8(s.Plan)
	if err != nil {
		return nil, err
	}
	return call[*Run](ctx, c, http.MethodPost, "/v1/runs", nil, s)
}

// Retry starts a run that reuses every accepted step and item of one that has ended, if its
// definition and inputs are unchanged. The step named by from, if any, is done again even so,
// with all that comes after it. changes may be empty.
func (c *Client) Retry(ctx context.Context, run, from string, changes Submission) (_ *Run, err error) {
	changes.Plan, err = asUTF8(changes.Plan)
	if err != nil {
		return nil, err
	}
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/retry"), nil, struct {
		Submission
		From string `json:"from"`
	}{changes, from})
}

func asUTF8(plan []byte) ([]byte, error) {
	if plan == nil {
		return nil, nil
	}
	text, err := textenc.Decode(plan)
	if err != nil {
		return nil, fmt.Errorf("the plan: %w", err)
	}
	return text, nil
}

// Run returns a run with its steps.
func (c *Client) Run(ctx context.Context, run string) (*Run, error) {
	return call[*Run](ctx, c, http.MethodGet, runPath(run, ""), nil, nil)
}

// Outline returns a run without its steps, which is quick however many there are.
func (c *Client) Outline(ctx context.Context, run string) (*Run, error) {
	return call[*Run](ctx, c, http.MethodGet, runPath(run, ""), url.Values{"steps": {"false"}}, nil)
}

// Wait returns a run, with its steps, once it has ended. A run that failed is
// not an error: look at its Status. A pause doesn't end the wait.
func (c *Client) Wait(ctx context.Context, run string) (*Run, error) {
	for {
		// The server answers at once for a run that it has set aside, and while it shuts down.
		again := time.Now().Add(time.Second)
		r, err := call[*Run](ctx, c, http.MethodGet, runPath(run, ""), url.Values{"steps": {"false"}, "wait": {"30s"}}, nil)
		if err != nil {
			return nil, err
		}
		run = r.ID
		if r.Status.Ended() {
			return c.Run(ctx, run)
		}
		sleep.For(ctx, time.Until(again)) // the next call reports a cancellation
	}
}

// ListOptions picks a page of runs.
type ListOptions struct {
	// Limit is from 1 to 1000. Default 50.
	Limit int
	// Before is the last run of the page before.
	Before string
	// Status, if set, keeps only the runs that have it.
	Status runs.Status
	// Search, if set, keeps the runs whose name or title contains it, in any letter case, or whose id starts with it.
	Search string
	// Plan, if set, keeps the runs with that whole name.
	Plan string
	// Labels keeps the runs that have them all.
	Labels map[string]string
}

// List returns runs, newest first, without their steps and outputs. Child runs are not listed.
func (c *Client) List(ctx context.Context, opts ListOptions) ([]Run, error) {
	query := url.Values{
		"before": {opts.Before}, "status": {string(opts.Status)}, "search": {opts.Search}, "plan": {opts.Plan}, "label": runs.LabelTexts(opts.Labels),
	}
	if opts.Limit != 0 {
		query.Set("limit", strconv.Itoa(opts.Limit))
	}
	return call[[]Run](ctx, c, http.MethodGet, "/v1/runs", query, nil)
}

// Candidate returns the latest output that a step put up for review, whatever became of it.
func (c *Client) Candidate(ctx context.Context, run, step string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, http.MethodGet, runPath(run, "/candidate"), url.Values{"step": {step}}, nil)
}

// Logs returns the log of each attempt at a step, its items and their reviews that wrote one, oldest first.
func (c *Client) Logs(ctx context.Context, run, step string) ([]runs.Log, error) {
	return call[[]runs.Log](ctx, c, http.MethodGet, runPath(run, "/logs"), url.Values{"step": {step}}, nil)
}

// Commits names all of a run's accepted work, or if step is not empty, that
// step's latest, accepted or not.
func (c *Client) Commits(ctx context.Context, run, step string) (*runs.Commits, error) {
	return call[*runs.Commits](ctx, c, http.MethodGet, runPath(run, "/commits"), url.Values{"step": {step}}, nil)
}

// Bundle returns the git bundle that holds one of a run's commits.
func (c *Client) Bundle(ctx context.Context, run, commit string) ([]byte, error) {
	return c.read(ctx, http.MethodGet, runPath(run, "/commits/"+segment(commit)), nil, nil)
}

// Cancel ends a run, and every step of it that has not ended.
func (c *Client) Cancel(ctx context.Context, run string) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/cancel"), nil, nil)
}

// CancelStep ends one step or item, which then counts as failed.
func (c *Client) CancelStep(ctx context.Context, run, step string) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/cancel"), nil, map[string]string{"step": step})
}

// Pause stops a run's agents before their next call, lets its other attempts end, and starts no more.
func (c *Client) Pause(ctx context.Context, run string) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/pause"), nil, nil)
}

// Resume carries on a run that is paused. Any limit in raise replaces the run's, and counts from its start.
func (c *Client) Resume(ctx context.Context, run string, raise runs.Limits) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/resume"), nil, raise)
}

// Tell puts a message into the next turn of a step's agent.
func (c *Client) Tell(ctx context.Context, run, step, text string) error {
	_, err := c.read(ctx, http.MethodPost, runPath(run, "/tell"), nil, map[string]string{"step": step, "text": text})
	return err
}

// Signal sends a run the signal of that name, and returns once it is on disk. After a failure that
// is no *Error, or whose Status is 500 or more, it may have arrived: send it again only if it has a Key.
func (c *Client) Signal(ctx context.Context, run, name string, s Signal) (*Run, error) {
	return call[*Run](ctx, c, http.MethodPost, runPath(run, "/signals/"+segment(name)), nil, s)
}

// Questions returns the open questions of a run and its descendants, or of all runs if run is empty, oldest first.
func (c *Client) Questions(ctx context.Context, run string) ([]runs.Question, error) {
	return call[[]runs.Question](ctx, c, http.MethodGet, "/v1/questions", url.Values{"run": {run}}, nil)
}

// Answer answers a question with a value, which is encoded as JSON.
func (c *Client) Answer(ctx context.Context, question string, value any) error {
	return c.reply(ctx, question, "answer", map[string]any{"answer": value})
}

// AnswerText answers a question with what a person typed: that is JSON if the
// question's schema asks for anything but a string. A choice of an enum needs no quotes.
func (c *Client) AnswerText(ctx context.Context, question, text string) error {
	return c.reply(ctx, question, "answer", map[string]any{"text": text})
}

// Approve settles an approval. The note, if any, goes in the ledger.
func (c *Client) Approve(ctx context.Context, question, note string) error {
	return c.reply(ctx, question, "approve", map[string]any{"note": note})
}

// Reject settles an approval. For a review, the note is the finding.
func (c *Client) Reject(ctx context.Context, question, note string) error {
	return c.reply(ctx, question, "reject", map[string]any{"note": note})
}

func (c *Client) reply(ctx context.Context, question, verb string, body map[string]any) error {
	_, err := c.read(ctx, http.MethodPost, "/v1/questions/"+segment(question)+"/"+verb, nil, body)
	return err
}

// Executors lists the registered executors.
func (c *Client) Executors(ctx context.Context) ([]runs.Executor, error) {
	return call[[]runs.Executor](ctx, c, http.MethodGet, "/v1/executors", nil, nil)
}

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
