package core_test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

type heldBlobs map[string][]byte

func (b heldBlobs) Get(owner string, v *ledger.Value) ([]byte, error) {
	if data, ok := b[owner+v.SHA256]; ok {
		return data, nil
	}
	return nil, ledger.ErrDamaged
}

func (b heldBlobs) Hold(owner string, v *ledger.Value, data []byte) { b[owner+v.SHA256] = data }

// server drives a core on a clock of its own, and keeps what that commits.
type server struct {
	*core.Core
	t     *testing.T
	now   time.Time
	blobs heldBlobs
	full  error

	lines   map[string][][]byte
	started []ledger.Event // each run's first
	most    int            // runs that one commit has started
}

func newServer(t *testing.T) *server {
	s := &server{t: t, now: start, blobs: heldBlobs{}, lines: map[string][][]byte{}}
	s.takeOver(core.Config{Dispatch: true})
	return s
}

// takeOver replaces the core as a crash would, after which only the commits are left.
func (s *server) takeOver(cfg core.Config) {
	cfg.Store, cfg.Key, cfg.Lease = store.New(store.Config{}), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), lease
	cfg.Blobs, cfg.Room = s.blobs, func(int) error { return s.full }
	var folded system.System
	expect.NoError(s.t, folded.Follow(s.lines[ledger.System]))
	s.Core = core.New(cfg)
	expect.NoError(s.t, s.System.Restore(folded.Snapshot()))
	for run, lines := range s.lines {
		if run != ledger.System {
			s.Engine.Follow(run, lines)
		}
	}
	s.TakeOver(s.now, "owner")
	s.commit()
}

// restartAt crashes now, and serves again so many seconds after the start.
func (s *server) restartAt(seconds float64) {
	s.now = at(seconds)
	s.takeOver(core.Config{Dispatch: true})
}

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

func (s *server) keep(rd *core.Ready) {
	var started, recorded []string
	for _, entry := range rd.Entries {
		s.lines[entry.Run] = append(s.lines[entry.Run], entry.Lines...)
		for _, line := range entry.Lines {
			var e ledger.Event
			expect.NoError(s.t, json.Unmarshal(line, &e))
			if e.Type == ledger.RunSubmitted {
				expect.Equal(s.t, len(s.lines[e.Run]), len(entry.Lines)) // its id is new
				s.started, started = append(s.started, e), append(started, e.Run)
			} else if e.Type == ledger.TriggerFired && e.Data.Run != "" {
				recorded = append(recorded, e.Data.Run)
			}
		}
	}
	expect.Equal(s.t, recorded, started)
	s.most = max(s.most, len(started))
}

func (s *server) commit() {
	for s.HasReady() {
		rd := s.Ready()
		s.keep(&rd)
		s.Advance(s.now, &rd)
		s.fire(rd.Firings)
	}
}

func (s *server) fire(firings []*core.Firing) {
	for _, f := range firings {
		f.Do()
		s.Fire(s.now, f)
	}
}

func (s *server) tick() { s.Tick(s.now, s.now, core.Link{Up: true}) }

// serveUntil ticks whenever that is due, up to so many seconds after the start.
func (s *server) serveUntil(seconds float64) {
	for next := s.NextTick(); !next.After(at(seconds)); next = s.NextTick() {
		if next.After(s.now) {
			s.now = next
		}
		s.tick()
		s.commit()
	}
	s.now = at(seconds)
}

func (s *server) applySource(source string) {
	s.t.Helper()
	p, err := plan.Parse("plan.yaml", []byte(source))
	expect.NoError(s.t, err)
	prepared, err := system.Prepare(s.now, p, []byte(source))
	expect.NoError(s.t, err)
	expect.NoError(s.t, s.ApplyPlan(s.now, prepared, "admin"))
}

// apply stores the plan job, whose runs never end by themselves.
func (s *server) apply(schedules string) {
	s.t.Helper()
	s.applySource("name: job\ninputs: {n: {default: a}}\nsteps: [{id: a, role: nobody}]\non: {schedule: [" + schedules + "]}")
	s.commit()
}

