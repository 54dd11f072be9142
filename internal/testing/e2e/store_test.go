package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func listed(r *rig.Rig, args ...string) (ids []string) {
	for _, run := range rig.JSON[[]runs.Run](r.Do(0, append([]string{"list", "--json"}, args...)...)) {
		ids = append(ids, run.ID)
	}
	return ids
}

func TestRunsAreListedInPagesAndNamedByPrefix(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	var newest []string
	for i := range 5 {
		newest = slices.Insert(newest, 0, r.Submit(fmt.Sprintf("{name: n%d, steps: []}", i)))
	}
	for _, page := range []struct{ got, want []string }{
		{listed(r), newest},
		{listed(r, "--limit", "2"), newest[:2]},
		{listed(r, "--limit", "2", "--before", newest[1]), newest[2:4]},
		{listed(r, "--before", newest[4]), nil},
	} {
		if !slices.Equal(page.got, page.want) {
			t.Errorf("listed %v, want %v", page.got, page.want)
		}
	}
	r.Do(0, "list").Shows(newest[0] + " n4 succeeded")
	r.Do(0, "status", "@latest").Shows(newest[0])
	r.Do(0, "status", newest[3][:8]).Shows(newest[3])
	r.Do(2, "status", "0000").Says("0000")
}

func TestSubmitKeyOutlivesTheServer(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Serve()
	id := r.Submit(greeting, "--key", "k", "-i", "who=a")
	server.Kill()
	r.Serve("--role", "shell,echo")

	plan := r.Write("plan.yaml", greeting)
	again := rig.JSON[runs.Run](r.Do(0, "submit", plan, "--key", "k", "-i", "who=a", "--wait", "--json"))
	if again.ID != id || string(again.Output) != `"hello a x2"` {
		t.Errorf("run = %+v, want the outcome of %s", again, id)
	}
	r.Do(0, "submit", plan, "--key", "k", "-i", "who=a").Prints(id + "\n")
	r.Do(2, "submit", plan, "--key", "k", "-i", "who=b").Says(id)
}

func TestCommandsWithNoServerTakeTurnsAndDispatchNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	plan := r.Write("plan.yaml", "steps: [{id: a, run: echo ran >> ran}]")
	var commands []*rig.Process
	for range 3 {
		commands = append(commands, r.Start("submit", plan), r.Start("list"))
	}
	for _, p := range commands {
		p.Exits(0)
	}
	commands[0].Says("No server is running")
	ids := listed(r)
	if len(ids) != 3 || r.Read("ran") != "" {
		t.Fatalf("runs = %v, ran = %q", ids, r.Read("ran"))
	}
	r.Do(0, "resume", ids[1])
	if got := r.Read("ran"); got != "ran\n" {
		t.Errorf("resuming one run ran %q", got)
	}
}

func TestAFolderHasOneOwner(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	plan := r.Write("plan.yaml", gated)
	local := r.Start("run", plan)
	r.AwaitLines("starts", 1)
	r.Do(2, "run", plan).Says("another orchestrator owns", fmt.Sprint(local.Cmd.Process.Pid))
	r.Write("gate", "")
	local.Exits(0)

	server := r.Serve("--role", "shell")
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says("another orchestrator owns")
	r.Do(2, "run", plan, "--roles", r.Write("roles.yaml", "roles: {}")).Says("--roles is for a local run")
	r.Do(0, "run", plan).Prints("attempt 1\n")
	server.Signal(syscall.SIGTERM).Exits(0)
}

func TestDefaultDataFolderIsOutsideTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	delete(r.Env, "ROSTRUM_DATA")
	r.Submit("steps: []")
	folders, _ := filepath.Glob(filepath.Join(r.Env["HOME"], ".local/state/rostrum/*"))
	here, _ := os.ReadDir(r.Dir)
	if len(folders) != 1 || len(here) != 0 {
		t.Errorf("data folders = %v, working directory = %v", folders, here)
	}
}
