package core

import (
	"fmt"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
)

const (
	// outageAfter is the longest that ticks or commits may stop without the instants meanwhile counting as missed.
	outageAfter = 5 * time.Second
	// tickGap is more than lies between two ticks that are on time.
	tickGap = 500 * time.Millisecond
	// maxBacklog is the longest that an instant waits behind others before it counts as missed.
	maxBacklog = time.Minute
	// tickShare is how many instants one tick deals with.
	tickShare = 1000
	// firingShare bounds the weight of the firings that are on their way to a commit.
	firingShare = 256
)

// schedules follows instants from their timers to the commits of their runs.
type schedules struct {
	// able is the last time at which they could fire, and since when that has been so without a break.
	able, since time.Time
	down        bool
	seenDown    time.Time // last

	weight int       // of all the firings under way
	todo   []*Firing // for the driver to take
	fired  []*Firing // for the next Ready to commit
	saving []*Firing // by the Ready that is under way
	// loading has the firings that wait while another loads their plan, so that it is read once.
	loading map[*system.Revision][]*Firing
}

func (s *schedules) add(f *Firing) {
	s.weight += f.weight()
	revision := f.instant.Revision
	if waiting, ok := s.loading[revision]; ok {
		s.loading[revision] = append(waiting, f)
		return
	}
	if !revision.IsLoaded() {
		s.loading[revision] = nil
	}
	s.todo = append(s.todo, f)
}

// Firing makes a run of a schedule's instant. The driver calls Do, while it
// goes on using the core, and then Core.Fire. A large one comes back for a second turn.
type Firing struct {
	instant *system.Instant
	blobs   engine.Blobs
	room    func(need int) error

	submission engine.Submission
	draft      *engine.Draft
	err        error
	fired      time.Time
}

// weight leaves room for others beside the largest plan.
func (f *Firing) weight() int { return min(1+f.instant.Revision.Plan.Size>>12, firingShare/2) }

// Do loads the plan and works out the inputs. Of the core it uses only the Blobs and Room of its Config.
func (f *Firing) Do() {
	defer func() {
		if p := recover(); p != nil { // one plan's fault must not stop the others
			f.err = fmt.Errorf("internal error: %v", p)
		}
	}()
	if f.draft != nil {
		f.draft.Write()
		return
	}
	f.submission, f.err = f.instant.Submission(f.blobs)
	if f.err == nil && f.room != nil {
		f.err = f.room(len(f.submission.Stored) + len(f.submission.Bound))
	}
}

// Fire starts the run of a firing that is done, and records its instant in the same commit.
func (c *Core) Fire(now time.Time, f *Firing) {
	s := &c.schedules
	s.todo = append(s.todo, s.loading[f.instant.Revision]...)
	delete(s.loading, f.instant.Revision)
	switch {
	case !f.instant.Current():
		s.weight -= f.weight()
		return
	case f.err != nil:
	case f.draft != nil:
		_, f.err = c.Engine.Start(now, f.draft)
	case f.submission.Large():
		f.draft, s.todo = c.Engine.Draft(now, f.submission), append(s.todo, f)
		return
	default:
		_, f.err = c.Engine.Submit(now, f.submission)
	}
	c.System.RecordInstant(now, f.instant, f.err)
	f.fired, s.fired = now, append(s.fired, f)
}

// FiresTriggers is true only of a server. It never changes, so it needs no lock.
func (c *Core) FiresTriggers() bool { return c.cfg.Dispatch && !c.cfg.OnlyLocal }

// startSchedules counts all the time before this term as an outage.
func (c *Core) startSchedules(now time.Time) {
	if c.FiresTriggers() {
		c.schedules = schedules{able: now.Round(0), since: now.Round(0), loading: map[*system.Revision][]*Firing{}}
		c.System.StartSchedules()
	}
}

// nextInstant is zero while no schedule can fire.
func (c *Core) nextInstant() time.Time {
	if c.schedules.down || c.schedules.weight >= firingShare {
		return time.Time{}
	}
	return c.System.Due()
}

// tickSchedules deals with a share of the instants that are due.
func (c *Core) tickSchedules(now time.Time, link Link) {
	s := &c.schedules
	// Instants are on the wall clock, which may jump, and which alone goes on while the machine sleeps.
	now = now.Round(0)
	if s.down = !link.Up; s.down {
		s.seenDown = now
		return
	}
	switch outage := now.Sub(s.able) > outageAfter; {
	case now.Before(s.since), outage && now.Sub(s.seenDown).Abs() > tickGap:
		s.since = now
	case outage && s.seenDown.After(s.since): // the link came back since then, so a later instant is at worst a little late
		s.since = s.seenDown
	}
	s.able = now
	missed := s.since
	if now.Sub(missed) > maxBacklog {
		missed = now.Add(-maxBacklog)
	}
	for range tickShare {
		if due := c.nextInstant(); due.IsZero() || due.After(now) {
			return
		}
		if instant := c.System.TakeDue(now, missed, c.unfinished); instant != nil {
			s.add(&Firing{instant: instant, blobs: c.cfg.Blobs, room: c.cfg.Room})
		}
	}
}

func (c *Core) unfinished(run string) bool {
	r := c.Engine.Run(run)
	return r != nil && !r.Outline().Status.Ended()
}

func (s *schedules) hasWork() bool { return len(s.todo)+len(s.fired) > 0 }

// readySchedules comes before the System's batch is taken.
func (c *Core) readySchedules(rd *Ready) {
	s := &c.schedules
	rd.Firings, s.todo = s.todo, nil
	s.saving, s.fired = append(s.saving, s.fired...), nil
	for _, ended := range rd.Ended {
		c.System.RunEnded(ended.Ended, ended.Run)
	}
}

// advanceSchedules lets those go on whose runs are on disk. They wait for that so
// that, when the journal comes back after a stall, it isn't given a run for each instant.
func (c *Core) advanceSchedules(now time.Time) {
	s := &c.schedules
	for _, f := range s.saving {
		if now.Sub(f.fired) > outageAfter {
			s.since = now.Round(0)
		}
		s.weight -= f.weight()
		c.System.Release(f.instant)
	}
	s.saving = nil
}
