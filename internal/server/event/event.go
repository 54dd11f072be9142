// Package event has a constructor for each type of event, which takes just the
// details that the type has. The engine and the system ledger record only what comes
// from here, so an event with the wrong details doesn't compile.
package event

import (
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Event has yet to be given its ledger and its time.
type Event struct{ e ledger.Event }

// In returns the event as it goes in a run's ledger, or in ledger.System.
func (e Event) In(run string, at time.Time) *ledger.Event {
	e.e.Run, e.e.Time = run, at.UTC().Truncate(time.Microsecond)
	return &e.e
}

func by(actor string, t ledger.Type, d ledger.Data) Event {
	return Event{ledger.Event{Type: t, Actor: actor, Data: d}}
}

// Submission is what a run starts from.
type Submission struct {
	Name, Key, Local, RetryOf string
	Title                     string
	Labels                    map[string]string
	Priority                  int
	Trigger                   *ledger.Trigger
	Parent                    *ledger.Lineage
	Plan, Inputs, Heads       *ledger.Value
}

// RunSubmitted is the first event of every run.
func RunSubmitted(actor string, s Submission) Event {
	return by(actor, ledger.RunSubmitted, ledger.Data{
		Name: s.Name, Key: s.Key, Local: s.Local, RetryOf: s.RetryOf, Parent: s.Parent, Plan: s.Plan, Inputs: s.Inputs, Heads: s.Heads,
		Title: s.Title, Labels: s.Labels, Priority: s.Priority, Trigger: s.Trigger,
	})
}

// Earlier is what became of a step or item in the run that this one retries.
type Earlier struct {
	Step, Fingerprint string
	// Origin is the run and step that its idempotency keys come from.
	Origin string
	// Output is nil if it was not accepted, or is not to be reused.
	Output, Heads *ledger.Value
	Since         string
}

// RunInherited puts an earlier result at the start of a retry.
func RunInherited(e Earlier) Event {
	return by("", ledger.RunInherited, ledger.Data{
		Name: e.Step, Digest: e.Fingerprint, Origin: e.Origin, Output: e.Output, Heads: e.Heads, Since: e.Since,
	})
}

// WorkspacePinned sets the commit that all of a run's work descends from.
func WorkspacePinned(executor, commit string) Event {
	return Event{ledger.Event{Type: ledger.WorkspacePinned, Executor: executor, Data: ledger.Data{Commit: commit}}}
}

// CommitStored names the blob that holds a commit.
func CommitStored(commit string, bundle *ledger.Value) Event {
	return by("", ledger.CommitStored, ledger.Data{Commit: commit, Bundle: bundle})
}

// RunPaused has no actor if the run paused itself. If that was for a call which didn't fit a limit, it has what the call needs.
func RunPaused(actor, reason string, needs ledger.Amount) Event {
	return by(actor, ledger.RunPaused, ledger.Data{Reason: reason, Tokens: needs.Tokens, USD: needs.USD})
}

// RunResumed sets those limits that are not zero.
func RunResumed(actor, local string, limits runs.Limits) Event {
	return by(actor, ledger.RunResumed, ledger.Data{Local: local, Tokens: limits.Tokens, USD: limits.USD})
}

// RunRestored says that steps may have run which the ledger doesn't show.
func RunRestored(actor, note string) Event {
	return by(actor, ledger.RunRestored, ledger.Data{Note: note})
}

// RunCancelRequested comes before the cancelling of the run's steps. It has a reason if another run replaces this one.
func RunCancelRequested(actor, reason string) Event {
	return by(actor, ledger.RunCancelRequested, ledger.Data{Reason: reason})
}

// RunSucceeded has no output if the plan names none.
func RunSucceeded(output *ledger.Value) Event {
	return by("", ledger.RunSucceeded, ledger.Data{Output: output})
}

// RunFailed ends a run.
func RunFailed(cause string) Event { return by("", ledger.RunFailed, ledger.Data{Error: cause}) }

// RunCancelledAsAsked follows RunCancelRequested, whose reason, if any, is the run's error.
func RunCancelledAsAsked(actor, reason string) Event {
	return by(actor, ledger.RunCancelled, ledger.Data{Error: reason})
}

// RunCancelled has a reason if the run is a child that its parent stopped.
func RunCancelled(actor, reason string) Event {
	return by(actor, ledger.RunCancelled, ledger.Data{Reason: reason})
}
