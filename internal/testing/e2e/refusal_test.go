package e2e

import (
	"path/filepath"
	"regexp"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestBadUsageExitsWith2AndStartsNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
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
	t.Parallel()
	r := rig.New(t)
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
	t.Parallel()
	r := rig.New(t)
	r.Do(3, "list", "--data", filepath.Join(r.Write("file", ""), "data")).Prints("").Says("--data")
}
