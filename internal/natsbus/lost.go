package natsbus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// NATS drops a request, or its reply, without a word while a leader is being elected or a route
// is down. Were that learnt only from a timeout, each request in turn would outlast the fault by
// seconds. So whoever has waited this long asks again, and goes on waiting.
const askAgainEvery = time.Second

// repeatedly calls f in a new goroutine each time that askAgainEvery passes, until ctx ends or stop is called.
func repeatedly(ctx context.Context, f func()) (stop func() bool) {
	return time.AfterFunc(askAgainEvery, func() {
		if ctx.Err() == nil {
			repeatedly(ctx, f)
			f()
		}
	}).Stop
}

// Clustered reports whether the connection has ever been to a server of a cluster.
func (c *Conn) Clustered() bool {
	if !c.clustered.Load() && c.NC.ConnectedClusterName() != "" {
		c.clustered.Store(true)
	}
	return c.clustered.Load()
}

// Read makes a request that changes nothing, under Within and RequestTimeout. On a cluster
// it makes it again while there is no answer, and returns the first, so ask must be safe for concurrent use.
func Read[T any](ctx context.Context, c *Conn, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := c.Within(ctx, RequestTimeout)
	defer cancel()
	var first sync.Once
	var answer T
	var failure error
	try := func() {
		v, err := ask(ctx)
		first.Do(func() { answer, failure = v, Cause(ctx, err); cancel() })
	}
	if c.Clustered() {
		defer repeatedly(ctx, try)()
	}
	try()
	return answer, failure
}

// longestCall bounds the wait for an orchestrator that says that it is at work on a call, or says nothing.
const longestCall = 16 * RequestTimeout

var errCallLost = errors.New("the call or its reply was lost on the way")

// whileServed returns a context that ends once an orchestrator says that it has no call from
// subject in hand. That answer takes the same way as the reply, and so can't overtake it.
func (c *Conn) whileServed(ctx context.Context, subject string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := repeatedly(ctx, func() {
		asking, done := context.WithTimeout(ctx, RequestTimeout)
		defer done()
		if reply, err := c.NC.RequestWithContext(asking, subject, nil); err == nil && len(reply.Data) == 0 {
			cancel(errCallLost)
		} else if errors.Is(err, nats.ErrNoResponders) {
			cancel(err)
		}
	})
	return ctx, func() { stop(); cancel(nil) }
}

// inHand counts the calls that are yet to be answered, by subject.
type inHand struct {
	mu    sync.Mutex
	calls map[string]int
}

func (h *inHand) add(subject string, n int) (now int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now = h.calls[subject] + n; now == 0 {
		delete(h.calls, subject)
	} else {
		h.calls[subject] = now
	}
	return now
}

// answer replies to the empty message by which whileServed asks.
func (h *inHand) answer(m *nats.Msg) {
	_ = m.Respond(make([]byte, min(h.add(m.Subject, 0), 1)))
}
