package engine

import (
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Fact is an event, with what an observer would otherwise need the run's state to know.
type Fact struct {
	*ledger.Event
	// Root and Name are the run's. Parent is nil for a root.
	Root, Name string
	Parent     *ledger.Lineage
	// Role is that of the task which the event is about, if any.
	Role string
	// Began and Usage are the run's, if the event ends it.
	Began time.Time
	Usage ledger.Usage
	// Attempts are those that the event ends.
	Attempts []EndedAttempt
}

// EndedAttempt is an attempt that no longer holds its claim.
type EndedAttempt struct {
	Review, Role, Executor, Claim string
	Consult                       bool
	Number, Round                 int
	Began                         time.Time
	Outcome                       string

	task *task
}

// attemptOutcomes says how an event ends its own attempt. Any other that it ends is cancelled.
var attemptOutcomes = map[ledger.Type]string{
	ledger.StepSucceeded: "succeeded", ledger.StepProposed: "succeeded", ledger.ReviewApproved: "succeeded",
	ledger.ReviewRejected: "succeeded", ledger.ConsultAnswered: "succeeded",
	ledger.AttemptFailed: "failed", ledger.AttemptLost: "lost", ledger.AttemptReleased: "released",
	ledger.QuestionAsked: "asked", ledger.QuestionPassed: "asked", ledger.ChildStarted: "delegated", ledger.ChildRefused: "delegated",
}

// applyObserved applies e, and keeps a Fact of it for the batch.
func (d *decision) applyObserved(e *ledger.Event) {
	switch e.Type {
	case ledger.StepAssigned, ledger.StepStarted, ledger.ReviewAssigned, ledger.ReviewStarted, ledger.ConsultAssigned, ledger.ConsultStarted:
		d.apply(e)
		return
	}
	f := Fact{Event: e}
	var subject *task
	if e.Step != "" {
		subject = d.subject(e)
		f.Role = subject.role()
		for _, t := range subject.row.tasks() {
			if t.state == running {
				f.Attempts = append(f.Attempts, EndedAttempt{
					Review: t.reviewID(), Role: t.role(), Executor: t.executor, Claim: t.claim, Consult: t.asker != nil,
					Number: t.attempts, Round: t.row.rounds.Number(), Began: t.began, Outcome: string(runs.Cancelled), task: t,
				})
			}
		}
	}
	d.apply(e)
	f.Attempts = slices.DeleteFunc(f.Attempts, func(a EndedAttempt) bool { return a.task.state == running })
	for i := range f.Attempts {
		if outcome, ok := attemptOutcomes[e.Type]; ok && f.Attempts[i].task == subject {
			f.Attempts[i].Outcome = outcome
		}
	}
	f.Root, f.Name, f.Parent = d.Root(), d.plan.Name, d.lineage
	if d.status.Ended() {
		f.Began, f.Usage = d.created, d.usage
	}
	d.facts = append(d.facts, f)
}

// ForPerson reports whether the event puts a question to a person.
func (f *Fact) ForPerson() bool {
	return f.Type == ledger.QuestionAsked && f.Data.Role == "" || f.Type == ledger.QuestionPassed
}
