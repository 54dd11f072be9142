package system

import (
	"cmp"
	"fmt"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/base/minheap"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Schedule is one of a stored plan's. The fields that the ledger doesn't give last for one term.
type Schedule struct {
	ledger.Schedule

	plan     *Plan
	position int // in the plan's list

	series *calendar.Series // once it has been needed
	due    time.Time        // its next instant, while it is in the heap
	taken  *Instant         // what keeps it out of the heap
	streak streak
	minheap.Place
}

func (sc *Schedule) source() source { return source{sc.plan, sc.position + 1, &sc.streak} }

// pass never goes back, so a clock that does fires nothing twice.
func (sc *Schedule) pass(t time.Time) { sc.Through = calendar.Later(sc.Through, t) }

// passed is Through, with the instants that have only been counted.
func (sc *Schedule) passed() time.Time { return calendar.Later(sc.Through, sc.streak.Time) }

// parse fails only if a zone has been withdrawn since the plan was applied.
func (sc *Schedule) parse() error {
	if sc.series != nil {
		return nil
	}
	series, err := sc.timing().Instants()
	if err == nil {
		sc.series = &series
	}
	return err
}

// timing returns the part of the plan's schedule that says when it fires.
func (sc *Schedule) timing() *plan.Schedule {
	period, _ := time.ParseDuration(sc.Every) // a cron has none
	return &plan.Schedule{Cron: sc.Cron, Every: plan.Duration(period), Zone: sc.Zone}
}

// upcoming returns the next instant that is to fire, or zero for none.
func (sc *Schedule) upcoming(now time.Time) time.Time {
	switch {
	case sc.InHeap() && sc.due.After(now):
		return sc.due
	case !sc.plan.Enabled || sc.parse() != nil:
		return time.Time{}
	}
	next, _ := sc.series.Next(calendar.Later(sc.passed(), now))
	return next
}

// Before goes by position before name, so that plans whose schedules are due together take turns.
func (sc *Schedule) Before(other *Schedule) bool {
	if order := sc.due.Compare(other.due); order != 0 {
		return order < 0
	}
	return cmp.Or(cmp.Compare(sc.position, other.position), cmp.Compare(sc.plan.Revision.Name, other.plan.Revision.Name)) < 0
}

// timers are the schedules that wait for an instant.
type timers struct {
	started bool
	heap    minheap.Heap[*Schedule]
}

func (ts *timers) stop(sc *Schedule) {
	sc.taken = nil
	ts.heap.Remove(sc)
}

// set has a schedule wait for its next instant. One that can't be read is due at once, to be refused.
func (ts *timers) set(sc *Schedule) {
	ts.stop(sc)
	if !ts.started || !sc.plan.Enabled {
		return
	}
	if sc.due = sc.passed(); sc.parse() == nil {
		sc.due, _ = sc.series.Next(sc.due)
	}
	if !sc.due.IsZero() {
		ts.heap.Add(sc)
	}
}

// StartSchedules is for an owner that fires them. Without it, none is ever due.
func (s *System) StartSchedules() {
	s.timers.started = true
	for _, p := range s.state.Plans {
		s.startTriggers(p)
	}
}

func (s *System) startTriggers(p *Plan) {
	for _, sc := range p.Schedules {
		s.timers.set(sc)
	}
}

// stopTriggers also takes back any instant that is on its way to a run.
func (s *System) stopTriggers(now time.Time, p *Plan) {
	s.endStreaks(now, p)
	for _, sc := range p.Schedules {
		s.timers.stop(sc)
	}
}

// Due returns the earliest instant that a schedule waits for, or zero.
func (s *System) Due() time.Time {
	if len(s.timers.heap) == 0 {
		return time.Time{}
	}
	return s.timers.heap[0].due
}

// Instant is one that is to start a run. Its schedule does nothing more until Release.
type Instant struct {
	Revision *Revision
	// Position is its schedule's in the revision's list.
	Position int
	Time     time.Time
	// Run is the id for its run.
	Run string

	schedule *Schedule
}

// Current is false once the plan has been changed, disabled or removed. Then the
// instant must be dropped, and comes again if the new revision keeps its schedule.
func (in *Instant) Current() bool { return in.schedule.taken == in }

const missedReason = "it was missed in an outage"

func overlapReason(run string) string { return fmt.Sprintf("run %s had not ended", run) }

// TakeDue deals with the instant that Due names. It returns nil if that is to start no run.
// Instants up to missed fell in an outage, and unfinished says whether a run has yet to end.
func (s *System) TakeDue(now, missed time.Time, unfinished func(run string) bool) *Instant {
	sc := s.timers.heap[0]
	s.timers.stop(sc)
	at := sc.due
	if err := sc.parse(); err != nil {
		s.fired(now, sc.source(), runs.Firing{Kind: ledger.BySchedule, Time: at, Outcome: runs.OutcomeRefused, Reason: err.Error()})
		return nil
	}
	late := !at.After(missed)
	if latest, more := sc.series.Latest(at, missed); more {
		at = latest
	}
	switch {
	case late && sc.NoCatchUp:
		s.skip(now, sc, at, missedReason)
	case !sc.Overlaps && sc.Run != "" && unfinished(sc.Run):
		s.skip(now, sc, at, overlapReason(sc.Run))
	default:
		if before, missed := sc.series.Latest(sc.passed(), at.Add(-time.Nanosecond)); missed {
			s.skip(now, sc, before, missedReason)
		}
		// The ledger's tip differs after every removal and every restore, so no id comes twice.
		id := engine.ChildID(fmt.Sprintf("%s/%s/%d", s.state.Tip.Hash, sc.plan.Revision.Name, at.Unix()), sc.position)
		sc.taken = &Instant{Revision: sc.plan.Revision, Position: sc.position, Time: at, Run: id, schedule: sc}
		return sc.taken
	}
	s.timers.set(sc)
	return nil
}

func (s *System) skip(now time.Time, sc *Schedule, at time.Time, reason string) {
	s.fired(now, sc.source(), runs.Firing{Kind: ledger.BySchedule, Time: at, Outcome: runs.OutcomeSkipped, Reason: reason})
	if reason == missedReason { // nothing else would keep the next owner from taking them for missed again
		s.endStreak(now, sc.source())
	}
}

// RecordInstant says that a current instant has started its run, in the same batch, or else why it could not.
func (s *System) RecordInstant(now time.Time, in *Instant, refusal error) {
	f := runs.Firing{Kind: ledger.BySchedule, Time: in.Time, Outcome: runs.OutcomeStarted, Run: in.Run}
	if refusal != nil {
		f.Outcome, f.Run, f.Reason = runs.OutcomeRefused, "", refusal.Error()
	}
	s.fired(now, in.schedule.source(), f)
}

// Release lets an instant's schedule go on.
func (s *System) Release(in *Instant) {
	if in.Current() {
		s.timers.set(in.schedule)
	}
}

// RunEnded records, in the commit that ends a schedule's last run, the instants that it was in the way of.
// So while some are skipped but not recorded, any owner finds the run unfinished, and skips them too.
func (s *System) RunEnded(now time.Time, run string) {
	sc := s.state.byLastRun[run]
	if sc == nil || sc.Overlaps || !sc.plan.Enabled || sc.parse() != nil {
		return
	}
	if last, due := sc.series.Latest(sc.passed(), now); due && sc.taken == nil {
		s.skip(now, sc, last, overlapReason(run))
		s.timers.set(sc)
	}
	s.endStreak(now, sc.source())
}
