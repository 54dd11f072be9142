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

// A harm is something that can be done to a member.
type harm string

const (
	kill      harm = "SIGKILL"
	terminate harm = "SIGTERM"
	freeze    harm = "SIGSTOP"
	cut       harm = "cut"
	blackHole harm = "black hole"
	// partition cuts a server off from its peers, while its clients stay with it.
	partition harm = "partition"
)

type kind struct {
	tier tier
	harm harm
}

var tiers = []tier{server, orchestrator, executor}

func harmsOf(to tier) []harm {
	harms := []harm{kill, terminate, freeze, cut, blackHole}
	if to == server {
		return append(harms, partition)
	}
	return harms
}

type fault struct {
	kind
	// gap is the time since the fault before began, and is mostly less than that lasts.
	gap, lasts time.Duration
	// pick chooses among the members that can take it when its turn comes.
	pick int
}

// deal shuffles every kind of fault into each round. Servers get half the share,
// because theirs must wait for each other.
func deal(rng *rand.Rand, rounds int) (faults []fault) {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(rng.Int64N(int64(most-least)))
	}
	for range rounds {
		var round []fault
		for _, to := range []tier{server, orchestrator, orchestrator, executor, executor} {
			for _, h := range harmsOf(to) {
				round = append(round, fault{kind{to, h}, between(0, 2500*time.Millisecond), between(300*time.Millisecond, 6*time.Second), rng.Int()})
			}
		}
		rng.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		faults = append(faults, round...)
	}
	return faults
}

// wound is a fault from its beginning until its member is ready again.
type wound struct {
	fault
	due time.Time
	// mend reports false if it must be tried again, and is nil once it is done.
	mend func() bool
}

// storm does everything on the test's goroutine, so that any step of it may fail the test.
type storm struct {
	*cluster
	wounds map[*member]*wound

	done                         map[kind]int
	total, overlapping, onOwners int
}

func newStorm(c *cluster) *storm {
	return &storm{cluster: c, wounds: map[*member]*wound{}, done: map[kind]int{}}
}

// rage returns once every fault has been done and mended.
func (s *storm) rage(faults []fault) {
	for _, f := range faults {
		due := time.Now().Add(f.gap)
		var victim *member
		s.Until(fmt.Sprintf("a %s to recover", f.tier), func() bool {
			if s.tend(); time.Now().After(due) {
				victim = s.choose(f)
			}
			return victim != nil
		})
		s.inflict(f, victim)
	}
	s.Until("every member to recover", func() bool { s.tend(); return len(s.wounds) == 0 })
}

func (s *storm) tend() {
	s.checkAlive()
	for m, w := range s.wounds {
		if w.mend != nil && time.Now().After(w.due) && w.mend() {
			w.mend = nil
		}
		if w.mend == nil && m.ready() {
			delete(s.wounds, m)
		}
	}
}

// choose returns nil if the fault must wait.
func (s *storm) choose(f fault) *member {
	whole := slices.DeleteFunc(slices.Clone(s.members[f.tier]), func(m *member) bool { return s.wounds[m] != nil })
	// A second server down would be the loss of the quorum, which nothing is meant to work through.
	if len(whole) == 0 || f.tier == server && len(whole) < len(s.servers) {
		return nil
	}
	// Less can go wrong with a standby, so the owner gets more than its share.
	if i := slices.IndexFunc(whole, owns); f.tier == orchestrator && i >= 0 && f.pick%3 > 0 {
		return whole[i]
	}
	return whole[f.pick%len(whole)]
}

func owns(m *member) bool { return m.process.Load().Owns() }

func (s *storm) inflict(f fault, m *member) {
	name := m.name
	if f.tier == orchestrator && owns(m) {
		s.onOwners++
		name += ", the owner"
	}
	for _, w := range s.wounds {
		if w.mend != nil {
			s.overlapping++
			break
		}
	}
	s.total++
	s.done[f.kind]++
	s.t.Logf("%s %3d  %-10s %.1f s  %s", time.Now().Format(clock), s.total, f.harm, f.lasts.Seconds(), name)
	s.wounds[m] = &wound{fault: f, due: time.Now().Add(f.lasts), mend: s.begin(f, m)}
}

func (s *storm) begin(f fault, m *member) (mend func() bool) {
	p := m.process.Load()
	switch f.harm {
	case kill, terminate:
		m.down = true
		p.Signal(map[harm]syscall.Signal{kill: syscall.SIGKILL, terminate: syscall.SIGTERM}[f.harm])
		return func() bool {
			status, ended := p.Ended()
			if ended && status != 0 && f.harm == terminate && f.tier != server {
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

func (s *storm) report(took time.Duration) {
	s.t.Logf("%d faults in %.0f s; %d began during another, and %d struck the owner", s.total, took.Seconds(), s.overlapping, s.onOwners)
	for _, to := range tiers {
		var counts []string
		for _, h := range harmsOf(to) {
			if s.done[kind{to, h}] == 0 {
				s.t.Errorf("no %s had a %s", to, h)
			}
			counts = append(counts, fmt.Sprintf("%s %d", h, s.done[kind{to, h}]))
		}
		s.t.Logf("  %-12s  %s", to, strings.Join(counts, ", "))
	}
}
