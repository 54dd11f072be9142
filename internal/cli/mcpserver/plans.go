package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli/draft"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// submitDescription is enough for most plans, and short enough for clients that cut long descriptions.
const submitDescription = `Start a run of a plan on the fleet, and return the run at once; follow it with wait_run. A plan is YAML:

description: Find risky code
inputs: {dir: {type: string}}
limits: {parallel: 8, tokens: 500000}
steps:
  - id: files
    run: find "$DIR" -name '*.go' | jq -Rn '[inputs]'
    env: {DIR: "${{ inputs.dir }}"}
    output: {type: array, items: {type: string}}
  - id: audit
    for_each: ${{ steps.files.output }}
    prompt: List the risks in ${{ item }}.
    reviews: [{id: critic, prompt: Check each claim.}]
  - id: report
    needs: [audit]
    prompt: Summarise the audits.
output: ${{ steps.report.output }}

A step has an id and one of: run (a sh script, role shell; what it prints is the output), prompt (role agent), ask (a person), ` +
	`sleep (10m), wait (a signal's name), ` +
	`or just role with input. Set role to pick another from list_executors. Steps run at the same time unless needs or an expression ` +
	`names another. An agent sees only the description, its prompt, input and item, and the outputs of its needs, so make prompts complete. ` +
	`Outputs are text unless output gives a JSON Schema. for_each runs a step for each item of a list. ` +
	`${{ }} is CEL over inputs, steps.ID.output, item and index. Never put it in run: pass values in env. ` +
	`Also: if, retries, timeout (10m), acceptance, parallel, tolerate. Steps run on the executors' machines and see their files. ` +
	`plan_format has the rest. A faulty plan is refused with every fault's line and column.`

const (
	inputsParameter = `
	"inputs": {"anyOf": [{"type": "object"}, {"type": "null"}], "description": "A value for each of the plan's inputs that has no default"}`
	planParameters = `
	"plan": {"anyOf": [{"type": "string"}, {"type": "object"}], "description": "The plan itself, as YAML text or as an object; not a file's name"},` + inputsParameter
	startParameters = `
	"key": {"type": "string", "description": "Submit at most once: the same key, plan and inputs return the same run"},
	"labels": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Laid over the plan's. Lists and budgets pick runs by them"},
	"priority": {"type": "integer", "description": "In place of the plan's, which is 0 by default. A higher one goes before others' work, so set it only if the user asks"}`
)

type startArguments struct {
	Key      string
	Labels   map[string]string
	Priority *int
}

type planArguments struct {
	Plan   json.RawMessage
	Inputs map[string]json.RawMessage
	startArguments
}

func (s *server) addPlanTools() {
	add(s, tool{
		name: "submit_plan", description: submitDescription, required: []string{"plan"}, changes: true,
		parameters: planParameters + "," + startParameters,
	}, s.submit)
	add(s, tool{
		name: "validate_plan", parameters: planParameters, required: []string{"plan"},
		description: "Check a plan, and its inputs if you give any, without running it. Returns the roles that it needs, " +
			"or every fault with its line and column. Needs no server.",
	}, validate)
	add(s, tool{
		name:        "plan_format",
		description: "Explain the plan format: every kind of step, fan-out, reviews, child plans, limits, keys, triggers and expressions. Needs no server.",
	}, func(context.Context, struct{}) (any, error) { return draft.Guide, nil })
}

// parse shows each fault with its line, as the caller has no file to look it up in.
func (a planArguments) parse() ([]byte, *plan.Plan, error) {
	source := []byte(jsonv.Text(a.Plan))
	p, err := plan.Parse("plan", source)
	// An object arrives on one line, where positions would say little.
	if indented := new(bytes.Buffer); err != nil && a.Plan[0] == '{' && len(source) < 1<<20 && json.Indent(indented, source, "", " ") == nil {
		source = indented.Bytes()
		p, err = plan.Parse("plan", source)
	}
	faults, ok := errors.AsType[plan.Faults](err)
	if !ok {
		return source, p, err
	}
	lines := bytes.SplitN(source, []byte("\n"), faults[len(faults)-1].Line+1)
	var text strings.Builder
	text.WriteString("The plan has faults, and nothing was run:")
	for i, f := range faults {
		if text.Len() > pageBytes-2*lineBytes {
			fmt.Fprintf(&text, "\nand more, from line %d on", f.Line)
			break
		}
		text.WriteString("\n" + faults[i:i+1].Error())
		if f.Line <= len(lines) {
			text.WriteString("\n    | " + document.Shorten(string(bytes.TrimSpace(lines[f.Line-1])), 160))
		}
	}
	return nil, nil, errors.New(text.String())
}

func validate(_ context.Context, a planArguments) (any, error) {
	_, p, err := a.parse()
	if err == nil && a.Inputs != nil {
		_, err = p.Bind(a.Inputs)
	}
	if err != nil {
		return nil, err
	}
	return map[string]any{"valid": true, "step_count": len(p.Steps), "roles": firstPage(p.Roles()), "inputs": firstPage(slices.Sorted(maps.Keys(p.Inputs)))}, nil
}

func (s *server) submit(ctx context.Context, a planArguments) (any, error) {
	source, p, err := a.parse()
	if err != nil {
		return nil, err
	}
	if _, err := p.Bind(a.Inputs); err != nil {
		return nil, err
	}
	// With a key it can be sent again, if the server goes away before it answers.
	submission := runs.Submission{Plan: source, Inputs: runs.InputsOf(a.Inputs), Key: cmp.Or(a.Key, rand.Text()), Labels: a.Labels, Priority: a.Priority}
	submission.Snapshot, err = s.Snapshot(ctx, p.Workspace)
	if err != nil {
		return nil, err
	}
	return s.begin(ctx, p.Roles(), func(c Connection) (*runs.Run, error) { return c.Submit(ctx, submission) })
}

// begin starts a run by a call that has a key, and notes which of its roles nobody serves.
func (s *server) begin(ctx context.Context, roles []string, start func(Connection) (*runs.Run, error)) (any, error) {
	sent := false
	return s.Call(ctx, true, func(c Connection) (any, error) {
		// A run that was only stored would start by surprise, whenever a server did.
		switch {
		case c.NoServer && sent:
			return nil, fmt.Errorf("the server stopped during this call, and may have stored the run: see list_runs. %s", noServer)
		case c.NoServer:
			return nil, fmt.Errorf("nothing was submitted. %s", noServer)
		}
		sent = true
		run, err := start(c)
		if err != nil {
			return nil, err
		}
		view := viewOf(run)
		// The run exists, so a failure to list the executors must not look like a failure to submit.
		if executors, err := c.Executors(ctx); err == nil && !run.Status.Ended() {
			served := slotsByRole(executors)
			if missing := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return served[role] > 0 }); len(missing) > 0 {
				view.Notes = append(view.Notes, "No executor serves these roles, so their steps wait until one does: "+shortLine(strings.Join(missing, ", ")))
			}
		}
		return view, nil
	})
}
