package executor

import (
	"context"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
)

// Allowance is what a run may still spend. A field is zero if there is no such limit.
type Allowance struct {
	Tokens int64
	USD    float64
}

// Permit returns when a model call may start. Call it before each one: it holds
// the run's limits on tokens and dollars, and the model's rate, across the whole
// fleet. A handler should return its error, which at a limit or a pause frees the
// slot until the run is resumed.
func (t *Task[In]) Permit(ctx context.Context, gate bus.Gate) (Allowance, error) {
	left, _, err := t.permit(ctx, wire.Permit{Gate: gate})
	return left, err
}

// PermitIfOpen is Permit for a handler that has another model to call, or a slot
// to free. While Throttle has the gate closed, it takes no turn, and returns how
// long that will last: no call may start unless closedFor is zero.
func (t *Task[In]) PermitIfOpen(ctx context.Context, gate bus.Gate) (left Allowance, closedFor time.Duration, err error) {
	return t.permit(ctx, wire.Permit{Gate: gate, IfOpen: true})
}

func (t *Task[In]) permit(ctx context.Context, update wire.Permit) (Allowance, time.Duration, error) {
	for ; ; update.Reserved = true {
		if err := t.Yield(); err != nil {
			return Allowance{}, 0, err
		}
		reply, err := t.update(ctx, update)
		if err != nil || reply.Wait <= 0 {
			return Allowance{reply.TokensLeft, reply.USDLeft}, 0, err
		}
		if reply.Closed {
			return Allowance{}, reply.Wait, nil
		}
		t.SetStatus("waiting for the rate limit of model " + update.Gate.Name)
		for until := time.Now().Add(reply.Wait); time.Now().Before(until) && t.Yield() == nil; t.Progress() {
			if !sleep.For(ctx, min(time.Until(until), 100*time.Millisecond)) {
				return Allowance{}, 0, context.Cause(ctx)
			}
		}
		t.SetStatus("")
	}
}

// Throttle keeps the whole fleet from starting a call through gate for a time,
// as a provider asks with Retry-After.
func (t *Task[In]) Throttle(ctx context.Context, gate bus.Gate, d time.Duration) error {
	_, err := t.update(ctx, wire.Throttle{Gate: gate, For: max(d, 1)})
	return err
}
