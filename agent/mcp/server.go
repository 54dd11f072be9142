package mcp

import (
	"cmp"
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
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/version"
)

const (
	defaultMessageBytes = 16 << 20
	// closeTimeout is how long a server over HTTP gets to hear that its session is over.
	closeTimeout = 2 * time.Second
)

// server is one attempt's use of a server. Its calls take turns, so that
// stopping one that hangs harms no other.
type server struct {
	Config
	dir          string
	messageBytes int

	mu         sync.Mutex
	connection *connection // nil until it is needed
	closed     bool
}

func newServer(c Config, dir string) *server {
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	return &server{Config: c, dir: dir, messageBytes: defaultMessageBytes}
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
	if s.connection != nil && s.connection.ended.Err() != nil {
		s.drop()
	}
	if s.connection == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	err := s.withTimeout(ctx, func(ctx context.Context) error { return f(ctx, s.connection.session) })
	if err == nil || answered(err) {
		return err
	}
	return lostError{s.giveUp(err)}
}

func (s *server) connect(ctx context.Context) error {
	conn, transport, err := s.dial()
	if err != nil {
		return err
	}
	s.connection = conn
	// No capabilities: a server gets no roots, no sampling and no questions.
	client := sdk.NewClient(&sdk.Implementation{Name: "rostrum", Version: version.String()}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	err = s.withTimeout(ctx, func(ctx context.Context) (err error) {
		conn.session, err = client.Connect(ctx, transport, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("can't connect: %w", s.giveUp(err))
	}
	go func() {
		_ = conn.session.Wait()
		conn.end()
	}()
	return nil
}

// withTimeout runs f under the timeout. It then ends the connection, because a context
// doesn't end a write to a server that has stopped reading.
func (s *server) withTimeout(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := awake.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
	defer cancel()
	conn := s.connection
	defer context.AfterFunc(ctx, func() {
		if conn.process != nil {
			conn.end()
			conn.process.Stop()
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

// giveUp drops the connection, and returns err with what is known of its cause.
func (s *server) giveUp(err error) error {
	if exit := s.drop(); exit != "" {
		return fmt.Errorf("%w (%s ended with %s)", err, s.Command[0], exit)
	}
	// HTTP errors quote the URL, whose query often holds a key.
	if u, parseErr := url.Parse(s.URL); parseErr == nil && u.RawQuery != "" && strings.Contains(err.Error(), u.RawQuery) {
		return errors.New(strings.ReplaceAll(err.Error(), u.RawQuery, "…"))
	}
	return err
}

// drop ends the connection, and says how its process ended, if it had one.
func (s *server) drop() (exit string) {
	conn := s.connection
	if conn == nil {
		return ""
	}
	s.connection = nil
	defer conn.end()
	if conn.process != nil {
		exit = conn.process.Stop()
	}
	if conn.session != nil {
		go func() {
			_ = conn.session.Close()
			conn.end()
		}()
		select {
		case <-conn.ended.Done():
		case <-time.After(closeTimeout):
		}
	}
	return exit
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.drop()
}

// connection is one session with a server.
type connection struct {
	session *sdk.ClientSession
	process *process.Server // nil over HTTP
	ended   context.Context
	end     func()
}

func (s *server) dial() (*connection, sdk.Transport, error) {
	conn := &connection{}
	conn.ended, conn.end = context.WithCancel(context.Background())
	if s.URL != "" {
		// The SDK follows redirects only within the origin, so headers go nowhere else.
		return conn, &sdk.StreamableClientTransport{
			Endpoint: s.URL, HTTPClient: &http.Client{Transport: httpTransport{s.Headers, s.messageBytes}},
			MaxRetries: 2, DisableStandaloneSSE: true, MaxEventSize: s.messageBytes,
		}, nil
	}
	env := process.Minimal(nil)
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	var err error
	if conn.process, err = (process.Program{Argv: s.Command, Env: env, Dir: s.dir}).Serve(); err != nil {
		conn.end()
		return nil, nil, err
	}
	return conn, &sdk.IOTransport{Reader: conn.process.Stdout, Writer: conn.process.Stdin, MaxLineLength: s.messageBytes}, nil
}

// httpTransport adds headers to each request, and bounds each response.
type httpTransport struct {
	headers       map[string]string
	responseBytes int
}

func (h httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h.headers {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, int64(h.responseBytes))
	}
	return resp, err
}
