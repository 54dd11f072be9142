package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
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
	r := parallelRig(t)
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
	r := parallelRig(t)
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
	r := parallelRig(t)
	roles := r.Write("roles.yaml", "roles: {mirror: {command: [cat]}}")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", `
description: the goal
steps: [{id: a, role: mirror, input: 9007199254740993, output: {type: object}}]
output: ${{ steps.a.output.goal }} ${{ steps.a.output.input }}
`)).Prints("the goal 9007199254740993\n")
}

func TestPromptIsReworkedUntilItsReviewApproves(t *testing.T) {
	r := parallelRig(t)
	model := useModel(t, r, modeltest.Replies(
		modeltest.Say("first draft"), modeltest.Say(`{"approved": false, "findings": [{"text": "name the moon"}]}`),
		modeltest.Say("second draft"), modeltest.Say(`{"approved": true}`),
	))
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

func TestARedefinedRoleIsNotDroppedUnasked(t *testing.T) {
	r := parallelRig(t)
	roles := r.Write("roles.yaml", "roles: {echo: {command: [sh, -c, 'exit 1']}}")
	r.Do(1, "run", r.Write("plan.yaml", "steps: [{id: a, role: echo}]"), "--roles", roles)
	r.Do(2, "retry", "@latest").Says("redefines a built-in role", "roles.yaml")
	r.Do(1, "retry", "@latest", "--roles", roles)
	r.Do(0, "retry", "@latest", "--roles", "")
	r.Do(0, "retry", "@latest")

	asking := r.Start("run", r.Write("plan.yaml", "steps: [{id: q, ask: Go on}, {id: a, needs: q, role: echo}]"), "--roles", roles)
	asking.Await("Go on").Signal(syscall.SIGINT).Exits(130)
	r.Do(2, "resume", "@latest").Says("redefines a built-in role")

	r.Do(0, "cancel", "@latest")
	r.Do(0, "prune", "--older-than", "1ms")
	if left, err := os.ReadDir(filepath.Join(r.Data, "overrides")); err != nil || len(left) > 1 {
		t.Errorf("prune left %v (%v), though only the last run can be too young for it", left, err)
	}
}

func TestBadUsageExitsWith2AndStartsNothing(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", greeting)
	for want, args := range map[string][]string{
		"unknown command":        {"launch"},
		"unknown flag":           {"list", "--all"},
		"Usage: orchestrator":    {"status"},
		"can't read absent.yaml": {"run", "absent.yaml"},
		"who":                    {"run", plan},
		"NAME=VALUE":             {"run", plan, "-i", "who"},
		"given twice":            {"run", plan, "-i", "who=a", "-i", "who=b"},
		"times":                  {"submit", plan, "-i", "who=a", "-i", "times=many"},
		"--slots must":           {"run", plan, "-i", "who=a", "--slots", "0"},
		"needs role coder":       {"run", r.Write("coder.yaml", "steps: [{id: a, role: coder}]")},
		"not of the shell kind":  {"run", r.Write("echo.yaml", "steps: [{id: a, role: echo, run: date}]")},
		"ROSTRUM_MODEL":          {"run", r.Write("prompt.yaml", "steps: [{id: a, prompt: Hello}]")},
		"--lease must":           {"serve", "--lease", "1ms"},
		"HOST:PORT":              {"serve", "--listen", "7420"},
		"--limit must":           {"list", "--limit", "0"},
		"STEP is empty":          {"cancel", "@latest", ""},
		"is not a URL":           {"list", "--server", "nonsense"},
	} {
		r.Do(2, args...).Prints("").Says(want)
	}
	for want, args := range map[string][]string{
		"no role to serve": nil,
		`no role "coder"`:  {"--role", "coder"},
		"executor name":    {"--role", "echo", "--name", "a.b"},
		"--drain":          {"--role", "echo", "--drain", "-1s"},
	} {
		r.Command("executor", args...).Start().Exits(2).Says(want)
	}
	r.Do(0, "list", "--json").Prints("[]\n")
	r.Do(2, "status", "@latest")
}

func TestBadPlanGetsEveryFaultWithItsPlace(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "validate", r.Write("good.yaml", greeting)).Prints("good.yaml is valid: 2 steps\n")
	bad := r.Write("bad.yaml", `steps:
  - {id: a, run: date, depends_on: b}
  - {id: b, run: date, needs: absent}
`)
	faults := regexp.MustCompile(`^bad.yaml:2:24: .*needs.*\nbad.yaml:3:31: .*absent.*\n$`)
	for _, command := range []string{"validate", "run", "submit"} {
		if got := r.Do(2, command, bad).Prints("").Stderr(); !faults.MatchString(got) {
			t.Errorf("%s said %q", command, got)
		}
	}
}

func TestUnusableDataFolderIsAnOperationalError(t *testing.T) {
	r := parallelRig(t)
	r.Do(3, "list", "--data", filepath.Join(r.Write("file", ""), "data")).Prints("").Says("--data")
}
