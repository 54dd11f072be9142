package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/version"
)

const (
	messageBytes = 16 << 20
	// farewell is how long a server over HTTP gets to hear that its session is over.
	farewell = 2 * time.Second
)

// server is one attempt's use of a server. Its calls take turns, so that
// stopping one that hangs harms no other.
type server struct {
	Config
	dir string

	mu     sync.Mutex
	link   *link // nil until it is needed
	closed bool
}

// lostError is a request that was sent, or may have been, and got no answer.
type lostError struct{ error }

// use calls f with a live session, within the timeout. Unless the server
// answered, the session is then given up, and the next use makes another.
func (s *server) use(ctx context.Context, f func(context.Context, *sdk.ClientSession) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the attempt is over")
	}
	if s.link != nil && s.link.ended.Err() != nil {
		s.drop()
	}
	if s.link == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	err := s.within(ctx, func(ctx context.Context) error { return f(ctx, s.link.session) })
	if err == nil || answered(err) {
		return err
	}
	return lostError{s.giveUp(err)}
}

func (s *server) connect(ctx context.Context) error {
	l, transport, err := s.dial()
	if err != nil {
		return err
	}
	s.link = l
	// No capabilities: a server gets no roots, no sampling and no questions.
	client := sdk.NewClient(&sdk.Implementation{Name: "rostrum", Version: version.String()}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	err = s.within(ctx, func(ctx context.Context) (err error) {
		l.session, err = client.Connect(ctx, transport, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("can't connect: %w", s.giveUp(err))
	}
	go func() {
		_ = l.session.Wait()
		l.end()
	}()
	return nil
}

// within runs f under the timeout. It then cuts the link, because a context
// doesn't end a write to a server that has stopped reading.
func (s *server) within(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
	defer cancel()
	l := s.link
	defer context.AfterFunc(ctx, func() {
		if l.process != nil {
			l.end()
			l.process.Stop()
		}
	})()
	err := f(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// answered tells a server's own error from those that the SDK makes up, with
// the codes -32004 and -32005, when a connection closes or a request is refused.
func answered(err error) bool {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && wire.Code != -32004 && wire.Code != -32005 && !errors.Is(err, sdk.ErrConnectionClosed) && !errors.Is(err, sdk.ErrSessionMissing)
}

// giveUp drops the link, and returns err with what is known of its cause.
func (s *server) giveUp(err error) error {
	if ending := s.drop(); ending != "" {
		return fmt.Errorf("%w (%s ended with %s)", err, s.Command[0], ending)
	}
	// HTTP errors quote the URL, whose query often holds a key.
	if u, parseErr := url.Parse(s.URL); parseErr == nil && u.RawQuery != "" && strings.Contains(err.Error(), u.RawQuery) {
		return errors.New(strings.ReplaceAll(err.Error(), u.RawQuery, "…"))
	}
	return err
}

// drop ends the link, and says how its process ended, if it had one.
func (s *server) drop() (ending string) {
	l := s.link
	if l == nil {
		return ""
	}
	s.link = nil
	defer l.end()
	if l.process != nil {
		ending = l.process.Stop()
	}
	if l.session != nil {
		go func() {
			_ = l.session.Close()
			l.end()
		}()
		select {
		case <-l.ended.Done():
		case <-time.After(farewell):
		}
	}
	return ending
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.drop()
}

// link is one session with a server.
type link struct {
	session *sdk.ClientSession
	process *process.Server // nil over HTTP
	ended   context.Context
	end     func()
}

func (s *server) dial() (*link, sdk.Transport, error) {
	l := &link{}
	l.ended, l.end = context.WithCancel(context.Background())
	if s.URL != "" {
		// The SDK follows redirects only within the origin, so headers go nowhere else.
		return l, &sdk.StreamableClientTransport{
			Endpoint: s.URL, HTTPClient: &http.Client{Transport: headers(s.Headers)},
			MaxRetries: 2, DisableStandaloneSSE: true, MaxEventSize: messageBytes,
		}, nil
	}
	env := process.Minimal(nil)
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	var err error
	if l.process, err = (process.Program{Argv: s.Command, Env: env, Dir: s.dir}).Serve(); err != nil {
		l.end()
		return nil, nil, err
	}
	return l, &sdk.IOTransport{Reader: l.process.Stdout, Writer: l.process.Stdin, MaxLineLength: messageBytes}, nil
}

// headers adds itself to each request, and bounds each response.
type headers map[string]string

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, messageBytes)
	}
	return resp, err
}
