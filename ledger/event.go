// Package ledger is the record of what happened: events, the hash chain and
// seal that prove them, and the budgets counted from them.
//
// An event is encoded once, as a line of JSON. Those bytes are what is hashed,
// stored and exported, so a ledger can be checked without this package.
package ledger

import (
	"encoding/json"
	"time"
)

// Type says what an event records. Readers should pass over types they don't know.
type Type string

// The types of events about a whole run.
const (
	RunSubmitted       Type = "run.submitted"
	RunInherited       Type = "run.inherited"
	WorkspacePinned    Type = "workspace.pinned"
	CommitStored       Type = "commit.stored"
	RunPaused          Type = "run.paused"
	RunResumed         Type = "run.resumed"
	RunRestored        Type = "run.restored"
	RunCancelRequested Type = "run.cancel_requested"
	RunSucceeded       Type = "run.succeeded"
	RunFailed          Type = "run.failed"
	RunCancelled       Type = "run.cancelled"
	RunSealed          Type = "run.sealed"
)

// The types of events about a step or an item.
const (
	StepExpanded     Type = "step.expanded"
	StepUnchanged    Type = "step.unchanged"
	StepAssigned     Type = "step.assigned"
	StepStarted      Type = "step.started"
	StepProposed     Type = "step.proposed"
	StepSentBack     Type = "step.sent_back"
	StepSucceeded    Type = "step.succeeded"
	StepFailed       Type = "step.failed"
	StepSkipped      Type = "step.skipped"
	StepBlocked      Type = "step.blocked"
	StepCancelled    Type = "step.cancelled"
	StepTold         Type = "step.told"
	MilestoneReached Type = "milestone.reached"
	StepSleeping     Type = "step.sleeping"
)

// The types of events about signals, and about the concurrency key of a run or a step.
const (
	SignalAwaited  Type = "signal.awaited"
	SignalReceived Type = "signal.received"
	SignalTaken    Type = "signal.taken"
	KeyAwaited     Type = "key.awaited"
	KeyTaken       Type = "key.taken"
)

// The types of events about an attempt, a review or a question. Those of a
// review's attempts have Review set.
const (
	AttemptFailed    Type = "attempt.failed"
	AttemptLost      Type = "attempt.lost"
	AttemptReleased  Type = "attempt.released"
	RetryScheduled   Type = "retry.scheduled"
	ReportStale      Type = "report.stale"
	ReviewAssigned   Type = "review.assigned"
	ReviewStarted    Type = "review.started"
	ReviewApproved   Type = "review.approved"
	ReviewRejected   Type = "review.rejected"
	QuestionAsked    Type = "question.asked"
	QuestionAnswered Type = "question.answered"
)

// The types of events about what an attempt does, a question that a role is
// asked first, and a child run.
const (
	ModelCalled     Type = "model.called"
	UsageReserved   Type = "usage.reserved"
	UsageReleased   Type = "usage.released"
	UsageLate       Type = "usage.late"
	ToolCalled      Type = "tool.called"
	CheckpointSaved Type = "checkpoint.saved"
	ConsultAssigned Type = "consult.assigned"
	ConsultStarted  Type = "consult.started"
	ConsultAnswered Type = "consult.answered"
	QuestionPassed  Type = "question.passed"
	ChildStarted    Type = "child.started"
	ChildEnded      Type = "child.ended"
	ChildRefused    Type = "child.refused"
)

// System is the id of the ledger of all that happens outside runs. It is
// chained like theirs, and never sealed.
const System = "@system"

// The types of the System ledger's events.
const (
	SystemTakeover     Type = "system.takeover"
	SystemRestored     Type = "system.restored"
	SystemPruneStarted Type = "system.prune_started"
	SystemPruned       Type = "system.pruned"
	TokenCreated       Type = "token.created"
	TokenRevoked       Type = "token.revoked"

	NotificationQueued  Type = "notification.queued"
	NotificationSettled Type = "notification.settled"

	BudgetSet       Type = "budget.set"
	BudgetRemoved   Type = "budget.removed"
	BudgetReached   Type = "budget.reached"
	SpendingCounted Type = "spending.counted"
)

