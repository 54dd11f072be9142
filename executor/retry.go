package executor

import (
	"errors"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/taskstate"
)

// Permanent marks an error as one that another attempt would meet too. The
// step fails at once, whatever retries it has left. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return taskstate.Permanent{Err: err}
}

// RetryAfter replaces the step's backoff with delay, for this failure only. It
// still spends a retry. RetryAfter(nil, delay) is nil.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return retryAfterError{err, delay}
}

type retryAfterError struct {
	error
	delay time.Duration
}

func (e retryAfterError) Unwrap() error { return e.error }

// classify fills in the report of an attempt that ended with err. Only a failure spends
// a retry: the orchestrator counts those, and waits for the report's backoff before the next attempt.
func classify(r *wire.Report, err error) {
	if errors.Is(err, pack.ErrNewer) {
		err = pauseError(err.Error()) // a failure would discard checkpoints that a newer executor can use
	}
	if s, ok := errors.AsType[taskstate.Suspension](err); ok {
		s.Describe(r)
		return
	}
	if sick, ok := errors.AsType[sickError](err); ok {
		r.Outcome, r.Error, r.Unstarted = wire.Sick, sick.fault, !sick.begun
		return
	}
	if lost, ok := errors.AsType[taskstate.Lost](err); ok {
		r.Outcome, r.Error = wire.Lost, string(lost)
		return
	}
	if errors.Is(err, errReleased) {
		r.Outcome = wire.Released
		return
	}
	r.Outcome, r.Error = wire.Failed, err.Error()
	_, r.Permanent = errors.AsType[taskstate.Permanent](err)
	if later, ok := errors.AsType[retryAfterError](err); ok {
		r.Backoff = later.delay
	}
}

// nextBackoff is the delay that should follow a failure of this attempt. Its jitter
// keeps tasks that failed together from all starting again together.
func nextBackoff(g wire.Grant) time.Duration { return g.Delay(0.25) }
