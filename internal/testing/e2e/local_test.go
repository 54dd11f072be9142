package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// neighbour is a local run that shares its data folder. It waits at a gate of its own, and then has
// the role mine, which each neighbour defines otherwise, do four items in a child run.
type neighbour struct {
	*rig.Process
	t    *testing.T
	rig  *rig.Rig
	name string
}

const neighbourPlan = `
output: ${{ steps.child.output }}
steps:
  - id: wait
    on_lost: %s
    run: |
      echo $ROSTRUM_RUN >> "at-$WHO"
      until [ -e "go-$WHO" ]; do sleep 0.05; done
      [ ! -e "fail-$WHO" ]
    retries: 0
  - id: child
    needs: wait
    plan: {output: "${{ steps.each.output }}", steps: [{id: each, for_each: [1, 2, 3, 4], role: mine}]}
`

// startNeighbour runs the plan, unless args name another command.
func startNeighbour(t *testing.T, r *rig.Rig, name string, args ...string) *neighbour {
	if len(args) == 0 {
		args = []string{"run", r.Write(name+".yaml", fmt.Sprintf(neighbourPlan, "retry"))}
	}
	r.Env["WHO"] = name
	roles := r.Write(name+"-roles.yaml", fmt.Sprintf("roles: {mine: {command: [echo, %s]}}", name))
	return &neighbour{r.Start(append(args, "--roles", roles)...), t, r, name}
}

func (n *neighbour) atGate() *neighbour { n.id(); return n }

func (n *neighbour) id() string { return n.rig.AwaitLines("at-"+n.name, 1)[0] }

// finishes opens the gate, and insists that the neighbour's own roles do the rest, with nothing started twice.
func (n *neighbour) finishes() {
	n.t.Helper()
	n.rig.Write("go-"+n.name, "")
	if got := rig.JSON[[]string](n.Exits(0)); !slices.Equal(got, slices.Repeat([]string{n.name}, 4)) {
		n.t.Errorf("%s got %q", n.name, got)
	}
	if starts := n.rig.AwaitLines("at-"+n.name, 1); len(starts) != 1 {
		n.t.Errorf("%s came to its gate %d times", n.name, len(starts))
	}
}

func wantInterrupted(t *testing.T, r *rig.Rig, id string, end ledger.Type) {
	t.Helper()
	var run runs.Run
	r.Until("a pause", func() bool {
		run = rig.JSON[runs.Run](r.Do(0, "status", id, "--json"))
		return run.Status == runs.Paused
	})
	ends := r.Events(id, ledger.AttemptLost, ledger.AttemptReleased)
	if run.Cause != runs.CauseInterrupted || len(ends) != 1 || ends[0].Type != end {
		t.Errorf("the cause is %q, and the attempts ended with %+v", run.Cause, ends)
	}
}

func TestLocalRunsOutliveTheOneThatOwnsTheFolder(t *testing.T) {
	for name, leave := range map[string]func(*neighbour){
		"it ends": (*neighbour).finishes,
		"it is interrupted": func(n *neighbour) {
			n.Signal(syscall.SIGINT).Exits(130)
			wantInterrupted(n.t, n.rig, n.id(), ledger.AttemptReleased)
		},
		"it is killed": func(n *neighbour) {
			n.Kill()
			wantInterrupted(n.t, n.rig, n.id(), ledger.AttemptLost)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			owner := startNeighbour(t, r, "owner").atGate()
			second, third := startNeighbour(t, r, "second").atGate(), startNeighbour(t, r, "third").atGate()
			watcher := r.Start("watch", third.id()).Await("started")
			leave(owner)
			r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says("another orchestrator owns")
			second.finishes()
			third.finishes()
			watcher.Exits(0)
			if left, err := os.ReadDir(filepath.Join(r.Data, "local")); len(left) > 0 || err != nil {
				t.Errorf("%v are left (%v)", left, err)
			}
		})
	}
}

func TestALocalRunThatJoinedStopsAndCarriesOnAlone(t *testing.T) {
	r := parallelRig(t)
	owner := startNeighbour(t, r, "owner").atGate()
	interrupted, killed := startNeighbour(t, r, "interrupted").atGate(), startNeighbour(t, r, "killed").atGate()
	r.Until("three executors", func() bool { return len(expect.Must(r.Client().Executors(t.Context()))) == 3 })
	r.Do(0, "executors").Shows("local mine,shell", "local-")
	r.Do(0, "resume", killed.id()).Shows("running") // its own process has it

	interrupted.Signal(syscall.SIGINT).Exits(130)
	killed.Kill()
	wantInterrupted(t, r, interrupted.id(), ledger.AttemptReleased)
	wantInterrupted(t, r, killed.id(), ledger.AttemptLost)
	resumed := startNeighbour(t, r, "resumed", "resume", killed.id()).atGate()

	r.Write("fail-failed", "")
	r.Write("go-failed", "")
	startNeighbour(t, r, "failed", "resume", interrupted.id()).Exits(1)
	retried := startNeighbour(t, r, "retried", "retry", interrupted.id()).atGate()
	owner.finishes()
	retried.finishes()
	resumed.finishes()
}

