package modelwire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/agent"
)

// answered has the addresses that have ever answered this process, whatever the model or the status.
var answered sync.Map

func address(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func noteAnswer(res *http.Response) {
	if res.Request != nil {
		answered.Store(address(res.Request.URL), true)
	}
}

// connectionError is the failure of a call that got no answer. It is an outage unless the address looks wrong.
func connectionError(err error) *agent.CallError {
	if failure, ok := errors.AsType[*agent.CallError](err); ok {
		return failure
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return &agent.CallError{Message: err.Error(), Transient: true}
	}
	u, invalid := url.Parse(failed.URL)
	if invalid != nil {
		return &agent.CallError{Message: "the base URL is invalid"}
	}
	u.User, u.RawQuery = nil, ""
	failure := &agent.CallError{Message: fmt.Sprintf("no answer from %s: %v", u, failed.Err), Down: true}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, known := answered.Load(address(u))
	switch {
	case untrusted:
	case errors.Is(err, http.ErrSchemeMismatch), !known && looksWrong(u, failed.Err):
		failure.Message += ": check the model's base URL, and that its server is running"
	default:
		failure.Transient = true
	}
	return failure
}

func looksWrong(u *url.URL, err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// No resolver is needed to know that a name under .invalid has no address.
		return lookup.IsNotFound || strings.HasSuffix(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), ".invalid")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		if at, ok := op.Addr.(*net.TCPAddr); ok {
			return at.IP.IsLoopback() || at.IP.IsUnspecified()
		}
	}
	_, badPort := errors.AsType[*net.AddrError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	// net/http has no types for a server that speaks something else, or for a proxy's refusal.
	return badPort || notTLS || mentions(err.Error(), "malformed http", "remote error: tls:", "forbidden", "proxy authentication required")
}

// defaultIdleTimeout is long, since a model may think, or a local server read a prompt, without a word.
const defaultIdleTimeout = 5 * time.Minute

var errSilent = errors.New("the server is silent")

// watch ends a call when its server has been silent for too long. A nil one does nothing.
type watch struct {
	timeout   time.Duration
	timer     *time.Timer
	connected atomic.Bool
}

func newWatch(ctx context.Context, timeout time.Duration) (_ context.Context, _ *watch, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{timeout: timeout}
	w.timer = time.AfterFunc(w.timeout, func() { cancel(errSilent) })
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { w.connected.Store(true) }}
	return httptrace.WithClientTrace(ctx, trace), w, func() {
		w.timer.Stop()
		cancel(nil)
	}
}

func (w *watch) pause() {
	if w != nil {
		w.timer.Stop()
	}
}

func (w *watch) restart() {
	if w != nil {
		w.timer.Reset(w.timeout)
	}
}

func (w *watch) failure() *agent.CallError {
	if !w.connected.Load() {
		return &agent.CallError{Message: fmt.Sprintf("no connection to the server in %s", w.timeout), Transient: true, Down: true}
	}
	message := fmt.Sprintf("the server was silent for %s: if the model is only slow, raise its idle_timeout", w.timeout)
	return &agent.CallError{Message: message, Transient: true, Unfinished: true}
}
