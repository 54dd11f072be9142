package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
)

// Record is what a running attempt puts in the ledger. Its parts are committed together.
type Record struct {
	// Checkpoint, encoded as JSON, is added to the Checkpoints of the step's later
	// attempts. Save what is new since the last one, not the whole state. The
	// workspace is saved with it, and a later attempt starts with those files.
	Checkpoint any
	// WithoutFiles leaves the workspace out, for a checkpoint after which the same work is done again.
	WithoutFiles bool
	// Model is a call that has been paid for. Don't also give its usage to AddUsage.
	Model *bus.ModelCall
	// Settles is the call's reservation. Model takes its place or, for a call that cost nothing, it is freed.
	Settles Reservation
	Tool    *bus.ToolCall
}

// Record returns once r is on disk, waiting out any outage of the orchestrator.
// A handler should return its error, and do nothing more. A call is counted even then.
func (t *Task[In]) Record(ctx context.Context, r Record) error {
	update := wire.Record{Model: r.Model, Tool: r.Tool, Settles: r.Settles.number}
	var unsaved error
	if r.Checkpoint != nil {
		if checkpoint, err := jsonv.Marshal(r.Checkpoint); err != nil {
			unsaved = Permanent(fmt.Errorf("the checkpoint can't be JSON: %w", err))
		} else {
			update.Checkpoint = checkpoint
		}
	}
	a := t.attempt
	if a == nil || update.Checkpoint == nil && r.Model == nil && r.Tool == nil && update.Settles == 0 {
		return unsaved
	}
	// What has been done is worth recording even if the attempt is being stopped.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace/2, cancel) })()

	a.recording.Lock()
	defer a.recording.Unlock()
	a.records++
	update.Seq = a.records
	earlier := a.unconfirmedCalls()
	if update.Model != nil {
		// From now on, since the attempt may be reported before this returns.
		a.unconfirmed.Store(new(append(slices.Clip(earlier), update.Paid())))
	}
	// Once the orchestrator has this record, it takes any with a lower number for a repeat.
	for _, p := range earlier {
		if _, err := a.send(lasting, p.Record()); err != nil {
			return err
		}
	}
	if update.Checkpoint != nil && !r.WithoutFiles {
		// A checkpoint is no use without its files, but a call still has to be accounted for.
		update.Files, unsaved = t.saveFiles(lasting)
		if unsaved != nil {
			update.Checkpoint = nil
		}
	}
	reply, err := t.update(lasting, update)
	if err == nil || reply.Revoked {
		a.unconfirmed.Store(nil)
	}
	return cmp.Or(err, unsaved)
}

func (a *attempt) unconfirmedCalls() []wire.Paid {
	if calls := a.unconfirmed.Load(); calls != nil {
		return *calls
	}
	return nil
}

// Messages returns what people have told the step while it runs, oldest first,
// less the number that the handler has heard already.
func (t *Task[In]) Messages(ctx context.Context, heard int) ([]string, error) {
	reply, err := t.update(ctx, wire.Listen{Heard: heard})
	return reply.Messages, err
}

func (t *Task[In]) update(ctx context.Context, call wire.Call) (wire.UpdateReply, error) {
	if t.attempt == nil {
		return wire.UpdateReply{}, nil
	}
	reply, err := t.attempt.send(ctx, call)
	switch {
	case err != nil:
	case reply.Refusal != "":
		err = Permanent(errors.New(reply.Refusal))
	case reply.Paused:
		err = pauseError("")
	}
	return reply, err
}

// send sends a call until an orchestrator answers. The wait is not the handler's idleness.
func (a *attempt) send(ctx context.Context, call wire.Call) (wire.UpdateReply, error) {
	w := a.worker
	for {
		_, _ = a.state.Write(nil)
		reply, err := w.conn.Update(ctx, wire.Update{Claim: a.claim, Call: call})
		if reply.Revoked {
			return reply, a.revoke()
		}
		if err == nil {
			if record, ok := call.(wire.Record); ok {
				w.count(a, record)
			}
			a.paused.Store(reply.Yield)
			return reply, nil
		}
		w.log.Debug("update failed", "error", err)
		if !sleep.For(ctx, resendDelay) {
			return reply, context.Cause(ctx)
		}
	}
}
