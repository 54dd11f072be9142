package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"example.com/rostrum/dag/reduce"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func parsePlan(source runs.Source) (*plan.Plan, error) {
	if source == nil {
		return nil, problem(http.StatusBadRequest, `the body needs a "plan": an object, or the text of one`)
	}
	if len(source) > plan.MaxBytes {
		return nil, problem(http.StatusRequestEntityTooLarge, "the plan is %v", jsonv.ErrTooLarge)
	}
	p, err := plan.Parse("plan", source)
	if faults, ok := errors.AsType[plan.Faults](err); ok {
		const listed = 200
		refusal := problem(http.StatusBadRequest, "%v", err)
		for _, f := range faults[:min(len(faults), listed)] {
			refusal.Faults = append(refusal.Faults, runs.Fault{Line: f.Line, Column: f.Column, Message: f.Message})
		}
		return nil, refusal
	}
	return p, err
}

// graphNode is a step. Needs are positions in the plan, and include the steps that its
// expressions name. Implied are those of them that a drawing can leave out.
type graphNode struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Needs   []int  `json:"needs,omitempty"`
	Implied []int  `json:"implied,omitempty"`
	ForEach bool   `json:"for_each,omitempty"`
}

func kindName(kind plan.Kind) (name string) {
	switch kind {
	case plan.KindRole, plan.KindScript:
		name = "task"
	case plan.KindAsk:
		name = "ask"
	case plan.KindPlan, plan.KindGenerated:
		name = "plan"
	case plan.KindSleep:
		name = "sleep"
	case plan.KindWait:
		name = "wait"
	}
	return name
}

func (a *api) graph(r request, run string) error {
	p, err := r.svc.Plan(r.Context(), run)
	if err != nil {
		return err
	}
	nodes := make([]graphNode, len(p.Steps))
	implied := reduce.Implied(p.Graph())
	for i, s := range p.Steps {
		nodes[i] = graphNode{ID: s.ID, Kind: kindName(s.Kind), Needs: p.Graph().Needs(i), Implied: implied[i], ForEach: s.ForEach != nil}
	}
	return r.respond(map[string]any{"description": p.Description, "workspace": p.Workspace != nil, "steps": nodes}, nil)
}

// definition answers with a step as the ledger stores it. An item has its step's.
func (a *api) definition(r request, run string) error {
	p, err := r.svc.Plan(r.Context(), run)
	if err != nil {
		return err
	}
	step, _, _ := strings.Cut(r.URL.Query().Get("step"), "[")
	i, ok := p.Index(step)
	if !ok {
		return problem(http.StatusNotFound, "run %s has no step %.200q", run, step)
	}
	var stored struct {
		Steps []json.RawMessage `json:"steps"`
	}
	if err := json.Unmarshal(p.Stored(), &stored); err != nil {
		return err
	}
	return r.respond(stored.Steps[i], nil)
}

// preview checks a plan, and turns inputs as a person typed them into the JSON
// that a submission takes. It starts nothing.
func (a *api) preview(r request) error {
	var body struct {
		Plan  runs.Source       `json:"plan"`
		Texts map[string]string `json:"texts"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	p, err := parsePlan(body.Plan)
	if err != nil {
		return err
	}
	schemas, inputs := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for name, s := range p.Inputs {
		schemas[name] = s.JSON()
	}
	for name, text := range body.Texts {
		if inputs[name], err = p.ParseInput(name, text); err != nil {
			return problem(http.StatusBadRequest, "%v", err)
		}
	}
	return r.respond(map[string]any{
		"name": p.Name, "steps": len(p.Steps), "roles": append([]string{}, p.Roles()...), "schemas": schemas, "inputs": inputs,
	}, nil)
}
