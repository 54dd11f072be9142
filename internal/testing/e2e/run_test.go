package e2e

import (
	"maps"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/runs"
)

const greeting = `
name: greeting
inputs:
  who: {type: string}
  times: {type: integer, default: 1}
steps:
  - id: greet
    run: echo "hello $WHO"; echo greeted >&2
    env: {WHO: "${{ inputs.who }}"}
  - {id: double, role: echo, input: "${{ inputs.times * 2 }}"}
output: ${{ steps.greet.output }} x${{ steps.double.output }}
`

func TestRunPrintsOnlyTheOutputAndLeavesARecord(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Do(0, "run", r.Write("plan.yaml", greeting), "-i", "who=$(id), a=b", "-i", "times=21").
		Prints("hello $(id), a=b x42\n").Says("2 succeeded")

	r.Do(0, "status", "@latest").Shows("(greeting) succeeded", "greet shell succeeded 1", "double echo succeeded 1")
	r.Do(0, "output", "@latest").Prints("hello $(id), a=b x42\n")
	r.Do(0, "output", "@latest", "greet", "--json").Prints(`"hello $(id), a=b"` + "\n")
	r.Do(2, "output", "@latest", "absent").Says("absent")
	r.Do(0, "logs", "@latest", "greet").Prints("greeted\n")
	r.Do(0, "watch", "@latest").Prints("hello $(id), a=b x42\n")
}

func TestRunReadsStandardInputAndPrintsJSON(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Command("orchestrator", "run", "-", "-i", "who=you", "--json")
	p.Cmd.Stdin = strings.NewReader(greeting)
	run := rig.JSON[runs.Run](p.Start().Exits(0))
	if run.Name != "greeting" || run.Status != runs.Succeeded || string(run.Output) != `"hello you x2"` || len(run.Steps) != 2 {
		t.Errorf("run = %+v", run)
	}
}

func TestFailedRunShowsTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Do(1, "run", r.Write("plan.yaml", `
steps:
  - id: the build
    run: i=0; while [ $i -lt 50 ]; do i=$((i+1)); echo "line $i." >&2; done; exit 7
  - {id: ship, needs: the build, run: "true"}
  - {id: aside, run: "true"}
`)).Prints("").Says("Step the build failed", "exit status 7", "| line 50.", "'the build'")
	if strings.Contains(p.Stderr(), "line 1.") {
		t.Error("the start of the log is shown too")
	}
	r.Do(0, "status", "@latest").Shows("build shell failed 1", "ship shell blocked 0", "aside shell succeeded 1")
	r.Do(0, "logs", "@latest", "the build").Shows("line 1.", "line 50.")
	r.Do(1, "watch", "@latest")
}

func TestRunServesTheRolesOfAFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	roles := r.Write("roles.yaml", "roles: {mirror: {command: [cat]}}")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", `
description: the goal
steps: [{id: a, role: mirror, input: 9007199254740993, output: {type: object}}]
output: ${{ steps.a.output.goal }} ${{ steps.a.output.input }}
`)).Prints("the goal 9007199254740993\n")
}

func TestPromptIsReworkedUntilItsReviewApproves(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Replies(
		modeltest.Say("first draft"), modeltest.Say(`{"approved": false, "findings": [{"text": "name the moon"}]}`),
		modeltest.Say("second draft"), modeltest.Say(`{"approved": true}`),
	))
	r := rig.New(t)
	maps.Copy(r.Env, model.Env())
	run := rig.JSON[runs.Run](r.Do(0, "run", "--json", r.Write("plan.yaml", `
steps:
  - {id: essay, prompt: Explain tides., reviews: [{id: critic, prompt: Check the physics.}]}
output: ${{ steps.essay.output }}
`)))
	if string(run.Output) != `"second draft"` || run.Usage.InputTokens != 4*modeltest.InputTokens || run.Usage.OutputTokens != 4*modeltest.OutputTokens {
		t.Fatalf("run = %+v", run)
	}
	for i, want := range []string{"Explain tides.", "first draft", "name the moon", "second draft"} {
		if got := model.Requests()[i].Text(); !strings.Contains(got, want) {
			t.Errorf("request %d lacks %q:\n%s", i+1, want, got)
		}
	}
	if strings.Contains(r.Do(0, "ledger", run.ID, "--json").Stdout(), modeltest.Key) {
		t.Error("the model's key is in the ledger")
	}
}
