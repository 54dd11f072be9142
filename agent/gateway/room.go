package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// needsRoom stands for a request in the recording that ends an attempt which a budget has stopped.
const needsRoom = "needs room"

// CheckRoom comes before a program is started. If a budget stopped it last time, and still lacks what it needs,
// the error has the task wait for that. So the program doesn't do again all that it had done, only to be stopped at the same call.
func (g *Gateway) CheckRoom(ctx context.Context, t *executor.Task[json.RawMessage]) error {
	var last recording
	if g == nil || len(t.Checkpoints) == 0 {
		return nil
	}
	if _ = json.Unmarshal(t.Checkpoints[len(t.Checkpoints)-1], &last); last.Request != needsRoom { // it may be a worker's own
		return nil
	}
	room, err := t.Reserve(ctx, bus.Gate{Name: "of the program", Priced: true}, bus.Estimate{Least: last.Needs, Enough: last.Needs, Most: last.Needs})
	if err != nil {
		return err
	}
	return t.Record(ctx, executor.Record{Settles: room})
}

// noteNeeds takes an attempt's outcome, once its calls have ended. A program whose requests differ at each start pays
// again for all its calls. If it needs more than a budget allows, it would spend all of that in every period,
// and never end. So one that has got no further than before needs room for what it has spent, besides the refused call.
func (a *Attempt) noteNeeds(outcome error) {
	stop, _ := errors.AsType[taskstate.Crowded](a.Err())
	if stop.Needs == (ledger.Amount{}) || !taskstate.Suspends(outcome) {
		return
	}
	last := recording{Request: needsRoom, Needs: stop.Needs}
	if a.boughtAgain() {
		a.logf("[the program got no further than before, since its requests differ at each start. It starts again only when there is room for more]")
		last.Needs = last.Needs.Plus(a.meter.Paid())
	}
	_ = a.task.Record(a.sending, executor.Record{Checkpoint: last, WithoutFiles: true}) // without it, the program is only started too early
}

// boughtAgain reports whether the attempt has paid for replies, and for no more than it left unused of one earlier attempt's.
func (a *Attempt) boughtAgain() bool {
	a.mu.Lock()
	bought := a.bought
	var unused []*recording
	for _, equal := range a.replies {
		for _, r := range equal {
			if r.recording != nil {
				unused = append(unused, r.recording)
			}
		}
	}
	a.mu.Unlock()
	byAttempt := map[int]int{}
	for _, r := range unused {
		if !slices.ContainsFunc(r.During, a.functions.Saved) {
			if byAttempt[r.Attempt]++; byAttempt[r.Attempt] == bought {
				return true
			}
		}
	}
	return false
}
