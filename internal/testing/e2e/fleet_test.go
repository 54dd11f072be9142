package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/proctest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// gatedStep adds a line to the file starts, and runs until there is a file gate.
const gatedStep = `
  - id: work
    run: |
      echo "at the gate" >&2
      echo $$ >> starts
      until [ -e gate ]; do sleep 0.05; done
      echo "attempt $ROSTRUM_ATTEMPT"
`

const gated = "output: ${{ steps.work.output }}\nsteps:" + gatedStep

// submitToGate returns the id of a run of plan, once its gated step has started.
func submitToGate(r *rig.Rig, plan string) string {
	id := r.Submit(plan)
	r.AwaitLines("starts", 1)
	return id
}

// runToGate is the same for a local run.
func runToGate(r *rig.Rig, plan string) *rig.Process {
	local := r.Start("run", r.Write("plan.yaml", plan))
	r.AwaitLines("starts", 1)
	return local
}

func awaitScriptsEnd(t *testing.T, r *rig.Rig) {
	for _, pid := range r.AwaitLines("starts", 1) {
		proctest.AwaitEnd(t, expect.Must(strconv.Atoi(pid)))
	}
}

func TestStepsGoToTheExecutorsOfTheirRoles(t *testing.T) {
	r := parallelRig(t)
	early := r.Command("executor", "--name", "scripts", "--role", "shell", "--slots", "3").Start().Await("waiting for the bus")
	r.Serve()
	early.Await("msg=serving")
	id := r.Submit(greeting, "-i", "who=a")
	r.AwaitStep(id, "greet", runs.Succeeded)
	r.Do(0, "status", id).Shows("no executor serves role echo")

	r.Executor("echoes", "--role", "echo")
	run := rig.JSON[runs.Run](r.Do(0, "watch", id, "--json"))
	if run.Steps[0].Executor != "scripts" || run.Steps[1].Executor != "echoes" {
		t.Errorf("steps = %+v", run.Steps)
	}
	r.Do(0, "executors").Shows("echoes echo 16", "scripts shell 3")
	early.Signal(syscall.SIGTERM).Exits(0)
	got := rig.JSON[[]runs.Executor](r.Do(0, "executors", "--json"))
	if want := []runs.Executor{{Name: "echoes", Roles: []string{"echo"}, Slots: 16}}; !reflect.DeepEqual(got, want) {
		t.Errorf("executors = %+v, want %+v", got, want)
	}
}

func TestKilledExecutorLosesItsAttemptAndTakesItsScript(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	first := r.Executor("first", "--role", "shell")
	id := submitToGate(r, gated)
	first.Kill()
	awaitScriptsEnd(t, r)
	r.LoseAttempt(server, id)

	r.Write("gate", "")
	r.Executor("second", "--role", "shell")
	r.Do(0, "watch", id).Prints("attempt 2\n")
	r.WantAttempts(id, "step.started work 1 first", "attempt.lost work 1", "step.started work 2 second", "step.succeeded work 2")
}

// This test waits out a whole lease, so that one server both grants the claim and ends it.
func TestFrozenExecutorIsStaleWhenItWakes(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	first := r.Executor("first", "--role", "shell", "--slots", "1")
	id := submitToGate(r, gated)
	first.Signal(syscall.SIGSTOP)
	r.Executor("second", "--role", "shell")
	r.AwaitLines("starts", 2)

	first.Signal(syscall.SIGCONT)
	r.AwaitEvent(id, ledger.ReportStale)
	r.Write("gate", "")
	r.Do(0, "watch", id).Prints("attempt 2\n")
	r.WantAttempts(id, "step.started work 1 first", "attempt.lost work 1", "step.started work 2 second", "step.succeeded work 2")
}

func TestDrainReportsWhatFinishesInTime(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	ex := r.Executor("first", "--role", "shell")
	id := submitToGate(r, gated)
	ex.Signal(syscall.SIGTERM).Await("msg=draining")
	r.Write("gate", "")
	ex.Exits(0)
	r.WantAttempts(id, "step.started work 1 first", "step.succeeded work 1")
}

func TestAReportResentDuringADrainClaimsNothing(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	ex := r.Executor("first", "--role", "shell", "--drain", "10m", "--log-level", "debug")
	id := submitToGate(r, "steps:"+gatedStep+"\n  - {id: next, needs: work, run: 'true'}")
	server.Kill()
	r.Write("gate", "")
	ex.Await("report failed").Signal(syscall.SIGTERM).Await("msg=draining")
	r.Serve()
	ex.Exits(0)
	r.WantAttempts(id, "step.started work 1 first", "step.succeeded work 1")
}

func TestDrainHandsTheRestBack(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	ex := r.Executor("first", "--role", "shell", "--drain", "50ms")
	id := submitToGate(r, gated)
	ex.Signal(syscall.SIGTERM).Exits(0)
	awaitScriptsEnd(t, r)

	r.Write("gate", "")
	r.Executor("second", "--role", "shell")
	r.Do(0, "watch", id).Prints("attempt 2\n")
	r.WantAttempts(id, "step.started work 1 first", "attempt.released work 1", "step.started work 2 second", "step.succeeded work 2")
}

func TestRestartedServerAdoptsLiveWork(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	r.Executor("only", "--role", "shell")
	id := r.Submit(gated)
	watch := r.Start("watch", id).Await("started")
	r.AwaitLines("starts", 1)
	server.Kill()

	r.Serve()
	r.Write("gate", "")
	if n := strings.Count(watch.Exits(0).Prints("attempt 1\n").Stderr(), "started"); n != 1 {
		t.Errorf("watch showed the start %d times", n)
	}
	r.WantAttempts(id, "step.started work 1 only", "step.succeeded work 1")
	r.Do(0, "verify", id)
}

func TestLogsOfARunningStep(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := r.Submit(gated)
	r.Until("a live log", func() bool {
		return slices.ContainsFunc(rig.JSON[[]runs.Log](r.Do(0, "logs", id, "work", "--json")), func(log runs.Log) bool {
			return log.Live && log.Text == "at the gate\n"
		})
	})
	r.Write("gate", "")
	r.Do(0, "watch", id)
	r.Do(0, "logs", id, "work").Prints("at the gate\n")
}

func TestServerIsReachedFromElsewhereWithCredentials(t *testing.T) {
	here, elsewhere := parallelRig(t), rig.New(t)
	here.Env["ROSTRUM_TOKEN"] = "chosen"
	here.Serve()
	owner, creds, err := home.Find(here.Data)
	expect.NoError(t, err)

	elsewhere.Do(2, "list", "--server", owner.API).Says("ROSTRUM_TOKEN")
	elsewhere.Command("executor", "--role", "echo", "--nats", owner.Bus).Start().Exits(3)

	login := fmt.Sprintf("//%s:%s@", home.ExecutorUser, creds.ExecutorPassword)
	elsewhere.Executor("far", "--role", "shell,echo", "--nats", strings.Replace(owner.Bus, "//", login, 1))
	elsewhere.Env["ROSTRUM_SERVER"], elsewhere.Env["ROSTRUM_TOKEN"] = owner.API, "chosen"
	elsewhere.Do(0, "run", elsewhere.Write("plan.yaml", greeting), "-i", "who=afar").Prints("hello afar x2\n")
	here.Do(0, "list").Shows("greeting succeeded")
}
