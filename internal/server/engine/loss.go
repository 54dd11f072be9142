package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

const (
	// toleratedLosses is how often a task may lose its executor and start again.
	toleratedLosses = 2
	// maxExcused bounds the losses that progress makes up for, since a task
	// that kills its executor every time may save something new first.
	maxExcused = 20
)

// setbacks is what a task has suffered through its executors.
type setbacks struct {
	losses  ledger.Budget
	excused int
	// cutShort says that a sick executor has handed back an attempt that had begun.
	cutShort bool
}

// mustRunAlone reports whether the task's next loss would be its last. When an executor dies, nobody
// knows which of its tasks killed it, if any did. With that attempt made alone, a task neither fails for
// another's fault nor takes others with it. One crash, however many slots it empties, sets no task apart.
func (t *task) mustRunAlone() bool { return t.losses.Left() == 0 }

func (t *task) onLost() plan.Policy {
	if t.own() {
		return t.row.def.OnLost
	}
	return plan.Retry
}

// lose gives up on a running attempt whose executor, or the worker in it, is gone.
func (d *decision) lose(t *task, why string, log *ledger.Value) {
	d.emit(event.AttemptLost(t.latest(), why, log, sum(t.reservations())))
	switch {
	case t.onLost() == plan.Ask, t.inDoubt():
		d.askToRepeat(t, "was lost: "+why)
	case t.onLost() == plan.Fail:
		d.failTask(t, fmt.Sprintf("attempt %d was lost, and on_lost is fail: %s", t.attempts, why))
	case t.losses.Overdrawn():
		d.failTask(t, fmt.Sprintf("lost its executor %d times: %s", t.losses.Spent+t.excused, why))
	}
}

func (d *decision) askToRepeat(t *task, happened string) {
	text := fmt.Sprintf("Attempt %d of %s %s. Some or all of its work may be done. Start it again?", t.attempts, t.row.id, happened)
	d.ask(t, t.noReport(), afterLoss, text)
}

// askIfMidway ends an attempt that stopped with its work half done, if that may be repeated only with approval.
func (d *decision) askIfMidway(t *task, end event.Report, r Result, reason string) bool {
	asks := r.Midway && t.onLost() != plan.Retry
	if asks {
		d.emit(event.AttemptReleased(end, ""))
		d.askToRepeat(t, "had to stop ("+clip(reason)+")")
	}
	return asks
}

// excusedBy is how many losses a checkpoint makes up for: all so far, if it or its files are new.
func (t *task) excusedBy(r event.Record) int {
	n := min(t.losses.Spent, maxExcused-t.excused)
	if n == 0 || r.Files.Commit != "" && r.Files.Commit != t.commit && t.own() {
		return n
	}
	same := func(v *ledger.Value) bool {
		return v.SHA256 == r.Checkpoint.SHA256 && bytes.Equal(v.JSON, r.Checkpoint.JSON)
	}
	if slices.ContainsFunc(t.checkpoints, same) {
		return 0
	}
	return n
}

func (t *task) excuse(n int) {
	t.losses.Refund(n)
	t.excused += n
	t.row.run.touched = append(t.row.run.touched, t) // it may no longer need its executor to itself
}

// handBack takes the report of an executor that is sick.
func (d *decision) handBack(t *task, end event.Report, r Result) {
	fault := cmp.Or(r.Error, "it gave no reason")
	switch {
	case r.Unstarted && t.records == 0:
		d.emit(event.HandedBack(end, event.SickUnstarted, fault))
	case t.onLost() != plan.Retry:
		d.emit(event.HandedBack(end, event.SickBegun, fault))
		d.askToRepeat(t, "was stopped, because its executor fell sick: "+clip(fault))
	case !t.cutShort:
		d.emit(event.HandedBack(end, event.SickBegun, fault))
	default:
		// The task may be the cause, and must not go round the fleet.
		d.attemptFailed(t, end, failure{cause: "once again, its executor fell sick while it ran: " + fault, backoff: r.Backoff})
	}
}
