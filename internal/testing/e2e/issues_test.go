package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/runs"
)

// followIssuesGuide gives each of the guide's commands in turn, waiting where a reader would, and returns all that they print.
func followIssuesGuide(t *testing.T, r *rig.Rig, edit *strings.Replacer) (printed string) {
	for _, program := range []string{"curl", "openssl"} {
		_, err := exec.LookPath(program)
		optional.Need(t, program, err)
	}
	page, err := os.ReadFile("../../../docs/issues.md")
	expect.NoError(t, err)
	expect.NoError(t, os.CopyFS(filepath.Join(r.Dir, "examples", "issues"), os.DirFS("../../../examples/issues")))
	sh := func(line string) string {
		p := r.Command("orchestrator")
		p.Cmd.Env = append(p.Cmd.Env, "PATH="+filepath.Dir(p.Cmd.Path)+":"+r.Env["PATH"])
		p.Cmd.Path, p.Cmd.Args = "/bin/sh", []string{"sh", "-ec", line}
		return p.Start().Exits(0).Stdout()
	}
	const guidesAddress = "127.0.0.1:7420"
	var server *rig.Process
	var question runs.Question
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(edit.Replace(block[1])) {
			switch words := strings.Fields(strings.TrimSuffix(line, "&\n")); {
			case words[0] == "export":
				name, _, _ := strings.Cut(words[1], "=")
				r.Env[name] = sh(line + `printf %s "$` + name + `"`)
			case words[0] == "executor":
				r.Executor("one", words[1:]...)
			case words[1] == "serve":
				server = r.Serve(strings.Fields(strings.Replace(strings.Join(words[2:], " "), guidesAddress, "127.0.0.1:0", 1))...)
			case strings.HasSuffix(words[0], "deliver.sh"):
				line = strings.Replace(line, guidesAddress, server.APIAddr(), 1)
				printed += sh(line) + sh(line)
				question = r.AwaitQuestion("@latest")
			default:
				printed += sh(strings.Replace(line, " ID", " "+question.ID, 1))
			}
		}
	}
	budgets := rig.JSON[[]runs.Budget](r.Do(0, "budget", "list", "--json"))
	if all := rig.JSON[[]runs.Run](r.Do(0, "list", "--json")); len(all) != 1 || all[0].Title != "Reply to example/greet#1" {
		t.Errorf("the runs are %+v", all)
	} else if want := modeltest.InputTokens + modeltest.OutputTokens; len(budgets) != 1 || budgets[0].Spent.Tokens != int64(want) {
		t.Errorf("the budgets are %+v, want one with %d tokens spent", budgets, want)
	}
	for _, want := range []string{"HTTP 202", "HTTP 200", question.ID, "started"} {
		expect.Has(t, printed, want)
	}
	return printed
}

func TestIssuesGuidesCommandsWork(t *testing.T) {
	r := parallelRig(t)
	model := useModel(t, r, modeltest.Replies(modeltest.Say("Which version? $(touch ran)")))
	expect.Has(t, followIssuesGuide(t, r, strings.NewReplacer()), "Would post on example/greet#1 - Which version? $(touch ran)")
	if calls := model.Requests(); len(calls) != 1 || !strings.Contains(calls[0].Text(), "I gave it an empty name") {
		t.Errorf("the model's calls are %+v", calls)
	} else if len(calls[0].Tools) > 0 {
		t.Errorf("a stranger's issue met the tools %+v", calls[0].Tools)
	}
}

func TestIssuesGuideNeedsNoModel(t *testing.T) {
	printed := followIssuesGuide(t, parallelRig(t), strings.NewReplacer("roles.yaml", "stand-in.yaml"))
	expect.Has(t, printed, "Would post on example/greet#1 - Thank you.")
}
