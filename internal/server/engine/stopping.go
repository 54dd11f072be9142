package engine

import (
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger/store"
)

// stoppingAttempt was cancelled, and may still be running. Until it reports, or has been silent for a lease, the
// keys above it are not handed on, and their runs are not archived: so a takeover finds it again in their ledgers.
// Nor is its root, if it has reserved from a budget, so that its report can still put that right.
type stoppingAttempt struct {
	id    adoptedKey
	holds []*hold
	runs  []*Run
	timer timer
}

func claimKey(from wire.Sender, c wire.Claim) adoptedKey {
	return adoptedKey{c.Assignment.Task.Run, from.Executor, c.Nonce, c.Assignment.Attempt}
}

// awaitStop takes an attempt that has been cancelled. After a takeover, several runs may have its account.
func (e *Engine) awaitStop(now time.Time, s *superseded) {
	r := s.task.row.run
	holds := r.holdsOver(s.task.row)
	owes := len(s.Reservations) > 0 && len(e.budgets.covering(r, now)) > 0
	if len(holds) == 0 && !owes {
		return
	}
	id := adoptedKey{s.Run, s.Executor, s.Claim, s.Attempt}
	a := e.stopping[id]
	if a == nil {
		a = &stoppingAttempt{id: id}
		a.timer.attempt, e.stopping[id] = a, a
		e.timers.set(&a.timer, now.Add(e.cfg.Lease))
	}
	for _, h := range holds {
		if !slices.Contains(a.holds, h) {
			h.stopping++
			a.holds = append(a.holds, h)
			a.keep(h.owner)
		}
	}
	if owes {
		a.keep(r.top())
	}
}

func (a *stoppingAttempt) keep(r *Run) {
	r.awaitedStops++
	a.runs = append(a.runs, r)
}

// expireStop takes an attempt that has been silent for a lease. The scripts of a local run go on while its
// process is suspended, so there the silence counts only once that is heard from, or is gone.
func (e *Engine) expireStop(now time.Time, a *stoppingAttempt) {
	if e.isLocal(a.id.executor) && !e.scheduler.RegisteredAt(a.id.executor, now.Add(e.cfg.Lease/2)) {
		e.timers.set(&a.timer, now.Add(e.cfg.Lease))
		return
	}
	e.stopped(now, a)
}

// stopped lets go of all that waited for an attempt, which may be nil.
func (e *Engine) stopped(now time.Time, a *stoppingAttempt) {
	if a == nil {
		return
	}
	delete(e.stopping, a.id)
	e.timers.set(&a.timer, time.Time{})
	e.together(now, func() {
		for _, h := range a.holds {
			h.stopping--
			e.trackHold(now, h)
		}
	})
	for _, r := range a.runs {
		if r.awaitedStops--; r.awaitedStops == 0 && r.unarchived != nil {
			e.batch.Archive, r.unarchived = append(e.batch.Archive, r.unarchived), nil
		}
	}
}

// toArchive returns those of the runs that have just ended which wait for no attempt.
func (e *Engine) toArchive(ended []*store.Summary) (free []*store.Summary) {
	for _, summary := range ended {
		if r := e.runs[summary.Run]; r != nil && r.awaitedStops > 0 {
			r.unarchived = summary
		} else {
			free = append(free, summary)
		}
	}
	return free
}

// AwaitsStop reports whether the run is kept in memory, though it may have ended, for an attempt that is being stopped.
func (r *Run) AwaitsStop() bool { return r.awaitedStops > 0 }
