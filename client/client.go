// Package client is the Go client of Rostrum's HTTP API.
//
// Wherever a method takes a run, that may be its id, @latest, or a unique prefix
// of a recent run's id. A refusal by the server is an *Error.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

// Config says which orchestrator to call. The zero value finds it as commands
// do: by ROSTRUM_SERVER and ROSTRUM_TOKEN, or else in the data folder.
type Config struct {
	// Server is a URL such as http://127.0.0.1:7420.
	Server string
	Token  string
	// DataDir is the data folder whose owner is called if no server is named.
	DataDir string
	// CA is a file of the certificate authorities to trust for the server. Default:
	// $ROSTRUM_CA, or else the system's.
	CA string
	// AllowCleartext permits an http server beyond loopback, which gets the token unencrypted.
	AllowCleartext bool
	// HTTPClient, if set, takes the place of CA. A Timeout on it also cuts Wait and Events short.
	HTTPClient *http.Client
}

// Client calls one orchestrator. It is safe for concurrent use.
type Client struct {
	server, token string
	http          *http.Client
}

// New checks cfg. It makes no request.
func New(cfg Config) (*Client, error) {
	if cfg.DataDir == "" {
		cfg.Server = cmp.Or(cfg.Server, home.NamedServer())
	}
	if cfg.Server == "" {
		owner, creds, err := home.Find(cfg.DataDir)
		if err != nil {
			return nil, err
		}
		return &Client{owner.API, cmp.Or(cfg.Token, creds.Token), cmp.Or(cfg.HTTPClient, owner.HTTPClient())}, nil
	}
	u, err := url.Parse(cfg.Server)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("server %q is not a URL such as http://127.0.0.1:7420", cfg.Server)
	}
	if u.Scheme == "http" && tlsconfig.NeedsTLS(u.Hostname(), cfg.AllowCleartext) {
		return nil, fmt.Errorf("server %s would get the token in clear text: use https, %s", cfg.Server, tlsconfig.CleartextHint)
	}
	if ca := cmp.Or(cfg.CA, os.Getenv("ROSTRUM_CA")); ca != "" && cfg.HTTPClient == nil {
		trust, err := tlsconfig.Trusting(ca)
		if err != nil {
			return nil, err
		}
		cfg.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust}}
	}
	token := strings.TrimSpace(cmp.Or(cfg.Token, home.NamedToken())) // one read from a file may keep its line ending
	return &Client{strings.TrimRight(cfg.Server, "/"), token, cmp.Or(cfg.HTTPClient, http.DefaultClient)}, nil
}

// Error is a refusal by the server. Match it by Status: 400 for a request that is wrong,
// 403 for a scope that the token lacks, 404 for something unknown, 409 for a request that
// comes too early or too late, and 503 for one that is worth repeating.
type Error = runs.Problem

func runPath(run, rest string) string { return "/v1/runs/" + segment(run) + rest }

// segment keeps any text within one segment of a path, where the server can refuse it by name.
func segment(text string) string {
	return strings.ReplaceAll(url.PathEscape(cmp.Or(text, " ")), ".", "%2E")
}

// open makes a request, and returns the body of a successful response.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, in any) (io.ReadCloser, error) {
	resp, err := c.request(ctx, method, path, query, in)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func (c *Client) request(ctx context.Context, method, path string, query url.Values, in any) (*http.Response, error) {
	var body []byte
	if in != nil {
		var err error
		body, err = jsonv.Marshal(in)
		if err != nil {
			return nil, err
		}
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		resp.Body = check(resp.Body)
		return resp, nil
	}
	defer resp.Body.Close()
	problem := new(Error)
	if json.NewDecoder(io.LimitReader(resp.Body, 4<<20)).Decode(problem) != nil || problem.Detail == "" {
		problem.Detail = fmt.Sprintf("%s answered %s, and not as Rostrum does", c.server, resp.Status)
	}
	problem.Status = resp.StatusCode
	return nil, problem
}

func (c *Client) read(ctx context.Context, method, path string, query url.Values, in any) ([]byte, error) {
	body, err := c.open(ctx, method, path, query, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, in any) (out T, err error) {
	data, err := c.read(ctx, method, path, query, in)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(data, &out); err != nil {
		return out, errors.Join(fmt.Errorf("%s didn't answer as Rostrum does", c.server), err)
	}
	return out, nil
}

// These are named here so that a program which submits a run and waits for it imports only this package.
type (
	// Submission asks for a run.
	Submission = runs.Submission
	// Run is what most calls return.
	Run = runs.Run
	// Signal is a value for a step that waits for one.
	Signal = runs.Signal
)

// The statuses of a run.
const (
	Queued    = runs.Queued
	Running   = runs.Running
	Paused    = runs.Paused
	Succeeded = runs.Succeeded
	Failed    = runs.Failed
	Cancelled = runs.Cancelled
)