// Pruned names an archived run that is to be removed, with the digest of its submit key.
type Pruned struct {
	Run string `json:"run"`
	Key string `json:"key,omitempty"`
	// Delivery is the DeliveryKey of its trigger.
	Delivery string `json:"delivery,omitempty"`
}

// Lineage is where a child run comes from, and what binds it.
type Lineage struct {
	// Run and Step are the parent's, and Root is the run at the top.
	Run   string `json:"run"`
	Step  string `json:"step"`
	Root  string `json:"root"`
	Depth int    `json:"depth"`
	// AllowRoles is nil if any role is allowed.
	AllowRoles []string `json:"allow_roles,omitzero"`
	Parallel   int      `json:"parallel,omitempty"`
	// Workspace says that the root has one.
	Workspace bool `json:"workspace,omitempty"`
	// Blobs is the run above with which it shares its blobs. Without one it has its own.
	Blobs string `json:"blobs,omitempty"`
}

// BlobOwner returns the id under which the blobs of a run with this lineage are stored. l is nil for a root.
func (l *Lineage) BlobOwner(run string) string {
	if l == nil || l.Blobs == "" {
		return run
	}
	return l.Blobs
}

// Event is one line of a ledger.
type Event struct {
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Run    string    `json:"run"`
	Type   Type      `json:"type"`
	Step   string    `json:"step,omitempty"`
	Review string    `json:"review,omitempty"`
	// Consult says that the attempt is a role's, at a question of the step or review.
	Consult  bool   `json:"consult,omitempty"`
	Attempt  int    `json:"attempt,omitempty"`
	Round    int    `json:"round,omitempty"`
	Executor string `json:"executor,omitempty"`
	// Actor names the token of the person or program that caused the event.
	Actor string `json:"actor,omitempty"`
	Data  Data   `json:"data,omitzero"`
	// Prev is the digest of the line before, and empty on the first.
	Prev string `json:"prev"`
}

