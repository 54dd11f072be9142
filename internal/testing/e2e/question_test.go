package e2e

import (
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const questionThenApproval = `
steps:
  - {id: count, ask: "How many?", output: {type: integer}}
  - {id: confirm, ask: "Ship ${{ steps.count.output }}?", approval: true}
output: ${{ steps.count.output + 1 }}
`

func TestQuestionsAndApprovalsAreSettledOnceAndInKind(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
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
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "shell")
	id := r.Submit(`steps: [{id: draft, run: cat, reviews: [{id: editor, ask: "Good?"}]}]`)
	r.Do(0, "reject", r.AwaitQuestion(id).ID, "--note", "too long")
	r.Do(0, "approve", r.AwaitQuestion(id).ID)
	r.Do(0, "watch", id)
	r.Do(0, "output", id, "draft").Shows(`"round":2`, `"review":"editor"`, `"text":"too long"`)
}

func TestScriptsQuestionIsAnsweredWithNothingRunning(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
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
