package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// claim grants an assignment to the first executor that asks, and again to the
// same claim if it is repeated. Any other gets a grant with no task.
func (d *decision) claim(from wire.Sender, c wire.Claim) wire.Grant {
	t := d.task(c.Assignment.Task)
	if t == nil {
		return wire.Grant{}
	}
	repeated := t.holds(from, c)
	open := t.state == queued && d.status == runs.Running && c.Assignment.Attempt == t.attempts+1 && from.Role == t.role()
	if !repeated && (!open || !d.maySpend()) {
		return wire.Grant{}
	}
	g, err := d.grant(t, c.Assignment.Attempt)
	if err != nil {
		d.failTask(t, err.Error())
		return wire.Grant{}
	}
	if open {
		e := t.event(t.pick(ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted))
		e.Attempt, e.Executor, e.Data.Claim = c.Assignment.Attempt, from.Executor, c.Nonce
		e.Data.Digest = d.inputDigest(t.row, g.Task)
		d.emit(e)
		t.turnBegan = d.now
	}
	return g
}

// Result is a report that has been through Check.
type Result struct {
	wire.Report
	// LogJSON is the log as a JSON string, or nil if it is empty.
	LogJSON json.RawMessage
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
	case wire.Failed, wire.Released, wire.Suspended:
	default:
		err = fmt.Errorf("unknown outcome %.40q: upgrade the orchestrator", r.Outcome)
	}
	if usageErr := r.Usage.Check(); usageErr != nil {
		r.Usage, err = ledger.Usage{}, usageErr
	}
	if err != nil {
		r.Outcome, r.Error, r.Permanent = wire.Failed, err.Error(), errors.Is(err, jsonv.ErrTooLarge)
	}
	if r.Outcome != wire.Succeeded {
		r.Output = nil
	}
	result := Result{Report: r}
	if r.Log != "" {
		result.LogJSON = jsonv.Must(r.Log)
	}
	return result
}

// The kinds of report.stale.
const (
	staleReport    = "report"
	staleHeartbeat = "heartbeat"
)

// report ends the attempt that holds t's claim. A report from any other attempt
// changes only the audit trail, and a repeat of one that was taken, nothing.
func (d *decision) report(t *task, from wire.Sender, r Result) {
	if !t.holds(from, r.Claim) {
		if s := t.staleClaim(from, r.Claim); s != nil && !s.reported {
			d.recordStale(t, s, ledger.Data{Kind: staleReport, Usage: r.Usage})
		}
		return
	}
	e := t.event("")
	e.Data.Usage = r.Usage
	if r.LogJSON != nil {
		e.Data.Log = d.value(r.LogJSON)
	}
	if r.Outcome != wire.Failed {
		err := d.noteFiles(t, &e, r.Files)
		if r.Outcome == wire.Succeeded && d.hasWorkspace() && t.own() && r.Files.Commit == "" {
			err = errors.New("its executor named no commit for the workspace")
		}
		if err != nil {
			r.Outcome, r.Error = wire.Failed, err.Error()
		}
	}
	switch r.Outcome {
	case wire.Succeeded:
		if err := d.accept(t, e, r.Output); err != nil {
			e.Data.Output, r.Error = d.value(r.Output), err.Error()
			d.attemptFailed(t, e, r)
		}
	case wire.Asked:
		d.handlerAsks(t, e, r)
	case wire.Delegated:
		d.delegate(t, e, r.Subtasks)
	case wire.Suspended:
		e.Type, e.Data.Reason = ledger.AttemptReleased, cmp.Or(r.Error, "it stopped at a checkpoint, for a pause or a drain")
		if d.emit(e); r.Error != "" {
			d.halt(fmt.Sprintf("step %s: %s", t.row.id, r.Error))
		}
	case wire.Released:
		e.Type = ledger.AttemptReleased
		d.emit(e)
		// The attempt had begun, and may have had its effect.
		if t.own() && t.row.def.OnLost != plan.Retry {
			d.askToRepeat(t, "was stopped, because its executor was leaving")
		}
	case wire.Failed:
		d.attemptFailed(t, e, r)
	}
}

func (d *decision) handlerAsks(t *task, e ledger.Event, r Result) {
	switch {
	case r.Approval:
		d.ask(t, e, forApproval, r.Question)
	case t.asker != nil:
		d.pass(t, e, r.Question, "role "+t.role()+" passed it on")
	case t.row.questions.Left() == 0:
		r.Error = fmt.Sprintf("one question too many (questions.max is %d): %s", t.row.questions.Allowed, r.Question)
		r.Permanent = true
		d.attemptFailed(t, e, r)
	default:
		e.Data.Role = t.row.def.Questions.Role
		d.ask(t, e, byHandler, r.Question)
	}
}

