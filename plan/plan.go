// Package plan is the plan format: it parses and checks a plan, stores it for
// replay, binds its inputs and evaluates its expressions.
//
// A file is read by parse*.go, and its ${{ }} expressions are checked by
// typecheck*.go. In a run, template.go finds a value's expressions, and
// expression.go compiles each for CEL, with the additions in cel_*.go.
// integers*.go decide which divisions drop the remainder.
package plan

import (
	"maps"
	"slices"

	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/document"
)

// Limits on any one plan.
const (
	MaxBytes = document.MaxBytes
	MaxSteps = 200_000
	// MaxDepth is how many ancestors a child plan may have.
	MaxDepth = 5
)

// Fault is one thing wrong with a plan: a File, a Line and a Column, which count
// from 1, and a Message.
type Fault = document.Fault

// Faults is the error of Parse, in order of position. Its text has one
// FILE:LINE:COL: message a line. After 200 faults, a last one counts the rest.
type Faults = document.Faults

// Plan is a checked plan with its defaults filled in. It is safe for concurrent
// use; callers must not change it.
type Plan struct {
	Name string
	// Description is the goal, which every task carries.
	Description string
	// Inputs holds each input's schema, nil for one that has none.
	Inputs   map[string]*Schema
	Limits   Limits
	FailFast bool
	// Workspace is nil if the steps share no files.
	Workspace *Workspace
	Steps     []*Step
	Output    *Template

	index map[string]int
	graph *dag.Graph
}

// Limits bound one run. Zero means no limit.
type Limits struct {
	// Parallel caps the tasks that are queued or running.
	Parallel int `json:"parallel,omitempty"`
	// Steps caps the steps and items together.
	Steps   int      `json:"steps,omitempty"`
	Timeout Duration `json:"timeout,omitempty"`
	// Tokens caps input plus output tokens, and USD their cost.
	Tokens int64   `json:"tokens,omitempty"`
	USD    float64 `json:"usd,omitempty"`
}

// Graph says what waits for what. Node i is Steps[i]; it needs the steps in its
// Needs, and those that its own or its reviews' expressions name.
func (p *Plan) Graph() *dag.Graph { return p.graph }

// Index finds a step's position in Steps.
func (p *Plan) Index(id string) (int, bool) {
	i, ok := p.index[id]
	return i, ok
}

// Roles lists, sorted, the roles that a run of the plan can give tasks to: those
// of its steps, reviews, questions and inline children, and all that its
// generated children are allowed.
func (p *Plan) Roles() []string {
	found := map[string]bool{}
	p.addRoles(found)
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

func (p *Plan) addRoles(found map[string]bool) {
	for _, s := range p.Steps {
		found[s.Role], found[s.Questions.Role] = true, true
		for _, r := range s.Reviews {
			found[r.Role] = true
		}
		switch s.Kind {
		case KindPlan:
			s.Plan.addRoles(found)
		case KindGenerated:
			for _, role := range s.AllowRoles {
				found[role] = true
			}
		case KindRole, KindScript, KindAsk:
		}
	}
}

// Step is one unit of work. It has at most one of Run, Prompt, Ask, Plan and
// Generated, and Kind says what does the work. Templates,
// Plan and Output are nil when absent.
type Step struct {
	ID   string
	Kind Kind
	// Needs lists, once each, the steps whose outputs go into the task.
	Needs []string
	// Role is set if Kind.HasRole, and only then.
	Role string
	// Run is the script as the shell gets it.
	Run                             string
	Env                             map[string]*Template
	Prompt, Ask, Input, If, ForEach *Template
	Approval, Always                bool
	// Plan is an inline child, whose expressions are its own.
	Plan *Plan
	// Generated is one expression, whose value is a child that has yet to be parsed.
	Generated *Template
	// AllowRoles, sorted, limits the roles of the child and its descendants. Nil adds
	// no limit, and an empty list allows no role. A generated child always has a list.
	AllowRoles []string
	// Output is the schema of the output; with ForEach, of each item's.
	Output *Schema
	// Parallel caps the items at once (0 for no cap), and Tolerate those that may fail.
	Parallel, Tolerate int
	Retries            int
	Backoff            Backoff
	// Timeout and IdleTimeout bound an attempt. Zero means none, as both are for
	// an Ask step, which waits for as long as Questions allows. A step with a
	// child has only the Timeout that it sets itself.
	Timeout, IdleTimeout Duration
	OnLost, OnRejected   Policy
	Acceptance           []string
	Reviews              []*Review
	MaxReworks           int
	Questions            Questions
	Milestone            string
}

// Backoff is the wait before a retry: it starts at Initial and doubles up to Max.
type Backoff struct {
	Initial Duration `json:"initial"`
	Max     Duration `json:"max"`
}

// Questions bounds what a step asks of people.
type Questions struct {
	// Max counts only the questions that handlers ask.
	Max int `json:"max"`
	// Timeout applies to every question of the step. Zero means none.
	Timeout Duration `json:"timeout,omitempty"`
	// Role, if not "", gets a handler's question before a person does.
	Role string `json:"role,omitempty"`
}

// Policy says what follows a lost attempt, or a rejection with no rework left.
type Policy string

// The policies. Retry is for lost attempts only.
const (
	Retry Policy = "retry"
	Ask   Policy = "ask"
	Fail  Policy = "fail"
)

// Review judges each output of its step. It has at most one of Run, Prompt and Ask.
type Review struct {
	ID   string
	Kind Kind
	// Role is set if Kind.HasRole, and only then.
	Role string
	Run  string
	// Env holds the review's own variables, to be laid over its step's.
	Env         map[string]*Template
	Prompt, Ask *Template
	Checklist   []string
	// Needs lists the step's other reviews that must approve first.
	Needs   []string
	Retries int
	// Timeout defaults to the step's, or an hour if it has none; for an Ask review, to zero, meaning none.
	Timeout Duration
}

// ReviewNeeds gives each review's Needs as positions in Reviews.
func (s *Step) ReviewNeeds() [][]int {
	index := make(map[string]int, len(s.Reviews))
	for i, r := range s.Reviews {
		index[r.ID] = i
	}
	needs := make([][]int, len(s.Reviews))
	for i, r := range s.Reviews {
		for _, id := range r.Needs {
			if need, ok := index[id]; ok {
				needs[i] = append(needs[i], need)
			}
		}
	}
	return needs
}
