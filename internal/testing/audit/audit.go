// Package audit checks a run's invariants from its plan and its ledger, a line
// at a time. It is for tests, and shares no code with the engine, so that a
// wrong rule there can't vouch for itself.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// Run is what the lines so far say of one run. Callers only read its fields.
type Run struct {
	Plan *plan.Plan
	// Seq and Hash are those of the last line.
	Seq  uint64
	Hash string
	Rows map[string]*Row
	// Tasks are named by TaskOf.
	Tasks map[string]*Task
	// Questions are the open ones, by id.
	Questions      map[string]ledger.Event
	Paused, Sealed bool
	// Parent is nil for a root.
	Parent   *ledger.Lineage
	Labels   map[string]string
	Priority int
	Signals  []*Signal
	// Holds are by step, and the run's own has no name.
	Holds map[string]*Hold

	reentered         map[string]bool // named as Holds are
	asked             map[string]bool
	cancelling, ended bool
	restored          bool
	outcome           string
	children          map[string]*link
	accounts          map[string]*account
	used              ledger.Usage // by its own attempts
	tokens            int64
	usd               float64
}

// Row is a step, or one item of a step.
type Row struct {
	Def *plan.Step
	// Ending is empty until the row has ended.
	Ending ledger.Type
	Output *ledger.Value
	// Candidate is the digest of the output that was last put up for review.
	Candidate string
	// Wait is nil until the row has begun to sleep, or to wait for a signal.
	Wait *Wait

	items              int
	begun              bool
	rounds, questions  int
	approvals          map[string]bool
	overruled, mustAsk bool
	// mayHaveRun holds from a restore until a person lets the row start.
	mayHaveRun bool
}

// Task is a row's own work, or one of its reviews.
type Task struct {
	Row    *Row
	Queued bool
	// Claim is the nonce of the attempt that is running, if any.
	Claim    string
	Executor string
	Attempts int
	// Records is the number of the latest attempt's last record.
	Records int

	failures int
	account  *account // of the latest attempt
	deferred bool
	released bool // its last event was usage.released
	setbacks
	refused     []string // digests of subtasks
	permanent   bool
	due         time.Time
	child       string // that it waits for
	collected   bool   // a child has ended a plan step's attempt, whose result comes next
	checkpoints []string
	inherited   int // checkpoints, when the latest attempt started
}

// New returns the audit of a run of p that has no lines yet.
func New(p *plan.Plan) *Run {
	a := &Run{
		Plan: p, Rows: map[string]*Row{}, Tasks: map[string]*Task{},
		Questions: map[string]ledger.Event{}, asked: map[string]bool{}, Holds: map[string]*Hold{}, reentered: map[string]bool{},
		children: map[string]*link{}, accounts: map[string]*account{}, tokens: p.Limits.Tokens, usd: p.Limits.USD,
	}
	for _, def := range p.Steps {
		a.Rows[def.ID] = &Row{Def: def}
	}
	return a
}

// TaskOf names the task that an event is about, such as audit[2]/critic. That
// of the role which is asked its question ends in a question mark.
func TaskOf(e ledger.Event) string {
	name := strings.TrimSuffix(e.Step+"/"+e.Review, "/")
	if e.Consult {
		name += "?"
	}
	return name
}

func (w *Row) accepted() bool {
	return w.Ending == ledger.StepSucceeded || w.Ending == ledger.StepSkipped
}

// Read takes the ledger's next line. After an error the audit is of no further use.
func (a *Run) Read(line []byte) (e ledger.Event, err error) {
	if err = json.Unmarshal(line, &e); err == nil {
		err = unless(e.Seq == a.Seq+1 && e.Prev == a.Hash, "it is not chained to the line before")
	}
	if err == nil {
		err = a.read(e)
	}
	a.Seq, a.Hash = a.Seq+1, ledger.Digest(line)
	if err != nil {
		return e, fmt.Errorf("run %s, line %d (%s %s): %w", e.Run, a.Seq, e.Type, TaskOf(e), err)
	}
	return e, nil
}

