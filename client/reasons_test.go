package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestWaitsAndCauses(t *testing.T) {
	t.Parallel()
	type task = executor.Task[any]
	c := executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "busy", func(ctx context.Context, _ *task) (any, error) { <-ctx.Done(); return nil, ctx.Err() }, func(r *taskstate.Role) { r.Slots = 1 })
		executor.Handle(ex, "fails", func(context.Context, *task) (any, error) {
			return nil, executor.RetryAfter(errors.New("no"), time.Hour)
		})
		executor.Handle(ex, "pauses", func(_ context.Context, t *task) (any, error) { return nil, executor.Pause(t.Prompt) })
		executor.Handle(ex, "spends", func(ctx context.Context, t *task) (_ any, err error) {
			for err == nil {
				_, err = t.Permit(ctx, bus.Gate{Key: "m", Priced: true})
				if err == nil {
					err = t.Record(ctx, executor.Record{Model: &bus.ModelCall{Name: "m", Usage: ledger.Usage{InputTokens: 10, USD: 1}}})
				}
			}
			return nil, err
		})
	}).Client
	// The runs go on side by side, and the first keeps the only slot of its role.
	for _, tc := range []struct {
		plan, step string
		kind       runs.WaitKind
		role       string
		cause      runs.Cause
	}{
		{"steps: [{id: a, role: busy}]", "a", runs.WaitAttempt, "", ""},
		{"steps: [{id: a, role: busy}]", "a", runs.WaitSlot, "busy", ""},
		{"steps: [{id: a, role: gpu}]", "a", runs.WaitUnserved, "gpu", ""},
		{"steps: [{id: a, role: fails, retries: 1}]", "a", runs.WaitRetry, "", ""},
		{"steps: [{id: a, role: gpu}, {id: b, role: gpu, needs: [a]}]", "b", runs.WaitNeeds, "", ""},
		{"steps: [{id: a, role: gpu, for_each: [1, 2], parallel: 1}]", "a", runs.WaitItems, "", ""},
		{"steps: [{id: a, role: gpu, for_each: [1, 2], parallel: 1}]", "a[1]", runs.WaitTurn, "", ""},
		{"steps: [{id: a, plan: {steps: [{id: b, role: busy}]}}]", "a", runs.WaitChild, "", ""},
		{"steps: [{id: a, plan: {steps: [{id: b, role: gpu}]}}]", "a", runs.WaitUnserved, "gpu", ""},
		{"steps: [{id: a, ask: Well}]", "a", runs.WaitPerson, "", runs.CausePerson},
		{"steps: [{id: a, role: pauses, prompt: 'limits.usd: `vendor buy --usd X`'}]", "a", runs.WaitResume, "", runs.CauseHandler},
		{"steps: [{id: a, role: pauses, prompt: 'as a coding CLI does: `orchestrator resume 1 --usd X`'}]", "a", runs.WaitResume, "", runs.CauseUSD},
		{"{limits: {tokens: 10}, steps: [{id: a, role: spends}]}", "a", runs.WaitResume, "", runs.CauseTokens},
		{"{limits: {usd: 1}, steps: [{id: a, role: spends}]}", "a", runs.WaitResume, "", runs.CauseUSD},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		run, err := c.Submit(ctx, client.Submission{Plan: []byte(tc.plan)})
		if err == nil && tc.cause == runs.CausePerson {
			run, err = c.Pause(ctx, run.ID)
		}
		if err != nil {
			t.Fatalf("%s: %v", tc.plan, err)
		}
		waits := func(s runs.Step) bool { return s.ID == tc.step && s.Wait == runs.Wait{Kind: tc.kind, Role: tc.role} }
		for run.Cause != tc.cause || !slices.ContainsFunc(run.Steps, waits) {
			sleep.For(ctx, 5*time.Millisecond)
			last := run
			run, err = c.Run(ctx, run.ID)
			if err != nil {
				t.Fatalf("%+v: %v, after %+v", tc, err, last)
			}
		}
	}
}
