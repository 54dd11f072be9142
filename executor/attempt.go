package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// attempt is a claim, from the pull of its assignment to the acknowledgement of its report.
type attempt struct {
	worker   *worker
	claim    wire.Claim
	delivery *natsbus.Delivery // nil unless it came from the work queue
	state    taskstate.State
	ctx      context.Context
	stop     context.CancelCauseFunc
	paused   atomic.Bool // whether its run was paused, by the latest reply

	recording sync.Mutex // held until a Record is acknowledged, to keep them in order
	records   int
	// unconfirmed are the calls of records that have not been taken. A pointer, since a handler that is left behind may hold recording.
	unconfirmed atomic.Pointer[[]wire.Paid]

	reserving    sync.Mutex // likewise for permits that reserve
	reservations int
	mayOwe       atomic.Bool // it has had one

	// Guarded by the worker's mutex.
	granted bool
	logSent int64

	span   trace.Span // that the handler's own spans fall under
	report wire.Report
	next   *attempt // that its report claims
	passTo *role    // that gets its slot, if the claim was refused in favour of one
}

// run carries out a granted attempt and fills in its report. It returns false
// if the attempt was revoked, and so has nothing to report but what it has spent.
func (a *attempt) run(r *role, g wire.Grant) bool {
	a.state.SetSecrets(r.secrets)
	output, files, err := a.callWithTimeouts(r, g)

	a.report = wire.Report{Claim: a.claim, Outcome: wire.Succeeded, Backoff: nextBackoff(g), Log: a.state.Log(), Usage: a.state.Usage(), Files: files}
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
	if a.report.Awaits == wire.Outage {
		a.report.Backoff = outageDelay(g.Task.Deferrals)
	}
	a.report.Unconfirmed = a.unconfirmedCalls()
	if errors.Is(err, errRevoked) {
		a.report = wire.Report{Claim: a.claim, Outcome: wire.Released, Usage: a.report.Usage, Unconfirmed: a.report.Unconfirmed}
		return false
	}
	return true
}

// owes reports whether an attempt that was revoked has an account to settle.
func (a *attempt) owes() bool {
	return a.mayOwe.Load() || a.report.Usage != ledger.Usage{} || len(a.report.Unconfirmed) > 0
}

// call runs the handler. If the context ends first, its cause is the result,
// even when the handler never returns.
func (a *attempt) call(r *role, task *bus.Task) (json.RawMessage, wire.Files, error) {
	if task.Script != "" && !r.Scripts {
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
				_, _ = fmt.Fprintf(&a.state, "panic: %v\n%s", p, debug.Stack())
			}
		}()
		output, files, err = a.serveOrHandBack(trace.ContextWithSpan(a.ctx, a.span), r, task)
	}()
	if cause := a.awaitHandler(returned); cause != nil {
		return nil, wire.Files{}, cause
	}
	return output, files, err
}
