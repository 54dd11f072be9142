package engine

import (
	"slices"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// superseded is an attempt that ended without its executor's report, and so may
// yet be heard from. Each way of hearing from it is recorded once.
type superseded struct {
	attempt         int
	claim, executor string
	lost            bool
	// noted says that the ledger shows it to have outlived its claim, and reported that it has its result.
	noted, reported bool
}

func (t *task) findSuperseded(attempt int) *superseded {
	if i := slices.IndexFunc(t.superseded, func(s superseded) bool { return s.attempt == attempt }); i >= 0 {
		return &t.superseded[i]
	}
	return nil
}

// The kinds of report.stale.
const (
	staleReport    = "report"
	staleHeartbeat = "heartbeat"
)

func (t *task) staleClaim(from wire.Sender, c wire.Claim) *superseded {
	if s := t.findSuperseded(c.Assignment.Attempt); s != nil && s.claim == c.Nonce && s.executor == from.Executor {
		return s
	}
	return nil
}

// staleReport records the first report of a superseded attempt, with what that had spent.
func (d *decision) staleReport(t *task, from wire.Sender, c wire.Claim, usage ledger.Usage) {
	if s := t.staleClaim(from, c); s != nil && !s.reported {
		d.recordStale(t, s, staleReport, usage)
	}
}

func (d *decision) recordStale(t *task, s *superseded, kind string, usage ledger.Usage) {
	if d.status.Ended() || d.cancelRequested {
		return // nothing follows the seal, and only cancellations lead up to it
	}
	reason := "the attempt had been withdrawn"
	if s.lost {
		reason = "the attempt had been given up as lost"
	}
	attempt := t.latest()
	attempt.Attempt, attempt.Round, attempt.Executor = s.attempt, 0, s.executor
	d.emit(event.ReportStale(attempt, kind, reason, usage))
}
