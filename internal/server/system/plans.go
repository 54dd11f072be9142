package system

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// These bound the snapshot that every mark carries, and the plans that are kept loaded.
const (
	maxPlans     = 50_000
	maxSchedules = 100_000
	maxAllBytes  = 256 << 20
)

// Plan is a stored plan. Only this package changes one.
type Plan struct {
	Revision  *Revision   `json:"revision"`
	Enabled   bool        `json:"enabled,omitempty"`
	Schedules []*Schedule `json:"schedules,omitempty"`
	// Firings are the latest that were recorded, oldest first.
	Firings []runs.Firing `json:"firings,omitempty"`

	deliveries streak
}

// plans is the part of the state that holds them.
type plans struct {
	// Plans are in order of name.
	Plans []*Plan `json:"plans,omitempty"`

	// The rest follows from those.
	schedules, bytes int
	byLastRun        map[string]*Schedule
}

func (ps *plans) find(name string) (int, bool) {
	return slices.BinarySearchFunc(ps.Plans, name, func(p *Plan, name string) int { return cmp.Compare(p.Revision.Name, name) })
}

func (ps *plans) get(name string) *Plan {
	if i, found := ps.find(name); found {
		return ps.Plans[i]
	}
	return nil
}

// index works out what a snapshot leaves out.
func (ps *plans) index() {
	for _, p := range ps.Plans {
		ps.bytes += p.Revision.Size()
		for i, sc := range p.Schedules {
			ps.adopt(p, i, sc)
		}
	}
}

func (ps *plans) adopt(p *Plan, position int, sc *Schedule) {
	sc.plan, sc.position = p, position
	ps.schedules++
	ps.setLastRun(sc, sc.Run)
}

func (ps *plans) setLastRun(sc *Schedule, run string) {
	if ps.byLastRun == nil {
		ps.byLastRun = map[string]*Schedule{}
	}
	delete(ps.byLastRun, sc.Run)
	if sc.Run = run; run != "" {
		ps.byLastRun[run] = sc
	}
}

// dropRevision takes a plan's revision and schedules out of the sums.
func (ps *plans) dropRevision(p *Plan) {
	ps.bytes -= p.Revision.Size()
	ps.schedules -= len(p.Schedules)
	for _, sc := range p.Schedules {
		delete(ps.byLastRun, sc.Run)
	}
	p.Schedules = nil
}

// applyToPlan folds an event about a stored plan.
func (ps *plans) applyToPlan(e *ledger.Event) error {
	d := &e.Data
	i, found := ps.find(d.Name)
	switch {
	case e.Type == ledger.PlanApplied && (!d.Plan.IsBlob() || !d.Source.IsBlob()):
		return fmt.Errorf("event %d stores no plan", e.Seq)
	case e.Type == ledger.PlanApplied && found:
		ps.dropRevision(ps.Plans[i])
	case e.Type == ledger.PlanApplied:
		ps.Plans = slices.Insert(ps.Plans, i, &Plan{Enabled: true})
	case !found:
		return fmt.Errorf("event %d is about a plan that is not stored", e.Seq)
	}
	switch p := ps.Plans[i]; e.Type {
	case ledger.PlanApplied:
		p.Revision = &Revision{Applied: e.Time, By: e.Actor, Revision: event.Revision{
			Name: d.Name, Number: d.Revision, Plan: d.Plan, Triggers: d.Triggers, Source: d.Source, Webhook: d.Webhook, Schedules: d.Count,
		}}
		ps.bytes += p.Revision.Size()
	case ledger.PlanScheduled:
		for _, listed := range d.Schedules {
			sc := &Schedule{Schedule: listed}
			ps.adopt(p, len(p.Schedules), sc)
			p.Schedules = append(p.Schedules, sc)
		}
	case ledger.PlanEnabled:
		p.Enabled = true
		for _, sc := range p.Schedules {
			sc.pass(e.Time)
		}
	case ledger.PlanDisabled:
		p.Enabled = false
	case ledger.PlanRemoved:
		ps.dropRevision(p)
		ps.Plans = slices.Delete(ps.Plans, i, i+1)
	case ledger.TriggerFired:
		return ps.applyFiring(p, e)
	}
	return nil
}

// disableAll follows a restore, whose store may stand beside the one that it came from.
func (ps *plans) disableAll() {
	for _, p := range ps.Plans {
		p.Enabled = false
	}
}

// Plan returns a stored plan, or nil.
func (s *System) Plan(name string) *Plan { return s.state.get(name) }

// FindPlan is Plan, but refuses a name that no plan has.
func (s *System) FindPlan(name string) (*Plan, error) {
	if p := s.Plan(name); p != nil {
		return p, nil
	}
	return nil, engine.Refuse(engine.ErrUnknown, "there is no stored plan %.200q; `orchestrator plan list` shows them, and `plan apply` stores one", name)
}

// Plans yields those whose names come after the one given, in order.
func (s *System) Plans(after string) iter.Seq[*Plan] {
	i, found := s.state.find(after)
	if found {
		i++
	}
	return slices.Values(s.state.Plans[i:])
}

// CheckApply reports whether a plan would be a new revision, and refuses one for which there is no room.
func (s *System) CheckApply(next *Prepared) (changes bool, err error) {
	plans, schedules, bytes := len(s.state.Plans)+1, s.state.schedules+len(next.schedules), s.state.bytes+next.revision.Size()
	if p := s.Plan(next.Name()); p != nil {
		if p.Revision.Same(next.revision) {
			return false, nil
		}
		plans, schedules, bytes = plans-1, schedules-len(p.Schedules), bytes-p.Revision.Size()
	}
	const fix = ": make room with `orchestrator plan remove`"
	switch {
	case plans > maxPlans:
		err = engine.Refuse(engine.ErrConflict, "there are %d stored plans, which is the limit"+fix, maxPlans)
	case schedules > maxSchedules:
		err = engine.Refuse(engine.ErrConflict, "the stored plans would have %d schedules, and the limit is %d"+fix, schedules, maxSchedules)
	case bytes > maxAllBytes:
		err = engine.Refuse(engine.ErrConflict, "the stored plans together would pass the limit of %d MiB"+fix, maxAllBytes>>20)
	}
	return err == nil, err
}

