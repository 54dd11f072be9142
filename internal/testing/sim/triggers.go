package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// timings are the schedules that stored plans choose from, with the time between their instants.
var timings = map[string]time.Duration{"every: 4s": 4 * time.Second, "every: 7s": 7 * time.Second, "cron: '* * * * *'": time.Minute}

// outageAfter is longer than any break in which an owner may still fire each instant.
const outageAfter = 6 * time.Second

// triggers is what the witness knows of stored plans, and of the runs that they have started.
type triggers struct {
	stored map[string]*storedPlan
	// states has all that each name has stood for, with nil for nothing.
	states    map[string][]*storedPlan
	schedules map[scheduleID]*schedule
	// deliveries has the run of each, by the plan with the delivery's id, and with its body.
	deliveries map[[2]string]string
}

// storedPlan is one between two changes.
type storedPlan struct {
	revision int
	digest   string
	enabled  bool
}

func (s *storedPlan) takesTriggers() bool { return s != nil && s.enabled }

func digestOf(p *plan.Plan) string { return ledger.Digest(p.Stored()) }

type scheduleID struct{ plan, timing string }

// schedule outlasts the revisions that have it, so that no instant can come again with a later one.
type schedule struct {
	ledger.Schedule
	// revision is the last that had it, and since when it has been stored and enabled without a break.
	revision int
	since    time.Time
	// skippedUntil and droppedUntil are when `overlap: skip` and `catch_up: none` were last replaced.
	skippedUntil, droppedUntil time.Time
	last                       *witnessed // the run that it started
	fired, excused             time.Time  // the latest instants
}

func newTriggers() triggers {
	return triggers{stored: map[string]*storedPlan{}, states: map[string][]*storedPlan{}, schedules: map[scheduleID]*schedule{}, deliveries: map[[2]string]string{}}
}

func (v *witness) anyEnabled() bool {
	return slices.ContainsFunc(planNames, func(name string) bool { return v.stored[name].takesTriggers() })
}

// statesFromNow returns a function that lists what a name has stood for since this call.
func (v *witness) statesFromNow(name string) func() []*storedPlan {
	first, from := v.stored[name], len(v.states[name])
	return func() []*storedPlan { return append([]*storedPlan{first}, v.states[name][from:]...) }
}

// readPlans follows an event of the System ledger.
func (v *witness) readPlans(e *committed) {
	w, name := v.w, e.Data.Name
	was := cmp.Or(v.stored[name], &storedPlan{enabled: true})
	is := &storedPlan{was.revision, was.digest, was.enabled}
	switch e.Type {
	case ledger.PlanApplied:
		is.revision, is.digest = e.Data.Revision, e.Data.Plan.Digest()
		w.require(is.revision == was.revision+1, "revision %d of plan %s follows revision %d", is.revision, name, was.revision)
	case ledger.PlanScheduled:
		for _, listed := range e.Data.Schedules {
			v.readSchedule(name, listed, e.Time)
		}
		return
	case ledger.PlanEnabled:
		w.note(PlanEnabledAgain, name)
		is.enabled = true
		v.eachSchedule(name, func(_ string, sc *schedule) { sc.since = e.Time })
	case ledger.PlanDisabled:
		is.enabled = false
	case ledger.PlanRemoved:
		w.note(PlanRemoved, name)
		is = nil
		for timing := range timings {
			if sc := v.schedules[scheduleID{name, timing}]; sc != nil {
				sc.revision = -1
			}
		}
	default:
		return
	}
	v.stored[name], v.states[name] = is, append(v.states[name], is)
}

func (v *witness) readSchedule(name string, listed ledger.Schedule, now time.Time) {
	id := scheduleID{name, "every: " + listed.Every}
	if listed.Cron != "" {
		id.timing = "cron: '" + listed.Cron + "'"
	}
	sc, revision := cmp.Or(v.schedules[id], &schedule{revision: -1}), v.stored[name].revision
	if sc.revision == revision-1 {
		v.w.note(InstantInherited, name)
	} else {
		sc.since, sc.last = now, nil
	}
	if !sc.Overlaps {
		sc.skippedUntil = now
	}
	if sc.NoCatchUp {
		sc.droppedUntil = now
	}
	sc.Schedule, sc.revision, v.schedules[id] = listed, revision, sc
}

