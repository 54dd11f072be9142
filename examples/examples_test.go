// Package examples has no code of its own: its test keeps the examples, and the plans in the manual, true.
package examples

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/handlers"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/plan"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(data)
}

var rolesFile = regexp.MustCompile(`(?m)^(\{?\s*")?(roles|models)"?:`)

func validate(name, source string) (err error) {
	if rolesFile.MatchString(source) {
		_, err = roles.Parse(name, []byte(source))
	} else {
		_, err = plan.Parse(name, []byte(source))
	}
	return err
}

func TestExamplesAreValid(t *testing.T) {
	found := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			found++
			if err := validate(path, read(t, path)); err != nil {
				t.Error(err)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d examples: %v", found, err)
	}
}

func run(t *testing.T, path string, served map[string]roles.Role) *runs.Run {
	t.Helper()
	t.Chdir("..")
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		for name, role := range served {
			expect.NoError(t, handlers.Register(ex, name, role, nil))
		}
	})
	run := fleet.Run(read(t, "examples/"+path), nil)
	if run.Status != runs.Succeeded {
		t.Fatalf("the run %s: %s", run.Status, run.Error)
	}
	return run
}

func TestDemoRetriesAndReworks(t *testing.T) {
	r := run(t, "demo.yaml", map[string]roles.Role{"shell": {Kind: roles.Shell}})
	format, report := r.Steps[len(r.Steps)-2], r.Steps[len(r.Steps)-1]
	if format.Attempts != 2 || report.Round != 2 || !strings.Contains(string(r.Output), "Total") {
		t.Errorf("got %+v, %+v and output %s", format, report, r.Output)
	}
}

func TestAgentsAreReviewed(t *testing.T) {
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		switch text := r.Text(); {
		case strings.Contains(text, "Reject an answer"):
			return modeltest.Say(`{"approved": true}`)
		case strings.Contains(text, "Write a short note"):
			return modeltest.Say("the note")
		}
		return modeltest.Say(`{"risk": "r", "remedy": "m"}`)
	})
	for name, value := range model.Env() {
		t.Setenv(name, value)
	}
	r := run(t, "agents.yaml", map[string]roles.Role{"agent": roles.Builtin()["agent"]})
	if calls := len(model.Requests()); string(r.Output) != `"the note"` || calls != 7 {
		t.Errorf("got %s after %d calls, want the note after 7", r.Output, calls)
	}
}

func TestPythonHandler(t *testing.T) {
	_, err := exec.LookPath("python3")
	optional.Need(t, "Python", err)
	file, err := roles.Parse("roles.yaml", []byte(read(t, "python-handler/roles.yaml")))
	expect.NoError(t, err)
	if r := run(t, "python-handler/plan.yaml", file.Roles); string(r.Output) != `{"a":4,"plan":2}` {
		t.Errorf("got %s", r.Output)
	}
}
