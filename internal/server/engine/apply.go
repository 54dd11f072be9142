package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// apply folds one event into the run. It decides nothing and evaluates nothing,
// so stored history means the same after the rules that wrote it have changed.
// An event that can't follow the state panics, which sets the run aside.
func (r *Run) apply(e *ledger.Event) {
	if e.Type != ledger.ReportStale {
		r.usage = r.usage.Plus(e.Data.Usage)
	}
	if e.Step != "" {
		r.applyToTask(r.subject(e), e)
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
		r.keepCommit(e)
	case ledger.RunPaused:
		r.status, r.reason, r.cause = runs.Paused, e.Data.Reason, causeOf(e)
	case ledger.RunResumed:
		r.status, r.reason, r.local = runs.Running, "", e.Data.Local
		r.spending = Spending{cmp.Or(e.Data.Tokens, r.spending.Tokens), cmp.Or(e.Data.USD, r.spending.USD)}
	case ledger.RunRestored:
		r.restore()
	case ledger.RunSucceeded:
		r.end(runs.Succeeded, e)
	case ledger.RunFailed:
		r.end(runs.Failed, e)
	case ledger.RunCancelled:
		r.end(runs.Cancelled, e)
	case ledger.RunCancelRequested, ledger.RunSealed:
	default:
		panic(unknownEvent(e))
	}
}

func unknownEvent(e *ledger.Event) error {
	return fmt.Errorf("event %d is a %s, which this build of Rostrum doesn't know: upgrade it", e.Seq, e.Type)
}

func (r *Run) subject(e *ledger.Event) *task {
	w := r.row(e.Step)
	if w == nil {
		panic(fmt.Errorf("%s names step %q, which the run lacks", e.Type, e.Step))
	}
	t := &w.work
	if e.Review != "" {
		t = &w.judgement.tasks[slices.IndexFunc(w.def.Reviews, func(def *plan.Review) bool { return def.ID == e.Review })]
	}
	if e.Consult {
		return t.consult
	}
	return t
}

func (r *Run) begin(e *ledger.Event) {
	if r.plan == nil {
		r.plan = must(plan.LoadShared(r.load(e.Data.Plan)))
	}
	r.status, r.created, r.inputs = runs.Running, e.Time, e.Data.Inputs
	r.key, r.local, r.lineage = e.Data.Key, e.Data.Local, e.Data.Parent
	if r.retryOf = e.Data.RetryOf; e.Data.Heads != nil {
		must(0, json.Unmarshal(r.load(e.Data.Heads), &r.given))
	}
	r.spending = Spending{r.plan.Limits.Tokens, r.plan.Limits.USD}
	if r.key != "" {
		r.request = RequestDigest(e.Data.Plan, e.Data.Inputs)
	}
	r.steps = make([]row, len(r.plan.Steps))
	for i, def := range r.plan.Steps {
		r.steps[i].init(r, def, def.ID, i)
	}
	r.rows, r.unended, r.frontier = len(r.steps), len(r.steps), r.plan.Graph().Frontier()
	for _, i := range r.frontier.Roots() {
		r.steps[i].wake()
	}
}

// RequestDigest identifies a plan with its inputs, to tell a repeated submission
// from the misuse of its key.
func RequestDigest(storedPlan, inputs *ledger.Value) string {
	return ledger.Digest([]byte(storedPlan.Digest() + inputs.Digest()))
}

func (r *Run) end(status runs.Status, e *ledger.Event) {
	if r.status.Ended() || r.unended > 0 {
		panic(fmt.Errorf("%s, while the run is %s with %d steps to end", e.Type, r.status, r.unended))
	}
	r.status, r.ended, r.output, r.err, r.reason = status, e.Time, e.Data.Output, e.Data.Error, ""
}

func (w *row) init(r *Run, def *plan.Step, id string, step int) {
	*w = row{run: r, def: def, id: id, step: step, questions: ledger.Budget{Allowed: def.Questions.Max}}
	w.work = newTask(w, 0, def.Retries)
}

func newTask(w *row, review, retries int) task {
	return task{row: w, review: review, retries: ledger.Budget{Allowed: retries}, losses: ledger.Budget{Allowed: toleratedLosses}}
}

