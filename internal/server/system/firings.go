package system

import (
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const (
	// maxFirings is how many a plan remembers.
	maxFirings = 10
	// repeatEvery is how often the ledger is told that a trigger still starts nothing, for the same reason.
	repeatEvery = time.Hour
)

// Fired is a kind of firing, as metrics count them.
type Fired struct {
	Kind    ledger.TriggerKind
	Outcome runs.Outcome
}

// Refusal says why a plan's trigger could make no run.
type Refusal struct{ Plan, Reason string }

// streak is a trigger's firings that started nothing, for one reason. The first is recorded,
// and the others are counted in memory until there is cause to record them as one.
type streak struct {
	runs.Firing // the latest, with the Count of those that are not recorded
	recorded    time.Time
}

// unrecorded returns those as one firing, which has a Count only if they are several.
func (s *streak) unrecorded() runs.Firing {
	f := s.Firing
	if f.Count == 1 {
		f.Count = 0
	}
	return f
}

// RecordDelivery records what came of a delivery to a plan's webhook, if the plan is still stored. run is the
// one that it started. The ledger outlasts a prune, so reason must hold nothing that the sender wrote.
func (s *System) RecordDelivery(now time.Time, name string, outcome runs.Outcome, run, reason string) {
	if p := s.Plan(name); p != nil {
		f := runs.Firing{Kind: ledger.ByWebhook, Time: now.UTC().Truncate(time.Microsecond), Outcome: outcome, Run: run, Reason: reason}
		s.fired(now, source{p, 0, &p.deliveries}, f)
	}
}

// source is one of a plan's triggers.
type source struct {
	plan     *Plan
	schedule int // from 1, or 0 for the webhook
	*streak
}

func (s *System) fired(now time.Time, from source, f runs.Firing) {
	if s.batch.Fired == nil {
		s.batch.Fired = map[Fired]int{}
	}
	s.batch.Fired[Fired{f.Kind, f.Outcome}]++
	f.Reason = fmt.Sprintf("%.300s", f.Reason)
	// Why a schedule's inputs were refused may name the instant.
	same := f.Outcome == from.Outcome && (f.Reason == from.Reason || f.Outcome == runs.OutcomeRefused && from.schedule > 0)
	if !same || f.Outcome == runs.OutcomeStarted {
		s.endStreak(now, from)
	}
	f.Count = from.Count + 1
	from.Firing = f
	if from.recorded.IsZero() || now.Sub(from.recorded) >= repeatEvery {
		s.recordStreak(now, from)
	}
}

func (s *System) recordStreak(now time.Time, from source) {
	if from.Count == 0 {
		return
	}
	f, r := from.unrecorded(), from.plan.Revision
	if f.Outcome == runs.OutcomeRefused {
		s.batch.Refusals = append(s.batch.Refusals, Refusal{r.Name, f.Reason})
	}
	s.record(now, event.TriggerFired(r.Name, r.Number, from.schedule, f))
	from.Count, from.recorded = 0, now
}

func (s *System) endStreak(now time.Time, from source) {
	s.recordStreak(now, from)
	*from.streak = streak{}
}

func (s *System) endStreaks(now time.Time, p *Plan) {
	for _, sc := range p.Schedules {
		s.endStreak(now, sc.source())
	}
	s.endStreak(now, source{p, 0, &p.deliveries})
}

// RecordStreaks records the firings that have only been counted so far.
func (s *System) RecordStreaks(now time.Time) {
	for _, p := range s.state.Plans {
		s.endStreaks(now, p)
	}
}

func (ps *plans) applyFiring(p *Plan, e *ledger.Event) error {
	d := &e.Data
	if d.Trigger == nil || d.Schedule < 0 || d.Schedule > len(p.Schedules) {
		return fmt.Errorf("event %d is about a trigger that its plan doesn't have", e.Seq)
	}
	if d.Schedule > 0 {
		sc := p.Schedules[d.Schedule-1]
		sc.pass(d.Trigger.Time)
		if d.Run != "" {
			ps.setLastRun(sc, d.Run)
		}
	}
	p.Firings = addFiring(p.Firings, runs.Firing{
		Kind: d.Trigger.Kind, Time: d.Trigger.Time, Outcome: runs.Outcome(d.Outcome), Run: d.Run, Reason: d.Reason, Count: d.Count,
	})
	return nil
}

// addFiring keeps the latest of each kind and outcome, so that a busy trigger hides no other's refusal.
func addFiring(firings []runs.Firing, f runs.Firing) []runs.Firing {
	for i, last := range slices.Backward(firings) {
		if last.Kind != f.Kind {
			continue
		}
		if f.Run == "" && last.Outcome == f.Outcome && last.Reason == f.Reason {
			f.Count, f.Time = max(last.Count, 1)+max(f.Count, 1), calendar.Later(last.Time, f.Time)
			firings = slices.Delete(firings, i, i+1)
		}
		break
	}
	firings = append(firings, f)
	for i := 0; len(firings) > maxFirings && i < len(firings); i++ {
		old := firings[i]
		if slices.ContainsFunc(firings[i+1:], func(f runs.Firing) bool { return f.Kind == old.Kind && f.Outcome == old.Outcome }) {
			firings = slices.Delete(firings, i, i+1)
		}
	}
	return firings
}

// latestFirings has those that have only been counted too, newest first.
func (p *Plan) latestFirings() []runs.Firing {
	firings := slices.Clone(p.Firings)
	add := func(counted streak) {
		if counted.Count > 0 {
			firings = addFiring(firings, counted.unrecorded())
		}
	}
	for _, sc := range p.Schedules {
		add(sc.streak)
	}
	add(p.deliveries)
	slices.Reverse(firings)
	slices.SortStableFunc(firings, func(a, b runs.Firing) int { return b.Time.Compare(a.Time) })
	return firings
}
