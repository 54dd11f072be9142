package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func listed(r *rig.Rig, args ...string) (ids []string) {
	for _, run := range rig.JSON[[]runs.Run](r.Do(0, append([]string{"list", "--json"}, args...)...)) {
		ids = append(ids, run.ID)
	}
	return ids
}

func TestRunsAreListedInPagesAndNamedByPrefix(t *testing.T) {
	r := parallelRig(t)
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
	r := parallelRig(t)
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
	r := parallelRig(t)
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
	r := parallelRig(t)
	plan := r.Write("plan.yaml", gated)
	local := r.Start("run", plan)
	r.AwaitLines("starts", 1)
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says("another orchestrator owns", fmt.Sprint(local.Cmd.Process.Pid))
	r.Write("gate", "")
	local.Exits(0)

	server := r.Serve("--role", "shell")
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says("another orchestrator owns")
	r.Do(2, "run", plan, "--roles", r.Write("roles.yaml", "roles: {}")).Says("--roles is for a local run")
	r.Do(0, "run", plan).Prints("attempt 1\n")
	server.Signal(syscall.SIGTERM).Exits(0)
}

func TestDefaultDataFolderIsOutsideTheWorkingDirectory(t *testing.T) {
	r := parallelRig(t)
	delete(r.Env, "ROSTRUM_DATA")
	r.Submit("steps: []")
	folders, _ := filepath.Glob(filepath.Join(r.Env["HOME"], ".local/state/rostrum/*"))
	here, _ := os.ReadDir(r.Dir)
	if len(folders) != 1 || len(here) != 0 {
		t.Errorf("data folders = %v, working directory = %v", folders, here)
	}
}

func TestListFilters(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	ended, going := r.Submit("name: Nightly\nsteps: []"), r.Submit("name: sweep\n"+gated)
	for want, flags := range map[string][]string{ended: {"--search", "night"}, going: {"--status", "running"}} {
		if got := listed(r, flags...); !slices.Equal(got, []string{want}) {
			t.Errorf("%v lists %v, want only %s", flags, got, want)
		}
	}
	r.Do(0, "list", "--status", "running", "--search", "night").Prints("").Says("No run matches")
	r.Do(2, "list", "--status", "done").Says("running, paused")
}

const waitsForAPerson = "steps: [{id: a, ask: 'Well?'}]"

func bytesUnder(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestPruneFreesRunsKeysAndSpace(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve("--role", "shell")
	// Blobs of runs that stay lie on both sides, so that the space can't come back just by emptying the stream.
	const small = "steps: [{id: a, run: head -c 100000 /dev/urandom | base64}, {id: b, needs: a, ask: 'Well?'}]"
	first := r.Submit(small)
	r.AwaitQuestion(first)
	large := r.Submit("steps: [{id: a, run: head -c 15000000 /dev/urandom | base64}]", "--key", "k")
	r.Do(0, "watch", large)
	last := r.Submit(small)
	r.AwaitQuestion(last)

	r.Do(2, "prune").Says("--older-than")
	r.Do(2, "prune", large, first).Says("has not ended")
	r.Do(0, "prune", "--older-than", "1d").Prints("")
	r.Do(0, "prune", "--older-than", "1ms", "--dry-run").Prints(large + "\n")
	r.Do(0, "verify", large)
	before := bytesUnder(r.Data)
	r.Do(0, "prune", "--older-than", "1ms").Prints(large + "\n")
	// What was in the stream's newest file, of up to 8 MiB, stays until another is begun.
	r.Until("the space to come back", func() bool { return bytesUnder(r.Data) < before/2 })
	t.Logf("the folder went from %d to %d bytes", before, bytesUnder(r.Data))

	r.Do(2, "status", large).Says("there is no run")
	r.Do(2, "ledger", large)
	reused := r.Submit("steps: []", "--key", "k")
	server.Kill()
	if got := listed(r); !slices.Equal(got, []string{reused, last, first}) {
		t.Errorf("runs: %v", got)
	}
	r.Do(0, "submit", r.Write("plan.yaml", "steps: []"), "--key", "k").Prints(reused + "\n")
	r.Do(0, "verify", first).Shows("1 blob")
	r.Do(0, "verify", last).Shows("1 blob")
	r.Do(0, "prune", reused).Prints(reused + "\n") // with no server
	wantActors(t, r.Events(ledger.System), "system.prune_started admin", "system.pruned admin", "system.prune_started admin", "system.pruned admin")
}

func TestRetentionTakesOnlyFinishedRuns(t *testing.T) {
	r := parallelRig(t)
	r.Do(2, "serve", "--retain", "30").Says("with a unit")
	r.Serve("--retain", "1s")
	live, done := r.Submit(waitsForAPerson), r.Submit("steps: []")
	c := r.Client()
	r.Until("the finished run to go", func() bool { _, err := c.Outline(t.Context(), done); return err != nil })
	if got := listed(r); !slices.Equal(got, []string{live}) {
		t.Errorf("runs: %v", got)
	}
}

func TestPruneTakesOnlyWholeFinishedTrees(t *testing.T) {
	r := parallelRig(t)
	const child = "{id: a, plan: {steps: [{id: b, plan: {steps: []}}]}}"
	tree := func(steps string) (root, child string) {
		root = r.Submit("steps: [" + steps + "]")
		return root, rig.JSON[runs.Run](r.Do(0, "status", root, "--json")).Steps[0].Children[0]
	}
	named, namedChild := tree(child)
	aged, agedChild := tree(child)
	_, liveChild := tree(child + ", {id: wait, ask: Go on}")

	r.Do(2, "prune", namedChild).Says("prune run " + named)
	for _, c := range []struct {
		args        []string
		root, child string
	}{{[]string{named}, named, namedChild}, {[]string{"--older-than", "1ms"}, aged, agedChild}} {
		gone := strings.Fields(r.Do(0, append([]string{"prune"}, c.args...)...).Stdout())
		if len(gone) != 3 || gone[0] != c.root || !slices.Contains(gone, c.child) {
			t.Errorf("prune %v removed %v, want %s, %s and its child", c.args, gone, c.root, c.child)
		}
		r.Do(2, "status", c.child)
	}
	r.Do(0, "verify", liveChild)
}