func (s *server) enable(enabled bool) {
	expect.NoError(s.t, s.EnablePlan(s.now, "job", enabled, "admin"))
	s.commit()
}

func (s *server) endRun(i int) {
	expect.NoError(s.t, s.Order(s.now, s.Engine.Run(s.started[i].Run), core.Cancel{Actor: "admin"}))
	s.commit()
}

// wantStarted takes the instants of all runs so far, in seconds after the start.
func (s *server) wantStarted(want ...float64) {
	s.t.Helper()
	var got []float64
	for _, e := range s.started {
		got = append(got, e.Data.Trigger.Time.Sub(start).Seconds())
	}
	expect.Equal(s.t, got, want)
	var folded system.System
	expect.NoError(s.t, folded.Follow(s.lines[ledger.System]))
	expect.Equal(s.t, string(folded.Snapshot()), string(s.System.Snapshot()))
}

func (s *server) shown() runs.StoredPlan { return s.System.Plan("job").View(s.now, true) }

const (
	everyTen     = "{every: 10s, overlap: allow}"
	everyTenNone = "{every: 10s, overlap: allow, catch_up: none}"
)

func TestOutagesAreCaughtUpAsTheScheduleSays(t *testing.T) {
	// Each lasts from 15 s to 45 s.
	outages := map[string]func(*server){
		"a crash":      func(s *server) { s.restartAt(45) },
		"a suspension": func(s *server) { s.now = at(45); s.tick(); s.commit() },
		"a lost bus": func(s *server) {
			for ; s.now.Before(at(45)); s.now = s.NextTick() {
				s.Tick(s.now, s.now, core.Link{})
				s.commit()
			}
		},
		"a local run": func(s *server) {
			s.takeOver(core.Config{Dispatch: true, OnlyLocal: true})
			s.serveUntil(44)
			s.restartAt(45)
		},
		"a command with no server": func(s *server) {
			s.takeOver(core.Config{})
			s.serveUntil(44)
			s.restartAt(45)
		},
	}
	for name, outage := range outages {
		for schedule, want := range map[string][]float64{everyTen: {10, 40, 50}, everyTenNone: {10, 50}} {
			t.Run(name+schedule, func(t *testing.T) {
				s := newServer(t)
				s.apply(schedule)
				s.serveUntil(15)
				outage(s)
				s.serveUntil(46)
				s.restartAt(47)
				s.serveUntil(55)
				s.wantStarted(want...)
				firings := s.shown().Firings
				expect.Has(t, firings[len(firings)-2].Reason, "outage")
			})
		}
	}
}

func TestAnInstantJustAfterAnOutageIsNotMissed(t *testing.T) {
	s := newServer(t)
	s.apply(everyTenNone)
	s.serveUntil(15)
	for s.now = at(15.1); s.now.Before(at(30)); s.now = s.NextTick() {
		s.Tick(s.now, s.now, core.Link{})
		s.commit()
	}
	s.tick() // the first to find the link up, with the instant just before it
	s.serveUntil(35)
	s.wantStarted(10, 30)
}

func TestStalledCommitIsAnOutage(t *testing.T) {
	s := newServer(t)
	s.apply(everyTenNone)
	s.serveUntil(9.9)
	s.now = at(10)
	s.tick()
	rd := s.Ready()
	s.Advance(s.now, &rd)
	s.fire(rd.Firings)
	for rd = s.Ready(); s.now.Before(at(45)); s.now = s.NextTick() {
		s.tick()
	}
	s.keep(&rd)
	s.Advance(s.now, &rd)
	s.serveUntil(55)
	s.wantStarted(10, 50)
}

func TestLateInstantsAreNotMissed(t *testing.T) {
	s := newServer(t)
	s.apply("{every: 1s, overlap: allow, catch_up: none}")
	s.serveUntil(1.5)
	s.now = at(4.5)
	s.serveUntil(5)
	s.wantStarted(1, 2, 3, 4, 5)
}

