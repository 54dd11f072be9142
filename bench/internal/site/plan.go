package site

import (
	"fmt"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/internal/base/jsonv"
)

// Step is a step of a plan.
type Step struct {
	ID      string   `json:"id"`
	Role    string   `json:"role,omitempty"`
	Run     string   `json:"run,omitempty"`
	Ask     string   `json:"ask,omitempty"`
	Input   any      `json:"input,omitempty"`
	Needs   []string `json:"needs,omitempty"`
	ForEach any      `json:"for_each,omitempty"`
}

// Plan is a submission, encoded ahead so that encoding isn't timed, and the output that it must give.
type Plan struct{ request, output []byte }

// NewPlan makes a plan whose output is an expression, which must come to want.
func NewPlan(steps []Step, expression string, want any) Plan {
	plan := map[string]any{"steps": steps, "output": "${{ " + expression + " }}"}
	return Plan{request: jsonv.Must(map[string]any{"plan": plan}), output: jsonv.Must(want)}
}

// Echo makes a plan of the given shape, in which role echo returns input from every step.
func Echo(shape load.Shape, input any) Plan {
	var steps []Step
	var before []string
	for _, width := range shape {
		layer := make([]string, width)
		for i := range layer {
			layer[i] = fmt.Sprint("s", len(steps))
			steps = append(steps, Step{ID: layer[i], Role: "echo", Input: input, Needs: before})
		}
		before = layer
	}
	return NewPlan(steps, "steps."+before[0]+".output", input)
}
