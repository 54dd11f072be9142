package service

import (
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/core"
)

func (s *Service) tickLoop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
		case <-s.wakeTicker:
		}
		woke := time.Now()
		s.health.tick.start()
		_ = s.doNow(func(now time.Time) {
			up, reconnects := s.cfg.Dispatcher.Link()
			s.core.Tick(now, woke, core.Link{Up: up && !s.cutOff.Load() && !s.health.failing(), Reconnects: reconnects})
			s.nextTick = s.core.NextTick()
			timer.Reset(time.Until(s.nextTick))
		})
		s.health.tick.stop()
	}
}

// probeLoop notices a NATS server that is up but cut off from the others, and so from the executors on them.
func (s *Service) probeLoop() {
	for sleep.For(s.ctx, min(s.cfg.Lease/8, time.Second)) {
		s.cutOff.Store(!s.cfg.Dispatcher.Probe(s.ctx))
	}
}

// sweepLoop replaces whatever the work queue has lost, the queue itself included.
func (s *Service) sweepLoop() {
	for wait := core.SweepEvery; sleep.For(s.ctx, wait); {
		var roles []string
		_ = s.doNow(func(now time.Time) { roles = s.core.PrepareSweep(now) })
		for _, role := range roles {
			if err := s.cfg.Dispatcher.OpenQueue(s.ctx, role); err != nil && s.ctx.Err() == nil {
				s.cfg.Log.Warn("the work queue is not answering", "role", role, "error", err)
			}
		}
		_ = s.doNow(func(time.Time) { wait = s.core.Sweep() })
	}
}
