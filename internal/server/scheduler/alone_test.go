package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/internal/testing/expect"
)

func attemptAt(run string, step int) wire.Assignment {
	return wire.Assignment{Task: wire.TaskID{Run: run, Step: step}, Attempt: 1}
}

func fleetOf(names ...string) *scheduler.Scheduler {
	s := scheduler.New()
	for _, name := range names {
		s.Register(scheduler.Registration{Role: "w", Name: name, RoleSlots: 2})
	}
	return s
}

func start(s *scheduler.Scheduler, executor string, a wire.Assignment, alone bool) {
	s.Start(wire.Sender{Role: "w", Executor: executor}, wire.Claim{Assignment: a, Nonce: fmt.Sprint(a)}, scheduler.Traits{Root: a.Task.Run, Alone: alone})
}

func reserved(s *scheduler.Scheduler) (names []string) {
	s.Offers()
	for _, e := range s.Executors() {
		if e.Reserved {
			names = append(names, e.Name)
		}
	}
	return names
}

func TestTasksThatRunAloneTakeHalfOfTheFleet(t *testing.T) {
	s := fleetOf("a", "b", "c", "d")
	for step := range 50 {
		s.Queue("w", attemptAt("lost", step), scheduler.Traits{Root: "lost", Alone: true})
		s.Queue("w", attemptAt("other", step), scheduler.Traits{Root: "other"})
	}
	expect.Equal(t, len(s.Offers()), 4)
	expect.Equal(t, reserved(s), []string{"a", "b"})
	for _, name := range []string{"a", "b"} {
		start(s, name, *s.OfferAlone(wire.Sender{Role: "w", Executor: name}), true)
	}
	expect.Equal(t, reserved(s), []string{"a", "b"})
	expect.Equal(t, s.Backlog()["w"], 98)

	s.RemoveRun("lost")
	expect.Equal(t, len(s.Offers()), 4)
	expect.Equal(t, reserved(s), nil)
}

func TestAReservationMovesToAnExecutorThatCanHonourIt(t *testing.T) {
	s := fleetOf("a", "b", "c")
	for step, name := range []string{"a", "b", "c"} {
		start(s, name, attemptAt("old", step), false)
	}
	s.Queue("w", attemptAt("lost", 0), scheduler.Traits{Root: "lost", Alone: true})
	expect.Equal(t, reserved(s), nil)

	start(s, "a", attemptAt("new", 0), false)
	s.Remove(attemptAt("old", 0).Task)
	expect.Equal(t, reserved(s), []string{"a"})
	s.Remove(attemptAt("old", 1).Task)
	expect.Equal(t, reserved(s), []string{"b"})
	if nudges := s.Nudges(); !slices.Contains(nudges, wire.Sender{Role: "w", Executor: "b"}) {
		t.Errorf("only %v are told", nudges)
	}
	s.Register(scheduler.Registration{Role: "w", Name: "b", Sick: "no room"})
	expect.Equal(t, reserved(s), []string{"a"})
	s.Hold("lost", true)
	expect.Equal(t, reserved(s), nil)
}

func TestAHeldChildHoldsOnlyItsOwnTasks(t *testing.T) {
	s := fleetOf("a")
	for _, child := range []string{"c1", "c2", "c3"} {
		s.Queue("w", attemptAt(child, 0), scheduler.Traits{Root: "root"})
	}
	expect.Equal(t, len(s.Offers()), 2)
	s.Hold("c1", true)
	expect.Equal(t, s.Offers(), []wire.Offer{{Role: "w", Assignment: attemptAt("c3", 0)}})
	expect.Equal(t, s.Backlog()["w"], 2)
	s.RemoveRun("c2")
	s.Hold("c1", false)
	expect.Equal(t, s.Offers(), []wire.Offer{{Role: "w", Assignment: attemptAt("c1", 0), Epoch: 1}})
}

// BenchmarkAFanOfChildren should take the same time for each child, however many there are.
func BenchmarkAFanOfChildren(b *testing.B) {
	s := scheduler.New()
	s.Register(scheduler.Registration{Role: "w", Name: "a", RoleSlots: b.N / 2})
	for i := range b.N {
		s.Queue("w", attemptAt(fmt.Sprint(i), 0), scheduler.Traits{Root: "root"})
	}
	s.Offers()
	for i := range b.N {
		s.Hold(fmt.Sprint(i), true)
		s.RemoveRun(fmt.Sprint(i))
	}
}