func TestLocalRunsThatStartAndEndAtOnce(t *testing.T) {
	r := parallelRig(t)
	var all []*neighbour
	for i := range 6 {
		r.Write(fmt.Sprint("go-n", i), "")
		all = append(all, startNeighbour(t, r, fmt.Sprint("n", i)))
	}
	for ended := false; !ended; _, ended = all[5].Ended() {
		r.Do(0, "list")
	}
	for _, n := range all {
		n.finishes()
	}
	if got := listed(r, "--status", "succeeded"); len(got) != len(all) || len(listed(r)) != len(all) {
		t.Errorf("%v succeeded, of %v", got, listed(r))
	}
}

func TestAnOutsideExecutorGetsNoneOfALocalRunsTasks(t *testing.T) {
	r := parallelRig(t)
	local := startNeighbour(t, r, "local", "run", r.Write("plan.yaml", fmt.Sprintf(neighbourPlan, "fail")), "--slots", "1").atGate()
	r.Executor("outside", "--roles", r.Write("outside.yaml", "roles: {mine: {command: [echo, outside]}}"))
	local.finishes()
}

func TestALocalRunWaitsForAnOwnerThatIsFrozen(t *testing.T) {
	r := parallelRig(t)
	owner := startNeighbour(t, r, "owner").atGate()
	waiting, leaving := startNeighbour(t, r, "waiting").atGate(), startNeighbour(t, r, "leaving").atGate()
	owner.Signal(syscall.SIGSTOP)
	r.Write("go-waiting", "")
	late := startNeighbour(t, r, "late")
	for _, n := range []*neighbour{waiting, leaving, late} {
		n.Await("isn't answering")
	}
	leaving.Signal(syscall.SIGINT).Await("Carry on with").Exits(130)
	owner.Signal(syscall.SIGCONT)
	waiting.finishes()
	late.finishes()
	owner.finishes()
	r.Do(0, "status", leaving.id()).Shows("paused")
}

func TestALocalRunThatIsFrozenKeepsItsAttemptsThroughTakeovers(t *testing.T) {
	r := parallelRig(t)
	owner := startNeighbour(t, r, "owner").atGate()
	frozen := startNeighbour(t, r, "frozen").atGate()
	frozen.Signal(syscall.SIGSTOP)
	owner.finishes()
	r.Do(0, "status", frozen.id()).Shows("wait shell running")
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says("the local run " + frozen.id())
	watcher, reader := r.Start("watch", frozen.id()).Await("is suspended"), r.Start("logs", frozen.id(), "wait", "-f")
	frozen.Signal(syscall.SIGCONT)
	frozen.finishes()
	watcher.Exits(0)
	reader.Exits(0)
}

func TestCtrlZLeavesTheFolderToOthers(t *testing.T) {
	r := parallelRig(t)
	r.Env["WHO"] = "job"
	job := &neighbour{r.Command("orchestrator", "run", r.Write("job.yaml", fmt.Sprintf(neighbourPlan, "fail")),
		"--roles", r.Write("job-roles.yaml", "roles: {mine: {command: [echo, job]}}")), t, r, "job"}
	job.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts one
	job.Start()
	job.atGate()
	other := startNeighbour(t, r, "other").atGate()
	for _, next := range []*neighbour{other, nil} {
		job.Signal(syscall.SIGTSTP)
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(job.Cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
			t.Fatalf("its status is %v (%v)", status, err)
		}
		if next == nil {
			next = startNeighbour(t, r, "later")
		}
		next.finishes()
		job.Signal(syscall.SIGCONT)
		r.Until("the job to own the folder again", func() bool {
			owner, _ := os.ReadFile(filepath.Join(r.Data, "owner.json"))
			return strings.Contains(string(owner), job.id())
		})
	}
	job.finishes()
	names := regexp.MustCompile(`"executor":"[^"]*"`).FindAllString(r.Do(0, "ledger", job.id(), "--json").Stdout(), -1)
	if names = slices.Compact(names); !slices.Equal(names, []string{`"executor":"local"`}) {
		t.Errorf("the first run's executors are %q", names)
	}
}