// Data holds the details of any event, for reading: the manual's page on the ledger
// says which each type has. Their order here is their order in a line.
type Data struct {
	// Name is a plan's, a token's, an orchestrator's, a signal's, a concurrency key's or a budget's.
	Name string `json:"name,omitempty"`
	// Title is the run's, if its plan gives one. Labels and Priority are its root's.
	Title    string            `json:"title,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Priority int               `json:"priority,omitempty"`
	Trigger  *Trigger          `json:"trigger,omitempty"`
	// Key is the digest of the key that the run was submitted with, or a signal sent with.
	Key string `json:"key,omitempty"`
	// Local names the executor inside the process that a local run lives in.
	Local string `json:"local,omitempty"`

	Parent *Lineage `json:"parent,omitempty"`
	Child  string   `json:"child,omitempty"`
	// Outcome is a child run's or a tool call's.
	Outcome string `json:"outcome,omitempty"`
	// ByAgent says that an agent had a hand in a child run's work.
	ByAgent bool `json:"by_agent,omitempty"`
	// RetryOf is the run that this one retries, and Reused the same, on a step
	// that was taken from it. Origin is where the step's idempotency keys come from.
	RetryOf string `json:"retry_of,omitempty"`
	Reused  string `json:"reused,omitempty"`
	Origin  string `json:"origin,omitempty"`
	// Commit is a workspace's, and Since the one that the step's own work began from.
	Commit string `json:"commit,omitempty"`
	Since  string `json:"since,omitempty"`
	// Tokens and USD are the limits that a resume set, the amount of a reservation, or the least that a paused run's next call needs.
	Tokens int64   `json:"tokens,omitempty"`
	USD    float64 `json:"usd,omitempty"`
	// Reservation is the number of the one that is made, or settled.
	Reservation int         `json:"reservation,omitempty"`
	Unsettled   []Unsettled `json:"unsettled,omitempty"`

	// Limit is how many may hold a concurrency key.
	Limit int `json:"limit,omitempty"`
	// Signal is the number of one that a run has received, from 1. Fits are the digests of the schemas that its value fits.
	Signal int      `json:"signal,omitempty"`
	Fits   []string `json:"fits,omitempty"`

	Role string `json:"role,omitempty"`
	// Claim is the nonce with which an executor took an attempt.
	Claim string `json:"claim,omitempty"`
	// Digest is of a task's evaluated input, of the output under review, or of subtasks that were refused.
	Digest string `json:"digest,omitempty"`
	// Count is the number of items, of a child's steps, of runs pruned or restored, or of an attempt's records so far.
	Count int `json:"count,omitempty"`
	// Excused is how many earlier losses stop counting, because the checkpoint shows progress.
	Excused int `json:"excused,omitempty"`

	Error     string `json:"error,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
	// Reason is why a step was passed over, a run paused, a report ignored or a question asked.
	Reason string `json:"reason,omitempty"`
	// Note is a milestone's text, or what a person said with a decision.
	Note string `json:"note,omitempty"`
	// Due is when the next attempt may start, when a question or a wait expires, or when a sleep or a budget's period ends.
	Due time.Time `json:"due,omitzero"`

	Question string `json:"question,omitempty"`
	Kind     string `json:"kind,omitempty"`

	Plan       *Value `json:"plan,omitempty"`
	Inputs     *Value `json:"inputs,omitempty"`
	Items      *Value `json:"items,omitempty"`
	Text       *Value `json:"text,omitempty"`
	Answer     *Value `json:"answer,omitempty"`
	Output     *Value `json:"output,omitempty"`
	Findings   *Value `json:"findings,omitempty"`
	Results    *Value `json:"results,omitempty"`
	Checkpoint *Value `json:"checkpoint,omitempty"`
	Bundle     *Value `json:"bundle,omitempty"`
	// Heads lists other steps' commits, that a child run starts from or hands back.
	Heads *Value `json:"heads,omitempty"`
	Log   *Value `json:"log,omitempty"`
	Usage Usage  `json:"usage,omitzero"`

	// Scopes and Roles are a token's, and Runs those of a prune.
	Scopes []string `json:"scopes,omitempty"`
	Roles  []string `json:"roles,omitempty"`
	Runs   []Pruned `json:"runs,omitempty"`

	// Revision is a stored plan's. Plan, Triggers and Source are its blobs, and Webhook and Schedules what is needed without them.
	Revision  int        `json:"revision,omitempty"`
	Triggers  *Value     `json:"triggers,omitempty"`
	Source    *Value     `json:"source,omitempty"`
	Webhook   *Webhook   `json:"webhook,omitempty"`
	Schedules []Schedule `json:"schedules,omitempty"`
	// Schedule is the place, from 1, of the one that fired, and Run what a trigger started.
	Schedule int    `json:"schedule,omitempty"`
	Run      string `json:"run,omitempty"`

	Budget   *PeriodBudget `json:"budget,omitempty"`
	Spending *Spending     `json:"spending,omitempty"`

	// Notification says what a webhook is owed for.
	Notification json.RawMessage `json:"notification,omitempty"`

	// PublicKey and Signature are a seal's, in hex.
	PublicKey string `json:"public_key,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// Amount is Tokens and USD together.
func (d *Data) Amount() Amount { return Amount{d.Tokens, d.USD} }

// Blobs returns the event's values, and parts of values, that are stored outside its line.
func (e *Event) Blobs() []*Value {
	var blobs []*Value
	d := &e.Data
	for _, v := range [...]*Value{d.Plan, d.Inputs, d.Items, d.Text, d.Answer, d.Output, d.Findings, d.Results, d.Checkpoint, d.Bundle, d.Heads, d.Log, d.Triggers, d.Source} {
		blobs = v.appendBlobs(blobs)
	}
	return blobs
}