func (t *task) staleClaim(from wire.Sender, c wire.Claim) *superseded {
	if s := t.findSuperseded(c.Assignment.Attempt); s != nil && s.claim == c.Nonce && s.executor == from.Executor {
		return s
	}
	return nil
}

func (d *decision) recordStale(t *task, s *superseded, data ledger.Data) {
	if d.status.Ended() {
		return // nothing follows the seal
	}
	data.Reason = "the attempt had been withdrawn"
	if s.lost {
		data.Reason = "the attempt had been given up as lost"
	}
	d.emit(ledger.Event{
		Type: ledger.ReportStale, Step: t.row.id, Review: t.reviewID(), Consult: t.asker != nil,
		Attempt: s.attempt, Executor: s.executor, Data: data,
	})
}

func (d *decision) attemptFailed(t *task, e ledger.Event, r Result) {
	if r.Error == "" {
		r.Error = "the handler failed, and gave no reason"
	}
	e.Type, e.Data.Error, e.Data.Permanent = ledger.AttemptFailed, r.Error, r.Permanent
	d.emit(e)
	if r.Permanent || t.retries.Overdrawn() {
		d.failTask(t, r.Error)
		return
	}
	e = t.event(ledger.RetryScheduled)
	// Events are stamped in whole microseconds, so with a finer due time the ledger would show the retry as early.
	e.Attempt, e.Data.Due = t.attempts+1, d.now.Add(max(0, r.Backoff)).Truncate(time.Microsecond)
	d.emit(e)
}

// lose gives up on a running attempt whose executor is gone.
func (d *decision) lose(t *task, why string) {
	e := t.event(ledger.AttemptLost)
	e.Data = ledger.Data{Reason: why, Log: d.logSoFar(t)}
	d.emit(e)
	policy := t.row.def.OnLost
	if !t.own() {
		policy = plan.Retry
	}
	switch {
	case policy == plan.Ask, t.inDoubt():
		d.askToRepeat(t, "was lost: "+why)
	case policy == plan.Fail:
		d.failTask(t, fmt.Sprintf("attempt %d was lost, and on_lost is fail: %s", t.attempts, why))
	case t.losses.Overdrawn():
		d.failTask(t, fmt.Sprintf("lost its executor %d times: %s", t.losses.Spent, why))
	}
}

func (d *decision) askToRepeat(t *task, happened string) {
	text := fmt.Sprintf("Attempt %d of %s %s. Some or all of its work may be done. Start it again?", t.attempts, t.row.id, happened)
	d.ask(t, t.event(""), afterLoss, text)
}

// maxLiveLog bounds the memory that each running attempt takes.
const maxLiveLog = 32 << 10

// hear takes in a heartbeat. Parts of the log may overlap, skip
// ahead or arrive out of order.
func (t *task) hear(b wire.Beat) {
	if t.live == nil {
		t.live = new(liveness)
	}
	t.live.status = clip(b.Status)
	l, fresh := t.live, b.LogEnd-t.live.end
	switch {
	case fresh <= 0:
		return
	case fresh > int64(len(b.Log)):
		l.text = b.Log
	default:
		l.text = append(l.text, b.Log[int64(len(b.Log))-fresh:]...)
	}
	l.text, l.end = l.text[max(0, len(l.text)-maxLiveLog):], b.LogEnd
}

func (d *decision) logSoFar(t *task) *ledger.Value {
	if t.live == nil || len(t.live.text) == 0 {
		return nil
	}
	return d.text(string(t.live.text))
}

// expire acts on a task whose time is up: its lease, its backoff, its question or its child.
func (d *decision) expire(t *task, lease time.Duration) {
	switch t.state {
	case running:
		d.lose(t, fmt.Sprintf("executor %s was silent for %s", t.executor, lease))
	case delegating:
		cause := "timed out after " + t.row.def.Timeout.String()
		d.stopChild(t, "", "its parent step "+cause)
		d.planFailed(t, cause)
	case backingOff:
		t.schedule()
	case asking:
		d.failTask(t, fmt.Sprintf("question %s expired: no answer within %s", t.question.id(), t.questionTimeout()))
	}
}