func (a *Run) read(e ledger.Event) error {
	if e.Type != ledger.ReportStale && e.Type != ledger.ChildEnded {
		a.used = a.used.Plus(e.Data.Usage)
	}
	switch {
	case a.Sealed || a.ended != (e.Type == ledger.RunSealed):
		return errors.New("the outcome and the seal are not the last two lines")
	case a.cancelling && !a.ended && e.Type != ledger.StepCancelled && e.Type != ledger.RunCancelled && e.Type != ledger.ChildEnded &&
		e.Type != ledger.RunRestored && e.Type != ledger.UsageLate:
		return errors.New("it follows a cancel")
	case e.Step == "":
		return a.readRun(e)
	}
	w := a.Rows[e.Step]
	if w == nil {
		return errors.New("there is no such step")
	}
	if a.Tasks[TaskOf(e)] == nil {
		a.Tasks[TaskOf(e)] = &Task{Row: w}
	}
	t := a.Tasks[TaskOf(e)]
	switch {
	case e.Type == ledger.ReportStale:
		return unless(e.Attempt < t.Attempts || t.Claim == "", "the valid claim was taken for stale")
	case e.Type == ledger.UsageLate:
		return errors.Join(a.readLate(e), unless(e.Data.Child != "" || e.Attempt < t.Attempts || t.Claim == "", "the valid claim was taken for stale"))
	case e.Type == ledger.MilestoneReached:
		return unless(w.Ending == ledger.StepSucceeded, "a milestone without a success")
	case w.Ending != "":
		return errors.New("the step has ended")
	case e.Type == ledger.StepTold:
		return nil
	}
	return errors.Join(a.checkTurn(w, e), a.checkKeyed(w, e), a.readStep(t, e), a.checkParallel())
}

// unless returns an error that names the breach, unless the rule holds.
func unless(holds bool, breach string) error {
	if holds {
		return nil
	}
	return errors.New(breach)
}

func (a *Run) readRun(e ledger.Event) error {
	switch e.Type {
	case ledger.RunSubmitted:
		a.Parent, a.Labels, a.Priority = e.Data.Parent, e.Data.Labels, e.Data.Priority
	case ledger.SignalReceived:
		return a.receive(e)
	case ledger.SignalTaken:
		return a.takeSignal(e)
	case ledger.KeyAwaited, ledger.KeyTaken:
		return a.readKey(e)
	case ledger.RunPaused:
		a.Paused = true
	case ledger.RunResumed:
		a.Paused = false
		a.tokens, a.usd = cmp.Or(e.Data.Tokens, a.tokens), cmp.Or(e.Data.USD, a.usd)
	case ledger.RunRestored:
		a.restored = true
		for id, w := range a.Rows {
			w.mayHaveRun = w.Def.OnLost == plan.Ask || w.Def.OnLost == plan.Fail
			if t := a.Tasks[id]; t != nil && w.mayHaveRun {
				t.Queued = false
			}
		}
	case ledger.RunCancelRequested:
		a.cancelling = true
	case ledger.RunSealed:
		a.Sealed = true
	case ledger.RunSucceeded, ledger.RunFailed, ledger.RunCancelled:
		a.ended, a.outcome = true, strings.TrimPrefix(string(e.Type), "run.")
		a.Holds[""].end(e)
		for id, w := range a.Rows {
			if w.Ending == "" || e.Type == ledger.RunSucceeded && id == w.Def.ID && !w.accepted() {
				return fmt.Errorf("the run ends while the outcome of %s is %q", id, w.Ending)
			}
		}
	}
	return nil
}

// checkTurn requires that nothing but a cancel touches a step before its needs have ended.
func (a *Run) checkTurn(w *Row, e ledger.Event) error {
	if e.Type == ledger.StepCancelled {
		return nil
	}
	w.begun = true
	step, _ := a.Plan.Index(w.Def.ID)
	blocked := false
	for _, i := range a.Plan.Graph().Needs(step) {
		need := a.Rows[a.Plan.Steps[i].ID]
		if need.Ending == "" {
			return fmt.Errorf("its need %s has not ended", need.Def.ID)
		}
		blocked = blocked || !need.accepted() && !w.Def.Always
	}
	return unless(blocked == (e.Type == ledger.StepBlocked), "a step is blocked if and only if a need was not accepted")
}

func (a *Run) checkParallel() error {
	active, open := 0, map[*plan.Step]int{}
	for _, t := range a.Tasks {
		if t.Queued || t.Claim != "" {
			active++
		}
	}
	for id, w := range a.Rows {
		if id != w.Def.ID && w.begun && w.Ending == "" {
			open[w.Def]++
			if w.Def.Parallel > 0 && open[w.Def] > w.Def.Parallel {
				return errors.New("too many items at once")
			}
		}
	}
	if a.Parent != nil && a.Parent.Parallel > 0 && active > a.Parent.Parallel {
		return errors.New("more tasks at once than its parent allows")
	}
	return unless(a.Plan.Limits.Parallel == 0 || active <= a.Plan.Limits.Parallel, "too many tasks at once")
}

