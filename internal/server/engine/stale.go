package engine

import (
	"cmp"
	"slices"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// superseded is an attempt that ended without its executor's report, and so may yet be heard
// from. Each way of hearing from it is recorded once, and all that it has spent is counted once.
type superseded struct {
	ledger.Unsettled
	// task is its own or, once its run has ended, the one that waited for that run.
	task *task
	// noted says that the ledger shows it to have outlived its claim, and reported that it has its result.
	noted, reported bool
}

// adoptedKey names an attempt, even once its run has left memory.
type adoptedKey struct {
	run, executor, claim string
	attempt              int
}

// supersede revokes the running attempt, and keeps its account open.
func (t *task) supersede(lost bool) {
	r := t.row.run
	s := t.keep(ledger.Unsettled{
		Run: r.id, Attempt: t.attempts, Executor: t.executor, Claim: t.claim, Records: t.records, Reservations: t.reservations(), Lost: lost,
	})
	t.superseded, r.revoked = append(t.superseded, s), append(r.revoked, s)
}

func (t *task) keep(u ledger.Unsettled) *superseded {
	r, s := t.row.run, &superseded{Unsettled: u, task: t}
	r.superseded, s.Reservations = append(r.superseded, s), nil
	s.setReservations(u.Reservations)
	return s
}

// setReservations keeps the run's counts true.
func (s *superseded) setReservations(open []ledger.Reservation) {
	total := &s.task.row.run.reserved
	if s.Lost {
		total = &s.task.row.run.assumed
	}
	*total, s.Reservations = total.Minus(sum(s.Reservations)).Plus(sum(open)), open
}

// unsettled returns the accounts that a child hands to its parent, since nothing can follow its own seal.
// Most attempts that never reported had nothing to report, so only those that hold a reservation are kept however old they are.
func (r *Run) unsettled() (all []ledger.Unsettled) {
	const latest = 1000
	for i, s := range r.superseded {
		if holds := !s.Lost && len(s.Reservations) > 0; !s.reported && (holds || i >= len(r.superseded)-latest) {
			all = append(all, s.Unsettled)
		}
	}
	return all
}

func (t *task) adopt(all []ledger.Unsettled) {
	r := t.row.run
	for _, u := range all {
		if r.adopted == nil {
			r.adopted = map[adoptedKey]*superseded{}
		}
		r.adopted[adoptedKey{u.Run, u.Executor, u.Claim, u.Attempt}] = t.keep(u)
	}
}

// adoptedClaim returns nil unless the claim's run has ended, and one above it still keeps its account.
func (e *Engine) adoptedClaim(from wire.Sender, c wire.Claim) *superseded {
	if heir := e.heirs[c.Assignment.Task.Run]; heir != nil {
		return heir.adopted[claimKey(from, c)]
	}
	return nil
}

func (e *Engine) forgetHeir(r *Run) {
	for key := range r.adopted {
		if e.heirs[key.run] == r {
			delete(e.heirs, key.run)
		}
	}
}

func (t *task) findSuperseded(attempt int) *superseded {
	if i := slices.IndexFunc(t.superseded, func(s *superseded) bool { return s.Attempt == attempt }); i >= 0 {
		return t.superseded[i]
	}
	return nil
}

// The kinds of report.stale.
const (
	staleReport    = "report"
	staleHeartbeat = "heartbeat"
)

// staleClaim returns nil for a claim that was never granted, or that ended with its own report.
func (t *task) staleClaim(from wire.Sender, c wire.Claim) *superseded {
	if s := t.findSuperseded(c.Assignment.Attempt); s != nil && s.Claim == c.Nonce && s.Executor == from.Executor {
		return s
	}
	return nil
}

// subject names the attempt for an event.
func (s *superseded) subject() event.Task {
	at := s.task.latest()
	at.Attempt, at.Round, at.Executor = s.Attempt, 0, s.Executor
	return at
}

func (d *decision) lateUpdate(s *superseded, u wire.Update) {
	if r, ok := u.Call.(wire.Record); ok && s != nil {
		d.lateCall(s, r.Paid())
	}
}

func (d *decision) lateCall(s *superseded, p wire.Paid) {
	settled := find(s.Reservations, p.Settles)
	if p.Seq <= s.Records || p.Model == nil && settled.Number == 0 {
		return
	}
	late := event.Late{Seq: p.Seq, Settles: settled.Number, Replaces: settled.Amount}
	if p.Model != nil {
		late.Model, late.Usage = clip(p.Model.Name), p.Model.Usage
	}
	d.countLate(s, late)
}

// lateReport takes the first report of a superseded attempt, which is the last word on what it spent.
func (d *decision) lateReport(s *superseded, r wire.Report) {
	if s == nil || s.reported {
		return
	}
	for _, p := range r.Unconfirmed {
		d.lateCall(s, p)
	}
	if s.Run == d.id && r.Outcome != wire.Lost { // which agrees with the ledger
		d.recordStale(s, staleReport, r.Usage)
	}
	if r.Usage != (ledger.Usage{}) || len(s.Reservations) > 0 {
		d.countLate(s, event.Late{Usage: r.Usage, Replaces: sum(s.Reservations)})
	}
}

func (d *decision) countLate(s *superseded, late event.Late) {
	if d.status.Ended() {
		d.countAfterEnd(s, late) // nothing follows the seal
		return
	}
	if !s.Lost {
		late.Replaces = ledger.Amount{}
	}
	if s.Run != d.id {
		late.Child, late.Claim = s.Run, s.Claim
	}
	d.emit(event.UsageLate(s.subject(), late))
}

func (t *task) applyLate(e *ledger.Event) {
	r, s := t.row.run, t.findSuperseded(e.Attempt)
	if e.Data.Child != "" {
		s = r.adopted[adoptedKey{e.Data.Child, e.Executor, e.Data.Claim, e.Attempt}]
	}
	s.settle(e.Data.Count, e.Data.Reservation)
	t.row.usage = added(t.row.usage, e)
	// What was assumed is taken back from the period that it was counted in.
	r.count(cmp.Or(s.LostAt, e.Time), ledger.Amount{}.Minus(e.Data.Amount()))
	r.count(e.Time, e.Data.Usage.Amount().Plus(e.Data.Amount()))
}

// settle takes the number of a record, with the reservation that it settles, or else zero for the report.
func (s *superseded) settle(record, reservation int) {
	var open []ledger.Reservation
	if record > 0 {
		s.Records, open = record, without(s.Reservations, reservation)
	} else {
		s.reported = true
	}
	s.setReservations(open)
}

func (d *decision) recordStale(s *superseded, kind string, usage ledger.Usage) {
	if d.status.Ended() || d.cancelRequested {
		return // nothing follows the seal, and only what must be recorded comes after a cancel
	}
	reason := "the attempt had been withdrawn"
	if s.Lost {
		reason = "the attempt had been given up as lost"
	}
	d.emit(event.ReportStale(s.subject(), kind, reason, usage))
}
