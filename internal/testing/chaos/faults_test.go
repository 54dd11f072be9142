//go:build chaos

package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/testing/e2e/rig"
)

const clock = "15:04:05.000"

// An action is something that can be done to a member.
type action string

const (
	kill      action = "SIGKILL"
	terminate action = "SIGTERM"
	freeze    action = "SIGSTOP"
	cut       action = "cut"
	blackHole action = "black hole"
	// partition cuts a server off from its peers, while its clients stay with it.
	partition action = "partition"
	// These damage a file of a server while it is stopped.
	flipBit    action = "flipped bit"
	truncate   action = "truncation"
	removeFile action = "missing file"
)

type kind struct {
	program program
	action  action
}

var programs = []program{server, orchestrator, executor}

func actionsOf(to program) []action {
	actions := []action{kill, terminate, freeze, cut, blackHole}
	if to == server {
		return append(actions, partition, flipBit, truncate, removeFile)
	}
	return actions
}

type fault struct {
	kind
	lasts time.Duration
	// pick chooses among the members that can take it when its turn comes, and among their files.
	pick uint64
}

// schedule is the faults of one program, which don't wait for another's: every action in
// a random order, again and again.
type schedule struct {
	program program
	rng     *rand.Rand
	round   []action
	next    fault
	due     time.Time
}

// longestGap bounds the time between the beginnings of a program's faults. With faults that
// last up to longestFault, some orchestrator and some executor are mostly left to work.
var longestGap = map[program]time.Duration{server: 8 * time.Second, orchestrator: 7 * time.Second, executor: 2200 * time.Millisecond}

const shortestFault, longestFault = 300 * time.Millisecond, 6 * time.Second

func (s *schedule) advance() {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(s.rng.Int64N(int64(most-least)))
	}
	if len(s.round) == 0 {
		s.round = actionsOf(s.program)
		s.rng.Shuffle(len(s.round), func(i, j int) { s.round[i], s.round[j] = s.round[j], s.round[i] })
	}
	s.next = fault{kind{s.program, s.round[0]}, between(shortestFault, longestFault), s.rng.Uint64()}
	s.round, s.due = s.round[1:], time.Now().Add(between(0, longestGap[s.program]))
}

// activeFault is a fault from its beginning until its member is ready again.
type activeFault struct {
	fault
	began, due time.Time
	// mend reports false if it must be tried again, and is nil once it is done.
	mend func() bool
}

// injector does everything on the test's goroutine, so that any step of it may fail the test.
type injector struct {
	*cluster
	active map[*member]*activeFault

	done                         map[kind]int
	total, overlapping, onOwners int
	// damagedLeaders has the pick of each fault whose server was seen to lead its damaged stream.
	damagedLeaders map[uint64]bool
}

func newInjector(c *cluster) *injector {
	return &injector{cluster: c, active: map[*member]*activeFault{}, done: map[kind]int{}, damagedLeaders: map[uint64]bool{}}
}

// injectAll returns once there have been so many faults, and one of every kind, and all are mended.
func (s *injector) injectAll(seed uint64, faults int) {
	var schedules []*schedule
	kinds := 0
	for i, to := range programs {
		schedules = append(schedules, &schedule{program: to, rng: rand.New(rand.NewPCG(seed, math.MaxUint64-uint64(i)))})
		schedules[i].advance()
		kinds += len(actionsOf(to))
	}
	for s.total < faults || len(s.done) < kinds {
		s.Until("the next fault", func() bool {
			s.mendDue()
			for _, of := range schedules {
				if time.Now().Before(of.due) {
					continue
				}
				if victim := s.choose(of.next); victim != nil {
					s.inject(of.next, victim)
					of.advance()
					return true
				}
			}
			return false
		})
	}
	s.Until("every member to recover", func() bool { s.mendDue(); return len(s.active) == 0 })
}

func (s *injector) mendDue() {
	s.checkAlive()
	for m, w := range s.active {
		if w.mend != nil && time.Now().After(w.due) && w.mend() {
			w.mend = nil
			m.struck.Store(false)
		}
		if w.mend == nil && m.ready() {
			delete(s.active, m)
		}
		if time.Since(w.began) > 2*rig.Timeout {
			log := m.process.Load().Stderr()
			s.t.Fatalf("%s has not recovered from its %s:\n%s", m.name, w.action, log[max(0, len(log)-4000):])
		}
	}
}

// choose returns nil if the fault must wait.
func (s *injector) choose(f fault) *member {
	whole := slices.DeleteFunc(slices.Clone(s.members[f.program]), func(m *member) bool { return s.active[m] != nil })
	// A second server down would be the loss of the quorum, which nothing is meant to work through.
	if len(whole) == 0 || f.program == server && len(whole) < len(s.servers) {
		return nil
	}
	// Less can go wrong with a standby, so the owner gets more than its share.
	if f.program == orchestrator && f.pick%3 > 0 {
		if i := slices.IndexFunc(whole, owns); i >= 0 {
			return whole[i]
		}
	}
	return whole[f.pick%uint64(len(whole))]
}

func owns(m *member) bool { return m.process.Load().Owns() }

func (s *injector) inject(f fault, m *member) {
	name := m.name
	if f.program == orchestrator && owns(m) {
		s.onOwners++
		name += ", the owner"
	}
	for _, w := range s.active {
		if w.mend != nil {
			s.overlapping++
			break
		}
	}
	s.total++
	s.done[f.kind]++
	s.t.Logf("%s %4d  %-12s %.1f s  %s", time.Now().Format(clock), s.total, f.action, f.lasts.Seconds(), name)
	m.struck.Store(true)
	s.active[m] = &activeFault{fault: f, began: time.Now(), due: time.Now().Add(f.lasts), mend: s.begin(f, m)}
}

func (s *injector) begin(f fault, m *member) (mend func() bool) {
	p := m.process.Load()
	switch f.action {
	case kill, terminate:
		m.down = true
		p.Signal(map[action]syscall.Signal{kill: syscall.SIGKILL, terminate: syscall.SIGTERM}[f.action])
		return func() bool {
			status, ended := p.Ended()
			if ended && status != 0 && f.action == terminate && f.program != server {
				s.t.Errorf("%s exited with %d after SIGTERM", m.name, status)
			}
			if ended {
				m.restart()
			}
			return ended
		}
	case flipBit, truncate, removeFile:
		return s.damage(f, m)
	case freeze:
		p.Signal(syscall.SIGSTOP)
		return func() bool { p.Signal(syscall.SIGCONT); return true }
	case cut:
		return breakAll(m.links, rig.Cut)
	case blackHole:
		return breakAll(m.links, rig.Held)
	default:
		return breakAll(m.routes, rig.Cut)
	}
}

func breakAll(links []*rig.Proxy, flow rig.Flow) func() bool {
	var mends []func()
	for _, link := range links {
		mends = append(mends, link.Break(flow))
	}
	return func() bool {
		for _, mend := range mends {
			mend()
		}
		return true
	}
}

func (s *injector) report(took time.Duration) {
	s.t.Logf("%d faults in %.0f s; %d began during another, and %d struck the owner", s.total, took.Seconds(), s.overlapping, s.onOwners)
	s.t.Logf("%d times, a server was seen to lead a stream of which its copy was damaged", len(s.damagedLeaders))
	for _, to := range programs {
		var counts []string
		for _, h := range actionsOf(to) {
			counts = append(counts, fmt.Sprintf("%s %d", h, s.done[kind{to, h}]))
		}
		s.t.Logf("  %-12s  %s", to, strings.Join(counts, ", "))
	}
}
