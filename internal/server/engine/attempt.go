package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// claim grants an assignment to the first executor that asks, and again to the
// same claim if it is repeated. Any other gets a grant with no task. So does one
// whose task must first be evaluated by a Job, after which it is offered again.
func (d *decision) claim(from wire.Sender, c wire.Claim) wire.Grant {
	t := d.task(c.Assignment.Task)
	if t == nil {
		return wire.Grant{}
	}
	if d.halted() {
		d.unlessHalted(t)
		d.held = true
		return wire.Grant{}
	}
	repeated := t.holds(from, c)
	open := t.state == queued && d.status == runs.Running && c.Assignment.Attempt == t.attempts+1 && from.Role == t.role()
	if !repeated && (!open || !d.maySpend()) {
		return wire.Grant{}
	}
	var planned evaluated
	var err error
	if open || t.jobs[forGrant] != nil {
		planned, err = compute(d, &t.jobs, forGrant, d.evaluation(t))
	} else {
		planned, err = d.evaluation(t)(nil) // the attempt has started, so its claim can't be refused
	}
	if d.failed(t, "", err) {
		d.held = d.held || errors.Is(err, errPostponed)
		return wire.Grant{}
	}
	g := d.grant(t, c.Assignment.Attempt, planned.task)
	if open {
		d.emit(event.Started(t.next(from.Executor), c.Nonce, planned.digest))
		t.turnBegan = d.now
	}
	return g
}

// Result is a report that has been through Check.
type Result struct {
	wire.Report
	// LogJSON is the log as a JSON string, or nil if it is empty.
	LogJSON json.RawMessage

	subtasksDigest string
	output, log    *ledger.Value

	prepared bool
	misfit   error    // of the output, or of the subtasks
	child    newChild // that would run the subtasks
}

// Terms are all that Prepare needs to know of a task.
type Terms struct {
	// Root is that of the task's run.
	Root   string
	schema *plan.Schema
	goal   string
}

// Terms returns nil unless the claim is valid.
func (e *Engine) Terms(from wire.Sender, c wire.Claim) *Terms {
	if t := e.attempt(c); t != nil && t.holds(from, c) {
		return t.terms()
	}
	return nil
}

func (t *task) terms() *Terms {
	terms := &Terms{Root: t.row.run.Root(), goal: t.row.run.plan.Description}
	if t.own() {
		terms.schema = t.row.def.Output
	}
	return terms
}

// Prepare checks the output, or plans the subtasks, which needs no lock. Otherwise Report does that.
// If m stops it, it may be called again.
func (r *Result) Prepare(m *cost.Meter, terms *Terms) {
	if terms == nil || r.prepared {
		return
	}
	if r.Outcome == wire.Succeeded {
		r.misfit = checkOutput(m, terms.schema, plan.NewValue(r.Output))
	}
	if r.Outcome == wire.Delegated {
		r.child, r.misfit = delegation(terms.goal, r.Subtasks)
	}
	r.prepared = true
}

