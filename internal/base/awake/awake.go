// Package awake has timeouts that count only the time in which this process runs.
//
// Go's timers all fire at once when a stopped process continues, and on some systems
// when the machine wakes, before whatever they were waiting for has had a chance to
// answer. These count in short steps instead, so a suspension of any length costs at
// most two of those: a fifth of the timeout, or two seconds.
package awake

import (
	"context"
	"errors"
	"sync"
	"time"
)

// AfterFunc calls f in its own goroutine once the process has run for d, unless stop comes first.
// stop returns how much of d was left, which is zero if f has been called.
func AfterFunc(d time.Duration, f func()) (stop func() time.Duration) {
	t := &timer{f: f, left: d, step: min(max(d/10, time.Millisecond), time.Second), looked: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = time.AfterFunc(min(d, t.step), t.look)
	return t.stop
}

type timer struct {
	f    func()
	step time.Duration

	mu     sync.Mutex
	next   *time.Timer
	left   time.Duration
	looked time.Time
	over   bool
}

// count takes the time since it last looked off what is left. The caller holds t.mu.
func (t *timer) count() {
	now := time.Now()
	t.left -= min(now.Sub(t.looked), 2*t.step)
	t.looked = now
}

func (t *timer) look() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return
	}
	if t.count(); t.left > 0 {
		t.next.Reset(min(t.left, t.step))
		return
	}
	t.over, t.left = true, 0
	go t.f()
}

func (t *timer) stop() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over {
		t.next.Stop()
		t.count()
		t.over, t.left = true, max(t.left, 1)
	}
	return t.left
}

// Sleep reports whether the process ran for d before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	over := make(chan struct{})
	defer AfterFunc(d, func() { close(over) })()
	select {
	case <-ctx.Done():
		return false
	case <-over:
		return true
	}
}

// WithTimeout is context.WithTimeout, but the context has no deadline of its own, since
// that is not known. One derived from it has the timeout as its cause, not as its error.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeoutCause(parent, d, context.DeadlineExceeded)
}

// WithTimeoutCause is WithTimeout with a cause for when the time is up.
func WithTimeoutCause(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := AfterFunc(d, func() { cancel(cause) })
	return timeout{ctx, cause}, func() { stop(); cancel(nil) }
}

type timeout struct {
	context.Context
	cause error
}

func (t timeout) Err() error {
	err := t.Context.Err()
	if err != nil && errors.Is(context.Cause(t.Context), t.cause) {
		return context.DeadlineExceeded
	}
	return err
}
