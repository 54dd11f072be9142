package executor_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestTurnsCarryOnThroughALimitAnApprovalAndADelegation(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 2<<20)
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "helper", func(_ context.Context, t *executor.Task[any]) (string, error) { return t.Prompt + large, nil })
		executor.Handle(ex, "lead", func(ctx context.Context, t *executor.Task[any]) (any, error) {
			for turn := len(t.Checkpoints); turn < 3; turn++ {
				if _, err := t.Permit(ctx, bus.Gate{Key: "m"}); err != nil {
					return nil, err
				}
				call := &bus.ModelCall{Name: "m", Usage: ledger.Usage{InputTokens: 5}}
				if err := t.Record(ctx, executor.Record{Checkpoint: large, Model: call}); err != nil {
					return nil, err
				}
			}
			switch {
			case len(t.Answers) == 0:
				return nil, executor.AskApproval("May I?")
			case len(t.Delegations) == 0:
				return nil, executor.Delegate(bus.Subtask{Role: "helper", Prompt: large})
			}
			told, err := t.Messages(ctx, 0)
			return []any{t.Attempt, len(t.Checkpoints[2]), t.Answers[0].Note, t.Answers[0].Approval, len(t.Delegations[0][0].Output), told}, err
		})
	})
	ctx, c := t.Context(), fleet.Client
	run, err := c.Submit(ctx, client.Submission{Plan: []byte(`{limits: {tokens: 10}, steps: [{id: a, role: lead}], output: "${{ steps.a.output }}"}`)})
	expect.NoError(t, err)
	for e, err := range c.Events(ctx, run.ID, 0) {
		switch {
		case err != nil:
		case e.Type == ledger.AttemptReleased:
			if err = c.Tell(ctx, run.ID, "a", "hurry"); err == nil {
				_, err = c.Resume(ctx, run.ID, runs.Limits{Tokens: 100})
			}
		case e.Type == ledger.QuestionAsked:
			err = c.Reject(ctx, e.Data.Question, "no")
		}
		expect.NoError(t, err)
	}
	run, err = c.Wait(ctx, run.ID)
	expect.NoError(t, err)
	if want := `[4,2097154,"no",true,4194306,["hurry"]]`; string(run.Output) != want || run.Usage.InputTokens != 15 {
		t.Errorf("output = %s after %d tokens, want %s after 15; error: %s", run.Output, run.Usage.InputTokens, want, run.Error)
	}
}

func TestUnpricedModelFailsForGoodUnderALimitOnDollars(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (any, error) {
		return t.Permit(ctx, bus.Gate{Key: "m", Name: "homemade"})
	})
	run := fleet.Run(`{limits: {usd: 1}, steps: [{id: a, role: w, retries: 2}]}`, nil)
	if !strings.Contains(run.Error, "homemade has no known price") || run.Steps[0].Attempts != 1 {
		t.Errorf("run = %+v", run)
	}
}

func TestAClosedGateIsReportedWithoutWaiting(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (minutes []float64, err error) {
		if err := t.Throttle(ctx, bus.Gate{Key: "closed"}, time.Hour); err != nil {
			return nil, err
		}
		for _, key := range []string{"closed", "closed", "open"} {
			_, closedFor, err := t.PermitIfOpen(ctx, bus.Gate{Key: key, Interval: time.Hour})
			if err != nil {
				return nil, err
			}
			minutes = append(minutes, closedFor.Round(10*time.Minute).Minutes())
		}
		return minutes, nil
	})
	if run := fleet.Run(oneStep("retries: 0"), nil); string(run.Output) != "[60,60,0]" {
		t.Errorf("run = %+v", run)
	}
}

func TestPauseEndsAWaitForTheRateLimit(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (int, error) {
		for t.Attempt == 1 {
			if _, err := t.Permit(ctx, bus.Gate{Key: "m", Name: "m", Interval: time.Hour}); err != nil {
				return 0, err
			}
		}
		return t.Attempt, nil
	})
	ctx, c := t.Context(), fleet.Client
	run, err := c.Submit(ctx, client.Submission{Plan: []byte(oneStep("on_lost: fail"))})
	expect.NoError(t, err)
	expect.Until(t, "the attempt waits for its turn", func() bool {
		now, err := c.Run(ctx, run.ID)
		return err == nil && strings.Contains(string(jsonv.Must(now)), "waiting for the rate limit")
	})
	_, err = c.Pause(ctx, run.ID)
	expect.NoError(t, err)
	expect.Until(t, "the attempt steps aside", func() bool {
		now, err := c.Run(ctx, run.ID)
		return err == nil && now.Steps[0].Status == runs.Waiting
	})
	_, err = c.Resume(ctx, run.ID, runs.Limits{})
	expect.NoError(t, err)
	run, err = c.Wait(ctx, run.ID)
	if err != nil || string(run.Output) != "2" {
		t.Errorf("got %+v, %v; want the output of a second attempt", run, err)
	}
}
