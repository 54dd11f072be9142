package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
)

// downAfter outlasts the election of a new NATS leader, which callers should just wait for.
const downAfter = 15 * time.Second

// health follows whether commits are going through. The journal is failing from
// the first error, and down once errors have lasted, when callers are told so.
type health struct {
	mu         sync.Mutex
	failedAt   time.Time // last, or zero
	failingFor time.Duration
	cause      error         // of being down, or nil
	goesDown   chan struct{} // closed when cause is set

	// A commit that hangs gives no error, and neither does a lock that is never released.
	commit, tick stopwatch
}

// stuckAfter is far longer than a commit or a wait for the lock takes, however many there are.
const stuckAfter = 5 * time.Second

// stopwatch times one round of a loop.
type stopwatch struct{ began atomic.Pointer[time.Time] }

func (w *stopwatch) start() { w.began.Store(new(time.Now())) }
func (w *stopwatch) stop()  { w.began.Store(nil) }

func (w *stopwatch) elapsed() time.Duration {
	if began := w.began.Load(); began != nil {
		return time.Since(*began)
	}
	return 0
}

// stuck says whether the writer has stopped getting through its work. It waits for no lock.
func (h *health) stuck() error {
	if waited := h.tick.elapsed(); waited > stuckAfter {
		return fmt.Errorf("%w: it has taken no input for %s", ErrUnavailable, waited.Truncate(time.Second))
	}
	if waited := h.commit.elapsed(); waited > stuckAfter {
		return fmt.Errorf("%w: a commit has been under way for %s", ErrUnavailable, waited.Truncate(time.Second))
	}
	return nil
}

func (h *health) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cause != nil || h.goesDown == nil {
		h.goesDown = make(chan struct{})
	}
	h.failedAt, h.failingFor, h.cause = time.Time{}, 0, nil
}

// fail reports whether this is the first failure since the last reset.
func (h *health) fail(err error, lasting bool) (first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first = h.failedAt.IsZero()
	if !first {
		// No try takes longer than this, unless the process was suspended in the middle of it.
		h.failingFor += min(time.Since(h.failedAt), natsbus.RequestTimeout)
	}
	h.failedAt = time.Now()
	if h.cause == nil && (lasting || h.failingFor > downAfter) {
		h.cause = err
		close(h.goesDown)
	}
	return first
}

func (h *health) failing() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.failedAt.IsZero()
}

// down returns why the journal is down, or else a channel that is closed when it goes down.
func (h *health) down() (goesDown <-chan struct{}, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.goesDown, h.cause
}

// beforeResend notes the failure of a commit, and waits a moment. An error gives the commit up.
func (s *Service) beforeResend(ctx context.Context, err error) error {
	full := s.room(0)
	if full != nil {
		err = fmt.Errorf("%w (%w)", full, err)
	}
	first := s.health.fail(err, full != nil)
	if first && ctx.Err() == nil {
		s.cfg.Log.Warn("the journal is not taking commits; still trying", "error", err)
	}
	// A start on the embedded bus fails at once, because nobody else could bring the journal back.
	if _, cause := s.health.down(); cause != nil && s.term == 0 && !s.cfg.External {
		return cause
	}
	if !sleep.For(ctx, 50*time.Millisecond) {
		return context.Cause(ctx)
	}
	return nil
}

// ErrFull says that there is no room for new work.
var ErrFull = errors.New("the disk is full")

// room refuses new work while some space is still left, so that running
// attempts can report and old runs can be pruned.
func (s *Service) room(need int) error {
	if s.cfg.Room == nil {
		return nil
	}
	if err := s.cfg.Room(need); err != nil {
		return fmt.Errorf("%w: %w; free some space, or remove old runs with `orchestrator prune`", ErrFull, err)
	}
	return nil
}

// unlessStuck returns f's error, or leaves f running if it is slow while the disk
// is full. The archiver retries for ever, and no caller hears of its failures
// for as long as the journal's last page has room.
func (s *Service) unlessStuck(f func() error) error {
	const limit = 10 * time.Second
	done := make(chan error, 1)
	go func() { done <- f() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(limit):
			if err := s.room(0); err != nil {
				return fmt.Errorf("this did not finish within %s, and a change may still take effect: %w", limit, err)
			}
		}
	}
}
