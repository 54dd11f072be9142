//go:build chaos

package chaos

import (
	"fmt"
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
)

type kind struct {
	program program
	action  action
}

var programs = []program{server, orchestrator, executor}

func actionsOf(to program) []action {
	actions := []action{kill, terminate, freeze, cut, blackHole}
	if to == server {
		return append(actions, partition)
	}
	return actions
}

type fault struct {
	kind
	// gap is the time since the fault before began, and is mostly less than that lasts.
	gap, lasts time.Duration
	// pick chooses among the members that can take it when its turn comes.
	pick int
}

// shuffleFaults shuffles every kind of fault into each round. Servers get half the share,
// because theirs must wait for each other.
func shuffleFaults(rng *rand.Rand, rounds int) (faults []fault) {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(rng.Int64N(int64(most-least)))
	}
	for range rounds {
		var round []fault
		for _, to := range []program{server, orchestrator, orchestrator, executor, executor} {
			for _, h := range actionsOf(to) {
				round = append(round, fault{kind{to, h}, between(0, 2500*time.Millisecond), between(300*time.Millisecond, 6*time.Second), rng.Int()})
			}
		}
		rng.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		faults = append(faults, round...)
	}
	return faults
}

// activeFault is a fault from its beginning until its member is ready again.
type activeFault struct {
	fault
	due time.Time
	// mend reports false if it must be tried again, and is nil once it is done.
	mend func() bool
}

// injector does everything on the test's goroutine, so that any step of it may fail the test.
type injector struct {
	*cluster
	active map[*member]*activeFault

	done                         map[kind]int
	total, overlapping, onOwners int
}

func newInjector(c *cluster) *injector {
	return &injector{cluster: c, active: map[*member]*activeFault{}, done: map[kind]int{}}
}

// injectAll returns once every fault has been done and mended.
func (s *injector) injectAll(faults []fault) {
	for _, f := range faults {
		due := time.Now().Add(f.gap)
		var victim *member
		s.Until(fmt.Sprintf("a %s to recover", f.program), func() bool {
			s.mendDue()
			if time.Now().After(due) {
				victim = s.choose(f)
			}
			return victim != nil
		})
		s.inject(f, victim)
	}
	s.Until("every member to recover", func() bool { s.mendDue(); return len(s.active) == 0 })
}

func (s *injector) mendDue() {
	s.checkAlive()
	for m, w := range s.active {
		if w.mend != nil && time.Now().After(w.due) && w.mend() {
			w.mend = nil
		}
		if w.mend == nil && m.ready() {
			delete(s.active, m)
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
	if i := slices.IndexFunc(whole, owns); f.program == orchestrator && i >= 0 && f.pick%3 > 0 {
		return whole[i]
	}
	return whole[f.pick%len(whole)]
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
	s.t.Logf("%s %3d  %-10s %.1f s  %s", time.Now().Format(clock), s.total, f.action, f.lasts.Seconds(), name)
	s.active[m] = &activeFault{fault: f, due: time.Now().Add(f.lasts), mend: s.begin(f, m)}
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
	for _, to := range programs {
		var counts []string
		for _, h := range actionsOf(to) {
			if s.done[kind{to, h}] == 0 {
				s.t.Errorf("no %s had a %s", to, h)
			}
			counts = append(counts, fmt.Sprintf("%s %d", h, s.done[kind{to, h}]))
		}
		s.t.Logf("  %-12s  %s", to, strings.Join(counts, ", "))
	}
}
