package engine

import (
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// failure is how an attempt failed.
type failure struct {
	cause     string
	permanent bool
	backoff   time.Duration
	output    *ledger.Value // one that didn't fit
}

// attemptFailed schedules a retry, or fails the task if it may have none.
func (d *decision) attemptFailed(t *task, end event.Report, f failure) {
	d.emit(event.AttemptFailed(end, f.cause, f.permanent, f.output))
	if f.permanent || t.retries.Overdrawn() {
		d.failTask(t, f.cause)
		return
	}
	// Events are stamped in whole microseconds, so with a finer due time the ledger would show the retry as early.
	due := d.now.Add(max(0, f.backoff)).Truncate(time.Microsecond)
	d.emit(event.RetryScheduled(t.next(t.executor), due))
}

// childFailed fails an attempt at a plan step, which has no executor to choose its backoff.
func (d *decision) childFailed(t *task, cause string) {
	d.attemptFailed(t, t.noReport(), failure{cause: cause, backoff: t.backoff().Delay(0)})
}

func (t *task) backoff() wire.Backoff {
	bounds := t.row.def.Backoff
	return wire.Backoff{Failures: t.retries.Spent, Initial: time.Duration(bounds.Initial), Max: time.Duration(bounds.Max)}
}
