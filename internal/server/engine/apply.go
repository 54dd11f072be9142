package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// apply folds one event into the run. It decides nothing and evaluates nothing,
// so stored history means the same after the rules that wrote it have changed.
// An event that can't follow the state panics, which sets the run aside.
func (r *Run) apply(e *ledger.Event) {
	r.folded++
	if e.Type != ledger.ReportStale {
		r.usage = added(r.usage, e)
		r.countUsage(e)
	}
	if e.Step != "" {
		t := r.subject(e)
		r.applyToTask(t, e)
		t.row.folded(e)
		return
	}
	switch e.Type {
	case ledger.RunSubmitted:
		r.begin(e)
	case ledger.RunInherited:
		r.inherit(e)
	case ledger.WorkspacePinned:
		r.base = e.Data.Commit
	case ledger.CommitStored:
		r.bundles[e.Data.Commit], r.stored = e.Data.Bundle, append(r.stored, e.Data.Commit)
	case ledger.RunPaused:
		r.status, r.reason, r.cause = runs.Paused, e.Data.Reason, causeOf(e)
		r.nextCall = e.Data.Amount()
	case ledger.RunResumed:
		r.status, r.reason, r.local = runs.Running, "", e.Data.Local
		r.limits = runs.Limits{Tokens: cmp.Or(e.Data.Tokens, r.limits.Tokens), USD: cmp.Or(e.Data.USD, r.limits.USD)}
	case ledger.RunRestored:
		r.restore()
	case ledger.RunSucceeded:
		r.end(runs.Succeeded, e)
	case ledger.RunFailed:
		r.end(runs.Failed, e)
	case ledger.RunCancelled:
		r.end(runs.Cancelled, e)
	case ledger.RunCancelRequested:
		r.applyCancel(e)
	case ledger.SignalReceived:
		r.keepSignal(e)
	case ledger.SignalTaken:
		r.dropSignal(e)
	case ledger.KeyAwaited:
		r.hold = r.newHold(e, nil)
	case ledger.KeyTaken:
		r.hold.take()
	case ledger.RunSealed:
	default:
		panic(unknownEvent(e))
	}
}

// added returns a total with an event's usage. Taking dollars off again may round to just below zero.
func added(total ledger.Usage, e *ledger.Event) ledger.Usage {
	total = total.Plus(e.Data.Usage)
	total.USD = max(total.USD, 0)
	return total
}

func unknownEvent(e *ledger.Event) error {
	return fmt.Errorf("event %d is a %s, which this build of Rostrum doesn't know: upgrade it", e.Seq, e.Type)
}

// subject returns the task that an event is about.
func (r *Run) subject(e *ledger.Event) *task {
	w := r.row(e.Step)
	if w == nil {
		panic(fmt.Errorf("%s names step %q, which the run lacks", e.Type, e.Step))
	}
	t := &w.work
	if e.Review != "" {
		t = &w.reviews[slices.IndexFunc(w.def.Reviews, func(def *plan.Review) bool { return def.ID == e.Review })]
	}
	if e.Consult {
		return t.consult
	}
	return t
}

func (r *Run) begin(e *ledger.Event) {
	// Before any blob is read, so that a run which is set aside for a damaged one is not submitted again.
	r.lineage, r.key = e.Data.Parent, e.Data.Key
	r.title, r.labels, r.priority, r.trigger = e.Data.Title, e.Data.Labels, e.Data.Priority, e.Data.Trigger
	if r.key != "" {
		r.request = requestDigest(r.trigger, e.Data.Plan, e.Data.Inputs, r.labels, r.priority)
	}
	r.findShared()
	if r.plan == nil {
		r.plan = r.loadPlan(e.Data.Plan)
	}
	r.status, r.created, r.inputs = runs.Running, e.Time, e.Data.Inputs
	r.local, r.retryOf = e.Data.Local, e.Data.RetryOf
	r.children, r.questions, r.bundles = map[string]*task{}, map[int]*question{}, map[string]*ledger.Value{}
	if e.Data.Heads != nil {
		must(0, json.Unmarshal(r.load(e.Data.Heads), &r.given))
	}
	r.limits = runs.Limits{Tokens: r.plan.Limits.Tokens, USD: r.plan.Limits.USD}
	r.steps = make([]row, len(r.plan.Steps))
	for i, def := range r.plan.Steps {
		r.steps[i].init(r, def, def.ID, i)
	}
	r.rows, r.unended, r.frontier = len(r.steps), len(r.steps), r.plan.Graph().Frontier()
	for _, i := range r.frontier.Roots() {
		r.steps[i].makeReady()
	}
}

func (r *Run) end(status runs.Status, e *ledger.Event) {
	if r.status.Ended() || r.unended > 0 {
		panic(fmt.Errorf("%s, while the run is %s with %d steps to end", e.Type, r.status, r.unended))
	}
	r.status, r.ended, r.output, r.err, r.reason = status, e.Time, e.Data.Output, e.Data.Error, ""
	r.hold.touch()
}

var endings = map[ledger.Type]runs.Status{
	ledger.StepSucceeded: runs.Succeeded, ledger.StepFailed: runs.Failed, ledger.StepSkipped: runs.Skipped,
	ledger.StepBlocked: runs.Blocked, ledger.StepCancelled: runs.Cancelled,
}

