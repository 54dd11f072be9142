package executor_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func submit(t *testing.T, fleet *executortest.Fleet, plan string) string {
	t.Helper()
	run, err := fleet.Client.Submit(t.Context(), client.Submission{Plan: []byte(plan)})
	expect.NoError(t, err)
	return run.ID
}

func until(t *testing.T, fleet *executortest.Fleet, id, what string, holds func(*runs.Run) bool) (run *runs.Run) {
	t.Helper()
	expect.Until(t, what, func() bool {
		var err error
		run, err = fleet.Client.Run(t.Context(), id)
		return err == nil && holds(run)
	})
	return run
}

func exactly(tokens int64) bus.Estimate {
	a := ledger.Amount{Tokens: tokens}
	return bus.Estimate{Least: a, Enough: a, Most: a}
}

func TestACallWaitsForWhatAnotherHasReserved(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	reply := make(chan struct{})
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (any, error) {
		reserved, err := t.Reserve(ctx, bus.Gate{Key: "m"}, exactly(60))
		if err != nil {
			return nil, err
		}
		calls.Add(1)
		<-reply
		return nil, t.Record(ctx, executor.Record{Model: &bus.ModelCall{Usage: ledger.Usage{OutputTokens: 30}}, Settles: reserved})
	})
	id := submit(t, fleet, `{limits: {tokens: 100}, steps: [{id: a, role: w, for_each: [1, 2, 3]}]}`)
	until(t, fleet, id, "a call waits", func(run *runs.Run) bool {
		return len(run.Steps) == 4 && strings.Contains(run.Steps[1].Doing+run.Steps[2].Doing+run.Steps[3].Doing, "limits.tokens is reserved for other calls")
	})
	expect.Equal(t, calls.Load(), 1)
	close(reply)
	run := until(t, fleet, id, "the pause", func(run *runs.Run) bool { return run.Status == runs.Paused })
	if calls.Load() != 2 || run.Usage.OutputTokens != 60 || run.Cause != runs.CauseTokens {
		t.Errorf("after %d calls: %+v", calls.Load(), run)
	}
}

func TestWhatACancelledAttemptSpentIsCounted(t *testing.T) {
	t.Parallel()
	began := make(chan struct{})
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (any, error) {
		reserved, err := t.Reserve(ctx, bus.Gate{Key: "m"}, exactly(60))
		if err != nil {
			return nil, err
		}
		close(began)
		<-ctx.Done()
		t.AddUsage(ledger.Usage{InputTokens: 5})
		return nil, t.Record(ctx, executor.Record{Model: &bus.ModelCall{Usage: ledger.Usage{OutputTokens: 30}}, Settles: reserved})
	})
	id := submit(t, fleet, `{limits: {tokens: 100}, steps: [{id: a, plan: {steps: [{id: x, role: w}]}}, {id: open, ask: More?}]}`)
	<-began
	_, err := fleet.Client.CancelStep(t.Context(), id, "a")
	expect.NoError(t, err)
	until(t, fleet, id, "its usage", func(run *runs.Run) bool { return run.Usage == ledger.Usage{InputTokens: 5, OutputTokens: 30} })
}

func TestADeferredTaskCostsNoRetryAndShowsWhy(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (int, error) {
		if t.Attempt == 1 {
			if err := t.Throttle(ctx, bus.Gate{Key: "m"}, 3*time.Hour, "HTTP 429: come back later"); err != nil {
				return 0, err
			}
		}
		_, err := t.Permit(ctx, bus.Gate{Key: "m"})
		return t.Deferrals, err
	})
	id := submit(t, fleet, oneStep("retries: 0"))
	run := until(t, fleet, id, "the wait", func(run *runs.Run) bool { return run.Steps[0].Wait.Kind == runs.WaitProvider })
	expect.Has(t, run.Steps[0].WaitingFor, "come back later")
	if left := time.Until(run.Steps[0].Wait.Until); run.Status != runs.Running || left < 2*time.Hour || left > 3*time.Hour {
		t.Errorf("the run is %s, and its next try is in %s", run.Status, left)
	}
	_, err := fleet.Client.Resume(t.Context(), id, runs.Limits{})
	expect.NoError(t, err)
	run, err = fleet.Client.Wait(t.Context(), id)
	if err != nil || string(run.Output) != "1" {
		t.Errorf("got %+v, %v; want a success after one deferral", run, err)
	}
}

func TestTimeoutsStandStillInAWait(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (any, error) {
		if err := t.Wait(ctx, 3*time.Second, "waiting"); err != nil {
			return nil, executor.Permanent(err)
		}
		t.Logf("the wait is over")
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			t.Progress()
		}
		return nil, nil
	})
	run := fleet.Run(oneStep("retries: 0, timeout: 2s, idle_timeout: 2s"), nil)
	expect.Has(t, run.Error, "timed out after 2s")
	for log, err := range fleet.Client.ReadLogs(t.Context(), run.ID, "a", 0) {
		expect.NoError(t, err)
		expect.Has(t, log.Text, "the wait is over")
	}
	if took := run.Ended.Sub(run.Created); took < 4*time.Second {
		t.Errorf("it timed out after %s", took)
	}
}

func TestACallIsCountedThoughItsRecordFails(t *testing.T) {
	t.Parallel()
	tooDeep := json.RawMessage(strings.Repeat("[", jsonv.MaxDepth+1) + strings.Repeat("]", jsonv.MaxDepth+1))
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (refused int, _ error) {
		for i, checkpoint := range []any{tooDeep, "fit", make(chan int), tooDeep} {
			call := &bus.ModelCall{Usage: ledger.Usage{OutputTokens: 1 << i}}
			if t.Record(ctx, executor.Record{Model: call, Checkpoint: checkpoint}) != nil {
				refused++
			}
		}
		return refused, nil
	})
	run := fleet.Run(oneStep("retries: 0"), nil)
	wantOutput(t, run, "3")
	expect.Equal(t, run.Usage.OutputTokens, 0b1111)
}

func TestWaitsThatOverlapHoldTheTimeoutOnceAndLeaveTheStatus(t *testing.T) {
	t.Parallel()
	statuses := make(chan string, 1)
	fleet := serve(t, func(ctx context.Context, t *executor.Task[any]) (any, error) {
		t.SetStatus("working")
		var waits sync.WaitGroup
		for range 5000 { // one after another, they would outlast the test
			waits.Go(func() { _ = t.Wait(ctx, 100*time.Millisecond, "waiting") })
		}
		waits.Wait()
		statuses <- taskstate.Of(t).Status()
		<-ctx.Done()
		return nil, nil
	})
	run := until(t, fleet, submit(t, fleet, oneStep("timeout: 1s, retries: 0")), "its end", func(run *runs.Run) bool { return run.Status.Ended() })
	expect.Has(t, run.Steps[0].Error, "timed out")
	expect.Equal(t, <-statuses, "working")
}
