package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/sleep"
)

// An attempt is cancelled by ending its context with a cause: a revocation, a timeout
// or the end of a drain. That cause is then its result, whatever the handler returns.
var (
	errRevoked  = errors.New("the attempt was cancelled or given to another executor")
	errReleased = errors.New("the executor is stopping")
)

const (
	// stopGrace is how long a handler has to return after its context ends. It
	// outlasts the three seconds that a script gets between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
	// reportGrace is how long a stopping executor keeps trying to deliver its reports.
	reportGrace = 5 * time.Second
)

// revoke cancels an attempt whose claim the orchestrator has ended, and returns the
// cause. A heartbeat's reply or any call's may bring that news. The attempt reports only what it has spent.
func (a *attempt) revoke() error {
	a.stop(errRevoked)
	return errRevoked
}

// callWithTimeouts is call under the grant's timeouts. It ends the attempt's context.
func (a *attempt) callWithTimeouts(r *role, g wire.Grant) (json.RawMessage, wire.Files, error) {
	defer a.stop(nil)
	if g.Timeout > 0 {
		defer awake.AfterFunc(g.Timeout, func() { a.timeOut(g.Timeout) })()
	}
	if g.IdleTimeout > 0 {
		_, _ = a.state.Write(nil)
		go a.watchIdle(g.IdleTimeout)
	}
	return a.call(r, g.Task)
}

// timeOut first makes up for the time that the attempt has spent in Wait.
func (a *attempt) timeOut(limit time.Duration) {
	for waited := a.state.TakeWaited(); waited > 0; waited = a.state.TakeWaited() {
		if !awake.Sleep(a.ctx, max(waited, 10*time.Millisecond)) {
			return
		}
	}
	a.stop(fmt.Errorf("timed out after %s", limit))
}

// watchIdle looks at short intervals, so that it can leave out the time for which this process was suspended.
func (a *attempt) watchIdle(limit time.Duration) {
	step := min(max(limit/10, time.Millisecond), time.Second)
	var idle time.Duration
	for looked := time.Now(); sleep.For(a.ctx, min(step, limit-idle)); looked = time.Now() {
		idle = min(a.state.Idle(), idle+min(time.Since(looked), 2*step))
		if idle >= limit {
			a.stop(fmt.Errorf("timed out: no output or progress for %s (idle_timeout)", limit))
		}
	}
}

// awaitHandler returns nil if the handler returns before any cancellation. Otherwise it
// returns the cause, once the handler has returned or its grace is over.
func (a *attempt) awaitHandler(returned <-chan struct{}) error {
	select {
	case <-returned:
	case <-a.ctx.Done():
		if !closedWithin(returned, stopGrace) {
			_, _ = fmt.Fprintf(&a.state, "\nThe handler was still running %s after it was told to stop.\n", stopGrace)
		}
	}
	return context.Cause(a.ctx)
}

// drain gives running attempts the configured time to finish, and then cancels and releases the rest.
func (w *worker) drain() {
	w.ex.draining.Store(true) // Run's own AfterFunc may not have run yet
	w.mu.Lock()
	if len(w.attempts) > 0 {
		w.log.Info("draining", "attempts", len(w.attempts), "for", max(w.ex.cfg.Drain, 0))
	}
	w.mu.Unlock()
	finished := whenDone(&w.unfinished)
	if closedWithin(finished, w.ex.cfg.Drain) {
		return
	}
	w.mu.Lock()
	for _, a := range w.attempts {
		a.stop(errReleased)
	}
	w.mu.Unlock()
	closedWithin(whenDone(&w.handling), stopGrace)
	closedWithin(finished, reportGrace)
}

func closedWithin(done <-chan struct{}, limit time.Duration) bool {
	ctx, cancel := awake.WithTimeout(context.Background(), limit)
	defer cancel()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func whenDone(wg *sync.WaitGroup) <-chan struct{} {
	done := make(chan struct{})
	go func() { wg.Wait(); close(done) }()
	return done
}
