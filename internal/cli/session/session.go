// Package session has the flags that every command of the orchestrator program shares, and reaches the orchestrator that they name.
package session

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/silence"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Global holds the flags that every command of the orchestrator program has.
type Global struct {
	Data, Server, serverCA string
	JSON, AllowCleartext   bool

	patient bool
	note    func(string)
}

// Add adds the flags.
func (g *Global) Add(flags *pflag.FlagSet) {
	flags.StringVar(&g.Data, "data", "", "the data `DIR` (default: $ROSTRUM_DATA, or this directory's own)")
	flags.StringVar(&g.Server, "server", "", "the orchestrator's `URL`, with its token in $ROSTRUM_TOKEN (default: $ROSTRUM_SERVER)")
	flags.StringVar(&g.serverCA, "server-ca", "", "the `FILE` of the authority that signed its certificate (default: $ROSTRUM_CA)")
	config.AddCleartextFlag(flags, &g.AllowCleartext)
	flags.BoolVar(&g.JSON, "json", false, "print JSON")
}

// Show prints a result on standard output: as JSON if that was asked for, or else by text.
func (g *Global) Show(v any, text func(w io.Writer)) error {
	out := bufio.NewWriter(os.Stdout)
	if g.JSON {
		data, err := jsonv.Marshal(v)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n", data)
	} else {
		text(out)
	}
	return out.Flush()
}

// Session is a way to the orchestrator: a server that was named, the owner of
// the data folder, or else the store itself, opened for this command alone.
type Session struct {
	*client.Client
	// Offline is set in the last case. Other commands wait until it is closed.
	Offline *node.Node
	// UnknownToken says that ROSTRUM_TOKEN was ignored, because it is no token of this data folder.
	UnknownToken bool

	folder home.Folder // empty for a named server
	// These are set if the folder's owner is called.
	owner *home.Owner
	web   *http.Client
	token string
}

// NoServer reports whether nothing would do a new run: the store was opened for this command, or a local run has it.
func (s *Session) NoServer() bool { return s.Offline != nil || s.owner != nil && s.owner.Run != "" }

// LocalRuns lists the root runs that processes are doing without a server.
func (s *Session) LocalRuns() []string {
	if !s.NoServer() {
		return nil
	}
	running, _ := s.folder.LocalRuns() // whoever opened the store has reported any error
	return slices.Collect(maps.Keys(running))
}

// DoesLocally reports whether run is one of LocalRuns, or descends from one.
func (s *Session) DoesLocally(run *runs.Run) bool {
	if run.Parent != nil {
		return slices.Contains(s.LocalRuns(), run.Parent.Root)
	}
	return slices.Contains(s.LocalRuns(), run.ID)
}

// Plan returns a run's plan. It needs NoServer.
func (s *Session) Plan(ctx context.Context, run string) (*plan.Plan, error) {
	if s.Offline != nil {
		return s.Offline.Plan(ctx, run)
	}
	return node.LocalPlan(ctx, s.web, s.owner, s.token, run)
}

// Close releases the data folder, if the session took it.
func (s *Session) Close() {
	if s.Offline != nil {
		s.Offline.Close()
	}
}

// NamedServer is empty if the data folder is to be used. A flag outranks a variable.
func (g *Global) NamedServer() string {
	if g.Data != "" {
		return g.Server
	}
	return cmp.Or(g.Server, home.NamedServer())
}