func (a *Run) readStep(t *Task, e ledger.Event) error {
	w := t.Row
	switch e.Type {
	case ledger.StepExpanded:
		w.items = e.Data.Count
		for i := range w.items {
			a.Rows[fmt.Sprintf("%s[%d]", e.Step, i)] = &Row{Def: w.Def, mayHaveRun: w.mayHaveRun}
		}
	case ledger.StepAssigned, ledger.ReviewAssigned, ledger.StepStarted, ledger.ReviewStarted:
		return a.start(t, e)
	case ledger.ConsultAssigned, ledger.ConsultStarted, ledger.ConsultAnswered, ledger.QuestionPassed:
		return a.readConsult(t, e)
	case ledger.UsageReserved:
		return errors.Join(t.reserve(e), unless(!a.Paused, "the run is paused"))
	case ledger.ModelCalled, ledger.UsageReleased, ledger.ToolCalled, ledger.CheckpointSaved:
		return t.record(e)
	case ledger.ChildStarted, ledger.ChildEnded, ledger.ChildRefused:
		return a.readChild(t, e)
	case ledger.RetryScheduled:
		early := e.Actor != "" && !t.deferred
		t.due = e.Data.Due
		return unless(!early, "a person brings forward what is no wait for a provider")
	case ledger.AttemptFailed:
		t.failures++
		t.permanent, t.checkpoints = e.Data.Permanent, nil
		return t.stop(e)
	case ledger.AttemptLost, ledger.AttemptReleased:
		return t.giveUp(e)
	case ledger.StepProposed:
		w.rounds++
		w.Candidate, w.approvals = e.Data.Output.Digest(), map[string]bool{}
		return errors.Join(t.deliver(e), unless(w.rounds <= w.Def.MaxReworks+1 && e.Round == w.rounds, "a round too many"))
	case ledger.ReviewApproved, ledger.ReviewRejected:
		_, again := w.approvals[e.Review]
		w.approvals[e.Review] = e.Type == ledger.ReviewApproved
		return errors.Join(t.deliver(e), unless(!again && e.Data.Digest == w.Candidate, "not the one verdict on the candidate"))
	case ledger.QuestionAsked:
		return a.ask(t, e)
	case ledger.QuestionAnswered:
		return a.answer(w, e)
	case ledger.StepSleeping, ledger.SignalAwaited:
		return w.beginWait(e)
	case ledger.KeyAwaited, ledger.KeyTaken:
		return a.readKey(e)
	case ledger.StepSucceeded:
		return errors.Join(a.checkSuccess(t, e), a.end(w, e))
	case ledger.StepFailed:
		return errors.Join(w.endWait(e), a.end(w, e))
	case ledger.StepSkipped, ledger.StepBlocked, ledger.StepCancelled:
		return a.end(w, e)
	}
	return nil
}

func (a *Run) start(t *Task, e ledger.Event) error {
	w, starts := t.Row, e.Data.Claim != ""
	retries, policy := w.Def.Retries, w.Def.OnLost
	if e.Consult {
		retries, policy = 0, plan.Fail
	} else if i := slices.IndexFunc(w.Def.Reviews, func(r *plan.Review) bool { return r.ID == e.Review }); i >= 0 {
		retries, policy = w.Def.Reviews[i].Retries, plan.Retry
		if slices.ContainsFunc(w.Def.Reviews[i].Needs, func(id string) bool { return !w.approvals[id] }) {
			return errors.New("a review that it needs has not approved")
		}
	}
	err := errors.Join(
		unless(!a.Paused, "the run is paused"),
		unless(t.child == "", "it is waiting for a child"),
		unless(e.Data.Role == "" || a.allows(e.Data.Role), "allow_roles doesn't have its role"),
		unless(t.Claim == "" && t.Queued == starts && e.Attempt == t.Attempts+1, "not the one next attempt"),
		unless(t.failures <= retries && !t.permanent, "no retry is left"),
		unless(policy != plan.Retry || t.losses < 3, "a third loss must fail the step"),
		unless(!t.refusedTooOften(), "it has been refused too many delegations"),
		unless(!e.Time.Before(t.due), "the retry is early"),
		unless(!w.mustAsk, "no person has decided that it may start again"),
		unless(!w.mayHaveRun || e.Review != "" || e.Consult, "it may have run since the backup, and no person has decided that it may start"),
	)
	t.Queued, t.deferred = !starts, false
	if starts {
		t.Attempts, t.Claim, t.Records, t.inherited = e.Attempt, e.Data.Claim, 0, len(t.checkpoints)
		t.Executor, t.account = e.Executor, &account{open: map[int]ledger.Amount{}}
		a.accounts[accountKey(e)] = t.account
	}
	return err
}

