package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// joinFleet serves a role with a Go handler and one slot, until the test ends.
func joinFleet(t *testing.T, r *rig.Rig, name, role string, handler func(context.Context, *executor.Task[any]) (any, error)) {
	ex, err := executor.New(executor.Config{Name: name, DataDir: r.Data, Slots: 1, Drain: -1, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	executor.Handle(ex, role, handler)
	var running sync.WaitGroup
	running.Go(func() {
		if err := ex.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}

func TestOneSlotSufficesForDelegation(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	joinFleet(t, r, "only", "splitter", func(_ context.Context, t *executor.Task[any]) (any, error) {
		switch half := len(t.Prompt) / 2; {
		case half == 0:
			return t.Prompt, nil
		case len(t.Delegations) == 0:
			return nil, executor.Delegate(bus.Subtask{Role: t.Role, Prompt: t.Prompt[:half]}, bus.Subtask{Role: t.Role, Prompt: t.Prompt[half:]})
		}
		return []any{t.Delegations[0][0].Output, t.Delegations[0][1].Output}, nil
	})
	id := r.Submit(`{steps: [{id: a, role: splitter, prompt: abc}], output: "${{ steps.a.output }}"}`)
	r.Do(0, "watch", id)
	if got := fmt.Sprint(rig.JSON[any](r.Do(0, "output", id, "--json"))); got != "[a [b c]]" {
		t.Errorf("output = %s", got)
	}
	if runs := rig.JSON[[]runs.Run](r.Do(0, "list", "--json")); len(runs) != 1 {
		t.Errorf("list has %d runs, and should leave children out", len(runs))
	}
}

func TestRateAndRetryAfterHoldAcrossExecutors(t *testing.T) {
	const interval, closed = 150 * time.Millisecond, time.Second
	r := parallelRig(t)
	r.Serve()
	var (
		mu        sync.Mutex
		calls     []time.Time
		both      sync.WaitGroup
		throttled time.Time
	)
	both.Add(2)
	gate := bus.Gate{Key: "m", Interval: interval}
	for _, name := range []string{"first", "second"} {
		joinFleet(t, r, name, "caller", func(ctx context.Context, t *executor.Task[any]) (_ any, err error) {
			if name == "first" {
				throttled, err = time.Now(), t.Throttle(ctx, gate, closed)
			}
			both.Done()
			both.Wait()
			for i := 0; i < 3 && err == nil; i++ {
				_, err = t.Permit(ctx, gate)
				mu.Lock()
				calls = append(calls, time.Now())
				mu.Unlock()
			}
			return nil, err
		})
	}
	r.Do(0, "watch", r.Submit(`steps: [{id: a, role: caller, for_each: [1, 2]}]`))
	mu.Lock()
	defer mu.Unlock()
	// A busy machine may make a call late, but never early.
	for i, at := range calls {
		if got, least := at.Sub(throttled), closed+time.Duration(i)*interval; got < least {
			t.Errorf("call %d came after %s, want at least %s", i+1, got, least)
		}
	}
	if len(calls) != 6 {
		t.Errorf("%d calls, want 6", len(calls))
	}
}

func TestLocalRunPausesAtItsLimitAndIsResumedWithAHigherOne(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", `
limits: {tokens: 15}
steps:
  - id: a
    for_each: [1, 2, 3]
    parallel: 1
    plan:
      steps:
        - id: spend
          run: |
            echo x >> starts
            echo '{"output": "ok", "usage": {"input_tokens": 7, "output_tokens": 3}}' > "$ROSTRUM_RESULT"
`)
	r.Do(4, "run", plan).Says("limits.tokens is 15", "--tokens N")
	r.Do(2, "resume", "@latest").Says("would stop again")
	r.Do(2, "resume", "@latest", "--tokens", "0")
	if starts := r.Read("starts"); starts != "x\nx\n" {
		t.Errorf("starts = %q, want two", starts)
	}
	run := rig.JSON[runs.Run](r.Do(0, "resume", "@latest", "--tokens", "100", "--json"))
	if run.Usage.InputTokens != 21 || run.Usage.OutputTokens != 9 || r.Read("starts") != "x\nx\nx\n" {
		t.Errorf("run = %+v, after starts %q", run, r.Read("starts"))
	}
	r.Do(0, "verify", run.Steps[3].Children[0])
}

func TestChildsQuestionIsFoundThroughItsRoot(t *testing.T) {
	r := parallelRig(t)
	local := r.Start("run", r.Write("plan.yaml", `
steps: [{id: a, plan: {steps: [{id: q, ask: "Which?"}], output: "${{ steps.q.output }}"}}]
output: ${{ steps.a.output }}
`)).Await("a person's reply")
	q := r.AwaitQuestion("@latest")
	local.Says(q.ID)
	r.Do(0, "status", q.Run).Shows("Parent: step a")
	r.Do(0, "answer", q.ID, "north")
	local.Exits(0).Prints("north\n")
}

func TestChildIsCreatedOnceThroughAKill(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	r.Executor("only", "--role", "shell")
	id := submitToGate(r, "output: ${{ steps.a.output }}\nsteps:\n- id: a\n  plan:"+strings.ReplaceAll("\n"+gated, "\n", "\n    "))
	server.Kill()
	r.Write("gate", "")
	r.Serve()
	r.Do(0, "watch", id).Prints("attempt 1\n")

	links := r.Events(id, ledger.ChildStarted, ledger.ChildEnded)
	if len(links) != 2 || links[0].Data.Child != links[1].Data.Child {
		t.Fatalf("the parent's links = %+v", links)
	}
	child := links[0].Data.Child
	if up := r.Events(child, ledger.RunSubmitted)[0].Data.Parent; up.Run != id || up.Step != "a" {
		t.Errorf("the child's link = %+v", up)
	}
	if run := rig.JSON[runs.Run](r.Do(0, "status", id, "--json")); !slices.Equal(run.Steps[0].Children, []string{child}) {
		t.Errorf("steps = %+v", run.Steps)
	}
	r.WantAttempts(child, "step.started work 1 only", "step.succeeded work 1")
}

func TestFollowedLogIsPrintedOnceAsItGrows(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := r.Submit("steps:" + gatedStep + "      echo après >&2\n")
	logs := r.Start("logs", id, "work", "--follow")
	r.Until("the log's start", func() bool { return logs.Stdout() == "at the gate\n" })
	r.Write("gate", "")
	logs.Exits(0).Prints("at the gate\naprès\n")
	r.Do(2, "logs", id, "nothing", "--follow")
}
