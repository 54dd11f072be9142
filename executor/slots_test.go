package executor

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/internal/taskstate"
)

func roleWithSlots(n int) *role { return &role{Role: taskstate.Role{Slots: n}} }

func TestSlotIsRefusedPastEitherLimit(t *testing.T) {
	s, capped, open := &slots{free: 3}, roleWithSlots(1), roleWithSlots(3)
	for i, step := range []struct {
		role *role
		want bool
	}{{capped, true}, {capped, false}, {open, true}, {open, true}, {open, false}} {
		if got := s.take(step.role); got != step.want {
			t.Fatalf("take %d = %t", i+1, got)
		}
	}
	room := make(chan int)
	go func() { room <- s.await(t.Context(), open) }()
	s.release(capped, 1)
	if got := <-room; got != 1 {
		t.Errorf("another role's release made room for %d, want 1", got)
	}
}

func TestASlotIsKeptForTheRoleThatItWasPassedTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, from, to := &slots{free: 1, kept: map[*role]int{}}, roleWithSlots(1), roleWithSlots(1)
		waits := func(what string, r *role, want time.Duration) {
			t.Helper()
			began := time.Now()
			if n := s.await(t.Context(), r); n != 1 || time.Since(began) != want {
				t.Errorf("%s got %d slots after %s, want 1 after %s", what, n, time.Since(began), want)
			}
		}
		s.take(from)
		s.pass(from, to)
		waits("the role that it was passed to", to, 0)
		waits("the first role, when the other's work has gone elsewhere,", from, keepFor)

		s.take(from)
		s.pass(from, to)
		if s.take(from) || !s.take(to) {
			t.Fatal("the slot didn't go to the role that it was passed to")
		}
		time.Sleep(2 * keepFor)
		if s.take(from) {
			t.Error("a slot that was taken came free as well")
		}
	})
}
