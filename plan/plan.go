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
//
// The JSON names of its fields and their order, and those of the types inside it, are
// the form that Stored writes and Load reads, which stays in ledgers for ever.
type Plan struct {
	Name string `json:"name,omitempty"`
	// Title and Labels see only the inputs. A child's Labels and Priority are ignored.
	Title       *Template            `json:"title,omitempty"`
	Labels      map[string]*Template `json:"labels,omitempty"`
	Priority    int                  `json:"priority,omitempty"`
	Concurrency *Concurrency         `json:"concurrency,omitempty"`
	// On is no part of a run, so Stored leaves it out. A child has none.
	On Triggers `json:"-"`
	// Description is the goal, which every task carries.
	Description string `json:"description,omitempty"`
	// Inputs holds each input's schema, nil for one that has none.
	Inputs   map[string]*Schema `json:"inputs,omitempty"`
	Limits   Limits             `json:"limits,omitzero"`
	FailFast bool               `json:"fail_fast,omitempty"`
	// Workspace is nil if the steps share no files.
	Workspace *Workspace `json:"workspace,omitempty"`
	Steps     []*Step    `json:"steps"`
	Output    *Template  `json:"output,omitempty"`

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

// Workspace is the files that a run starts from: a folder, or a git repository elsewhere.
type Workspace struct {
	// Path is relative to the plan's file. Only a client opens it.
	Path string `json:"path,omitempty"`
	URL  string `json:"url,omitempty"`
	// Ref is a branch, a tag or a commit of URL. The default is its HEAD.
	Ref string `json:"ref,omitempty"`
}

// Graph says what waits for what. Node i is Steps[i]; it needs the steps in its Needs and its Reads.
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
		case KindRole, KindScript, KindAsk, KindSleep, KindWait:
		}
	}
}

// Work is the part that steps and reviews share: what to do, and who does it.
// It has at most one of Run, Prompt and Ask.
type Work struct {
	Kind Kind `json:"-"`
	// Role is set if Kind.HasRole, and only then.
	Role string `json:"role,omitempty"`
	// Run is the script as the shell gets it.
	Run string `json:"run,omitempty"`
	// Env holds the script's variables. A review's are laid over its step's.
	Env    map[string]*Template `json:"env,omitempty"`
	Prompt *Template            `json:"prompt,omitempty"`
	Ask    *Template            `json:"ask,omitempty"`
}

// Step is one unit of work. It has at most one of Run, Prompt, Ask, Plan, Generated,
// Sleep and Wait, and Kind says what does the work. Templates,
// Plan and Output are nil when absent.
type Step struct {
	ID string `json:"id"`
	// Needs lists, once each, the steps whose outputs go into the task.
	Needs []string `json:"needs,omitempty"`
	// Reads lists, sorted, the steps beyond Needs that its own or its reviews' expressions name.
	Reads []string `json:"reads,omitempty"`
	Work
	// Plan is an inline child, whose expressions are its own.
	Plan *Plan `json:"plan,omitempty"`
	// Generated is one expression, whose value is a child that has yet to be parsed.
	Generated *Template `json:"generated,omitempty"`
	// Sleep gives a duration or a time, and Wait is the name of a signal.
	Sleep *Template `json:"sleep,omitempty"`
	Wait  string    `json:"wait,omitempty"`
	// Concurrency is each item's, with ForEach.
	Concurrency *Concurrency `json:"concurrency,omitempty"`
	// AllowRoles, sorted, limits the roles of the child and its descendants. Nil adds
	// no limit, and an empty list allows no role. A generated child always has a list.
	AllowRoles []string  `json:"allow_roles,omitzero"`
	Approval   bool      `json:"approval,omitempty"`
	Input      *Template `json:"input,omitempty"`
	// Output is the schema of the output; with ForEach, of each item's.
	Output  *Schema   `json:"output,omitempty"`
	If      *Template `json:"if,omitempty"`
	Always  bool      `json:"always,omitempty"`
	ForEach *Template `json:"for_each,omitempty"`
	// Parallel caps the items at once (0 for no cap), and Tolerate those that may fail.
	Parallel int `json:"parallel,omitempty"`
	Tolerate int `json:"tolerate,omitempty"`
	Retries  int `json:"retries,omitempty"`
	// Backoff is never nil.
	Backoff *Backoff `json:"backoff,omitempty"`
	// Timeout and IdleTimeout bound an attempt. Zero means none, as both are for
	// an Ask step, which waits for as long as Questions allows. A step with a
	// child has only the Timeout that it sets itself.
	Timeout     Duration  `json:"timeout,omitempty"`
	IdleTimeout Duration  `json:"idle_timeout,omitempty"`
	OnLost      Policy    `json:"on_lost,omitempty"`
	Acceptance  []string  `json:"acceptance,omitempty"`
	Reviews     []*Review `json:"reviews,omitempty"`
	MaxReworks  int       `json:"max_reworks,omitempty"`
	OnRejected  Policy    `json:"on_rejected,omitempty"`
	Questions   Questions `json:"questions,omitzero"`
	Milestone   string    `json:"milestone,omitempty"`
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

// Review judges each output of its step.
type Review struct {
	ID string `json:"id"`
	// Needs lists the step's other reviews that must approve first.
	Needs []string `json:"needs,omitempty"`
	Work
	Checklist []string `json:"checklist,omitempty"`
	Retries   int      `json:"retries,omitempty"`
	// Timeout defaults to the step's, or an hour if it has none; for an Ask review, to zero, meaning none.
	Timeout Duration `json:"timeout,omitempty"`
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