// Connect opens a session, which the caller must close. Fetch and Change do both.
func (g *Global) Connect(ctx context.Context) (*Session, error) {
	if server := g.NamedServer(); server != "" {
		c, err := g.callNamed(server)
		if err != nil {
			return nil, cli.Refuse("%w", err)
		}
		return &Session{Client: c}, nil
	}
	folder, err := home.Locate(g.Data)
	if err != nil {
		return nil, err
	}
	owner, hold, err := g.visit(ctx, folder)
	if err != nil {
		return nil, err
	}
	if hold != nil {
		n, err := node.Visit(ctx, hold, cli.Logger(slog.LevelWarn))
		if err != nil {
			return nil, err
		}
		s := &Session{Client: n.Client, Offline: n, folder: folder}
		return s, s.takeUsersToken(ctx, &n.Owner, n.Owner.HTTPClient())
	}
	creds, err := folder.Credentials()
	if err != nil {
		return nil, err
	}
	web := g.watched(owner.HTTPClient().Transport, owner.API, fmt.Sprintf("%s (process %d)", owner.API, owner.PID))
	c, err := client.New(client.Config{Server: owner.API, Token: creds.Token, HTTPClient: web, AllowCleartext: true})
	if err != nil {
		return nil, err
	}
	s := &Session{Client: c, folder: folder, owner: owner, web: web, token: creds.Token}
	return s, s.takeUsersToken(ctx, owner, web)
}

// takeUsersToken replaces the folder's admin token by ROSTRUM_TOKEN, so that the ledger
// names the person who set it. A token that the owner doesn't know may be meant for
// another server, and must not lock the user out of their own folder. It fails only if the owner is frozen.
func (s *Session) takeUsersToken(ctx context.Context, owner *home.Owner, web *http.Client) error {
	token := home.NamedToken()
	if token == "" {
		return nil
	}
	c, err := client.New(client.Config{Server: owner.API, Token: token, HTTPClient: web, AllowCleartext: true})
	if err == nil {
		_, err = c.Executors(ctx)
	}
	if errors.Is(err, silence.ErrSilent) {
		return explainConnection(err)
	}
	if problem, ok := errors.AsType[*runs.Problem](err); c == nil || ok && problem.Status == http.StatusUnauthorized {
		s.UnknownToken = true
	} else {
		s.Client = c
	}
	return nil
}

// Fetch reads something, or makes a change that is safe to repeat. It closes the session before
// the caller prints the result, so a pager that is left open keeps nobody from the store.
func Fetch[T any](ctx context.Context, g *Global, get func(*Session) (T, error)) (T, error) {
	return withRetries(ctx, g, Transient, get)
}

// Print fetches something, and shows it.
func Print[T any](ctx context.Context, g *Global, get func(*Session) (T, error), text func(io.Writer, T)) error {
	v, err := Fetch(ctx, g, get)
	if err != nil {
		return err
	}
	return g.Show(v, func(w io.Writer) { text(w, v) })
}

// Change changes something. It is repeated only if it can't have arrived.
func Change[T any](ctx context.Context, g *Global, do func(*Session) (T, error)) (T, error) {
	return withRetries(ctx, g, undelivered, do)
}

// withRetries calls f in a new session. It tries again for a moment, because the folder's owner may be just leaving.
func withRetries[T any](ctx context.Context, g *Global, again func(error) bool, f func(*Session) (T, error)) (T, error) {
	var deadline time.Time
	var failed *home.Owner
	for {
		s, err := g.Connect(ctx)
		if err != nil {
			return *new(T), err
		}
		v, err := f(s)
		s.Close()
		// Local runs may hand the folder on any number of times during one long call.
		if deadline.IsZero() || s.owner != nil && failed != nil && *s.owner != *failed {
			deadline, failed = time.Now().Add(2*time.Second), s.owner
		}
		if err == nil || !again(err) || time.Now().After(deadline) || !sleep.For(ctx, 50*time.Millisecond) {
			return v, explainConnection(err)
		}
	}
}

func undelivered(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// Transient reports whether err may be gone once a server is back.
func Transient(err error) bool {
	if problem, ok := errors.AsType[*runs.Problem](err); ok {
		return problem.Status >= http.StatusBadGateway && problem.Status <= http.StatusGatewayTimeout
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// explainConnection adds the likely fix to a failure to connect.
func explainConnection(err error) error {
	if errors.Is(err, silence.ErrSilent) {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("the orchestrator is frozen or cut off: %w", err)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted (%w): give its authority with --server-ca", untrusted.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok && undelivered(err) {
		return fmt.Errorf("no orchestrator answers (%w): check that it is running, and its address", failed.Err)
	}
	return err
}
