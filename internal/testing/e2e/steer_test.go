package e2e

import (
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const gatedThenNext = gated + "  - {id: next, needs: work, run: echo next}\n"

func TestCancelOfARunStopsItsScripts(t *testing.T) {
	r := parallelRig(t)
	local := runToGate(r, gatedThenNext)
	r.Do(0, "cancel", "@latest").Shows("was cancelled")
	local.Exits(1).Prints("")
	awaitScriptsEnd(t, r)
	r.Do(0, "status", "@latest").Shows("work shell cancelled 1", "next shell cancelled 0")
}

func TestCancelOfAStepFailsOnlyItsBranch(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := submitToGate(r, gatedThenNext+"  - {id: cleanup, needs: work, always: true, run: date}\n")
	r.Do(2, "cancel", id, "absent")
	r.Do(0, "cancel", id, "work")
	awaitScriptsEnd(t, r)
	r.Do(1, "watch", id)
	r.Do(0, "status", id).Shows(id+" failed", "work shell cancelled", "next shell blocked", "cleanup shell succeeded")
}

func TestPauseLetsAttemptsEndAndStartsNone(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := submitToGate(r, gatedThenNext)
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
	r := parallelRig(t)
	local := runToGate(r, gatedThenNext)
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
			r := parallelRig(t)
			local := runToGate(r, gated+"    needs: done\n  - {id: done, run: date}\n")
			local.Signal(tc.signal).Exits(tc.status)
			awaitScriptsEnd(t, r)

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
	r := parallelRig(t)
	r.Serve()
	id := r.Submit(gated)
	r.Start("watch", id).Await("submitted").Signal(syscall.SIGINT).Exits(130).Says("The run goes on")
	r.Do(0, "status", id).Shows("is running")
}

const questionThenApproval = `
steps:
  - {id: count, ask: "How many?", output: {type: integer}}
  - {id: confirm, ask: "Ship ${{ steps.count.output }}?", approval: true}
output: ${{ steps.count.output + 1 }}
`

func TestQuestionsAndApprovalsAreSettledOnceAndInKind(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	id := r.Submit(questionThenApproval)
	q := r.AwaitQuestion(id)
	r.Do(0, "questions").Shows("step count asks: How many?", "orchestrator answer "+q.ID)
	r.Do(2, "answer", q.ID, "several")
	r.Do(2, "approve", q.ID)
	r.Do(0, "answer", q.ID, "41")
	r.Do(2, "answer", q.ID, "7")

	open := rig.JSON[[]runs.Question](r.Do(0, "questions", id, "--json"))
	if len(open) != 1 || open[0].Kind != runs.KindApproval || open[0].Text != "Ship 41?" || open[0].Run != id {
		t.Fatalf("questions = %+v", open)
	}
	r.Do(2, "answer", open[0].ID, "yes")
	r.Do(0, "approve", open[0].ID)
	r.Do(0, "watch", id).Prints("42\n")
	r.Do(0, "questions", "--json").Prints("[]\n")
}

func TestRejectionsNoteGoesBackAsAFinding(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := r.Submit(`steps: [{id: draft, run: cat, reviews: [{id: editor, ask: "Good?"}]}]`)
	r.Do(0, "reject", r.AwaitQuestion(id).ID, "--note", "too long")
	r.Do(0, "approve", r.AwaitQuestion(id).ID)
	r.Do(0, "watch", id)
	r.Do(0, "output", id, "draft").Shows(`"round":2`, `"review":"editor"`, `"text":"too long"`)
}

func TestScriptsQuestionIsAnsweredWithNothingRunning(t *testing.T) {
	r := parallelRig(t)
	local := r.Start("run", r.Write("plan.yaml", `
steps:
  - id: deploy
    run: grep -o '"answer":"[a-z]*"' || echo '{"ask":"Which region?"}' > "$ROSTRUM_RESULT"
output: ${{ steps.deploy.output }}
`)).Await("orchestrator answer")
	local.Signal(syscall.SIGINT).Exits(130)
	asked := r.Events("@latest", ledger.QuestionAsked)
	r.Do(0, "answer", asked[0].Data.Question, "north").Says("orchestrator resume")
	r.Do(0, "resume", "@latest").Prints(`"answer":"north"` + "\n")
}

func TestTheAPITakesAChoiceAsTyped(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	c := r.Client()
	for typed, want := range map[string]string{`eu`: `"eu"`, `"eu"`: `"eu"`, `1`: `"1"`, `2`: `2`} {
		run := r.Submit(`steps: [{id: a, ask: "Where?", output: {enum: [eu, "1", 2, "2"]}}]`)
		id := r.AwaitQuestion(run).ID
		expect.Error(t, c.AnswerText(t.Context(), id, "mars"), "one of")
		expect.NoError(t, c.AnswerText(t.Context(), id, typed))
		if got, err := c.Output(t.Context(), run, "a"); strings.TrimSpace(string(got)) != want {
			t.Errorf("%s became %s (%v), want %s", typed, got, err, want)
		}
	}
}
