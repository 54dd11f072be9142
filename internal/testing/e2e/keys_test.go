package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// noting adds its name to the file log, and runs until there is a file gate.
func noting(name, more string) string {
	return fmt.Sprintf("%s\nsteps: [{id: a, run: 'echo %s >> log; until [ -e gate ]; do sleep 0.05; done'}]", more, name)
}

func TestRunsQueueByPriorityThroughARestart(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	r.Executor("one", "--role", "shell", "--slots", "4")
	deploy := func(name string, args ...string) string {
		return r.Submit(noting(name, "concurrency: {key: deploy}"), args...)
	}
	first := deploy("first")
	r.AwaitLines("log", 1)
	low, dropped, plain, high := deploy("low", "--priority", "-1"), deploy("dropped"), deploy("plain"), deploy("high", "--priority", "5")
	watch := r.Start("watch", low).Await("which run " + first + " holds")
	r.Do(0, "cancel", dropped)
	server.Kill()
	watch.Await("No server is running")

	server = r.Serve()
	expect.Equal(t, listed(r, "--status", "queued"), []string{high, plain, low})
	expect.Equal(t, listed(r, "--status", "running"), []string{first})
	r.Do(0, "status", plain).Shows(`is queued: it waits for the key "deploy"`, first)
	awaitMetrics(t, r, server.API(), `rostrum_runs_live{status="queued"} 3`)
	r.Write("gate", "")
	watch.Exits(0)
	expect.Equal(t, r.Read("log"), "first\nhigh\nplain\nlow\n")
}

func TestAHigherPriorityGetsTheNextSlot(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	r.Executor("one", "--role", "shell", "--slots", "1")
	r.Submit(noting("first", ""))
	r.AwaitLines("log", 1)
	r.Submit(noting("low", "priority: -1"))
	r.Submit(noting("plain", ""))
	r.Submit(noting("high", "priority: -5"), "--priority", "5")
	r.Write("gate", "")
	expect.Equal(t, r.AwaitLines("log", 4), []string{"first", "high", "plain", "low"})
}

// lingering outlives a TERM, until it is killed. follower says whether it has gone.
const (
	lingering = `
steps:
  - id: a
    %s
    run: |
      trap 'echo TERM >> log' TERM
      echo $$ > pid
      echo started >> log
      while :; do sleep 0.05 || true; done`
	follower = `
concurrency: {key: deploy, cancel: %t}
steps: [{id: a, run: 'if kill -0 $(cat pid); then echo overlap; else echo alone; fi'}]
output: ${{ steps.a.output }}`
)

func TestAKeyIsNotHandedOnWhileACancelledScriptLingers(t *testing.T) {
	t.Parallel()
	const key = "concurrency: {key: deploy}"
	for name, c := range map[string]struct {
		holder            string
		newcomer, restart bool
	}{
		"cancelled by a newcomer":              {key + fmt.Sprintf(lingering, ""), true, false},
		"a run's key, across a crash":          {key + fmt.Sprintf(lingering, ""), true, true},
		"a step's key, cancelled by a person":  {fmt.Sprintf(lingering, key), false, true},
		"a child's script, across a crash too": {key + "\nsteps:\n- id: c\n  plan:" + strings.ReplaceAll(fmt.Sprintf(lingering, ""), "\n", "\n    "), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			server := r.Serve()
			r.Executor("one", "--role", "shell", "--slots", "4")
			holder := r.Submit(c.holder)
			r.AwaitLines("log", 1)
			next, actor := r.Submit(fmt.Sprintf(follower, c.newcomer)), "admin"
			if c.newcomer {
				actor = "run:" + next
			} else {
				r.Do(0, "cancel", holder)
			}
			if r.AwaitLines("log", 2); c.restart {
				server.Kill()
				r.Serve()
			}
			r.Do(0, "watch", next).Prints("alone\n")
			expect.Equal(t, statusOf(r, holder).Status, runs.Cancelled)
			expect.Equal(t, r.Events(holder, ledger.RunCancelRequested)[0].Actor, actor)
			r.Do(0, "prune", holder)
		})
	}
}

func TestLocalRunsShareAKey(t *testing.T) {
	r := parallelRig(t)
	start := func(name string) *rig.Process {
		return r.Start("run", r.Write(name+".yaml", noting(name, "name: "+name+"\nconcurrency: {key: deploy}")))
	}
	first := start("first")
	r.AwaitLines("log", 1)
	interrupted := start("interrupted").Await("needs key")
	second := start("second").Await("needs key")
	expect.Equal(t, len(listed(r, "--status", "queued")), 2)
	interrupted.Signal(syscall.SIGINT).Exits(130)
	expect.Equal(t, r.Read("log"), "first\n")
	r.Write("gate", "")
	first.Exits(0) // which owned the folder
	second.Exits(0)
	r.Do(0, "resume", listed(r, "--plan", "interrupted")[0])
	expect.Equal(t, r.Read("log"), "first\nsecond\ninterrupted\n")
}

func TestALocalRunCancelsAnotherAndWaitsForItsScript(t *testing.T) {
	r := parallelRig(t)
	holder := r.Start("run", r.Write("holder.yaml", "concurrency: {key: deploy}"+fmt.Sprintf(lingering, "")))
	r.AwaitLines("log", 1)
	r.Do(0, "run", r.Write("next.yaml", fmt.Sprintf(follower, true))).Prints("alone\n")
	holder.Exits(1).Says("was cancelled")
}

func TestAReplacedRunNamesTheNewOneAndSuggestsNoRetry(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	const deploy = "{concurrency: {key: prod, cancel: true}, steps: [{id: nap, sleep: 1h}]}"
	old, replacement := r.Submit(deploy), r.Submit(deploy)
	why := "replaced by run " + replacement + `, which has the same key, "prod"`
	if said := r.Do(1, "watch", old).Says(why).Stderr(); strings.Contains(said, "orchestrator retry") {
		t.Errorf("watch suggests a retry, which would cancel the new run: %s", said)
	}
	expect.Equal(t, rig.JSON[runs.Run](r.Do(0, "status", old, "--json")).Error, why)
	r.Do(0, "cancel", replacement)
	r.Do(1, "watch", replacement).Says("orchestrator retry")
}
