package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/plan"
)

// A refusal costs a step no retry and counts against no limit, so these bound a handler that won't take no for an answer.
const (
	maxSameRefusals = 5 // an agent is warned of a loop after three
	maxRefusals     = 100
)

// delegate ends an attempt by handing its subtasks to a child run. If they
// can't be run, the handler hears why, as it would of any other failure of theirs.
func (d *decision) delegate(t *task, end event.Report, r Result) {
	err := r.misfit
	if err == nil {
		err = d.spawn(t, end, r.child)
	}
	if err == nil {
		return
	}
	results := slices.Repeat([]bus.Result{{Error: clip(err.Error())}}, len(r.Subtasks))
	d.emit(event.ChildRefused(end, err.Error(), r.subtasksDigest, d.value(jsonv.Must(results))))
	same := 0
	for _, digest := range t.refused {
		if digest == r.subtasksDigest {
			same++
		}
	}
	switch {
	case same >= maxSameRefusals:
		d.failTask(t, fmt.Sprintf("its handler was refused the same delegation %d times: %v", same, err))
	case len(t.refused) >= maxRefusals:
		d.failTask(t, fmt.Sprintf("its handler was refused %d delegations: %v", len(t.refused), err))
	}
}

// delegation plans a child with no scripts, whatever the handler asks for. The subtasks go
// in as inputs, so that their text is never taken for an expression.
func delegation(goal string, subtasks []bus.Subtask) (newChild, error) {
	steps := make([]map[string]string, len(subtasks))
	for i, s := range subtasks {
		steps[i] = map[string]string{"id": fmt.Sprint("task-", i+1), "role": s.Role}
		if s.Prompt != "" {
			steps[i]["prompt"] = fmt.Sprintf("${{ inputs.tasks[%d].prompt }}", i)
		}
		if len(s.Input) > 0 {
			steps[i]["input"] = fmt.Sprintf("${{ inputs.tasks[%d].input }}", i)
		}
	}
	tasks, err := jsonv.Marshal(subtasks)
	if err != nil {
		return newChild{}, errors.New("a subtask's input is not JSON")
	}
	p, err := plan.Parse("subtasks", jsonv.Must(map[string]any{
		"name": "delegation", "inputs": map[string]any{"tasks": map[string]string{"type": "array"}}, "steps": steps,
	}))
	if err != nil {
		return newChild{}, err
	}
	p.Description = goal
	child, _, err := newChildPlan(nil, p)
	if err != nil {
		return newChild{}, err
	}
	return child.bind(nil, map[string]*plan.Value{"tasks": plan.NewValue(tasks)}), nil
}

func (r *Run) results() []bus.Result {
	results, size := make([]bus.Result, len(r.steps)), 0
	for i := range r.steps {
		w := &r.steps[i]
		if w.unsuccessful() {
			results[i].Error = cmp.Or(w.err, string(w.status))
			continue
		}
		output := r.load(w.output)
		size += len(output)
		if size > jsonv.MaxBytes {
			results[i].Error = "the results together are " + jsonv.ErrTooLarge.Error()
		} else {
			results[i].Output = output
		}
	}
	return results
}
