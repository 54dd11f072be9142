//go:build slow

package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// The tasks of the backlog to which something happens. Every task writes a file in parts.
const (
	backlogSize  = 20
	firstRival   = 4 // these two replace the same line
	secondRival  = 5
	carelessTask = 7 // fails the test at first
	joiningTask  = 9
	// Nothing runs beside this one, so just one model call is in flight when its executor dies.
	killedTask = 12
)

var backlogNeeds = map[int][]int{
	1: {}, 2: {1}, 3: {1}, 4: {1}, 5: {1}, 6: {1}, 7: {1}, 8: {2, 3}, 9: {4, 5}, 10: {6, 7}, 11: {8}, 12: {9, 10, 11},
	13: {12}, 14: {12}, 15: {12}, 16: {12}, 17: {13, 14}, 18: {15}, 19: {16}, 20: {17, 18},
}

func backlogFile() string {
	var tasks []map[string]any
	for n := 1; n <= backlogSize; n++ {
		tasks = append(tasks, map[string]any{"id": n, "title": fmt.Sprint("Write part ", n), "status": "pending", "dependencies": backlogNeeds[n]})
	}
	return string(jsonv.Must(map[string]any{"master": map[string]any{"tasks": tasks}}))
}

var partNumber = regexp.MustCompile(`Write part (\d+)`)

// backlogTurn is the model's reply. Where it can, it writes what it has read, so
// that a file which didn't reach the attempt shows in the branch.
func backlogTurn(r modeltest.Request) (task int, reply modeltest.Reply) {
	text, results := r.Text(), r.Results()
	task, _ = strconv.Atoi(partNumber.FindStringSubmatch(text)[1])
	part, done := fmt.Sprint("parts/", task), fmt.Sprintf("part %d\n", task)
	read := func(path string) modeltest.Reply { return modeltest.Call("read_file", map[string]string{"path": path}) }
	write := func(path, content string) modeltest.Reply {
		return modeltest.Call("write_file", map[string]string{"path": path, "content": content})
	}
	edit := func(path, from, to string) modeltest.Reply {
		return modeltest.Call("edit_file", map[string]string{"path": path, "old": from, "new": to})
	}
	seen := strings.Join(results, "\n")
	turns := []modeltest.Reply{write(part, done)}
	switch {
	case r.Model == "critic":
		verdict := `{"approved": false, "findings": [{"text": "the part is missing"}]}`
		if strings.Contains(seen, strings.TrimSpace(done)) {
			verdict = `{"approved": true}`
		}
		return task, modeltest.Turns(read(part), modeltest.Say(verdict))(r)
	case task == firstRival, task == secondRival:
		turns = append(turns, edit("base", "base", fmt.Sprint("rival-", task)))
	case task == carelessTask && strings.Contains(text, part+":TODO"):
		turns = []modeltest.Reply{edit(part, "TODO\n", done)}
	case task == carelessTask:
		turns = []modeltest.Reply{write(part, "TODO\n")}
	case task == joiningTask && strings.Contains(text, "base (steps 4, 5)"):
		turns = append(turns, read("base"), write("base", strings.Join(regexp.MustCompile(`rival-\d`).FindAllString(seen, -1), " ")+"\n"))
	case task == killedTask:
		turns = []modeltest.Reply{write(part, "draft\n"), edit(part, "draft\n", done)}
	}
	return task, modeltest.Turns(append(turns, modeltest.Say("Done."))...)(r)
}

func TestBacklogBecomesABranchOnAFleetThatFails(t *testing.T) {
	p := newProject(t)
	p.ExitTimeout = rig.HeavyTimeout
	var hung atomic.Int64
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		task, reply := backlogTurn(r)
		if task == killedTask && r.Model == "coder" && len(r.Results()) == 1 && hung.CompareAndSwap(0, int64(r.Number)) {
			return modeltest.Reply{Hang: true}
		}
		return reply
	})
	roles := fmt.Sprintf(`models:
  coder: {api: openai, base_url: %[1]q, model: coder, usd_per_mtok: {input: 10, output: 10}}
  critic: {api: openai, base_url: %[1]q, model: critic, usd_per_mtok: {input: 10, output: 10}}
roles:
  coder: {agent: {model: coder, tools: [read, write]}}
  critic: {agent: {model: critic, tools: [read]}}
  shell: {shell: {}}`, model.URL)
	const usdPerCall = 0.01

	p.Serve()
	executors := map[string]*rig.Process{}
	for _, name := range []string{"east", "west"} {
		machine := rig.New(t)
		machine.Env["ROSTRUM_NATS"], machine.Env["NATS_USER"] = addressesOf(t, p.Rig).Bus, name
		machine.Env["NATS_PASSWORD"] = newToken(p.Rig, name, "--role", "coder,critic,shell")
		executors[name] = machine.Executor(name, "--slots", "2", "--roles", machine.Write("roles.yaml", roles))
	}

	id := p.Submit(p.Do(0, "import", p.Write("tasks.json", backlogFile()),
		"--role", "coder", "--test", "! grep -r TODO parts", "--review", "critic", "--workspace", "repo").Stdout())
	p.Until("the model call that never ends", func() bool { return hung.Load() != 0 })
	victim := p.AwaitStep(id, strconv.Itoa(killedTask), runs.Running).Executor
	executors[victim].Kill()
	p.Do(0, "watch", id)
	p.checkout(0, id, "--branch", "morning")

	files := []string{"morning:base:rival-4 rival-5"}
	for n := 1; n <= backlogSize; n++ {
		files = append(files, fmt.Sprintf("morning:parts/%d:part %[1]d", n))
	}
	got := strings.Split(p.sh("git grep '' morning"), "\n")
	slices.Sort(files)
	slices.Sort(got)
	if !slices.Equal(got, files) {
		t.Errorf("the branch has\n%q, want\n%q", got, files)
	}
	p.want("git fsck --strict 2>&1; git status -sb; git merge-base main morning", "## main\n"+p.sh("git rev-parse main"))
	p.Do(0, "verify", id)
	checkBacklogLedger(t, p.Events(id), victim)

	calls, asked := map[string]int{}, map[string]bool{}
	for _, r := range model.Requests() {
		if int64(r.Number) == hung.Load() {
			continue
		}
		task, _ := backlogTurn(r)
		turn := fmt.Sprint(r.Model, " task ", task, " turn ", len(r.Results()), " rework ", strings.Contains(r.Text(), ":TODO"))
		if asked[turn] {
			t.Errorf("a finished call was repeated: %s", turn)
		}
		asked[turn] = true
		calls[strconv.Itoa(task)]++
	}
	// A plain task takes two calls, and its review two.
	extra := map[int]int{firstRival: 1, secondRival: 1, carelessTask: 2, joiningTask: 2, killedTask: 1}
	run := rig.JSON[runs.Run](p.Do(0, "status", id, "--json"))
	for i, step := range run.Steps {
		want := 4 + extra[i+1]
		if calls[step.ID] != want || math.Abs(step.Usage.USD-float64(want)*usdPerCall) > 1e-9 {
			t.Errorf("task %s made %d calls for $%v, want %d at $%v each", step.ID, calls[step.ID], step.Usage.USD, want, usdPerCall)
		}
		p.sh("git merge-base --is-ancestor " + step.Commit + " morning")
	}
	if len(run.Steps) != backlogSize || math.Abs(run.Usage.USD-float64(len(asked))*usdPerCall) > 1e-9 {
		t.Errorf("%d steps cost $%v for %d calls", len(run.Steps), run.Usage.USD, len(asked))
	}
}