// Check does the work on a report that needs no state, and so no lock. A report
// that is unfit in itself becomes the report of a failure.
func Check(r wire.Report) Result {
	var err error
	switch r.Outcome {
	case wire.Succeeded:
		if r.Output, err = jsonv.Clean(r.Output); err != nil {
			err = fmt.Errorf("the output is %w", err)
		}
	case wire.Asked:
		if strings.TrimSpace(r.Question) == "" {
			err = errors.New("the handler asked an empty question")
		}
	case wire.Delegated:
		if len(r.Subtasks) == 0 {
			err = errors.New("the handler delegated no subtasks")
		}
	case wire.Deferred:
		if !slices.Contains([]wire.Awaited{wire.Outage, wire.Reset, wire.Room}, r.Awaits) {
			err = fmt.Errorf("unknown wait %.40q: upgrade the orchestrator", r.Awaits)
		}
	case wire.Failed, wire.Released, wire.Suspended, wire.Sick, wire.Lost:
	default:
		err = fmt.Errorf("unknown outcome %.40q: upgrade the orchestrator", r.Outcome)
	}
	if usageErr := r.Usage.Check(); usageErr != nil {
		r.Usage, err = ledger.Usage{}, usageErr
	}
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), func(p wire.Paid) bool { return p.Model != nil && p.Model.Usage.Check() != nil })
	if err != nil {
		r.Outcome, r.Error, r.Permanent = wire.Failed, err.Error(), errors.Is(err, jsonv.ErrTooLarge)
	}
	if r.Outcome != wire.Succeeded {
		r.Output = nil
	}
	result := Result{Report: r}
	if r.Outcome == wire.Delegated {
		result.subtasksDigest = ledger.Digest(fmt.Appendf(nil, "%q", r.Subtasks))
	}
	if r.Log != "" {
		result.LogJSON = jsonv.Must(r.Log)
		result.log = ledger.NewValue(result.LogJSON)
	}
	if r.Output != nil {
		result.output = ledger.NewValue(r.Output)
	}
	return result
}

// report ends the attempt that holds t's claim. A report from any other attempt
// changes only the audit trail and what has been spent, and a repeat of one that was taken, nothing.
func (d *decision) report(t *task, from wire.Sender, r Result) {
	if !t.holds(from, r.Claim) {
		d.lateReport(t.staleClaim(from, r.Claim), r.Report)
		return
	}
	for _, p := range r.Unconfirmed {
		_ = d.record(t, p.Record()) // only a checkpoint can be refused
	}
	end := event.Report{Task: t.latest(), Usage: r.Usage}
	if r.LogJSON != nil {
		end.Log = d.hold(r.log, r.LogJSON)
	}
	if r.Outcome != wire.Failed {
		var err error
		end.Files, err = d.checkFiles(t, r.Files)
		if r.Outcome == wire.Succeeded && d.hasWorkspace() && t.own() && r.Files.Commit == "" {
			err = errors.New("its executor named no commit for the workspace")
		}
		if err != nil {
			r.Outcome, r.Error = wire.Failed, err.Error()
		}
	}
	if !r.prepared {
		r.Prepare(nil, t.terms())
	}
	switch r.Outcome {
	case wire.Succeeded:
		err := r.misfit
		if err == nil && t.own() && r.output.IsBlob() {
			d.acceptOutput(t.row, end, d.hold(r.output, r.Output))
		} else if err == nil {
			err = d.accept(t, end, r.Output)
		}
		if err != nil {
			d.attemptFailed(t, end, failure{cause: err.Error(), permanent: r.Permanent, backoff: r.Backoff, output: d.hold(r.output, r.Output)})
		}
	case wire.Asked:
		d.handlerAsks(t, end, r)
	case wire.Delegated:
		d.delegate(t, end, r)
	case wire.Suspended:
		if reason := cmp.Or(r.Error, "it stopped at a checkpoint, for a pause or a drain"); !d.askIfMidway(t, end, r, reason) {
			d.emit(event.AttemptReleased(end, reason))
		}
		if r.Error != "" {
			d.pauseRoot(fmt.Sprintf("step %s: %s", t.row.id, r.Error), ledger.Amount{})
		}
	case wire.Deferred:
		d.deferTask(t, end, r)
	case wire.Released:
		d.emit(event.AttemptReleased(end, ""))
		// The attempt had begun, and may have had its effect.
		if t.onLost() != plan.Retry {
			d.askToRepeat(t, "was stopped, because its executor was leaving")
		}
	case wire.Sick:
		d.handBack(t, end, r)
	case wire.Lost:
		d.lose(t, clip(cmp.Or(r.Error, "its executor gave no reason")), end.Log)
		d.lateReport(t.staleClaim(from, r.Claim), r.Report)
	case wire.Failed:
		cause := cmp.Or(r.Error, "the handler failed, and gave no reason")
		d.attemptFailed(t, end, failure{cause: cause, permanent: r.Permanent, backoff: r.Backoff})
	}
}