func (t *Task) stop(e ledger.Event) error {
	valid := (t.Claim != "" || t.collected) && e.Attempt == t.Attempts
	var err error
	if t.Claim != "" {
		err = t.account.close(e)
	}
	t.Claim, t.collected = "", false
	return errors.Join(err, unless(valid, "the attempt is not running"))
}

// deliver takes a result, which comes from a person or else from the valid claim.
func (t *Task) deliver(e ledger.Event) error {
	t.checkpoints = nil
	if e.Actor != "" {
		return nil
	}
	return t.stop(e)
}

func (a *Run) ask(t *Task, e ledger.Event) error {
	if a.asked[e.Data.Question] {
		return errors.New("the question's id has been used")
	}
	a.asked[e.Data.Question], a.Questions[e.Data.Question] = true, e
	if e.Data.Reason == "restored" {
		return unless(t.Row.mayHaveRun && t.Claim == "", "nothing is in doubt, or its attempt is still running")
	}
	if e.Data.Reason == "approval" {
		return t.stop(e)
	}
	if e.Data.Reason != "handler" {
		return nil
	}
	t.Row.questions++
	return errors.Join(t.stop(e), unless(t.Row.questions <= t.Row.Def.Questions.Max, "a question too many"))
}

func (a *Run) answer(w *Row, e ledger.Event) error {
	q, open := a.Questions[e.Data.Question]
	if !open || TaskOf(q) != TaskOf(e) || e.Actor == "" {
		return errors.New("not a person's answer to an open question of this task")
	}
	delete(a.Questions, e.Data.Question)
	if err := a.endConsult(TaskOf(e) + "?"); err != nil {
		return err
	}
	approved := q.Data.Kind == "approval" && string(e.Data.Answer.JSON) == "true"
	if approved && (q.Data.Reason == "lost" || q.Data.Reason == "restored") {
		w.mustAsk, w.mayHaveRun = false, false
	}
	w.overruled = approved && q.Data.Reason == "rejected"
	judges := q.Data.Reason == "rejected" || q.Data.Reason == "plan" && q.Review != ""
	return errors.Join(
		unless(!judges || e.Data.Digest == w.Candidate, "the decision doesn't name the candidate"),
		unless(q.Data.Due.IsZero() || !e.Time.After(q.Data.Due), "the question had expired"),
	)
}

func (a *Run) checkSuccess(t *Task, e ledger.Event) error {
	w := t.Row
	switch {
	case w.Def.ForEach != nil && e.Step == w.Def.ID:
		failed := 0
		for i := range w.items {
			if !a.Rows[fmt.Sprintf("%s[%d]", e.Step, i)].accepted() {
				failed++
			}
		}
		return unless(failed <= w.Def.Tolerate, "more items failed than it tolerates")
	case w.waits():
		return w.endWait(e)
	case len(w.Def.Reviews) == 0:
		return t.deliver(e)
	}
	unanimous := !slices.ContainsFunc(w.Def.Reviews, func(r *plan.Review) bool { return !w.approvals[r.ID] })
	return unless((unanimous || w.overruled) && e.Data.Output.Digest() == w.Candidate, "this output was not approved")
}

func (a *Run) end(w *Row, e ledger.Event) error {
	w.Ending, w.Output = e.Type, e.Data.Output
	a.Holds[e.Step].end(e)
	for _, t := range a.Tasks {
		if t.Row == w && t.child != "" {
			return errors.New("the step ends before its child")
		}
		if t.Row == w {
			t.Queued, t.Claim = false, ""
		}
	}
	for id, q := range a.Questions {
		if q.Step == e.Step {
			delete(a.Questions, id)
		}
	}
	for i := range w.items {
		if a.Rows[fmt.Sprintf("%s[%d]", e.Step, i)].Ending == "" {
			return errors.New("the step ends before its items")
		}
	}
	return nil
}
