package event

import "example.com/rostrum/ledger"

// StepExpanded gives a for_each step its items.
func StepExpanded(step string, count int, items *ledger.Value) Event {
	return Task{Step: step}.event(ledger.StepExpanded, ledger.Data{Count: count, Items: items})
}

// StepUnchanged has a step of a retry run again under its old idempotency keys.
func StepUnchanged(step string, e Earlier) Event {
	return Task{Step: step}.event(ledger.StepUnchanged, ledger.Data{Name: e.Step, Origin: e.Origin})
}

// StepReused is the step.succeeded of a step that takes its result from an earlier run.
func StepReused(step, run string, e Earlier) Event {
	return Task{Step: step}.event(ledger.StepSucceeded, ledger.Data{
		Name: e.Step, Origin: e.Origin, Reused: run, Output: e.Output, Heads: e.Heads, Since: e.Since,
	})
}

// StepProposed puts an output up for review.
func StepProposed(r Report, output *ledger.Value) Event {
	return r.event(ledger.StepProposed, ledger.Data{Output: output, Digest: output.Digest()})
}

// StepSentBack ends a round of reviews with a rework.
func StepSentBack(step string, round int) Event {
	return Task{Step: step, Round: round}.event(ledger.StepSentBack, ledger.Data{})
}

// StepSucceeded is for a step that has no reviews.
func StepSucceeded(r Report, output *ledger.Value) Event {
	return r.event(ledger.StepSucceeded, ledger.Data{Output: output})
}

// StepAccepted is the step.succeeded of an output that was reviewed.
func StepAccepted(t Task, output *ledger.Value, commit string) Event {
	return t.event(ledger.StepSucceeded, ledger.Data{Output: output, Digest: output.Digest(), Commit: commit})
}

// StepFailed ends a step.
func StepFailed(step, cause string) Event {
	return Task{Step: step}.event(ledger.StepFailed, ledger.Data{Error: cause})
}

// StepSkipped ends a step whose condition is false.
func StepSkipped(step, reason string) Event {
	return Task{Step: step}.event(ledger.StepSkipped, ledger.Data{Reason: reason})
}

// StepBlocked ends a step that needs one which didn't succeed.
func StepBlocked(step, reason string) Event {
	return Task{Step: step}.event(ledger.StepBlocked, ledger.Data{Reason: reason})
}

// StepCancelled has the log so far of any attempt that it stops.
func StepCancelled(t Task, reason string, log *ledger.Value) Event {
	return t.event(ledger.StepCancelled, ledger.Data{Reason: reason, Log: log})
}

// StepTold is a person's message to a step's handler.
func StepTold(step, actor string, text *ledger.Value) Event {
	return Task{Step: step, Actor: actor}.event(ledger.StepTold, ledger.Data{Text: text})
}

// MilestoneReached follows the success of a step that has one.
func MilestoneReached(step, text string) Event {
	return Task{Step: step}.event(ledger.MilestoneReached, ledger.Data{Note: text})
}