func TestOnlyInstantsOfAStoredAndEnabledPlanAreMissed(t *testing.T) {
	s := newServer(t)
	s.serveUntil(21)
	s.apply(everyTen)
	s.restartAt(25)
	s.serveUntil(26)
	s.enable(false)
	s.apply("{every: 10s, overlap: allow, inputs: {n: b}}")
	expect.Equal(t, s.shown().Enabled || s.shown().Next != nil, false)
	s.serveUntil(45)
	s.enable(true)
	s.restartAt(46)
	expect.Equal(t, *s.shown().Next, at(50))
	s.serveUntil(55)
	s.wantStarted(50)
}

func TestRevisionsKeepWhatTheirSchedulesHaveDone(t *testing.T) {
	const a, b = "{every: 10s, inputs: {n: a}}", "{every: 10s, inputs: {n: b}}"
	s := newServer(t)
	s.apply(a + "," + b)
	s.serveUntil(15)
	s.endRun(0)
	s.apply("{every: 1h}, " + b + ", " + a)
	s.serveUntil(25)
	s.wantStarted(10, 10, 20)
	expect.Equal(t, string(s.started[2].Data.Inputs.JSON), `{"n":"a"}`)

	// Each still waits for its last run when its timing or its inputs are edited.
	s.apply(a + ", {every: 5s, inputs: {n: b}}")
	s.apply("{every: 10s, inputs: {n: edited}}, {every: 5s, inputs: {n: b}}")
	s.serveUntil(35)
	s.wantStarted(10, 10, 20)

	// An instant that an outage owes survives a revision, but only in a schedule that is kept.
	s.endRun(1)
	s.endRun(2)
	s.now = at(52)
	s.takeOver(core.Config{})
	s.apply("{every: 1h}, {every: 25s, inputs: {n: b}}, " + a)
	s.restartAt(53)
	s.serveUntil(54)
	s.wantStarted(10, 10, 20, 50)
	expect.Equal(t, string(s.started[3].Data.Inputs.JSON), `{"n":"a"}`)
}

func TestInstantOnItsWayFollowsAChangeOfItsPlan(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*server)
		revisions []int
	}{
		"the same plan": {func(s *server) { s.apply("{overlap: allow, every: 10s}") }, []int{1}},
		"a revision":    {func(s *server) { s.apply("{every: 1h}, " + everyTen) }, []int{2}},
		"disable":       {func(s *server) { s.enable(false) }, nil},
		"remove":        {func(s *server) { expect.NoError(t, s.RemovePlan(s.now, "job", "admin")) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.apply(everyTen)
			s.serveUntil(9.9)
			s.now = at(10)
			s.tick()
			rd := s.Ready()
			s.Advance(s.now, &rd)
			c.change(s)
			s.fire(rd.Firings)
			s.serveUntil(15)
			var revisions []int
			for _, e := range s.started {
				revisions = append(revisions, e.Data.Trigger.Revision)
			}
			expect.Equal(t, revisions, c.revisions)
		})
	}
}

func TestClockThatIsSetBackFiresNothingTwice(t *testing.T) {
	s := newServer(t)
	s.apply(everyTenNone)
	s.serveUntil(25)
	s.now = at(5)
	s.tick()
	s.enable(false)
	s.enable(true)
	s.apply("{every: 5s, overlap: allow, catch_up: none}")
	s.serveUntil(12)
	s.restartAt(13)
	s.serveUntil(26)
	s.wantStarted(10, 20, 25)

	// A plan that is stored anew owes nothing to the old one, and its runs have ids of their own.
	s.now = at(5)
	s.tick()
	expect.NoError(t, s.RemovePlan(s.now, "job", "admin"))
	s.apply(everyTenNone)
	s.serveUntil(11)
	s.wantStarted(10, 20, 25, 10)
	expect.Equal(t, s.shown().Revision, 1)
}