// eachSchedule calls f for those of a plan's present revision.
func (v *witness) eachSchedule(name string, f func(timing string, sc *schedule)) {
	for _, timing := range slices.Sorted(maps.Keys(timings)) {
		if sc := v.schedules[scheduleID{name, timing}]; sc != nil && sc.revision == v.stored[name].revision {
			f(timing, sc)
		}
	}
}

// readTrigger follows an event of a run.
func (v *witness) readTrigger(e *committed) {
	w, t := v.w, e.Data.Trigger
	if e.Type != ledger.RunSubmitted || t == nil {
		return
	}
	var inputs struct{ From string }
	err := json.Unmarshal(e.Data.Inputs.JSON, &inputs)
	stored := v.stored[t.Plan]
	if !w.require(err == nil && stored.takesTriggers(), "run %s is started by plan %s, which is not stored and enabled: %v", e.Run, t.Plan, err) {
		return
	}
	if t.Kind == ledger.ByWebhook {
		for _, id := range [][2]string{{t.Plan, t.Delivery}, {t.Plan, inputs.From}} {
			w.require(v.deliveries[id] == "", "delivery %s starts both run %s and run %s", id, v.deliveries[id], e.Run)
			v.deliveries[id] = e.Run
		}
		return
	}
	sc := v.schedules[scheduleID{t.Plan, inputs.From}]
	current := sc != nil && sc.revision == stored.revision && t.Revision == stored.revision && e.Data.Plan.Digest() == stored.digest
	if w.require(current, "run %s is not from a schedule of the present revision of plan %s", e.Run, t.Plan) {
		v.checkInstant(sc, timings[inputs.From], e)
	}
}

// checkInstant requires that a schedule's run is for an instant that is due, has not fired, and is not to be left out.
func (v *witness) checkInstant(sc *schedule, every time.Duration, e *committed) {
	w, o, at := v.w, v.writers[v.owner], e.Data.Trigger.Time
	w.note(InstantFired, e.Run)
	w.require(at.Equal(latestInstant(every, at)) && at.After(sc.since) && !at.After(e.Time), "run %s is for %s, when its schedule was not due", e.Run, at)
	w.require(at.After(sc.fired), "run %s is for %s, and its schedule has fired for %s", e.Run, at, sc.fired)
	if last := sc.last; last != nil && !sc.Overlaps {
		w.require(by(last.ended, e.Time), "run %s overlaps run %s", e.Run, last.id)
	}
	for _, out := range append(slices.Clone(o.outages), outage{to: o.tookOver}) {
		end := out.to
		if !out.from.IsZero() { // only ticks show when a link came back, and an instant between two of them is not to be lost
			end = end.Add(-500 * time.Millisecond)
		}
		if out.to.Sub(out.from) > outageAfter && at.After(out.from.Add(time.Millisecond)) && at.Before(end) && out.to.Before(e.Time) {
			w.note(InstantCaughtUp, e.Run)
			w.require(!sc.NoCatchUp && !at.Add(every).Before(end), "run %s is for %s, which was missed, and is not to be caught up", e.Run, at)
		}
	}
	sc.fired, sc.last = at, e.run
}

func latestInstant(every time.Duration, now time.Time) time.Time {
	return now.Add(-time.Duration(now.UnixNano()) % every)
}

// checkInstants requires, when an owner has ticked and has nothing more to decide, that each schedule's latest instant is dealt with.
func (v *witness) checkInstants(o *orchestrator) {
	w := v.w
	for _, name := range planNames {
		if !v.stored[name].takesTriggers() {
			continue
		}
		v.eachSchedule(name, func(timing string, sc *schedule) {
			switch at := latestInstant(timings[timing], w.now()); {
			case !at.After(sc.since) || at.Equal(sc.fired) || at.Equal(sc.excused):
			case (!sc.Overlaps || sc.skippedUntil.After(at)) && sc.last != nil && !before(sc.last.ended, at):
				w.note(InstantOverlapped, name)
				sc.excused = at
			case (sc.NoCatchUp || sc.droppedUntil.After(at)) && !o.stalled.Before(at):
				w.note(InstantMissed, name)
				sc.excused = at
			default:
				w.require(false, "plan %s has no run for %s, by the schedule %s", name, at, timing)
			}
		})
	}
}
