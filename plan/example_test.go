package plan_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

func Example() {
	p, err := plan.Parse("greet.yaml", []byte(`
inputs:
  who: {type: string, default: world}
steps:
  - id: greet
    prompt: Say hello to ${{ inputs.who.upperAscii() }}.
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	inputs, _ := p.Bind(nil)
	prompt, _ := p.Steps[0].Prompt.Text(plan.Scope{Inputs: plan.NewValue(inputs)})
	fmt.Println(p.Steps[0].Role+":", prompt)
	// Output: agent: Say hello to WORLD.
}

func ExampleParse_faults() {
	_, err := plan.Parse("ci.yaml", []byte(`steps:
  - {id: build, run: make, timeout: 30}
  - {id: test, run: make test, depends_on: build}
`))
	fmt.Println(err)
	// Output:
	// ci.yaml:2:37: step "build": timeout needs a unit, as in 30s, 30m or 30h
	// ci.yaml:3:32: step "test": unknown key "depends_on" in a step; did you mean "needs"?
}

func documentedPlans() []string {
	page := expect.Must(os.ReadFile("../docs/plans.md"))
	var plans []string
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		plans = append(plans, string(match[1]))
	}
	return plans
}

func TestDocumentedPlans(t *testing.T) {
	plans := documentedPlans()
	if len(plans) == 0 {
		t.Fatal("found no plans")
	}
	for _, src := range plans {
		reload(t, parse(t, src))
	}
}
