package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.opentelemetry.io/otel/trace"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
)

// stopGrace is how long a handler has to return after its context ends. It
// outlasts the three seconds that a script gets between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// Why an attempt's context ended, besides its timeouts.
var (
	errRevoked  = errors.New("the attempt was cancelled or given to another executor")
	errReleased = errors.New("the executor is stopping")
)

// attempt is a claim, from the drawing of its assignment to the acknowledgement of its report.
type attempt struct {
	claim    wire.Claim
	delivery natsbus.Delivery
	record   record
	ctx      context.Context
	stop     context.CancelCauseFunc
	paused   atomic.Bool // its run, when last heard of

	// Guarded by the worker's mutex.
	granted bool
	logSent int64

	span   trace.Span
	report wire.Report
	next   *attempt // that its report claims
	passTo *role    // that gets its slot, if the claim was refused in favour of one
}

// run carries out a granted attempt and fills in its report. It returns false
// if the attempt was revoked, and so has nothing to report.
func (a *attempt) run(r *role, g wire.Grant) bool {
	a.record.secrets, a.record.masked.Mask = r.secrets.Values, r.secrets.Mask
	if g.Timeout > 0 {
		defer time.AfterFunc(g.Timeout, func() { a.stop(fmt.Errorf("timed out after %s", g.Timeout)) }).Stop()
	}
	if g.IdleTimeout > 0 {
		_, _ = a.record.Write(nil)
		go a.watchIdle(g.IdleTimeout)
	}
	output, files, err := a.call(r, g.Task)
	a.stop(nil)

	a.report = wire.Report{Claim: a.claim, Outcome: wire.Succeeded, Backoff: nextBackoff(g), Log: a.record.log(), Usage: a.record.used(), Files: files}
	if err == nil && len(output) > jsonv.MaxBytes {
		// The orchestrator would say the same, but only after all of it was sent.
		if _, err = jsonv.Clean(output); err != nil {
			err = Permanent(fmt.Errorf("the output is %w", err))
		}
	}
	if err == nil {
		a.report.Output = output
	} else {
		classify(&a.report, err)
		a.report.Error, a.report.Question = r.secrets.Mask.Hide(a.report.Error), r.secrets.Mask.Hide(a.report.Question)
	}
	return !errors.Is(err, errRevoked)
}

func (a *attempt) watchIdle(limit time.Duration) {
	for wait := limit; sleep.For(a.ctx, wait); {
		if wait = limit - a.record.idle(); wait <= 0 {
			a.stop(fmt.Errorf("timed out: no output or progress for %s (idle_timeout)", limit))
		}
	}
}

// call runs the handler. If the context ends first, its cause is the result,
// even when the handler never returns.
func (a *attempt) call(r *role, task *bus.Task) (json.RawMessage, wire.Files, error) {
	if task.Script != "" && !r.scripts {
		return nil, wire.Files{}, Permanent(fmt.Errorf("role %s doesn't take run scripts: only roles of the shell kind do", r.name))
	}
	if a.ctx.Err() != nil {
		return nil, wire.Files{}, context.Cause(a.ctx)
	}
	var output json.RawMessage
	var files wire.Files
	err := errors.New("the handler ended its goroutine without returning")
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the handler panicked: %v", p)
				_, _ = fmt.Fprintf(&a.record, "panic: %v\n%s", p, debug.Stack())
			}
		}()
		output, files, err = r.serve(a.traced(), task, &a.record)
	}()
	select {
	case <-returned:
		if a.ctx.Err() == nil {
			return output, files, err
		}
	case <-a.ctx.Done():
	}
	select {
	case <-returned:
	case <-time.After(stopGrace):
		_, _ = fmt.Fprintf(&a.record, "\nThe handler was still running %s after it was told to stop.\n", stopGrace)
	}
	return nil, wire.Files{}, context.Cause(a.ctx)
}

func classify(r *wire.Report, err error) {
	if errors.Is(err, pack.ErrNewer) {
		err = pauseError(err.Error()) // a failure would discard checkpoints that a newer executor can use
	}
	if s, ok := errors.AsType[suspension](err); ok {
		s.describe(r)
		return
	}
	if errors.Is(err, errReleased) {
		r.Outcome = wire.Released
		return
	}
	r.Outcome, r.Error = wire.Failed, err.Error()
	_, r.Permanent = errors.AsType[permanentError](err)
	if later, ok := errors.AsType[retryAfterError](err); ok {
		r.Backoff = later.delay
	}
}

// nextBackoff is the delay that should follow a failure of this attempt. The
// count of failures comes from the ledger, so it holds across executors.
func nextBackoff(g wire.Grant) time.Duration {
	b := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(g.BackoffInitial), backoff.WithMaxInterval(g.BackoffMax),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.25), backoff.WithMaxElapsedTime(0),
	)
	for range min(g.Failures, 64) {
		b.NextBackOff()
	}
	return min(b.NextBackOff(), g.BackoffMax) // the library's jitter may pass its cap
}
