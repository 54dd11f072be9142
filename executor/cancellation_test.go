package executor

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
)

func TestACancelledAttemptEndsWithItsCause(t *testing.T) {
	wait := func(ctx context.Context, _ *Task[any]) { <-ctx.Done() }
	progress := func(ctx context.Context, task *Task[any]) {
		for sleep.For(ctx, 30*time.Second) {
			task.Progress()
		}
	}
	for name, c := range map[string]struct {
		work     func(context.Context, *Task[any])
		took     time.Duration
		err, log string
	}{
		"idle": {wait, time.Minute, "idle_timeout", ""},
		"progress holds off the idle timeout, but not the timeout": {progress, time.Hour, "timed out after 1h", ""},
		"a handler that doesn't stop is left behind": {
			func(context.Context, *Task[any]) { time.Sleep(2 * time.Hour) }, time.Minute + stopGrace, "idle_timeout", "still running 5s after",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var handler sync.WaitGroup
			defer handler.Wait()
			handler.Add(1)
			ex, a, began := new(Executor), &attempt{worker: &worker{ex: new(Executor)}}, time.Now()
			Handle(ex, "w", func(ctx context.Context, task *Task[any]) (any, error) {
				defer handler.Done()
				c.work(ctx, task)
				return "ignored", nil
			})
			a.ctx, a.stop = context.WithCancelCause(t.Context())
			a.run(ex.roles[0], wire.Grant{Task: new(bus.Task), Timeout: time.Hour, IdleTimeout: time.Minute})
			if r := a.report; time.Since(began) != c.took || r.Outcome != wire.Failed || !strings.Contains(r.Error, c.err) || !strings.Contains(r.Log, c.log) {
				t.Errorf("%s: after %s, the report is %+v", name, time.Since(began), r)
			}
		})
	}
}
