package event

import (
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Task says which attempt an event is about: at a step's own work, at a review, or at a question of either.
type Task struct {
	Step, Review    string
	Consult         bool
	Attempt, Round  int
	Executor, Actor string
}

func (t Task) event(kind ledger.Type, d ledger.Data) Event {
	return Event{ledger.Event{
		Type: kind, Step: t.Step, Review: t.Review, Consult: t.Consult, Attempt: t.Attempt, Round: t.Round,
		Executor: t.Executor, Actor: t.Actor, Data: d,
	}}
}

func (t Task) pick(own, review, consult ledger.Type) ledger.Type {
	switch {
	case t.Consult:
		return consult
	case t.Review != "":
		return review
	}
	return own
}

// Report is for the events that can end an attempt, and so carry what its executor reported.
type Report struct {
	Task
	Log   *ledger.Value
	Usage ledger.Usage
	Files wire.Files
}

func (r Report) event(kind ledger.Type, d ledger.Data) Event {
	d.Log, d.Usage, d.Commit, d.Since = r.Log, r.Usage, r.Files.Commit, r.Files.Since
	return r.Task.event(kind, d)
}

// Assigned is step.assigned, review.assigned or consult.assigned.
func Assigned(t Task, role string) Event {
	return t.event(t.pick(ledger.StepAssigned, ledger.ReviewAssigned, ledger.ConsultAssigned), ledger.Data{Role: role})
}

// Started is step.started, review.started or consult.started.
func Started(t Task, nonce, inputDigest string) Event {
	return t.event(t.pick(ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted), ledger.Data{Claim: nonce, Digest: inputDigest})
}

// AttemptFailed has an output if there was one that didn't fit.
func AttemptFailed(r Report, cause string, permanent bool, output *ledger.Value) Event {
	return r.event(ledger.AttemptFailed, ledger.Data{Error: cause, Permanent: permanent, Output: output})
}

// AttemptLost gives up on an attempt whose executor or worker is gone, and counts what it had reserved as spent.
func AttemptLost(t Task, reason string, log *ledger.Value, reserved ledger.Amount) Event {
	return t.event(ledger.AttemptLost, ledger.Data{Reason: reason, Log: log, Usage: reserved.Usage()})
}

// AttemptReleased has a reason if the attempt stopped at a checkpoint.
func AttemptReleased(r Report, reason string) Event {
	return r.event(ledger.AttemptReleased, ledger.Data{Reason: reason})
}

// Deferred is the attempt.released of a task that is to wait.
func Deferred(r Report, awaits wire.Awaited, reason string, due time.Time) Event {
	return r.event(ledger.AttemptReleased, ledger.Data{Kind: string(awaits), Reason: reason, Due: due})
}

// The kinds of attempt.released, by an executor that is sick.
const (
	SickUnstarted = "unstarted" // nothing of the task ran
	SickBegun     = "begun"
)

// HandedBack is the attempt.released of an executor with a fault of its own.
func HandedBack(r Report, kind, fault string) Event {
	return r.event(ledger.AttemptReleased, ledger.Data{Kind: kind, Error: fault})
}

// RetryScheduled says when the next attempt may start.
func RetryScheduled(t Task, due time.Time) Event {
	return t.event(ledger.RetryScheduled, ledger.Data{Due: due})
}

// ReportStale notes a report or a heartbeat, as kind says, that had no effect.
func ReportStale(t Task, kind, reason string, usage ledger.Usage) Event {
	return t.event(ledger.ReportStale, ledger.Data{Kind: kind, Reason: reason, Usage: usage})
}

// Verdict is review.approved or review.rejected. It names the output and the commit that were judged.
func Verdict(r Report, approved bool, output *ledger.Value, commit string, findings *ledger.Value) Event {
	kind := ledger.ReviewRejected
	if approved {
		kind = ledger.ReviewApproved
	}
	r.Files.Commit = commit
	return r.event(kind, ledger.Data{Digest: output.Digest(), Findings: findings})
}

// Record is one of a running attempt's records, with its checkpoint if it has one.
type Record struct {
	Task
	Seq        int
	Checkpoint *ledger.Value
	Files      wire.Files
	Excused    int
}

func (r Record) event(kind ledger.Type, d ledger.Data) Event {
	d.Count, d.Checkpoint, d.Commit, d.Since = r.Seq, r.Checkpoint, r.Files.Commit, r.Files.Since
	d.Excused = r.Excused
	return r.Task.event(kind, d)
}

// UsageReserved sets an amount aside for a call to the named model.
func UsageReserved(t Task, name string, r ledger.Reservation) Event {
	return t.event(ledger.UsageReserved, ledger.Data{Name: name, Reservation: r.Number, Tokens: r.Tokens, USD: r.USD})
}

// ModelCalled is a call that has been paid for. It takes the place of its reservation, if it has one.
func ModelCalled(r Record, name string, usage ledger.Usage, settles int) Event {
	return r.event(ledger.ModelCalled, ledger.Data{Name: name, Usage: usage, Reservation: settles})
}

// UsageReleased frees the reservation of a call that cost nothing.
func UsageReleased(r Record, settles int) Event {
	return r.event(ledger.UsageReleased, ledger.Data{Reservation: settles})
}

// Late is spending that came to light after its attempt had been cancelled or lost.
type Late struct {
	// Child is the run of the attempt, if that is one below, which has ended.
	Child, Claim string
	// Seq is the number of the record that told of it, or zero for the attempt's report, which settles all its reservations.
	Seq, Settles int
	Model        string
	Usage        ledger.Usage
	// Replaces is what attempt.lost had counted in its place.
	Replaces ledger.Amount
}

// UsageLate has the change to the run's total as its usage, which may be below zero.
func UsageLate(t Task, l Late) Event {
	change := l.Usage.Plus(ledger.Amount{}.Minus(l.Replaces).Usage())
	return t.event(ledger.UsageLate, ledger.Data{
		Child: l.Child, Claim: l.Claim, Count: l.Seq, Reservation: l.Settles, Name: l.Model, Usage: change, Tokens: l.Replaces.Tokens, USD: l.Replaces.USD,
	})
}

// ToolCalled has the digest of the call's arguments and result.
func ToolCalled(r Record, name, outcome, digest string) Event {
	return r.event(ledger.ToolCalled, ledger.Data{Name: name, Outcome: outcome, Digest: digest})
}

// CheckpointSaved is for a checkpoint that comes with no call.
func CheckpointSaved(r Record) Event { return r.event(ledger.CheckpointSaved, ledger.Data{}) }

// Question is what every event about a question says of it.
type Question struct {
	ID   string
	Kind runs.QuestionKind
}

// QuestionAsked has the role that gets the question first, and when it expires, if either applies.
func QuestionAsked(r Report, q Question, reason string, text *ledger.Value, role string, due time.Time) Event {
	return r.event(ledger.QuestionAsked, ledger.Data{Question: q.ID, Kind: string(q.Kind), Reason: reason, Text: text, Role: role, Due: due})
}

// ConsultAnswered ends the attempt of a role that was asked. Its answer is in the QuestionAnswered that follows.
func ConsultAnswered(r Report) Event { return r.event(ledger.ConsultAnswered, ledger.Data{}) }

// QuestionPassed hands a question from that role to a person.
func QuestionPassed(r Report, q Question, reason string, text *ledger.Value) Event {
	return r.event(ledger.QuestionPassed, ledger.Data{Question: q.ID, Kind: string(q.Kind), Reason: reason, Text: text})
}

// QuestionAnswered has the digest of the output that an approval is about, if there is one.
func QuestionAnswered(t Task, q Question, answer *ledger.Value, note, digest string) Event {
	return t.event(ledger.QuestionAnswered, ledger.Data{Question: q.ID, Kind: string(q.Kind), Answer: answer, Note: note, Digest: digest})
}

// ChildStarted has a due time if the child must have ended by then.
func ChildStarted(r Report, child string, steps int, reason string, due time.Time) Event {
	return r.event(ledger.ChildStarted, ledger.Data{Child: child, Count: steps, Reason: reason, Due: due})
}

// ChildRefused has the digest of the subtasks, and the results that the handler will be given.
func ChildRefused(r Report, cause, digest string, results *ledger.Value) Event {
	return r.event(ledger.ChildRefused, ledger.Data{Error: cause, Digest: digest, Results: results})
}

// Child is what a child run came to, with its own descendants.
type Child struct {
	ID        string
	Status    runs.Status
	Usage     ledger.Usage
	Steps     int
	ByAgent   bool
	Unsettled []ledger.Unsettled
	// Spending says when its usage was, unless that was all in the present quarter of an hour.
	Spending *ledger.Spending
	// Results are set for a delegation, and Heads if the child's commits are to be merged.
	Results, Heads *ledger.Value
}

// ChildEnded copies that into the parent's ledger.
func ChildEnded(t Task, c Child) Event {
	return t.event(ledger.ChildEnded, ledger.Data{
		Child: c.ID, Outcome: string(c.Status), Usage: c.Usage, Count: c.Steps, ByAgent: c.ByAgent, Results: c.Results, Heads: c.Heads,
		Unsettled: c.Unsettled, Spending: c.Spending,
	})
}
