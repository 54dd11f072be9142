package plan_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

func nestedPlans(depth int) string {
	return strings.Repeat("{steps: [{id: a, plan: ", depth) + "{steps: [{id: a, role: leaf}]}" + strings.Repeat("}]}", depth)
}

func TestRoles(t *testing.T) {
	for src, want := range map[string][]string{
		"steps: [{id: a, ask: Go?}]": nil,
		nestedPlans(plan.MaxDepth):   {"leaf"},
		`steps:
  - {id: a, run: x, questions: {role: boss}, reviews: [{id: r, role: judge}, {id: s, ask: Fine?}]}
  - {id: b, plan: "${{ steps.a.output }}", allow_roles: [gpu, shell]}
  - {id: c, plan: {steps: [{id: a, prompt: x}]}, allow_roles: [agent, unused]}`: {"agent", "boss", "gpu", "judge", "shell"},
	} {
		if got := reload(t, parse(t, src)).Roles(); !slices.Equal(got, want) {
			t.Errorf("%s\nhas the roles %v, want %v", src, got, want)
		}
	}
}

func TestSpendingLimits(t *testing.T) {
	got := reload(t, parse(t, "{limits: {tokens: 5e9, usd: .25}, steps: []}")).Limits
	if want := (plan.Limits{Tokens: 5_000_000_000, USD: 0.25}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestChildHasItsOwnInputs(t *testing.T) {
	parent := reload(t, parse(t, `
inputs: {n: {type: integer}}
steps:
  - id: a
    input: {n: "n is ${{ inputs.n + 1 }}"}
    plan:
      inputs: {n: {type: string}, end: {default: "!"}}
      steps: []
      output: ${{ inputs.n + inputs.end }}
`))
	step := parent.Steps[0]
	input := expect.Must(step.Input.JSON(scopeOf([]byte(`{"n":1}`))))
	var given map[string]json.RawMessage
	expect.NoError(t, json.Unmarshal(input, &given))
	bound := expect.Must(step.Plan.Bind(given))
	if got, err := step.Plan.Output.Text(scopeOf(bound)); got != "n is 2!" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestChildrenShareTheSizeLimit(t *testing.T) {
	child := `{"defaults": {"input": "` + strings.Repeat("x", 1<<20) + `"},` + generated(40, `{"id": "s%d", "needs": "s%d", "role": "echo"}`)[1:]
	_, err := plan.Parse("plan.json", []byte(`{"steps": [{"id": "a", "plan": `+child+`}, {"id": "b", "plan": `+child+`}]}`))
	if faults := checkFaults(t, err); !strings.Contains(faults[0].Message, "limit of 64 MiB") {
		t.Errorf("got %.500v", err)
	}
}
