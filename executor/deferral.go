package executor

import (
	"context"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/taskstate"
)

// Defer returns an error that ends the attempt, with no failure, because a provider is away. No slot is held
// meanwhile, the run shows the reason, and the handler starts again with its checkpoints.
//
// A delay is the provider's own word, and the whole role waits that long, across the fleet. With
// none, the tries come at growing intervals, and at most a minute apart.
func Defer(reason string, delay time.Duration) error { return deferral{reason, delay} }

type deferral struct {
	reason string
	delay  time.Duration
}

func (d deferral) Error() string { return "deferred: " + d.reason }

func (d deferral) Describe(r *wire.Report) {
	r.Outcome, r.Awaits, r.Error, r.Backoff = wire.Deferred, wire.Reset, d.reason, d.delay
	if d.delay <= 0 {
		r.Awaits = wire.Outage
	}
}

// outageDelay leaves the next attempt a few seconds to start in, within the minute.
func outageDelay(deferrals int) time.Duration {
	return wire.Backoff{Failures: deferrals, Initial: 5 * time.Second, Max: 50 * time.Second}.Delay(0.25)
}

// Wait keeps the slot for a short wait that is not the step's own doing, so the step's timeouts stand
// still. People see the status meanwhile. It ends early with the error of Yield, or the cause of ctx.
func (t *Task[In]) Wait(ctx context.Context, d time.Duration, status string) error {
	defer taskstate.Of(t).Waiting(status)()
	for until := time.Now().Add(d); time.Now().Before(until); {
		if err := t.Yield(); err != nil {
			return err
		}
		if !sleep.For(ctx, min(time.Until(until), 100*time.Millisecond)) {
			break
		}
	}
	return context.Cause(ctx)
}
