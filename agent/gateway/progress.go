package gateway

import (
	"errors"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// A program whose requests differ at each start pays again for all its calls. If it needs more than a budget
// allows in a period, it would spend all of that in every period, and never end. So one that has got no
// further than before doesn't start again until there is room for what it spent and for the call that was refused.

// noProgress stands for a request in the recordings that say how much that is.
const noProgress = "no progress"

// noteNoProgress takes an attempt's outcome, once its calls have ended.
func (a *Attempt) noteNoProgress(outcome error) {
	stop, _ := errors.AsType[taskstate.Crowded](a.Err())
	if stop.Needs == (ledger.Amount{}) || !taskstate.Suspends(outcome) || !a.boughtAgain() {
		return
	}
	a.logf("[the program got no further than before, since its requests differ at each start. It starts again only when there is room for more]")
	needs := recording{Request: noProgress, Needs: a.meter.Paid().Plus(stop.Needs)}
	_ = a.task.Record(a.sending, executor.Record{Checkpoint: needs, WithoutFiles: true}) // without it, one more start is made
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

// checkRoom stops the attempt unless what it needs is left. The refusal has its task wait for that much.
func (a *Attempt) checkRoom() {
	if a.needs == (ledger.Amount{}) {
		return
	}
	room, err := a.task.Reserve(a.waiting, bus.Gate{Name: "of the program", Priced: true}, bus.Estimate{Least: a.needs, Enough: a.needs, Most: a.needs})
	if err == nil {
		err = a.task.Record(a.sending, executor.Record{Settles: room})
	}
	if err != nil {
		a.stop(err)
	}
}
