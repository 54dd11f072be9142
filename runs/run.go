// Package runs is what a run looks like from outside: the values that the API
// serves and that package client returns.
package runs

import (
	"crypto/rand"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"example.com/rostrum/ledger"
)

// Status is where a run or a step stands.
type Status string

// The statuses of a run. All but Paused are also a step's. A run is Queued while it waits for its concurrency key.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Paused    Status = "paused"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// The statuses that only a step has.
const (
	Pending   Status = "pending"
	Waiting   Status = "waiting"
	Reviewing Status = "reviewing"
	Skipped   Status = "skipped"
	Blocked   Status = "blocked"
)

// Ended reports whether s is final.
func (s Status) Ended() bool {
	return s == Succeeded || s == Failed || s == Cancelled || s == Skipped || s == Blocked
}

// OutputBytesHeader gives the length of an output's whole JSON, in the answer that streams it.
const OutputBytesHeader = "Rostrum-Output-Bytes"

// Run is one execution of a plan.
type Run struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Title is the plan's, or else its Name.
	Title  string `json:"title"`
	Status Status `json:"status"`
	// Labels, never nil, and Priority are those of its root.
	Labels   map[string]string `json:"labels"`
	Priority int               `json:"priority,omitempty"`
	// Trigger is set for a run of a stored plan.
	Trigger *ledger.Trigger `json:"trigger,omitempty"`
	// Error says why the run failed, or which run replaced it, and Reason why it is paused or held up.
	Error   string    `json:"error"`
	Reason  string    `json:"reason,omitempty"`
	Cause   Cause     `json:"cause,omitempty"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// Output is null until the run has succeeded, and in a listing.
	Output json.RawMessage `json:"output"`
	// OutputBytes is the size of an output that is left out, as one past 64 MiB always is. The output route streams it.
	OutputBytes int `json:"output_bytes,omitempty"`
	// Usage includes retries, reviews and child runs.
	Usage  ledger.Usage `json:"usage"`
	Limits Limits       `json:"limits,omitzero"`
	// OpenQuestions counts those that wait for a person, in it and its descendants.
	OpenQuestions int `json:"open_questions,omitempty"`
	// RetryOf is the run that this one is a retry of.
	RetryOf string `json:"retry_of,omitempty"`
	// Parent is set for a child run.
	Parent *Parent `json:"parent,omitempty"`
	// Steps has a row for each step and item, in plan order, unless they were not asked for.
	Steps []Step `json:"steps,omitzero"`
}

// Limits are those on a run's usage. Zero is none.
type Limits struct {
	Tokens int64   `json:"tokens,omitempty"`
	USD    float64 `json:"usd,omitempty"`
}

// Parent is the step that started a child run, and the run at the top of its tree.
type Parent struct {
	Run  string `json:"run"`
	Step string `json:"step"`
	Root string `json:"root"`
}

// Step is a step of a run, or an item of one.
type Step struct {
	ID       string `json:"id"`
	Role     string `json:"role"`
	Status   Status `json:"status"`
	Attempts int    `json:"attempts"`
	Round    int    `json:"round,omitempty"`
	// Executor has, or had, the latest attempt.
	Executor string `json:"executor,omitempty"`
	Error    string `json:"error"`
	// WaitingFor says what must happen next, for every step that has not ended.
	WaitingFor string `json:"waiting_for"`
	Wait       Wait   `json:"wait,omitzero"`
	// Doing is what its running handler last said that it is doing.
	Doing   string       `json:"doing,omitempty"`
	Started time.Time    `json:"started,omitzero"`
	Ended   time.Time    `json:"ended,omitzero"`
	Usage   ledger.Usage `json:"usage,omitzero"`
	// Budgets are its allowances of retries, reworks and questions.
	Budgets Budgets `json:"budgets,omitzero"`
	// Reused says that its result was taken from the run that this one retries.
	Reused bool `json:"reused,omitempty"`
	// Commit is its latest commit, if the run has a workspace.
	Commit string `json:"commit,omitempty"`
	// Children are the runs that it has started, oldest first.
	Children []string `json:"children,omitempty"`
}

// Budgets count what a step has used against what it allows. One that can't apply is zero.
type Budgets struct {
	Retries   ledger.Budget `json:"retries,omitzero"`
	Reworks   ledger.Budget `json:"reworks,omitzero"`
	Questions ledger.Budget `json:"questions,omitzero"`
}

// QuestionKind says how a question is settled.
type QuestionKind string

// The kinds of question.
const (
	KindQuestion QuestionKind = "question" // by an answer
	KindApproval QuestionKind = "approval" // only by approving or rejecting
)

// Question is something that a run needs from a person.
type Question struct {
	ID     string       `json:"id"`
	Run    string       `json:"run"`
	Step   string       `json:"step"`
	Review string       `json:"review,omitempty"`
	Kind   QuestionKind `json:"kind"`
	Text   string       `json:"text"`
	// Schema is the JSON Schema that an answer must fit, if there is one.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Candidate is the output that an approval would accept, and Criteria are the
	// step's acceptance criteria and the review's checklist.
	Candidate json.RawMessage `json:"candidate,omitempty"`
	Criteria  []string        `json:"criteria,omitempty"`
	Asked     time.Time       `json:"asked"`
	Expires   time.Time       `json:"expires,omitzero"`
}

// Cursor names the question's place in the list, even once it is closed. A page can start after it.
func (q Question) Cursor() string { return q.Asked.UTC().Format(time.RFC3339Nano) + "," + q.ID }

// Log is what one attempt at a step, or at one of its reviews, wrote to its log.
type Log struct {
	Step     string `json:"step"`
	Review   string `json:"review,omitempty"`
	Attempt  int    `json:"attempt"`
	Executor string `json:"executor,omitempty"`
	Text     string `json:"text"`
	// Seq is that of the event which ended the attempt.
	Seq uint64 `json:"seq,omitempty"`
	// Live says that the attempt is still running, and Text is the log's end so far.
	Live bool `json:"live,omitempty"`
	// Offset is how many bytes of a live log come before Text.
	Offset int64 `json:"offset,omitempty"`
	// Consult says that the attempt was a role answering one of the step's questions.
	Consult bool `json:"consult,omitempty"`
}

// Executor is a registered executor.
type Executor struct {
	Name  string   `json:"name"`
	Roles []string `json:"roles"`
	Slots int      `json:"slots"`
	Busy  int      `json:"busy"`
	// Sick is a fault of its own, for which it takes no task. It is empty while the executor is well.
	Sick string `json:"sick,omitempty"`
	// Reserved says that it takes nothing new, for the sake of a task that must run alone.
	Reserved bool `json:"reserved,omitempty"`
}

var idPattern = regexp.MustCompile(`^[a-z2-7]{16}$`)

// NewID returns an id for a run. It is random from its first letter, so that a short prefix names the run.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// IsID reports whether text has the form of a run's whole id.
func IsID(text string) bool { return idPattern.MatchString(text) }

// QuestionRun returns the id of the run that a question belongs to: the question's id up to its hyphen.
func QuestionRun(question string) string {
	run, _, _ := strings.Cut(question, "-")
	return run
}
