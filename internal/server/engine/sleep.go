package engine

import (
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
)

// sleep records when a step will end, so that no restart moves that.
func (d *decision) sleep(t *task) {
	w, now := t.row, d.now
	due, err := compute(d, &t.jobs, forSleep, func(m *cost.Meter) (time.Time, error) { return w.def.Wakes(w.run.scope(m, w), now) })
	if d.failed(t, "", err) {
		return
	}
	// Events are stamped in whole microseconds, so a finer time is rounded up.
	due = due.UTC().Add(time.Microsecond - 1).Truncate(time.Microsecond)
	if due.Year() > 9999 { // which JSON can't hold
		d.fail(w, "sleep must end before the year 10000")
		return
	}
	d.emit(event.StepSleeping(w.id, due))
}

func (d *decision) wake(t *task) { d.acceptOutput(t.row, t.noReport(), d.value(jsonv.Must(nil))) }
