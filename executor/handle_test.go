package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// serve starts a fleet whose only role is w.
func serve[In, Out any](t *testing.T, fn func(context.Context, *executor.Task[In]) (Out, error), opts ...executor.RoleOption) *executortest.Fleet {
	return executortest.Start(t, func(ex *executor.Executor) { executor.Handle(ex, "w", fn, opts...) })
}

func withSlots(n int) executor.RoleOption { return func(r *taskstate.Role) { r.Slots = n } }

// oneStep is a plan whose output is that of its step a, for role w, with quick retries.
func oneStep(fields string) string {
	return `{defaults: {backoff: {initial: 1ms, max: 1ms}}, output: "${{ steps.a.output }}", steps: [{id: a, role: w, ` + fields + `}]}`
}

func wantOutput(t *testing.T, run *runs.Run, want string) {
	t.Helper()
	if run.Status != runs.Succeeded || string(run.Output) != want {
		t.Fatalf("the run %s (%s) with %.200s, want %.200s", run.Status, run.Error, run.Output, want)
	}
}

func TestReviewerSendsTypedWorkBack(t *testing.T) {
	t.Parallel()
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "w", func(ctx context.Context, t *executor.Task[Brief]) (Draft, error) {
			return write(ctx, t.Input.Topic, t.Feedback)
		})
		executor.Handle(ex, "critic", func(_ context.Context, t *executor.Task[any]) (reviews.Verdict, error) {
			if strings.Contains(string(t.Review.Candidate), "moon") {
				return reviews.Verdict{Approved: true}, nil
			}
			return reviews.Verdict{Findings: []reviews.Finding{{Text: "no cause", Fix: "and the moon"}}}, nil
		})
	})
	run := fleet.Run(oneStep(`input: {topic: tides}, reviews: [{id: r, role: critic}]`), nil)
	wantOutput(t, run, `{"text":"On tides, and the moon"}`)
	if run.Steps[0].Round != 2 {
		t.Errorf("accepted in round %d, want 2", run.Steps[0].Round)
	}
}

func TestRawValuesPassUnchangedAtAnySize(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(_ context.Context, t *executor.Task[json.RawMessage]) (json.RawMessage, error) {
		return t.Input, nil
	})
	wantOutput(t, fleet.Run(oneStep(`input: [9223372036854775807, "<é>"]`), nil), `[9223372036854775807,"<é>"]`)

	large := strings.Repeat("0123456789", 300_000)
	run := fleet.Run(`
inputs: {text: {type: string}}
steps: [{id: a, role: w, input: "${{ inputs.text }}!"}]
output: ${{ steps.a.output }}
`, map[string]any{"text": large})
	wantOutput(t, run, `"`+large+`!"`)
}

func TestScriptsReachARoleThatTakesThem(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(_ context.Context, t *executor.Task[any]) (string, error) {
		return t.Script + " " + t.Env["A"], nil
	}, func(r *taskstate.Role) { r.Scripts = true })
	wantOutput(t, fleet.Run(oneStep(`run: make, env: {A: b}`), nil), `"make b"`)
}

func TestAskStartsTheHandlerAgainWithTheAnswer(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(_ context.Context, t *executor.Task[any]) (any, error) {
		if len(t.Answers) == 0 {
			return nil, executor.Ask("Which region?")
		}
		return t.Answers, nil
	})
	c := fleet.Client
	run, err := c.Submit(t.Context(), client.Submission{Plan: []byte(oneStep("retries: 0"))})
	expect.NoError(t, err)
	for e, err := range c.Events(t.Context(), run.ID, 0) {
		if err == nil && e.Type == ledger.QuestionAsked {
			err = c.Answer(t.Context(), e.Data.Question, "north")
		}
		expect.NoError(t, err)
	}
	run, err = c.Run(t.Context(), run.ID)
	expect.NoError(t, err)
	wantOutput(t, run, `[{"question":"Which region?","answer":"north"}]`)
}

func TestBadSetupIsRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	for _, cfg := range []executor.Config{{Slots: -1}, {Name: "a.b"}} {
		if _, err := executor.New(cfg); err == nil {
			t.Errorf("New accepted %+v", cfg)
		}
	}
	for want, names := range map[string][]string{"no roles": nil, "lower-case": {"Writer"}, "two handlers": {"w", "w"}} {
		ex, err := executor.New(executor.Config{DataDir: t.TempDir()})
		expect.NoError(t, err)
		for _, name := range names {
			executor.Handle(ex, name, func(context.Context, *executor.Task[any]) (any, error) { return nil, nil })
		}
		if err := ex.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("roles %q: got %v, want %q", names, err, want)
		}
	}
}

// Users build a Task by hand to test a handler with no fleet.
func TestATaskMadeByHandIsUsable(t *testing.T) {
	var task executor.Task[string]
	task.Logf("nowhere")
	task.Progress()
	task.SetStatus("busy")
	task.AddUsage(ledger.Usage{USD: 1})
	if err := errors.Join(task.Yield(), task.Record(t.Context(), executor.Record{Checkpoint: 1})); err != nil {
		t.Error(err)
	}
}
