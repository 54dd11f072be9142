// Package wire is the messages that executors and the orchestrator send each other.
// Releases of one format can be mixed, so no field may change its name or meaning.
package wire

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/ledger"
)

// TaskID names the work of a step or item, or one of its reviews.
type TaskID struct {
	Run string `json:"run"`
	// Step is a position in the plan. Item and Review count from 1, with 0 for none.
	Step   int `json:"step"`
	Item   int `json:"item,omitempty"`
	Review int `json:"review,omitempty"`
	// Consult is for the task of answering that task's question.
	Consult bool `json:"consult,omitempty"`
}

// Assignment says that an attempt could start. It is only a hint: it may be
// lost, doubled or out of date, and grants nothing until it is claimed.
type Assignment struct {
	Task    TaskID `json:"task"`
	Attempt int    `json:"attempt"`
}

// Claim is an executor's hold on an assignment. The executor chooses the nonce,
// so a claim that is sent again is recognised and gets the same grant.
type Claim struct {
	Assignment Assignment `json:"assignment"`
	Nonce      string     `json:"nonce"`
}

// Grant answers a claim.
type Grant struct {
	// Task is nil if the claim was refused.
	Task *bus.Task `json:"task,omitempty"`
	// ID names the task, for a claim that left the choice to the orchestrator.
	ID          TaskID        `json:"id"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	Backoff
	// ReportStop asks for a report even if the attempt is revoked: a concurrency key waits until it has stopped.
	ReportStop bool `json:"report_stop,omitempty"`
	// PassTo, with no Task, answers a report's Next: the slot goes to this other role of the executor.
	PassTo string `json:"pass_to,omitempty"`
	// Closed, with no Task, is as in Pulse. The assignment is still good for another executor.
	Closed bool `json:"closed,omitempty"`
	// TraceParent is the span of the run, in W3C's form, if the orchestrator traces.
	TraceParent string `json:"traceparent,omitempty"`
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes of an attempt.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Asked     Outcome = "asked"
	Delegated Outcome = "delegated"
	Suspended Outcome = "suspended" // at a checkpoint, until its run is resumed
	Deferred  Outcome = "deferred"  // until its Backoff is over, at no cost
	Released  Outcome = "released"  // handed back unfinished, by an executor that is leaving
	Sick      Outcome = "sick"      // handed back, for a fault of the executor's own
	Lost      Outcome = "lost"      // the process that had it died, though the executor lives
)

// Awaited is what a deferred task waits for.
type Awaited string

// What a deferred task may wait for.
const (
	Outage Awaited = "outage" // a provider that hasn't said when it will be back
	Reset  Awaited = "reset"  // the time that a provider has named
	Room   Awaited = "room"   // other calls, for which what is left of a limit is reserved
)

// Paid is the part of a Record that accounts for a call.
type Paid struct {
	Seq     int            `json:"seq"`
	Model   *bus.ModelCall `json:"model,omitempty"`
	Settles int            `json:"settles,omitempty"`
}

// Paid leaves out what need not be sent again if the record goes unanswered.
func (r Record) Paid() Paid { return Paid{Seq: r.Seq, Model: r.Model, Settles: r.Settles} }

// Record is one that says no more than p does.
func (p Paid) Record() Record { return Record{Seq: p.Seq, Model: p.Model, Settles: p.Settles} }

// Report ends an attempt. It is sent until it is acknowledged.
type Report struct {
	Claim    Claim           `json:"claim"`
	Outcome  Outcome         `json:"outcome"`
	Output   json.RawMessage `json:"output,omitempty"`
	Question string          `json:"question,omitempty"`
	// Approval says that the question takes only an approval or a rejection.
	Approval bool          `json:"approval,omitempty"`
	Subtasks []bus.Subtask `json:"subtasks,omitempty"`
	// Error is why it failed, why it is deferred, why its run must be paused, or why its executor is sick.
	Error     string `json:"error,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
	// Unstarted, with Sick, says that nothing of the task ran.
	Unstarted bool `json:"unstarted,omitempty"`
	// Awaits goes with Deferred.
	Awaits Awaited `json:"awaits,omitempty"`
	// Midway, with Deferred or Suspended, says that work was under way which no checkpoint covers.
	Midway bool `json:"midway,omitempty"`
	// Backoff is the delay before a retry. A success has one too, for when the
	// orchestrator finds that its output doesn't fit.
	Backoff time.Duration `json:"backoff,omitempty"`
	// Files is where the attempt left its workspace, unless it failed or was released.
	Files Files        `json:"files"`
	Log   string       `json:"log,omitempty"`
	Usage ledger.Usage `json:"usage"`
	// Unconfirmed are the calls whose records were refused, or had no answer before the attempt was stopped.
	Unconfirmed []Paid `json:"unconfirmed,omitempty"`
	// Next, if set, is the nonce of a claim on whichever task of the same
	// role is next. That is granted in the report's own commit, or not at all.
	Next string `json:"next,omitempty"`
}

