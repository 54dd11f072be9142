package reviews

import (
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/ledger"
)

// Outcome is where a round stands.
type Outcome int

// The outcomes of a round.
const (
	Open      Outcome = iota // a review is under way, or can start
	Accepted                 // every review approved
	Rework                   // some rejected, and the step may try again
	Escalated                // some rejected, no rework is left, and a person is to decide
	Rejected                 // some rejected, no rework is left, and the step fails
)

type state uint8

const (
	unstarted state = iota
	started
	approved
	rejected
)

// Rules are a step's. Reviews are named by their position in it.
type Rules struct {
	// Needs lists, for each review, those that must approve before it starts. They form no cycle.
	Needs      [][]int
	MaxReworks int
	// Escalate has a person decide once no rework is left.
	Escalate bool
}

// Work is an output, with each review's findings against it: nil for one that has not rejected it.
type Work struct {
	Output   *ledger.Value
	Findings []*ledger.Value
}

// Rounds follows the reviews of one step's outputs, a round for each.
type Rounds struct {
	// Candidate is the latest output, and Previous the one that was last sent back, if any.
	Candidate, Previous Work
	Reworks             ledger.Budget

	rules  Rules
	states []state
}

// NewRounds is ready for a step's first output.
func NewRounds(rules Rules) *Rounds {
	return &Rounds{rules: rules, Reworks: ledger.Budget{Allowed: rules.MaxReworks}}
}

// Number counts rounds from 1. It may be called on nil, before any output.
func (r *Rounds) Number() int {
	if r == nil {
		return 1
	}
	return r.Reworks.Spent + 1
}

// Propose begins a round, and returns the reviews that are to start.
func (r *Rounds) Propose(output *ledger.Value) (start []int) {
	r.Candidate = Work{output, make([]*ledger.Value, len(r.rules.Needs))}
	r.states = make([]state, len(r.rules.Needs))
	return r.start()
}

// Record notes a verdict, and returns the reviews that are to start because of it.
// The findings that come with an approval are not sent back.
func (r *Rounds) Record(review int, approves bool, findings *ledger.Value) (start []int) {
	if !approves {
		r.states[review], r.Candidate.Findings[review] = rejected, findings
		return nil
	}
	r.states[review] = approved
	return r.start()
}

func (r *Rounds) start() (reviews []int) {
	unapproved := func(review int) bool { return r.states[review] != approved }
	for i, needs := range r.rules.Needs {
		if r.states[i] == unstarted && !slices.ContainsFunc(needs, unapproved) {
			r.states[i] = started
			reviews = append(reviews, i)
		}
	}
	return reviews
}

// Outcome judges the round. A rejection doesn't end it while another review
// is under way, so that one rework can answer every finding.
func (r *Rounds) Outcome() Outcome {
	switch {
	case slices.Contains(r.states, started):
		return Open
	case !slices.Contains(r.states, rejected):
		return Accepted
	case r.Reworks.Left() > 0:
		return Rework
	case r.rules.Escalate:
		return Escalated
	}
	return Rejected
}

// SendBack ends a round whose outcome is Rework.
func (r *Rounds) SendBack() {
	r.Reworks.Spend()
	r.Previous = r.Candidate
}

// Rejection says why the last round failed, given the candidate's findings.
func (r *Rounds) Rejection(feedback []Feedback) string {
	var parts []string
	for _, f := range feedback {
		part := f.Review
		if len(f.Findings) > 0 {
			part += ": " + f.Findings[0].Text
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("rejected in round %d, with no rework left, by %s", r.Number(), strings.Join(parts, "; "))
}
