package client_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// workshop serves role w, which returns its input and fails on those listed as broken.
type workshop struct {
	*executortest.Fleet
	t *testing.T

	mu     sync.Mutex
	broken []string
	ran    []string
	keys   map[string][]string
}

func openWorkshop(t *testing.T, broken ...string) *workshop {
	t.Parallel()
	w := &workshop{t: t, broken: broken, keys: map[string][]string{}}
	w.Fleet = executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "w", func(_ context.Context, task *executor.Task[any]) (any, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.ran, w.keys[task.Step] = append(w.ran, task.Step), append(w.keys[task.Step], task.Key)
			if slices.Contains(w.broken, fmt.Sprint(task.Input)) {
				return nil, errors.New("broken")
			}
			return task.Input, nil
		})
	})
	return w
}

// retry checks that exactly the given steps run, with the listed inputs still broken.
func (w *workshop) retry(old *runs.Run, opts change, ran string, broken ...string) *runs.Run {
	w.t.Helper()
	w.mu.Lock()
	w.ran, w.broken = nil, broken
	w.mu.Unlock()
	run, err := w.Client.Retry(w.t.Context(), old.ID, opts.from, client.Submission{Plan: opts.plan})
	if err == nil {
		run, err = w.Client.Wait(w.t.Context(), run.ID)
	}
	expect.NoError(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Join(slices.Sorted(slices.Values(w.ran)), " "); got != ran || run.RetryOf != old.ID || (run.Status == runs.Succeeded) != (len(broken) == 0) {
		w.t.Fatalf("ran %q, want %q; the run %s (%s), as a retry of %q", got, ran, run.Status, run.Error, run.RetryOf)
	}
	return run
}

func fanOut(items, report string) string {
	return fmt.Sprintf(`steps:
  - {id: each, role: w, for_each: %s, input: "${{ item }}"}
  - {id: report, role: w, prompt: %s, input: "${{ steps.each.output }}"}
output: ${{ steps.report.output }}`, items, report)
}

func TestRetryRedoesOnlyWhatFailedUnderTheSameKeys(t *testing.T) {
	w := openWorkshop(t, "b", "c")
	old := w.Run(fanOut("[a, b, c]", "Sum up"), nil)
	before, _ := w.Client.Ledger(t.Context(), old.ID)
	second := w.retry(old, change{}, "each[1] each[2]", "c")
	third := w.retry(second, change{}, "each[2] report")
	if keys := w.keys["each[2]"]; string(third.Output) != `["a","b","c"]` || len(keys) != 3 || len(slices.Compact(keys)) != 1 {
		t.Errorf("got output %s, with keys %v", third.Output, keys)
	}
	if !third.Steps[1].Reused || third.Steps[3].Reused {
		t.Errorf("got steps %+v", third.Steps)
	}
	if after, _ := w.Client.Ledger(t.Context(), old.ID); !reflect.DeepEqual(before, after) {
		t.Error("the old run's ledger changed")
	}
}

func TestEditingAReportAfterAWideFanOutCostsOneTask(t *testing.T) {
	w := openWorkshop(t)
	const items = `"${{ lists.range(500) }}"`
	w.retry(w.Run(fanOut(items, "Sum up"), nil), change{plan: []byte(fanOut(items, "Be brief"))}, "report")
	if keys := w.keys["report"]; keys[0] == keys[1] {
		t.Error("an edited step kept its idempotency key")
	}
}

func TestRetryFollowsItemsThatMove(t *testing.T) {
	w := openWorkshop(t)
	run := w.retry(w.Run(fanOut("[a, b]", "x"), nil), change{plan: []byte(fanOut("[new, a, b]", "x"))}, "each[0] report")
	if string(run.Output) != `["new","a","b"]` {
		t.Errorf("got %s", run.Output)
	}
}

func TestRetryRedoesWhatNeedsAStepThatRanAgain(t *testing.T) {
	w := openWorkshop(t)
	const plan = `steps:
  - {id: a, role: w, prompt: %s, retries: %d}
  - {id: b, role: w, needs: a}
  - {id: c, role: w, input: "${{ steps.b.output }}"}
  - {id: d, role: w}`
	old := w.Run(fmt.Sprintf(plan, "one", 0), nil)
	w.retry(old, change{plan: fmt.Appendf(nil, plan, "one", 5)}, "")
	w.retry(old, change{plan: fmt.Appendf(nil, plan, "two", 0)}, "a b")
	w.retry(old, change{from: "b"}, "b c")
	_, err := w.Client.Retry(t.Context(), old.ID, "z", client.Submission{})
	expect.Error(t, err, `no step "z"`)
}

func TestARetryOutlivesTheRunItReuses(t *testing.T) {
	w := openWorkshop(t)
	ctx, large := t.Context(), strings.Repeat("x", 2*ledger.MaxInline)
	old := w.Run(`steps: [{id: a, role: w, input: "${{ inputs.v }}"}]`+"\ninputs: {v: {type: string}}", map[string]any{"v": large})
	run := w.retry(old, change{}, "")
	_, err := w.Client.Prune(ctx, client.PruneOptions{Runs: []string{old.ID}})
	expect.NoError(t, err)
	if got, err := w.Client.Blob(ctx, run.ID, ledger.Digest([]byte(`"`+large+`"`))); err != nil || len(got) != len(large)+2 {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestOnlyARunThatHasEndedIsRetried(t *testing.T) {
	w := openWorkshop(t)
	run, err := w.Client.Submit(t.Context(), client.Submission{Plan: []byte("steps: [{id: a, ask: Well}]")})
	if err == nil {
		_, err = w.Client.Retry(t.Context(), run.ID, "", client.Submission{})
	}
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != 409 {
		t.Errorf("got %v, want a 409", err)
	}
}

func TestRetryCleansUpAgainAfterAStepThatRanAgain(t *testing.T) {
	w := openWorkshop(t, "up")
	old := w.Run(`steps:
  - {id: provision, role: w, input: up}
  - {id: test, role: w, needs: provision}
  - {id: teardown, role: w, needs: test, always: true}`, nil)
	w.retry(old, change{}, "provision teardown", "up")
}

func TestASecondRetryRemembersThatANeedRanAgain(t *testing.T) {
	w := openWorkshop(t)
	const plan = `steps:
  - {id: migrate, role: w, prompt: %s}
  - {id: gate, role: w, input: %s}
  - {id: seed, role: w, needs: migrate, if: "${{ steps.gate.status == 'succeeded' }}"}`
	first := w.Run(fmt.Sprintf(plan, "one", "open"), nil)
	second := w.retry(first, change{plan: fmt.Appendf(nil, plan, "two", "shut")}, "gate migrate", "shut")
	w.retry(second, change{}, "gate seed")
}

// change is how a retry differs from the old run.
type change struct {
	from string
	plan []byte
}
