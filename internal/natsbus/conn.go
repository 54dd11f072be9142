// Package natsbus carries the messages of package wire over NATS. Worker is an
// executor's end, and Dispatcher an orchestrator's. Both ride out outages.
//
// Executors connect to the account that holds the work queue. They can't enter
// the one that holds the ledger and blobs, because NATS doesn't check where a
// reply subject leads.
package natsbus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/tlsconfig"
)

// Config says how to reach one account of a bus.
type Config struct {
	// URL is one or more server addresses, separated by commas.
	URL       string
	Namespace bus.Namespace
	// Replicas is the number of copies of each stream that is created. The default is
	// three, or one on each server if there are fewer.
	Replicas int
	// Options carry credentials and TLS settings.
	Options []nats.Option
	// AllowCleartext permits a connection without TLS to a server beyond loopback.
	AllowCleartext bool
}

// ErrUnreachable says that the bus is not up yet, as against one that refuses.
var ErrUnreachable = errors.New("the bus can't be reached")

// ErrRefused says that the bus is up, but won't take the credentials or what was asked with them.
var ErrRefused = errors.New("the bus refuses these credentials")

// ErrAbandoned is the cause of a request's end when AbandonRequests gives up on it.
var ErrAbandoned = errors.New("the connection dropped or an orchestrator took over before the reply came")

// IfAbsent has a message refused while its subject has another. It must not be changed.
var IfAbsent = nats.Header{jetstream.ExpectedLastSubjSeqHeader: {"0"}}

// RequestTimeout is how long a request waits before it is sent again.
const RequestTimeout = 5 * time.Second

// leastPayload has room for a piece, a chunk or a frame, with all that wraps it.
const leastPayload = 1_000_000

// Conn is a connection that reconnects for as long as it is open.
type Conn struct {
	NC       *nats.Conn
	JS       jetstream.JetStream
	NS       bus.Namespace
	Replicas int // as asked for, or 0

	clustered atomic.Bool

	mu      sync.Mutex
	link    context.Context // ends when the replies now awaited can no longer come
	cutLink context.CancelFunc
	failing time.Time // since when requests have, or zero
	refusal error     // the latest since the connection was last made
}

// DialOwner connects an orchestrator to either account, under a name that the server shows.
func DialOwner(cfg Config, name string) (*Conn, error) {
	return dial(cfg, name, cfg.Namespace.Subject("owner"), func() {})
}

// dial connects under a name that the server shows, and takes replies on subjects under inbox.
func dial(cfg Config, name, inbox string, reconnected func()) (*Conn, error) {
	ns := cfg.Namespace
	if err := wire.CheckName("namespace", ns.String()); err != nil {
		return nil, err
	}
	c := &Conn{NS: ns, Replicas: max(0, cfg.Replicas)}
	c.link, c.cutLink = context.WithCancel(context.Background())
	options := append([]nats.Option{
		nats.Name(name),
		nats.CustomInboxPrefix(inbox),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 200*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		// With no buffer, nothing sent during an outage can arrive long after it.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.AbandonRequests() }),
		nats.ReconnectHandler(func(*nats.Conn) { c.setRefusal(nil); reconnected() }),
		// A caller sees a refusal only as silence. Every other failure reaches it directly.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if refused(err) {
				c.setRefusal(err)
			}
		}),
	}, cfg.Options...)
	if cfg.needsTLS() {
		options = append(options, func(o *nats.Options) error { o.Secure = true; return nil })
	}
	var err error
	if c.NC, err = nats.Connect(cfg.URL, options...); err != nil {
		return nil, explainDial(err)
	}
	// Otherwise all would go well until the first large value, which would be sent again for ever.
	if most := c.NC.MaxPayload(); most < leastPayload {
		c.NC.Close()
		return nil, fmt.Errorf("the bus takes messages of at most %d bytes: raise its max_payload to 1MB, which is NATS's default", most)
	}
	if c.JS, err = jetstream.New(c.NC); err != nil {
		c.NC.Close()
		return nil, err
	}
	return c, nil
}

