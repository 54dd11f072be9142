package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/taskstate"
)

// sickError ends an attempt that its executor is in no state to carry out.
type sickError struct {
	fault string
	begun bool // something of the task may have run
}

func (e sickError) Error() string { return e.fault }

// serveOrHandBack is serve, but an error that is the executor's own fault becomes a sickError.
func (a *attempt) serveOrHandBack(ctx context.Context, r *role, given *bus.Task) (json.RawMessage, wire.Files, error) {
	ex := a.worker.ex
	a.state.OnError = func(err error) { a.executorAtFault(ctx, r, given, err) }
	for tries := 1; ; tries++ {
		if !ex.fitFor(ctx, r) {
			return nil, wire.Files{}, a.handBack()
		}
		task := *given
		output, files, err := r.serve(ctx, &task, a)
		if err == nil || ctx.Err() != nil || taskstate.Suspends(err) {
			return output, files, err
		}
		// By now the attempt's own files and processes are gone, so what it used up itself is free again.
		if a.executorAtFault(ctx, r, given, err) {
			return nil, wire.Files{}, a.handBack()
		}
		// A shortage may have passed before the check. One that this task meets every time is its own.
		passing := scarce(err) && tries < 6 || full(err) && tries < 2
		if a.state.Begun() || !passing || !sleep.For(ctx, 25*time.Millisecond<<tries) {
			return output, files, err
		}
	}
}

func (a *attempt) handBack() error {
	return sickError{cmp.Or(a.worker.ex.Fault(), "it was sick for a moment"), a.state.Begun()}
}

// executorAtFault checks whatever could have caused err. Once the task has begun, that is only
// for an error of the system's: a script's exit status or a model's reply is the task's own.
func (a *attempt) executorAtFault(ctx context.Context, r *role, task *bus.Task, err error) bool {
	ex, needs := a.worker.ex, r.Needs&^taskstate.Processes
	if a.state.Begun() && !scarce(err) && !full(err) && !unusable(err) {
		return false
	}
	if r.Needs == 0 && a.state.Begun() {
		if full(err) {
			return false // it may be what filled the disk, and would fill the next executor's too
		}
		needs = ex.health.had
	}
	if scarce(err) {
		needs |= taskstate.Processes
	}
	if task.Workspace != nil {
		needs |= taskstate.WorkspaceCache
	}
	return ex.examine(ctx, needs)
}