func (r *Run) applyToTask(t *task, e *ledger.Event) {
	w := t.row
	switch {
	case e.Type == ledger.ReportStale:
		s := t.findSuperseded(e.Attempt)
		s.noted, s.reported = true, s.reported || e.Data.Kind == staleReport
		return
	case e.Type == ledger.UsageLate:
		t.applyLate(e)
		return
	case e.Type == ledger.MilestoneReached:
		return
	case w.stage == ended:
		panic(fmt.Errorf("%s for step %s, which has ended", e.Type, w.id))
	}
	if e.Type == ledger.StepTold {
		w.messages = append(w.messages, e.Data.Text)
		return
	}
	if e.Type == ledger.StepCancelled || e.Type == ledger.ChildEnded {
		r.nextCall = ledger.Amount{} // it may have been this step's
	}
	t.applyFiles(e)
	w.applyReuse(e)
	t.applyAuthor(e)
	w.usage = added(w.usage, e)
	if status, ok := endings[e.Type]; ok {
		w.end(status, e)
		return
	}
	if w.stage == ready {
		w.stage = working
	}
	switch e.Type {
	case ledger.StepUnchanged:
		t.schedule()
	case ledger.StepSleeping:
		t.park(sleeping, e)
	case ledger.SignalAwaited:
		t.listen(e)
	case ledger.KeyAwaited:
		t.park(awaitingKey, e)
		w.hold = r.newHold(e, w)
	case ledger.KeyTaken:
		w.hold.take()
		t.schedule()
	case ledger.StepExpanded:
		w.expand(e)
	case ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned:
		t.setState(queued)
	case ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted:
		t.start(e)
	case ledger.AttemptFailed:
		t.setState(idle)
		t.dropCheckpoints()
		t.revertFiles()
		t.retries.Spend()
		if t.asker == nil {
			w.err = e.Data.Error
		}
	case ledger.RetryScheduled:
		if t.deferral() == nil {
			t.setState(backingOff)
		}
		t.due, r.touched = e.Data.Due, append(r.touched, t)
	case ledger.AttemptLost:
		t.withdraw(true)
		if s := t.findSuperseded(e.Attempt); len(s.Reservations) > 0 {
			s.LostAt = e.Time
		}
		t.losses.Spend()
		t.schedule()
	case ledger.AttemptReleased:
		t.cutShort = t.cutShort || e.Data.Kind == event.SickBegun
		if e.Data.Due.IsZero() {
			t.schedule()
		} else {
			t.applyDeferral(e)
		}
	case ledger.StepProposed:
		w.propose(e.Data.Output)
	case ledger.ReviewApproved, ledger.ReviewRejected:
		t.dropCheckpoints()
		t.setState(idle)
		w.err = "" // or an earlier failure of the reviewer would be shown as the rework's
		w.startReviews(w.rounds.Record(t.review-1, e.Type == ledger.ReviewApproved, e.Data.Findings))
	case ledger.StepSentBack:
		w.rounds.SendBack()
		w.stage = working
		t.schedule()
	case ledger.QuestionAsked:
		t.openQuestion(e)
	case ledger.QuestionAnswered:
		t.closeQuestion(e)
	case ledger.UsageReserved:
		t.applyReservation(e)
	case ledger.ModelCalled, ledger.UsageReleased, ledger.ToolCalled, ledger.CheckpointSaved:
		t.applyRecord(e)
	case ledger.ConsultAnswered:
		t.setState(idle)
	case ledger.QuestionPassed:
		t.setState(idle)
		q := t.asker.question
		q.withRole, q.original, q.text = false, q.text, e.Data.Text
	case ledger.ChildStarted:
		t.awaitChild(e)
	case ledger.ChildEnded, ledger.ChildRefused:
		r.childSteps += e.Data.Count
		t.adopt(e.Data.Unsettled)
		if e.Type == ledger.ChildRefused {
			t.refused = append(t.refused, e.Data.Digest)
		}
		t.setState(idle)
		if e.Data.Results != nil {
			t.delegations = append(t.delegations, e.Data.Results)
			t.schedule()
		}
	default:
		panic(unknownEvent(e))
	}
}

func (t *task) start(e *ledger.Event) {
	if t.state != queued || e.Attempt != t.attempts+1 {
		panic(fmt.Errorf("attempt %d of step %s starts without its assignment", e.Attempt, t.row.id))
	}
	t.attempts, t.claim, t.executor, t.records, t.began = e.Attempt, e.Data.Claim, e.Executor, 0, e.Time
	t.setState(running)
	t.row.started = cmp.Or(t.row.started, e.Time)
}

func (w *row) end(status runs.Status, e *ledger.Event) {
	if status == runs.Succeeded && w.work.state == running {
		w.work.setState(idle) // its own report brought the output, so there is nothing to revoke
	}
	for _, t := range w.tasks() {
		t.withdraw(false)
		t.dropCheckpoints()
	}
	if status == runs.Succeeded {
		w.heads = w.work.committed()
	}
	ran := !w.started.IsZero() && w.fan == nil
	w.redone = w.redone || ran || w.needRedone()
	if w.parent != nil {
		w.parent.redone = w.parent.redone || w.redone
	}
	w.hold.touch()
	wasOpen := w.stage != unready
	w.stage, w.status, w.ended, w.output, w.err = ended, status, e.Time, e.Data.Output, e.Data.Error
	if w.unsuccessful() && w.err == "" {
		w.err = e.Data.Reason
	}
	r := w.run
	if w.parent == nil {
		if r.firstFailed == nil && w.unsuccessful() {
			r.firstFailed = w
		}
		r.unended--
		for _, i := range r.frontier.Done(w.step) {
			r.steps[i].makeReady()
		}
		return
	}
	f := w.parent.fan
	f.settled++
	if wasOpen {
		f.open--
	}
	if w.unsuccessful() {
		f.failed++
		if f.failed > w.def.Tolerate && r.firstFailed == nil {
			r.firstFailed = w.parent
		}
	}
	w.parent.startItems()
}