func TestSkipsAreCountedWithoutALineEach(t *testing.T) {
	s := newServer(t)
	s.apply("{every: 1s}")
	before := len(s.lines[ledger.System])
	s.serveUntil(7000.5)
	expect.Equal(t, len(s.lines[ledger.System])-before, 3) // the start, the first skip, and one after an hour
	skipped := runs.Firing{
		Kind: ledger.BySchedule, Time: at(7000), Outcome: runs.OutcomeSkipped, Reason: "run " + s.started[0].Run + " had not ended", Count: 6999,
	}
	expect.Equal(t, s.shown().Firings, []runs.Firing{skipped, {Kind: ledger.BySchedule, Time: at(1), Outcome: runs.OutcomeStarted, Run: s.started[0].Run}})

	// What a crash forgets of them is not caught up later.
	s.takeOver(core.Config{})
	s.endRun(0)
	s.restartAt(7000.6)
	s.serveUntil(7001.5)
	s.wantStarted(1, 7001)
}

func TestFullDiskStartsNoRunAndSaysSo(t *testing.T) {
	s := newServer(t)
	s.apply("{every: 1s, overlap: allow}")
	s.full = errors.New("the disk is full")
	s.serveUntil(3.5)
	s.full = nil
	s.serveUntil(40.5)
	expect.Equal(t, s.started[0].Data.Trigger.Time, at(4))
	firings := s.shown().Firings
	expect.Equal(t, len(firings), 10)
	expect.Equal(t, firings[9], runs.Firing{Kind: ledger.BySchedule, Time: at(3), Outcome: runs.OutcomeRefused, Reason: "the disk is full", Count: 3})
}

func TestRestoreDisablesPlans(t *testing.T) {
	s := newServer(t)
	s.apply(everyTen)
	var chain ledger.Chain
	for _, line := range s.lines[ledger.System] {
		expect.Must(chain.Accept(line))
	}
	s.lines[ledger.System] = append(s.lines[ledger.System], chain.Append(event.SystemRestored("admin", "", 0).In(ledger.System, at(15))))
	s.restartAt(15)
	s.serveUntil(25)
	s.enable(true)
	s.serveUntil(35)
	s.wantStarted(30)
}

func TestManySchedulesFireInSharesAndOnceEach(t *testing.T) {
	const plans, each = 300, 1000
	s := newServer(t)
	for i := range plans {
		s.applySource(fmt.Sprintf("{name: p%d, steps: [], on: {schedule: %s}}", i, everyTenNone))
	}
	var schedules []string
	for i := range each {
		schedules = append(schedules, fmt.Sprintf("{every: 10s, inputs: {n: x%d}}", i))
	}
	s.apply(strings.Join(schedules, ","))
	s.restartAt(1)
	s.serveUntil(15)
	s.wantStarted(slices.Repeat([]float64{10}, plans+each)...)
	if s.most > 256 {
		t.Errorf("one commit started %d runs", s.most)
	}
}

// draftLargePlan leaves a large plan's firing between its two turns.
func draftLargePlan(t *testing.T) (*server, []*core.Firing) {
	var steps []string
	for i := range 3000 {
		steps = append(steps, fmt.Sprintf("{id: s%d, role: nobody}", i))
	}
	s := newServer(t)
	s.applySource("{name: job, on: {schedule: {every: 10s}}, steps: [" + strings.Join(steps, ",") + "]}")
	s.serveUntil(9.9)
	s.now = at(10)
	s.tick()
	var firings []*core.Firing
	for range 2 {
		s.fire(firings)
		rd := s.Ready()
		s.keep(&rd)
		s.Advance(s.now, &rd)
		firings = rd.Firings
		expect.Equal(t, len(firings), 1)
	}
	return s, firings
}

func TestLargePlanIsWrittenOffTheLock(t *testing.T) {
	s, firings := draftLargePlan(t)
	s.fire(firings)
	s.commit()
	s.wantStarted(10)
	_, err := s.blobs.Get(s.started[0].Run, s.started[0].Data.Plan)
	expect.NoError(t, err)
}

func TestRunThatNeverStartsLeavesNoBlob(t *testing.T) {
	s, firings := draftLargePlan(t)
	held := len(s.blobs)
	expect.NoError(t, s.RemovePlan(s.now, "job", "admin"))
	s.fire(firings)
	s.commit()
	s.wantStarted()
	expect.Equal(t, len(s.blobs), held)
}
