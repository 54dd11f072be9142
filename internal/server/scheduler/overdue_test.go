package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
)

func TestOverdueOffersAreSharedAmongFreeSlots(t *testing.T) {
	s, began := fleetOf("a", "b"), time.Unix(1, 0)
	start(s, "a", attemptAt("busy", 0), false)
	for step := range 5 {
		s.Queue("w", attemptAt("run", step), scheduler.Traits{Root: "run"})
	}
	want := func(after time.Duration, executor string, steps ...int) {
		t.Helper()
		var named []int
		for _, a := range s.Overdue(began.Add(after), wire.Sender{Role: "w", Executor: executor}, 2) {
			named = append(named, a.Task.Step)
		}
		if !slices.Equal(named, steps) {
			t.Errorf("after %s, %s is sent after steps %v, want %v", after, executor, named, steps)
		}
	}

	offers := s.Offers()
	want(time.Hour, "a") // their commit is not done
	s.Published(began, offers)
	want(100*time.Millisecond, "a")
	s.Sweep()
	s.Published(began.Add(900*time.Millisecond), s.Offers()) // a repeat doesn't put them off
	want(time.Second, "a", 0)
	want(time.Second, "b", 1, 2)
	want(time.Second, "b")
	want(time.Second, "stranger")

	start(s, "a", attemptAt("run", 0), false)
	want(2*time.Second, "a")
	want(2*time.Second, "b", 1, 2)
	s.Start(wire.Sender{Role: "other", Executor: "b"}, wire.Claim{Assignment: attemptAt("busy", 1)}, scheduler.Traits{Root: "busy"})
	want(3*time.Second, "b", 1) // roles share the slots
	s.Hold("run", true)
	want(4*time.Second, "b")
}