// ApplyPlan stores a plan as the next revision under its name, unless that has the same already.
func (s *System) ApplyPlan(now time.Time, next *Prepared, blobs engine.Blobs, actor string) error {
	if changes, err := s.CheckApply(next); !changes {
		return err
	}
	for v, data := range next.Blobs() {
		blobs.Hold(ledger.System, v, data)
	}
	revision := next.revision
	var old []*Schedule
	if p := s.Plan(revision.Name); p != nil {
		s.stopTriggers(now, p)
		revision.Number, old = p.Revision.Number, p.Schedules
	}
	revision.Number++
	for _, e := range applied(actor, revision, inherit(now, next.schedules, old)) {
		s.record(now, e)
	}
	s.startTriggers(s.Plan(revision.Name))
	return nil
}

// applied returns the events that store a revision.
func applied(actor string, revision event.Revision, schedules []ledger.Schedule) []event.Event {
	const each = 100 // keeps a line well within its size
	revision.Schedules = len(schedules)
	events := []event.Event{event.PlanApplied(actor, revision)}
	for some := range slices.Chunk(schedules, each) {
		events = append(events, event.PlanScheduled(revision.Name, some))
	}
	return events
}

// inherit matches a new revision's schedules with the old one's, wherever they stand in the list: first those
// that are alike, then those whose inputs were edited, and then those whose timing was. Each takes over its
// match's last run. Only one that keeps its timing is owed any instant from before now.
func inherit(now time.Time, next []ledger.Schedule, old []*Schedule) []ledger.Schedule {
	next, old = slices.Clone(next), slices.Clone(old)
	now = now.UTC().Truncate(time.Microsecond)
	for i := range next {
		next[i].Through = now
	}
	matched := make([]bool, len(next))
	for _, likeness := range []func(ledger.Schedule) ledger.Schedule{
		func(sc ledger.Schedule) ledger.Schedule { sc.Through, sc.Run = time.Time{}, ""; return sc },
		func(sc ledger.Schedule) ledger.Schedule { return ledger.Schedule{Timing: sc.Timing, Inputs: sc.Inputs} },
		func(sc ledger.Schedule) ledger.Schedule { return ledger.Schedule{Timing: sc.Timing} },
		func(sc ledger.Schedule) ledger.Schedule { return ledger.Schedule{Inputs: sc.Inputs} },
	} {
		free := map[ledger.Schedule][]int{}
		for i, sc := range old {
			if sc != nil {
				like := likeness(sc.Schedule)
				free[like] = append(free[like], i)
			}
		}
		for i := 0; i < len(next) && len(free) > 0; i++ {
			like := likeness(next[i])
			if matched[i] || len(free[like]) == 0 {
				continue
			}
			j := free[like][0]
			if old[j].Timing == next[i].Timing || old[j].Through.After(now) {
				next[i].Through = old[j].Through
			}
			next[i].Run, matched[i], old[j], free[like] = old[j].Run, true, nil, free[like][1:]
		}
	}
	return next
}

// EnablePlan starts or stops a plan's triggers. No instant from before it was enabled fires.
func (s *System) EnablePlan(now time.Time, name string, enabled bool, actor string) error {
	p, err := s.FindPlan(name)
	switch {
	case err != nil || p.Enabled == enabled:
	case enabled:
		s.record(now, event.PlanEnabled(actor, name))
		s.startTriggers(p)
	default:
		s.stopTriggers(now, p)
		s.record(now, event.PlanDisabled(actor, name))
	}
	return err
}

// RemovePlan forgets a plan, with its count of revisions. Its runs go on.
func (s *System) RemovePlan(now time.Time, name, actor string) error {
	p, err := s.FindPlan(name)
	if err == nil {
		s.stopTriggers(now, p)
		s.record(now, event.PlanRemoved(actor, name))
	}
	return err
}

// CountPlans returns how many plans are enabled and disabled, and how many schedules those that are enabled have.
func (s *System) CountPlans() (enabled, disabled, schedules int) {
	for _, p := range s.state.Plans {
		if p.Enabled {
			enabled, schedules = enabled+1, schedules+len(p.Schedules)
		}
	}
	return enabled, len(s.state.Plans) - enabled, schedules
}

// View describes a plan, without what must be loaded. With triggers, it has those and their firings.
func (p *Plan) View(now time.Time, triggers bool) runs.StoredPlan {
	r := p.Revision
	v := runs.StoredPlan{Name: r.Name, Revision: r.Number, Enabled: p.Enabled, Applied: r.Applied, By: r.By}
	for _, sc := range p.Schedules {
		var next *time.Time
		if at := sc.upcoming(now); !at.IsZero() {
			next = &at
		}
		if next != nil && (v.Next == nil || next.Before(*v.Next)) {
			v.Next = next
		}
		if triggers {
			v.Triggers = append(v.Triggers, runs.Trigger{Kind: ledger.BySchedule, Text: sc.timing().String(), Next: next})
		}
	}
	if triggers && r.Webhook != nil {
		v.Triggers = append(v.Triggers, runs.Trigger{Kind: ledger.ByWebhook, Text: fmt.Sprintf("POST /hooks/%s (%s)", r.Name, r.Webhook.Verify)})
	}
	if triggers {
		v.Firings = p.latestFirings()
	}
	return v
}
