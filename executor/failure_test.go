package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

type task = executor.Task[Brief]

func TestFailuresAreRetriedUnlessPermanent(t *testing.T) {
	t.Parallel()
	fleet := serve(t, func(ctx context.Context, t *task) (any, error) {
		switch t.Input.Topic {
		case "error":
			return nil, errors.New("no luck")
		case "permanent":
			return nil, fmt.Errorf("wrapped: %w", executor.Permanent(errors.New("never")))
		case "panic":
			panic("boom")
		case "goexit":
			runtime.Goexit()
		case "nan":
			return math.NaN(), nil
		case "refund":
			t.AddUsage(ledger.Usage{USD: -1})
		case "hang":
			<-ctx.Done()
		}
		return "done", nil
	})
	for _, tc := range []struct {
		name, fields string
		attempts     int
		err, log     string
	}{
		{"error", "input: {topic: error}", 2, "no luck", ""},
		{"permanent", "input: {topic: permanent}", 1, "wrapped: never", ""},
		{"panic", "input: {topic: panic}", 2, "panicked: boom", "failure_test.go"},
		{"goexit", "input: {topic: goexit}", 2, "without returning", ""},
		{"input of the wrong type", "input: {topic: 7}", 1, "doesn't fit role w", ""},
		{"output that is not JSON", "input: {topic: nan}", 1, "can't be JSON", ""},
		{"output against its schema", "output: {type: integer}", 2, "integer", ""},
		{"negative usage", "input: {topic: refund}, retries: 0", 1, "negative", ""},
		{"script", "run: date", 1, "doesn't take run scripts", ""},
		{"timeout", "input: {topic: hang}, timeout: 20ms", 2, "timed out after 20ms", ""},
		{"idle timeout", "input: {topic: hang}, idle_timeout: 20ms", 2, "idle_timeout", ""},
	} {
		run := fleet.Run(strings.Replace(oneStep(tc.fields), "defaults: {", "defaults: {retries: 1, ", 1), nil)
		step := run.Steps[0]
		if step.Status != runs.Failed || step.Attempts != tc.attempts || !strings.Contains(step.Error, tc.err) || run.Usage != (ledger.Usage{}) {
			t.Errorf("%s: step = %+v, want %d attempts and %q", tc.name, step, tc.attempts, tc.err)
		}
		if logs, err := fleet.Client.Logs(t.Context(), run.ID, "a"); err != nil || !strings.Contains(fmt.Sprint(logs), tc.log) {
			t.Errorf("%s: logs = %v, %v; want %q", tc.name, logs, err, tc.log)
		}
	}
}

func TestRetryAfterReplacesTheBackoffAndEveryAttemptsUsageCounts(t *testing.T) {
	t.Parallel()
	const delay = 100 * time.Millisecond
	type start struct {
		at  time.Time
		key string
	}
	starts := make(chan start, 2)
	fleet := serve(t, func(_ context.Context, t *task) (int, error) {
		starts <- start{time.Now(), t.Key}
		t.AddUsage(ledger.Usage{InputTokens: 10, USD: 0.25})
		t.AddUsage(ledger.Usage{OutputTokens: 1})
		if t.Attempt == 1 {
			return 0, executor.RetryAfter(errors.New("busy"), delay)
		}
		return t.Attempt, nil
	})
	run := fleet.Run(oneStep("retries: 1, backoff: {initial: 1h, max: 1h}"), nil)
	wantOutput(t, run, "2")
	if first, second := <-starts, <-starts; second.at.Sub(first.at) < delay || first.key != second.key || first.key == "" {
		t.Errorf("starts = %v and %v, want one key, %s apart", first, second, delay)
	}
	if want := (ledger.Usage{InputTokens: 20, OutputTokens: 2, USD: 0.5}); run.Usage != want {
		t.Errorf("usage = %+v, want %+v", run.Usage, want)
	}
}

func TestNoErrorStaysNoError(t *testing.T) {
	if executor.Permanent(nil) != nil || executor.RetryAfter(nil, time.Second) != nil {
		t.Error("a nil error became a failure")
	}
}
