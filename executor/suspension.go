package executor

import (
	"cmp"
	"fmt"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
)

// Delegate returns an error that ends the attempt and hands subtasks to the
// fleet, as a child run. No slot is held meanwhile. When all have ended the
// handler starts again, and finds their results last in the task's Delegations.
func Delegate(subtasks ...bus.Subtask) error { return delegation(subtasks) }

// Pause returns an error that ends the attempt, with no failure, and pauses its
// run for the reason given. The handler starts again after the resume.
func Pause(reason string) error { return pauseError(cmp.Or(reason, "a handler asked for it")) }

type delegation []bus.Subtask

func (d delegation) Error() string { return fmt.Sprintf("delegation of %d subtasks", len(d)) }

func (d delegation) Describe(r *wire.Report) { r.Outcome, r.Subtasks = wire.Delegated, d }

// pauseError is empty if the attempt only yields: its run is paused already, or its executor is draining or sick.
type pauseError string

func (p pauseError) Error() string {
	return "paused: " + cmp.Or(string(p), "it will carry on from its checkpoint")
}

func (p pauseError) Describe(r *wire.Report) { r.Outcome, r.Error = wire.Suspended, string(p) }

// Yield returns an error once the run is paused or the executor is draining or sick, and
// otherwise nil. A handler that has recorded all it has done should return that
// error rather than start something more. Permit calls it too. It makes no call of
// its own: it knows of a pause from the attempt's last call, or within a heartbeat.
func (t *Task[In]) Yield() error {
	if a := t.attempt; a != nil && (a.worker.ex.takesNothing() || a.paused.Load()) {
		return pauseError("")
	}
	return nil
}
