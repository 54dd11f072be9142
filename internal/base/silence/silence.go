// Package silence tells a frozen HTTP server from a slow one. While a request waits
// and nothing arrives, it asks the server whether it is ready: a slow server says that
// it is, however long the request takes. A frozen one says nothing, or what has stopped it.
package silence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"example.com/rostrum/internal/base/awake"
)

// Silence is counted in ticks, so a suspension of this process adds only one.
const (
	tick       = 250 * time.Millisecond
	probeAfter = time.Second
	// NoticeAfter is how long a silence lasts before a person is told of it.
	NoticeAfter = 3 * time.Second
	// Limit is how long it lasts before a request that needn't wait is given up.
	Limit = 20 * time.Second
	// probeTimeout has a probe whose connection was lost sent again.
	probeTimeout = 10 * time.Second
)

// ErrSilent ends a request whose server has neither answered it nor been ready for Limit.
var ErrSilent = fmt.Errorf("it has not answered for %s", Limit)

// Transport watches the requests to one server. Its fields must not change once it is in use.
type Transport struct {
	Next http.RoundTripper
	// Probe is the URL that says whether the server is ready.
	Probe string
	// Notify is called with true when a silence has lasted NoticeAfter, and with false when that one ends.
	// reason is what the server gave for not being ready, if anything.
	Notify func(silent bool, reason string)
	// Patient has requests wait through a silence of any length.
	Patient bool

	mu       sync.Mutex
	open     map[*exchange]bool
	watching bool
	waiting  int // exchanges that are blocked on the server, as against on their reader
	quiet    time.Duration
	probing  bool
	reason   string

	notifying sync.Mutex
	notified  bool
}

// exchange is one request, until its response's body is closed.
type exchange struct {
	t      *Transport
	ctx    context.Context
	cancel context.CancelCauseFunc
	change bool
	body   io.ReadCloser
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := &exchange{t: t, change: req.Method != http.MethodGet}
	x.ctx, x.cancel = context.WithCancelCause(req.Context())
	t.add(x)
	t.addWaiting(1)
	resp, err := t.Next.RoundTrip(req.WithContext(x.ctx))
	if err = x.endWait(err); err != nil {
		t.remove(x)
		return nil, err
	}
	x.body, resp.Body = resp.Body, x
	return resp, nil
}

// CloseIdleConnections passes the call on, for http.Client's method of that name.
func (t *Transport) CloseIdleConnections() { (&http.Client{Transport: t.Next}).CloseIdleConnections() }

func (x *exchange) Read(p []byte) (int, error) {
	x.t.addWaiting(1)
	n, err := x.body.Read(p)
	return n, x.endWait(err)
}

func (x *exchange) Close() error {
	defer x.t.remove(x)
	return x.body.Close()
}

// endWait takes how a wait for the server ended, and returns the error for the caller.
func (x *exchange) endWait(err error) error {
	x.t.addWaiting(-1)
	switch {
	case err == nil:
		x.t.hear()
		return nil
	case errors.Is(err, io.EOF) || !errors.Is(context.Cause(x.ctx), ErrSilent):
		return err
	case x.change:
		return fmt.Errorf("%w, and the change that was asked for may still take effect", context.Cause(x.ctx))
	}
	return context.Cause(x.ctx)
}

func (t *Transport) add(x *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[*exchange]bool{}
	}
	t.open[x] = true
	if !t.watching {
		t.watching = true
		time.AfterFunc(tick, t.watch)
	}
}

func (t *Transport) remove(x *exchange) {
	x.cancel(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, x)
}

func (t *Transport) addWaiting(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting += n
}

func (t *Transport) hear() {
	t.mu.Lock()
	was := t.quiet
	t.quiet, t.reason = 0, ""
	t.mu.Unlock()
	if was >= NoticeAfter {
		t.notify()
	}
}

// watch runs once a tick, while any request is open.
func (t *Transport) watch() {
	defer t.notify()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watching = len(t.open) > 0; !t.watching {
		return
	}
	time.AfterFunc(tick, t.watch)
	if t.waiting == 0 {
		return
	}
	t.quiet += tick
	if t.quiet >= probeAfter && !t.probing {
		t.probing = true
		go t.probe()
	}
	if t.quiet >= Limit && !t.Patient {
		cause := ErrSilent
		if t.reason != "" {
			cause = fmt.Errorf("%w (%s)", cause, t.reason)
		}
		for x := range t.open {
			x.cancel(cause)
		}
		// A caller that goes on to another request doesn't wait as long again.
		t.quiet = Limit - NoticeAfter
	}
}

func (t *Transport) probe() {
	ctx, cancel := awake.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	ready, reason := t.ask(ctx)
	if ready {
		t.hear()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.probing, t.reason = false, reason
}

// ask takes any status for readiness but those of an unavailable server, and of a proxy that can't reach one.
func (t *Transport) ask(ctx context.Context) (ready bool, reason string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Probe, nil)
	if err != nil {
		return false, ""
	}
	resp, err := t.Next.RoundTrip(req)
	if err != nil {
		return false, ""
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	if resp.StatusCode < http.StatusBadGateway {
		return true, ""
	}
	var problem struct{ Detail string }
	_ = json.Unmarshal(body, &problem) // a proxy gives none
	return false, problem.Detail
}

// notify holds no lock that a request needs while Notify runs, which may block on a terminal.
func (t *Transport) notify() {
	t.notifying.Lock()
	defer t.notifying.Unlock()
	t.mu.Lock()
	silent, reason := t.quiet >= NoticeAfter, t.reason
	t.mu.Unlock()
	if silent != t.notified {
		t.notified = silent
		t.Notify(silent, reason)
	}
}
