package orchestrator

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
)

// session is a way to the orchestrator: a server that was named, the owner of
// the data folder, or else the store itself, opened for this command alone.
type session struct {
	*client.Client
	// visit is set in the last case. Other commands wait until it is closed.
	visit *node.Node
	// strayToken says that ROSTRUM_TOKEN was passed over, as no token of this data folder.
	strayToken bool
}

func (s *session) close() {
	if s.visit != nil {
		s.visit.Close()
	}
}

// namedServer is empty if the data folder is to be used. A flag outranks a variable.
func (a *app) namedServer() string {
	if a.data != "" {
		return a.server
	}
	return cmp.Or(a.server, home.NamedServer())
}

func (a *app) connect(ctx context.Context) (*session, error) {
	if server := a.namedServer(); server != "" {
		c, err := client.New(client.Config{Server: server, CA: a.serverCA, AllowCleartext: a.allowCleartext})
		if err != nil {
			return nil, cli.Refuse("%w", err)
		}
		return &session{Client: c}, nil
	}
	folder, err := home.Locate(a.data)
	if err != nil {
		return nil, err
	}
	owner, hold, err := folder.Visit(ctx)
	if err != nil {
		return nil, err
	}
	if hold != nil {
		n, err := node.Visit(ctx, hold, cli.Logger(slog.LevelWarn))
		if err != nil {
			return nil, err
		}
		return (&session{Client: n.Client, visit: n}).asHolder(ctx, &n.Owner), nil
	}
	creds, err := folder.Credentials()
	if err != nil {
		return nil, err
	}
	c, err := client.New(client.Config{Server: owner.API, Token: creds.Token, HTTPClient: owner.HTTPClient(), AllowCleartext: true})
	if err != nil {
		return nil, err
	}
	return (&session{Client: c}).asHolder(ctx, owner), nil
}

// asHolder trades the folder's admin token for ROSTRUM_TOKEN, so that the ledger names
// the person who set it. One that the owner doesn't know may be meant for another
// server, and must not keep its holder from their own folder.
func (s *session) asHolder(ctx context.Context, owner *home.Owner) *session {
	token := home.NamedToken()
	if token == "" {
		return s
	}
	c, err := client.New(client.Config{Server: owner.API, Token: token, HTTPClient: owner.HTTPClient(), AllowCleartext: true})
	if err == nil {
		_, err = c.Executors(ctx)
	}
	if problem, ok := errors.AsType[*client.Error](err); c == nil || ok && problem.Status == http.StatusUnauthorized {
		s.strayToken = true
	} else {
		s.Client = c
	}
	return s
}

// fetch reads something, or makes a change that is safe to repeat. The session is over before it is printed, so a pager
// that is left open keeps nobody from the store.
func fetch[T any](ctx context.Context, a *app, get func(*session) (T, error)) (T, error) {
	return attempt(ctx, a, passing, get)
}

// order changes something. It is repeated only if it can't have arrived.
func order[T any](ctx context.Context, a *app, do func(*session) (T, error)) (T, error) {
	return attempt(ctx, a, undelivered, do)
}

// attempt tries again for a moment, because the folder's owner may be just leaving.
func attempt[T any](ctx context.Context, a *app, again func(error) bool, f func(*session) (T, error)) (T, error) {
	var deadline time.Time
	for {
		s, err := a.connect(ctx)
		if err != nil {
			return *new(T), err
		}
		v, err := f(s)
		s.close()
		if deadline.IsZero() {
			deadline = time.Now().Add(2 * time.Second)
		}
		if err == nil || !again(err) || time.Now().After(deadline) || !sleep.For(ctx, 50*time.Millisecond) {
			return v, explain(err)
		}
	}
}

func undelivered(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// passing reports whether err may be gone once a server is back.
func passing(err error) bool {
	if problem, ok := errors.AsType[*client.Error](err); ok {
		return problem.Status >= http.StatusBadGateway && problem.Status <= http.StatusGatewayTimeout
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

func explain(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted (%w): give its authority with --server-ca", untrusted.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok && undelivered(err) {
		return fmt.Errorf("no orchestrator answers (%w): check that it is running, and its address", failed.Err)
	}
	return err
}
