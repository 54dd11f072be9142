package executor_test

import (
	"context"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestAHandlerThatAsksWaitsAtABudget(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]func(context.Context, *executor.Task[any]) (executor.Allowance, error){
		"Reserve": func(ctx context.Context, t *executor.Task[any]) (executor.Allowance, error) {
			reserved, err := t.Reserve(ctx, bus.Gate{Key: "m"}, exactly(60))
			return reserved.Allowance, err
		},
		"Permit": func(ctx context.Context, t *executor.Task[any]) (executor.Allowance, error) {
			return t.Permit(ctx, bus.Gate{Key: "m"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (int64, error) {
				if t.Attempt == 1 {
					if err := t.Record(ctx, executor.Record{Model: &bus.ModelCall{Usage: ledger.Usage{OutputTokens: 100}}}); err != nil {
						return 0, err
					}
				}
				allowed, err := ask(ctx, t)
				return allowed.Tokens, err
			})
			set := func(tokens int64) {
				expect.Must(fleet.Client.SetBudget(t.Context(), ledger.PeriodBudget{Name: "all", Per: ledger.Month, Tokens: tokens}))
			}
			set(100)
			id := submit(t, fleet, oneStep("retries: 0"))
			run := until(t, fleet, id, "the wait", func(run *runs.Run) bool { return run.Steps[0].Wait.Kind == runs.WaitBudget })
			expect.Equal(t, []any{run.Status, run.Steps[0].Attempts}, []any{runs.Running, 1})
			set(160)
			wantOutput(t, expect.Must(fleet.Client.Wait(t.Context(), id)), "60")
		})
	}
}
