package runs

import "time"

// Wait is why a step has not ended, for programs. Step.WaitingFor says it in words.
// A step that waits for its reviews or for a child run has the wait that holds those up.
type Wait struct {
	Kind WaitKind `json:"kind"`
	// Role is set with WaitSlot, WaitUnserved and WaitProvider.
	Role string `json:"role,omitempty"`
	// Name is that of the signal, the key or the budget.
	Name string `json:"name,omitempty"`
	// Until is the next try, with WaitProvider and WaitSpending; or the end of a sleep, of a signal's timeout, or of a budget's period.
	Until time.Time `json:"until,omitzero"`
}

// WaitKind is what a step waits for.
type WaitKind string

// What a step may wait for.
const (
	WaitNeeds    WaitKind = "needs"    // other steps
	WaitTurn     WaitKind = "turn"     // room under parallel or limits.parallel, or its assignment
	WaitSlot     WaitKind = "slot"     // a free slot of an executor, or an executor to itself
	WaitUnserved WaitKind = "unserved" // an executor of its role: there is none, or all are sick
	WaitAttempt  WaitKind = "attempt"  // the attempt that is running
	WaitRetry    WaitKind = "retry"    // the end of a backoff
	WaitProvider WaitKind = "provider" // the end of an outage, a rate limit or a subscription's limit
	WaitSpending WaitKind = "spending" // other calls, for which what is left of a limit is reserved
	WaitItems    WaitKind = "items"    // its items, whose own rows say more
	WaitChild    WaitKind = "child"    // a child run that nothing holds up
	WaitPerson   WaitKind = "person"   // an answer or an approval
	WaitResume   WaitKind = "resume"   // a run that is paused or set aside
	WaitSleep    WaitKind = "sleep"    // the end of a sleep
	WaitSignal   WaitKind = "signal"   // a signal
	WaitKey      WaitKind = "key"      // its concurrency key, or its run's
	WaitBudget   WaitKind = "budget"   // a budget's next period, or its raising
)

// Cause is why a run is paused or held up, for programs. Run.Reason says it in words.
type Cause string

// The causes.
const (
	CausePerson      Cause = "person"       // someone paused it
	CauseHandler     Cause = "handler"      // a step's handler did
	CauseTokens      Cause = "tokens_limit" // it, or another run of its tree, has reached limits.tokens
	CauseUSD         Cause = "usd_limit"    // likewise for limits.usd
	CauseInterrupted Cause = "interrupted"  // its local run stopped
	CauseSetAside    Cause = "set_aside"    // it can't go on until the orchestrator restarts
	CauseDiskFull    Cause = "disk_full"    // it is running, but no attempt can start
	CauseKey         Cause = "key"          // it is queued for its concurrency key
)

// Limit reports whether the run can go on only with a higher limit on spending.
func (c Cause) Limit() bool { return c == CauseTokens || c == CauseUSD }

// Remedy is the command that lets a run go on from a pause at a limit. It ends the reason
// for that pause, and since only the reason is stored, it is how the orchestrator knows the Cause.
func (c Cause) Remedy(run string) string {
	if c == CauseTokens {
		return "`orchestrator resume " + run + " --tokens N`"
	}
	return "`orchestrator resume " + run + " --usd X`"
}
