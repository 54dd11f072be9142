package executor

import (
	"context"
	"sync"
	"time"
)

// keepFor is how long a slot is kept for the role that the orchestrator passed it to.
// It is short because that role's assignments may have gone to other executors.
const keepFor = 20 * time.Millisecond

// slots are shared by an executor's roles. The orchestrator's scheduler says whose turn it is.
type slots struct {
	mu      sync.Mutex
	free    int
	busy    int
	sick    bool
	kept    map[*role]int
	changed chan struct{} // closed when a waiting role should look again, if any is waiting
}

// await returns how many more tasks r could run, once that is at least one, or 0 if
// ctx ends. It reserves nothing, so an idle role keeps no slot from a busy one.
func (s *slots) await(ctx context.Context, r *role) int {
	for ctx.Err() == nil {
		s.mu.Lock()
		if n := min(s.free+s.kept[r], r.Slots-r.busy); n > 0 && !s.sick && !r.closed {
			s.mu.Unlock()
			return n
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0
}

func (s *slots) take(r *role) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.sick && !r.closed && s.fill(r)
}

// takeOnly takes a slot, even for a role that is closed, if none is in use. An attempt that
// the orchestrator has revoked, and so no longer counts, may take some seconds to stop.
func (s *slots) takeOnly(r *role) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy == 0 && s.fill(r)
}

// emptied reports whether r is closed and no slot is in use.
func (s *slots) emptied(r *role) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.closed && s.busy == 0
}

func (s *slots) setSick(sick bool) { s.set(&s.sick, sick) }

func (s *slots) setClosed(r *role, closed bool) { s.set(&r.closed, closed) }

func (s *slots) set(flag *bool, to bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *flag != to {
		*flag = to
		s.wake()
	}
}

func (s *slots) fill(r *role) bool {
	switch {
	case r.busy == r.Slots:
		return false
	case s.kept[r] > 0:
		s.kept[r]--
	case s.free > 0:
		s.free--
	default:
		return false
	}
	r.busy++
	s.busy++
	return true
}

func (s *slots) release(r *role, n int) {
	if n == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += n
	r.busy -= n
	s.busy -= n
	s.wake()
}

// pass releases one slot, which for a moment only the other role may take.
func (s *slots) pass(from, to *role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from.busy--
	s.busy--
	s.kept[to]++
	s.wake()
	time.AfterFunc(keepFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.kept[to] > 0 {
			s.kept[to]--
			s.free++
			s.wake()
		}
	})
}

func (s *slots) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
