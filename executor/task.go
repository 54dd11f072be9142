package executor

import (
	"fmt"
	"io"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// Task is one attempt at a step or a review, with the step's input decoded.
// Its methods are safe for concurrent use.
type Task[In any] struct {
	bus.Task
	Input In `json:"input,omitzero"`

	attempt *attempt // nil if the task was made by hand
}

// Log returns the attempt's log. Writing to it counts as progress.
func (t *Task[In]) Log() io.Writer {
	if t.attempt == nil {
		return io.Discard
	}
	return &t.attempt.state // taskstate.Of relies on this type
}

// Logf writes a line to the attempt's log.
func (t *Task[In]) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(t.Log(), format+"\n", args...)
}

// Progress restarts the step's idle timeout.
func (t *Task[In]) Progress() { _, _ = t.Log().Write(nil) }

// SetStatus says in a line what the attempt is doing or waiting for. People see
// it while the attempt runs; the ledger doesn't keep it. Empty text clears it.
func (t *Task[In]) SetStatus(text string) { taskstate.Of(t).SetStatus(text) }

// AddUsage adds to the usage that is reported when the attempt ends, however it
// does. Record, unlike this, counts at once and survives a crash.
func (t *Task[In]) AddUsage(u ledger.Usage) { taskstate.Of(t).AddUsage(u) }