func explainDial(err error) error {
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("the bus doesn't offer TLS: give it a certificate, %s", tlsconfig.CleartextHint)
	case untrusted != nil:
		return fmt.Errorf("the bus's certificate is not trusted (%w): give its authority with --tlsca", untrusted.Err)
	// net has no type for a TLS alert, such as the one that asks for a client's certificate.
	case refused(err), op != nil && op.Op == "remote error":
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case op != nil, errors.Is(err, nats.ErrNoServers), errors.Is(err, io.EOF):
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return fmt.Errorf("connect to the bus: %w", err)
}

func refused(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrAuthorization) ||
		errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked)
}

func (c *Conn) setRefusal(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusal = err
}

// Explain gives the reason why a request went unanswered, if the bus has told of one.
func (c *Conn) Explain(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrRefused, c.refusal)
}

func (cfg Config) needsTLS() bool {
	for address := range strings.SplitSeq(cfg.URL, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		if u, err := url.Parse(address); err == nil && u.Host != "" && tlsconfig.NeedsTLS(u.Hostname(), cfg.AllowCleartext) {
			return true
		}
	}
	return false
}

// Subscribe passes messages to handle, one at a time, until ctx ends.
func (c *Conn) Subscribe(ctx context.Context, subject string, handle nats.MsgHandler) error {
	sub, err := c.NC.Subscribe(subject, handle)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	}
	return err
}

// AbandonRequests gives up on the replies now awaited, so that their requests are sent again at once.
func (c *Conn) AbandonRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutLink()
	c.link, c.cutLink = context.WithCancel(context.Background())
}

// TrackFailures is told how each request fared, and tries another server if they keep failing:
// one that is cut off from its cluster still answers pings.
func (c *Conn) TrackFailures(failed bool) {
	c.mu.Lock()
	if !failed {
		c.failing = time.Time{}
	} else if c.failing.IsZero() {
		c.failing = time.Now()
	}
	move := failed && time.Since(c.failing) > RequestTimeout
	if move {
		c.failing = time.Time{}
	}
	c.mu.Unlock()
	if move && c.NC.IsConnected() && len(c.NC.Servers()) > 1 {
		_ = c.NC.ForceReconnect() // it fails only on a connection that is closed
	}
}

// Within bounds one request: by ctx, by the link, and by timeout, less any suspension of this process.
func (c *Conn) Within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	link := c.link
	c.mu.Unlock()
	ctx, cut := context.WithCancelCause(ctx)
	stop := context.AfterFunc(link, func() { cut(ErrAbandoned) })
	ctx, cancel := awake.WithTimeout(ctx, timeout)
	return bounded{ctx, time.Now().Add(timeout)}, func() { stop(); cancel(); cut(nil) }
}

// bounded shows a deadline, because package jetstream sets one of its own on a context that has none.
type bounded struct {
	context.Context
	deadline time.Time
}

func (b bounded) Deadline() (time.Time, bool) { return b.deadline, true }

// Cause is the error of a request made under Within, with ErrAbandoned in place of a
// cancellation that the caller didn't ask for.
func Cause(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), ErrAbandoned) {
		return ErrAbandoned
	}
	return err
}

// Ensure returns a stream, and creates it only if it is missing: an operator's
// changes to one that exists are kept.
func (c *Conn) Ensure(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	s, err := Read(ctx, c, func(ctx context.Context) (jetstream.Stream, error) { return c.JS.Stream(ctx, cfg.Name) })
	ctx, cancel := c.Within(ctx, RequestTimeout)
	defer cancel()
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = c.place(0, func(replicas int) (err error) {
			cfg.Replicas = replicas
			s, err = c.JS.CreateStream(ctx, cfg)
			return err
		})
	}
	if err != nil && Transient(err) {
		err = fmt.Errorf("%w: %w", ErrUnreachable, Cause(ctx, err))
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", cfg.Name, err)
	}
	return s, nil
}

// Transient reports whether err is what a cluster gives while it is forming or
// electing, or while all of a stream's servers are down.
func Transient(err error) bool {
	const noLeader, beingCreated, offline = 10008, 10058, 10118
	api, ok := errors.AsType[*jetstream.APIError](err)
	return !ok || slices.Contains([]jetstream.ErrorCode{tooFewPeers, noLeader, beingCreated, offline}, api.ErrorCode)
}