// ClaimBatch is the claims of one call.
type ClaimBatch struct {
	Claims []Claim `json:"claims"`
}

// ReportBatch is the reports of one call.
type ReportBatch struct {
	Reports []Report `json:"reports"`
	// Draining says that a Next is to get no task but one that an earlier copy got.
	Draining bool `json:"draining,omitempty"`
}

// GrantBatch answers a ClaimBatch or a ReportBatch, in its order.
type GrantBatch struct {
	Grants []Grant `json:"grants"`
}

// Heartbeat registers an executor for one role, and renews its claims.
type Heartbeat struct {
	// Instance tells apart processes that share a name.
	Instance string `json:"instance"`
	// Slots are the whole executor's, and RoleSlots those that this role may fill.
	Slots     int    `json:"slots"`
	RoleSlots int    `json:"role_slots"`
	Beats     []Beat `json:"beats,omitempty"`
	// Draining says that the executor takes nothing new, and Gone that it has stopped.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`
	// Sick is a fault of the executor's own, for which it takes nothing new.
	Sick string `json:"sick,omitempty"`
	// Deaf says that the role's handler never reads what people tell a step.
	Deaf bool `json:"deaf,omitempty"`
}

// Beat renews one claim.
type Beat struct {
	Claim Claim `json:"claim"`
	// Pending says that the grant has not arrived, so the claim may be unknown.
	// That of a report's Next is known by its nonce alone.
	Pending bool `json:"pending,omitempty"`
	// Status is what the handler says that it is doing.
	Status string `json:"status,omitempty"`
	// Log is the newest part of the attempt's log, which ends at offset LogEnd.
	Log    []byte `json:"log,omitempty"`
	LogEnd int64  `json:"log_end,omitempty"`
}

// Pulse answers a heartbeat.
type Pulse struct {
	// Interval is how often heartbeats are due.
	Interval time.Duration `json:"interval"`
	// Queue, if set, is the one to draw offers from, in place of the role's own.
	Queue string `json:"queue,omitempty"`
	// Revoked lists the nonces of attempts that must stop. It is repeated for
	// as long as they beat.
	Revoked []string `json:"revoked,omitempty"`
	// Yield lists the nonces of attempts whose runs are paused.
	Yield []string `json:"yield,omitempty"`
	// Closed says that the executor is kept for a task that must run alone, and is to draw no offers.
	Closed bool `json:"closed,omitempty"`
	// Alone is that task, once the executor is empty and should claim it.
	Alone *Assignment `json:"alone,omitempty"`
	// Overdue are offers that nobody has drawn, as when the work queue has no leader. They are claimed as if drawn.
	Overdue []Assignment `json:"overdue,omitempty"`
}

// Sender is the executor that a call came from. Both names are taken from the
// call's subject, so credentials can restrict them.
type Sender struct{ Role, Executor string }

// Offer is an assignment for the queue of a role.
type Offer struct {
	Role       string
	Assignment Assignment
	// Epoch changes when claims of the assignment have been refused for a time,
	// so that a copy which is about to be dropped doesn't pass for this one.
	Epoch int
}

// Files is where an attempt has got to in its workspace.
type Files struct {
	// Commit has been stored, or was given to the attempt.
	Commit string `json:"commit,omitempty"`
	// Since is as in bus.Workspace.
	Since string `json:"since,omitempty"`
}

var token = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// IsName reports whether name can stand in a subject as one token.
func IsName(name string) bool { return token.MatchString(name) }

// CheckName is IsName with an error, which calls the name what.
func CheckName(what, name string) error {
	if !IsName(name) {
		return fmt.Errorf("%s %.80q: use 1 to 64 letters, digits, - and _", what, name)
	}
	return nil
}
