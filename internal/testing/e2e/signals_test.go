package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestSignalsAreKeptThroughCrashesAndTakenOnce(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	id := r.Submit(`
steps:
  - {id: open, wait: open}
  - {id: counts, needs: open, for_each: [1, 2, 3], wait: count, output: {type: number}}
  - {id: child, needs: counts, plan: {steps: [{id: a, wait: text}], output: "${{ steps.a.output }}"}}
output: ["${{ steps.open.output }}", "${{ steps.counts.output }}", "${{ size(steps.child.output) }}"]`)
	r.Do(0, "status", id).Shows("the signal open").Says("orchestrator signal " + id + " open VALUE")
	r.Do(2, "signal", id, "cuont", "1").Says("count, open, text")
	r.Do(2, "signal", id, "count", "many").Says("doesn't fit")
	r.Do(2, "signal", id, "count", "1", "--key", "").Says("--key is empty")
	r.Do(0, "signal", id, "count", "-1.50", "--key", "-7")
	awaitMetrics(t, r, server.API(), `rostrum_signals_total{event="received"} 1`, `rostrum_signals_total{event="taken"} 0`, `rostrum_steps_waiting{kind="signal"} 1`)
	server.Kill()

	r.Do(0, "signal", "@latest", "count", "2").Says("Carry on with: orchestrator resume " + id)
	server = r.Serve()
	r.Do(0, "signal", "--key", "-7", id, "count", "-1.50")
	r.Do(2, "signal", id, "count", "9", "--key", "-7").Says("another value")
	r.Do(0, "signal", id, "open")
	r.Do(0, "signal", id[:6], "text", "--file", r.Write("large", strings.Repeat("x", 300_000)))
	r.AwaitStep(id, "counts[1]", runs.Succeeded)
	server.Kill()

	r.Serve()
	expect.Equal(t, rig.JSON[runs.Run](r.Do(0, "signal", id, "count", "3", "--json")).ID, id)
	r.Do(0, "watch", id).Prints("[null,[-1.50,2,3],300000]\n")
	r.Do(0, "signal", id, "count", "-1.50", "--key", "-7")
	r.Do(2, "signal", id, "count", "4")
	expect.Equal(t, len(r.Events(id, ledger.SignalTaken)), 5)
	r.Do(0, "ledger", id).Shows("The run was sent signal 1, count: -1.50; by admin", "gave signal 1, count, to step counts[0]")
	r.Do(0, "verify", id)
	r.Do(0, "backup", filepath.Join(r.Dir, "runs.tar.gz"))
}

func TestASleepKeepsItsEndThroughARestart(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	id := r.Submit("steps: [{id: long, sleep: 1h}, {id: short, sleep: 1s}]")
	wait := r.AwaitStep(id, "long", runs.Waiting).Wait
	server.Kill()
	server = r.Serve()
	short := r.AwaitStep(id, "short", runs.Succeeded)
	sleeps := r.Events(id, ledger.StepSleeping)
	if len(sleeps) != 2 || short.Ended.Before(sleeps[1].Data.Due) {
		t.Errorf("it woke at %s from %+v", short.Ended, sleeps)
	}
	expect.Equal(t, r.AwaitStep(id, "long", runs.Waiting).Wait, wait)
	awaitMetrics(t, r, server.API(), `rostrum_steps_waiting{kind="sleep"} 1`)
	r.Do(0, "cancel", id).Shows("was cancelled")
}

func TestALocalRunSleepsAndTakesSignals(t *testing.T) {
	r := parallelRig(t)
	roles := r.Write("roles.yaml", "roles: {mine: {shell: {}}}")
	local := r.Start("run", "--roles", roles, r.Write("plan.yaml", `
steps:
  - {id: nap, sleep: 50ms}
  - {id: first, needs: nap, wait: go}
  - {id: second, needs: first, wait: again}
  - {id: last, role: mine, env: {A: "${{ steps.first.output }}", B: "${{ steps.second.output }}"}, run: echo $A $B}
output: ${{ steps.last.output }}`)).Await(" go VALUE")
	id := listed(r)[0]
	r.Do(0, "signal", id, "go", "one")
	local.Await("orchestrator signal " + id + " again VALUE").Signal(syscall.SIGINT).Exits(130)
	r.Do(0, "signal", id, "again", "two").Says("orchestrator resume "+id+" --roles ", roles)
	r.Do(0, "resume", id, "--roles", roles).Prints("one two\n")
	r.Do(0, "run", r.Write("nap.yaml", "steps: [{id: nap, sleep: 50ms}]")).Says("sleeps")
}
