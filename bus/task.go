package bus

import (
	"encoding/json"
	"time"

	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// Task is all that a handler is told about one attempt. Its JSON form is what
// scripts and commands read on standard input. Users' values are raw JSON.
type Task struct {
	Run  string `json:"run"`
	Step string `json:"step"`
	Role string `json:"role"`
	// Attempt counts every start, and Round the rounds of review, from 1.
	Attempt int `json:"attempt"`
	Round   int `json:"round"`
	// Key is for idempotency: the same through retries, losses and questions,
	// and new for a rework and for each review.
	Key string `json:"key"`

	// Goal is the plan's description.
	Goal   string          `json:"goal,omitempty"`
	Prompt string          `json:"prompt,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Item   json.RawMessage `json:"item,omitempty"`
	// Needs holds the outputs of the steps listed under needs.
	Needs      map[string]json.RawMessage `json:"needs,omitempty"`
	Acceptance []string                   `json:"acceptance,omitempty"`
	// Schema is the JSON Schema that the output must fit: for a review, a verdict's.
	Schema json.RawMessage `json:"schema,omitempty"`

	// Previous is the output that was rejected, and Feedback says why.
	Previous json.RawMessage    `json:"previous,omitempty"`
	Feedback []reviews.Feedback `json:"feedback,omitempty"`
	// Answers are to the questions that earlier attempts asked, oldest first.
	Answers []Answer `json:"answers,omitempty"`
	// Checkpoints are those that earlier attempts recorded, oldest first. A failure,
	// or an output, clears them: a retry or a rework starts afresh.
	Checkpoints []json.RawMessage `json:"-" msgpack:"checkpoints,omitempty"`
	// Delegations has the results of each time that an earlier attempt delegated, oldest first.
	Delegations [][]Result `json:"delegations,omitempty"`
	// Consult is set when Prompt is another handler's question, and the task is to answer it.
	Consult *Consult `json:"consult,omitempty"`
	// Review is set when the task is to judge an output, not to produce one.
	Review *Review `json:"review,omitempty"`

	// Began is when the run that a person submitted did: the root of this one's tree.
	Began time.Time `json:"-" msgpack:"began,omitempty"`
	// Deferrals counts the attempts that have been deferred since a model last wrote anything for the task.
	Deferrals int `json:"-" msgpack:"deferrals,omitempty"`
	// ForReview says that the task is a review, or that one has delegated it or asked it, at any remove.
	ForReview bool `json:"-" msgpack:"for_review,omitempty"`
	// Workspace is set if the run has one.
	Workspace *Workspace `json:"-" msgpack:"workspace,omitempty"`
	// Script and Env are a run step's. Only roles of the shell kind get them.
	Script string            `json:"-" msgpack:"script,omitempty"`
	Env    map[string]string `json:"-" msgpack:"env,omitempty"`
}

// Answer is a person's reply to a handler's question.
type Answer struct {
	Question string          `json:"question"`
	Answer   json.RawMessage `json:"answer"`
	// Approval says that the handler asked for leave, not for an answer.
	Approval bool `json:"approval,omitempty"`
	// Note is what came with an approval or a rejection, whose Answer is true or false.
	Note string `json:"note,omitempty"`
	// Asked is the question as the handler put it, if a role that was consulted has added to it.
	Asked string `json:"-" msgpack:"asked,omitempty"`
	// Round is the one in which it was answered.
	Round int `json:"-" msgpack:"round,omitempty"`
}

// Subtask is work that a handler gives to another role.
type Subtask struct {
	Role   string          `json:"role"`
	Prompt string          `json:"prompt,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
}

// Result is what came of a Subtask: its output, or else why it has none.
type Result struct {
	Output json.RawMessage `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// Consult is the background of a question that a role is asked before any person.
type Consult struct {
	// Brief is the prompt of the step that asks.
	Brief string `json:"brief,omitempty"`
}

// Review is what a reviewer judges.
type Review struct {
	ID        string   `json:"id"`
	Checklist []string `json:"checklist,omitempty"`
	// Brief is the prompt that the step's own role was given.
	Brief     string          `json:"brief,omitempty"`
	Candidate json.RawMessage `json:"candidate"`
	// ByAgent says that an agent or a coding CLI had a hand in the work, so it must not be run unconfined.
	ByAgent bool `json:"-" msgpack:"by_agent,omitempty"`
}

// Workspace says which files an attempt starts with. Commits are named by their
// git ids; Update fetches and stores the bundles that hold them.
type Workspace struct {
	// URL and Ref are the plan's, and empty for a folder that a client bundled.
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
	// Base is the commit that all of the run's work descends from. For a URL it is
	// empty until the first attempt pins it.
	Base string `json:"base,omitempty"`
	// Own, if set, takes the place of Base: it is the commit of the attempt's last
	// checkpoint, or the one that was rejected, or the one under review.
	Own string `json:"own,omitempty"`
	// Merge is what to merge into that, in order.
	Merge []runs.Head `json:"merge,omitempty"`
	// Since is the commit that the step's own work began from, if that is known.
	Since string `json:"since,omitempty"`
	// Discard says that the attempt's changes are dropped, as a review's are.
	Discard bool `json:"discard,omitempty"`
}