// wake puts a row whose time has come on the agenda, unless it was cancelled before.
func (w *row) wake() {
	if w.stage == unready {
		w.stage = ready
		w.work.become(listed)
	}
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
		s.beating, s.reported = true, s.reported || e.Data.Kind == staleReport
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
	t.followFiles(e)
	w.followPrecedent(e)
	t.followAuthor(e)
	w.usage = w.usage.Plus(e.Data.Usage)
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
	case ledger.StepExpanded:
		w.expand(e)
	case ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned:
		t.become(queued)
	case ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted:
		t.start(e)
	case ledger.AttemptFailed:
		t.become(idle)
		t.startAfresh()
		t.revertFiles()
		if t.retries.Spend(); t.asker == nil {
			w.err = e.Data.Error
		}
	case ledger.RetryScheduled:
		t.become(backingOff)
		t.due = e.Data.Due
	case ledger.AttemptLost:
		t.withdraw(true)
		t.losses.Spend()
		t.schedule()
	case ledger.AttemptReleased:
		t.schedule()
	case ledger.StepProposed:
		w.propose(e.Data.Output)
	case ledger.ReviewApproved, ledger.ReviewRejected:
		t.startAfresh()
		t.become(idle)
		w.err = "" // a reviewer's crash must not pass for the error of the rework
		w.judgement.rejected[t.review-1] = e.Data.Findings
		if e.Type == ledger.ReviewApproved {
			w.judgement.rejected[t.review-1] = nil
		}
		w.judgement.round.Record(t.review-1, e.Type == ledger.ReviewApproved)
		w.startReviews()
	case ledger.StepSentBack:
		j := w.judgement
		j.reworks.Spend()
		w.stage, j.previous, j.feedback = working, j.candidate, j.rejected
		t.schedule()
	case ledger.QuestionAsked:
		t.openQuestion(e)
	case ledger.QuestionAnswered:
		t.closeQuestion(e)
	case ledger.ModelCalled, ledger.ToolCalled, ledger.CheckpointSaved:
		t.noteRecord(e)
	case ledger.ConsultAnswered:
		t.become(idle)
	case ledger.QuestionPassed:
		t.become(idle)
		t.asker.question.withRole, t.asker.question.text = false, e.Data.Text
	case ledger.ChildStarted:
		t.awaitChild(e)
	case ledger.ChildEnded, ledger.ChildRefused:
		r.inherited += e.Data.Count
		if t.become(idle); e.Data.Results != nil {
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
	t.become(running)
	if t.row.started.IsZero() {
		t.row.started = e.Time
	}
}

func (w *row) expand(e *ledger.Event) {
	w.work.become(idle)
	w.stage, w.started = expanded, e.Time
	w.fan = &fan{list: e.Data.Items, rows: make([]row, e.Data.Count)}
	for i := range w.fan.rows {
		item := &w.fan.rows[i]
		item.init(w.run, w.def, w.id+"["+strconv.Itoa(i)+"]", w.step)
		item.item, item.parent, item.inDoubt = i+1, w, w.inDoubt
	}
	w.run.rows += e.Data.Count
	w.feed()
}

// feed gives items their turn while there is room, and puts the step back on
// the agenda once all have ended.
func (w *row) feed() {
	f := w.fan
	for ; f.next < len(f.rows) && (w.def.Parallel == 0 || f.open < w.def.Parallel); f.next++ {
		if item := &f.rows[f.next]; item.stage == unready {
			f.open++
			item.wake()
		}
	}
	if f.settled == len(f.rows) {
		w.work.become(listed)
	}
}

func (w *row) propose(output *ledger.Value) {
	w.work.startAfresh()
	w.proposed = w.work.made()
	w.work.become(idle)
	defs := w.def.Reviews
	if w.judgement == nil {
		w.judgement = &judgement{tasks: make([]task, len(defs)), reworks: ledger.Budget{Allowed: w.def.MaxReworks}}
		for i, def := range defs {
			w.judgement.tasks[i] = newTask(w, i+1, def.Retries)
		}
	}
	j := w.judgement
	w.stage, w.err = reviewing, ""
	j.candidate, j.rejected, j.round = output, make([]*ledger.Value, len(defs)), reviews.NewRound(w.def.ReviewNeeds())
	w.startReviews()
}

func (w *row) startReviews() {
	j := w.judgement
	for i, ok := j.round.Next(); ok; i, ok = j.round.Next() {
		j.round.Start(i)
		j.tasks[i].schedule()
	}
}

func (w *row) end(status runs.Status, e *ledger.Event) {
	if status == runs.Succeeded && w.work.state == running {
		w.work.become(idle) // its own report brought the output, so there is nothing to revoke
	}
	for _, t := range w.tasks() {
		t.withdraw(false)
		t.startAfresh()
	}
	if status == runs.Succeeded {
		w.heads = w.work.made()
	}
	if w.redone = w.redone || !w.started.IsZero() && w.fan == nil || w.needRedone(); w.parent != nil {
		w.parent.redone = w.parent.redone || w.redone
	}
	hadTurn := w.stage != unready
	w.stage, w.status, w.ended, w.output, w.err = ended, status, e.Time, e.Data.Output, e.Data.Error
	if w.lost() && w.err == "" {
		w.err = e.Data.Reason
	}
	r := w.run
	if w.parent == nil {
		if r.culprit == nil && w.lost() {
			r.culprit = w
		}
		r.unended--
		for _, i := range r.frontier.Done(w.step) {
			r.steps[i].wake()
		}
		return
	}
	f := w.parent.fan
	if f.settled++; hadTurn {
		f.open--
	}
	if w.lost() {
		if f.failed++; f.failed > w.def.Tolerate && r.culprit == nil {
			r.culprit = w.parent
		}
	}
	w.parent.feed()
}
