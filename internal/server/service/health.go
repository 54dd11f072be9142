package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/rostrum/internal/base/sleep"
)

// jamAfter outlasts the election of a new NATS leader, which callers should just wait for.
const jamAfter = 15 * time.Second

// health follows whether commits are going through. A commit that has failed is
// stalled; one that keeps failing is jammed, and callers are told so.
type health struct {
	mu     sync.Mutex
	since  time.Time // of the stall, or zero
	cause  error     // of the jam, or nil
	jammed chan struct{}
}

func (h *health) recover() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cause != nil || h.jammed == nil {
		h.jammed = make(chan struct{})
	}
	h.since, h.cause = time.Time{}, nil
}

// fail reports whether this is the stall's first failure.
func (h *health) fail(err error, lasting bool) (first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if first = h.since.IsZero(); first {
		h.since = time.Now()
	}
	if h.cause == nil && (lasting || time.Since(h.since) > jamAfter) {
		h.cause = err
		close(h.jammed)
	}
	return first
}

func (h *health) stalled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.since.IsZero()
}

// jam returns a channel that is closed by the next jam, or the cause of the present one.
func (h *health) jam() (<-chan struct{}, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.jammed, h.cause
}

// stall paces the resending of a commit.
func (s *Service) stall(ctx context.Context, err error) error {
	full := s.room(0)
	if full != nil {
		err = fmt.Errorf("%w (%w)", full, err)
	}
	if s.health.fail(err, full != nil) && ctx.Err() == nil {
		s.cfg.Log.Warn("the journal is not taking commits; still trying", "error", err)
	}
	// Only a server has anyone to wait for.
	if _, cause := s.health.jam(); cause != nil && s.term == 0 && !s.cfg.External {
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
// is full. The archiver retries for ever, and its failures jam nothing for as
// long as the journal's last page has room.
func (s *Service) unlessStuck(f func() error) error {
	const patience = 10 * time.Second
	done := make(chan error, 1)
	go func() { done <- f() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(patience):
			if err := s.room(0); err != nil {
				return fmt.Errorf("this did not finish within %s, and a change may still take effect: %w", patience, err)
			}
		}
	}
}
