package e2e

import (
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

const gatedThenNext = gated + "  - {id: next, needs: work, run: echo next}\n"

func TestCancelOfARunStopsItsScripts(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	local := r.Start("run", r.Write("plan.yaml", gatedThenNext))
	r.AwaitLines("starts", 1)
	r.Do(0, "cancel", "@latest").Shows("was cancelled")
	local.Exits(1).Prints("")
	awaitScriptsEnd(r)
	r.Do(0, "status", "@latest").Shows("work shell cancelled 1", "next shell cancelled 0")
}

func TestCancelOfAStepFailsOnlyItsBranch(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "shell")
	id := r.Submit(gatedThenNext + "  - {id: cleanup, needs: work, always: true, run: date}\n")
	r.AwaitLines("starts", 1)
	r.Do(2, "cancel", id, "absent")
	r.Do(0, "cancel", id, "work")
	awaitScriptsEnd(r)
	r.Do(1, "watch", id)
	r.Do(0, "status", id).Shows(id+" failed", "work shell cancelled", "next shell blocked", "cleanup shell succeeded")
}

func TestPauseLetsAttemptsEndAndStartsNone(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "shell")
	id := r.Submit(gatedThenNext)
	r.AwaitLines("starts", 1)
	r.Do(0, "pause", id).Shows("is paused")
	r.Write("gate", "")
	r.AwaitStep(id, "work", runs.Succeeded)
	if run := rig.JSON[runs.Run](r.Do(4, "watch", id, "--json")); run.Status != runs.Paused || run.Steps[1].Attempts != 0 {
		t.Errorf("run = %+v", run)
	}
	r.Do(0, "resume", id)
	r.Do(0, "watch", id).Prints("attempt 1\n")
}

func TestPausedLocalRunExitsWith4AndKeepsItsWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	local := r.Start("run", r.Write("plan.yaml", gatedThenNext))
	r.AwaitLines("starts", 1)
	r.Do(0, "pause", "@latest")
	r.Write("gate", "")
	local.Exits(4).Says("orchestrator resume")
	r.Do(0, "resume", "@latest").Prints("attempt 1\n")
}

func TestStoppedLocalRunIsResumed(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		signal syscall.Signal
		status int
		event  string
	}{
		{syscall.SIGINT, 130, "attempt.released"},
		{syscall.SIGKILL, rig.Killed, "attempt.lost"},
	} {
		t.Run(tc.signal.String(), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			local := r.Start("run", r.Write("plan.yaml", gated+"    needs: done\n  - {id: done, run: date}\n"))
			r.AwaitLines("starts", 1)
			local.Signal(tc.signal).Exits(tc.status)
			awaitScriptsEnd(r)

			r.Write("gate", "")
			server := r.Serve("--role", "shell")
			r.Do(4, "watch", "@latest")
			server.Signal(syscall.SIGTERM).Exits(0)

			r.Do(0, "resume", "@latest").Prints("attempt 2\n")
			r.WantAttempts("@latest", "step.started done 1 local", "step.succeeded done 1",
				"step.started work 1 local", tc.event+" work 1", "step.started work 2 local", "step.succeeded work 2")
		})
	}
}

func TestInterruptedWatchLeavesTheRunGoing(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	id := r.Submit(gated)
	r.Start("watch", id).Await("submitted").Signal(syscall.SIGINT).Exits(130).Says("The run goes on")
	r.Do(0, "status", id).Shows("is running")
}
