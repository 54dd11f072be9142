package scheduler_test

import (
	"reflect"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/runs"
)

func TestFleetCountsSlotsAndForgetsTheSilent(t *testing.T) {
	r := scheduler.New()
	early, late := time.Unix(10, 0), time.Unix(20, 0)
	shell := scheduler.Registration{Role: "shell", Name: "one", Instance: "a", Slots: 4, RoleSlots: 4, Busy: 1, Expires: late}
	r.Register(shell)
	r.Register(shell)
	r.Register(scheduler.Registration{Role: "gpu", Name: "one", Instance: "a", Slots: 4, RoleSlots: 1, Busy: 1, Expires: late})
	r.Register(scheduler.Registration{Role: "shell", Name: "one", Instance: "b", Slots: 2, RoleSlots: 2, Expires: early})

	want := []runs.Executor{
		{Name: "one", Roles: []string{"gpu", "shell"}, Slots: 4, Busy: 2},
		{Name: "one", Roles: []string{"shell"}, Slots: 2},
	}
	if got := r.Executors(); !reflect.DeepEqual(got, want) || r.Slots("shell") != 6 {
		t.Fatalf("got %+v with %d shell slots", got, r.Slots("shell"))
	}
	r.Expire(early.Add(time.Second))
	if got := r.Executors(); !reflect.DeepEqual(got, want[:1]) || r.Slots("shell") != 4 {
		t.Fatalf("after one lapsed: got %+v with %d shell slots", got, r.Slots("shell"))
	}
	r.Withdraw(shell)
	if r.Slots("shell") != 0 || r.Slots("gpu") != 1 {
		t.Fatalf("after a withdrawal: %d shell and %d gpu slots", r.Slots("shell"), r.Slots("gpu"))
	}
}

func TestADrainingProcessFillsNoSlotOfItsNamesake(t *testing.T) {
	s, from := scheduler.New(), wire.Sender{Role: "r", Executor: "x"}
	assignment := func(step int) wire.Assignment { return wire.Assignment{Task: wire.TaskID{Run: "run", Step: step}} }
	s.Start(from, wire.Claim{Assignment: assignment(0)}, scheduler.Traits{})
	s.Register(scheduler.Registration{Role: "r", Name: "x", Instance: "old", Busy: 1})
	s.Register(scheduler.Registration{Role: "r", Name: "x", Instance: "new", RoleSlots: 1})
	s.Queue("r", assignment(1), scheduler.Traits{})
	s.Queue("r", assignment(2), scheduler.Traits{})
	first := s.Offers()
	s.Remove(assignment(0).Task) // before the old process has said so in a heartbeat
	if later := s.Offers(); len(first) != 1 || len(later) != 0 {
		t.Errorf("offered %v, and then %v; want one offer, for the new process's slot", first, later)
	}
}

func TestTheUnservedRoleIsTheSameInAnyOrder(t *testing.T) {
	for _, roles := range [][]string{{"a", "b", "c"}, {"c", "b", "a"}} {
		s := scheduler.New()
		s.Register(scheduler.Registration{Role: "a", Name: "x", RoleSlots: 1})
		for step, role := range roles {
			s.Queue(role, wire.Assignment{Task: wire.TaskID{Run: "run", Step: step}}, scheduler.Traits{})
		}
		if got := s.Unserved("run"); got != "b" {
			t.Errorf("queued as %v: got %q, want b", roles, got)
		}
	}
}