func checkBacklogLedger(t *testing.T, events []ledger.Event, victim string) {
	t.Helper()
	var setbacks, startedOn []string
	approved, accepted := map[string][]string{}, 0
	for _, e := range events {
		switch {
		case e.Type == ledger.AttemptFailed, e.Type == ledger.AttemptLost, e.Type == ledger.ReviewRejected:
			setbacks = append(setbacks, strings.TrimSpace(fmt.Sprint(e.Type, " ", e.Step, " ", e.Review)))
		case e.Type == ledger.StepStarted && e.Step == strconv.Itoa(killedTask):
			startedOn = append(startedOn, e.Executor)
		case e.Type == ledger.ReviewApproved:
			approved[e.Step] = append(approved[e.Step], e.Review+" "+e.Data.Commit)
		case e.Type == ledger.StepSucceeded:
			accepted++
			if want := []string{"test " + e.Data.Commit, "review " + e.Data.Commit}; e.Data.Commit == "" || !slices.Equal(approved[e.Step], want) {
				t.Errorf("task %s was accepted after approvals %q, want %q", e.Step, approved[e.Step], want)
			}
		}
	}
	if want := []string{"review.rejected 7 test", "attempt.lost 12"}; !slices.Equal(setbacks, want) || accepted != backlogSize {
		t.Errorf("%d tasks were accepted after %q, want %d after %q", accepted, setbacks, backlogSize, want)
	}
	if len(startedOn) != 2 || startedOn[0] != victim || startedOn[1] == victim {
		t.Errorf("task %d started on %q, and %s was killed", killedTask, startedOn, victim)
	}
}

// The commands are read from the guide: all that come before its section on real work.
func TestBacklogGuidesCommandsWork(t *testing.T) {
	r := parallelRig(t)
	page, err := os.ReadFile("../../../docs/backlog.md")
	expect.NoError(t, err)
	expect.NoError(t, os.CopyFS(filepath.Join(r.Dir, "examples", "backlog"), os.DirFS("../../../examples/backlog")))
	example, _, _ := strings.Cut(string(page), "\n## With a model")
	script := "exec 2>&1\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(example, -1) {
		script += regexp.MustCompile(`(?m) +# fails.*`).ReplaceAllString(block[1], " && exit 9 || test $$? = 1")
	}
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		r.Env[who+"_NAME"], r.Env[who+"_EMAIL"] = "u", "u@example.com"
	}
	sh := r.Command("orchestrator")
	sh.Cmd.Env = append(sh.Cmd.Env, "GIT_CONFIG_NOSYSTEM=1", "PATH="+filepath.Dir(sh.Cmd.Path)+":"+r.Env["PATH"])
	sh.Cmd.Path, sh.Cmd.Args = "/bin/sh", []string{"sh", "-e", r.Write("guide.sh", script)}
	sh.Start().Exits(0).Shows(
		"4 coder failed", "$0.0800", "got 'HELLO, Ada', want 'HELLO, ADA'", "+++ b/commands/shout.sh",
		"with 3 steps reused", "Merge steps 2, 3", "Step 3, round 2", "ok hello bye shout",
	)
}

func TestBacklogWithNothingToShowSaysSo(t *testing.T) {
	p := newProject(t)
	p.Do(1, "run", p.Write("plan.yaml", inRepo+"steps: [{id: a, run: echo half >a; false}]"))
	p.Do(0, "diff", "@latest").Prints("").Says("No changes have been accepted")
	p.Do(0, "diff", "@latest", "a").Prints("").Says("an attempt that failed")
}
