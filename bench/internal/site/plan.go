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
	Sleep   string   `json:"sleep,omitempty"`
	Plan    *Source  `json:"plan,omitempty"`
	Input   any      `json:"input,omitempty"`
	Needs   []string `json:"needs,omitempty"`
	ForEach any      `json:"for_each,omitempty"`
	If      string   `json:"if,omitempty"`
	Output  any      `json:"output,omitempty"`
}

// Source is a plan as it is written.
type Source struct {
	Name        string         `json:"name,omitempty"`
	On          map[string]any `json:"on,omitempty"`
	Concurrency map[string]any `json:"concurrency,omitempty"`
	Steps       []Step         `json:"steps"`
	Inputs      map[string]any `json:"inputs,omitempty"`
	Limits      map[string]any `json:"limits,omitempty"`
	Output      string         `json:"output,omitempty"`
}

// Plan is a submission, encoded ahead so that encoding isn't timed, and how its run must end.
type Plan struct {
	request, output []byte
	failure         string
}

// Gives makes a plan whose run, with these inputs, must succeed with the output want.
func (s Source) Gives(inputs map[string]any, want any) Plan {
	request := struct {
		Plan   Source         `json:"plan"`
		Inputs map[string]any `json:"inputs,omitempty"`
	}{s, inputs}
	return Plan{request: jsonv.Must(request), output: jsonv.Must(want)}
}

// Fails makes a plan whose run, with these inputs, must fail with an error that has the given words.
func (s Source) Fails(inputs map[string]any, words string) Plan {
	return Plan{request: s.Gives(inputs, nil).request, failure: words}
}

// NewPlan makes a plan whose output is an expression, which must come to want.
func NewPlan(steps []Step, expression string, want any) Plan {
	return Source{Steps: steps, Output: "${{ " + expression + " }}"}.Gives(nil, want)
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

// Relay makes a plan of layers that are each width wide, in which role echo passes different values on from
// the first layer to the output. So a result that is wrong, or is another task's, is noticed at any step.
func Relay(width, layers int) Plan {
	values := make([]string, width)
	for i := range values {
		n := fmt.Sprint(i)
		values[i] = n + load.Payload[len(n):]
	}
	var value any = values
	if width == 1 {
		value = values[0]
	}
	source := Source{Inputs: map[string]any{"value": map[string]any{}}, Output: "${{ inputs.value }}"}
	for i := range layers {
		step := Step{ID: fmt.Sprint("s", i), Role: "echo", Input: source.Output}
		if width > 1 {
			step.ForEach, step.Input = source.Output, "${{ item }}"
		}
		source.Steps, source.Output = append(source.Steps, step), "${{ steps."+step.ID+".output }}"
	}
	return source.Gives(map[string]any{"value": value}, value)
}
