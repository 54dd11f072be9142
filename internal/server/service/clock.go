package service

import (
	"time"

	"example.com/rostrum/internal/base/sleep"
)

// clockLoop fires the engine's timers. It also looks at short, regular
// intervals, to notice when this process has been paused or cut off: silence
// from executors then says nothing about them.
func (s *Service) clockLoop() {
	interval := min(s.cfg.Lease/8, 250*time.Millisecond)
	timer := time.NewTimer(0)
	defer timer.Stop()
	heardSince := time.Now()
	_, reconnects := s.cfg.Dispatcher.Link()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
		case <-s.wakeClock:
		}
		woke := time.Now()
		_, _ = s.decide(func(now time.Time) error {
			switch up, count := s.cfg.Dispatcher.Link(); {
			case !up || count != reconnects || s.cutOff.Load() || s.health.stalled() || woke.Sub(s.looked) > 3*interval:
				s.engine.RenewLeases(now)
				heardSince, reconnects = now, count
			case now.Sub(woke) > interval: // heartbeats have been waiting for the lock too
				s.engine.ExtendLeases(now.Sub(woke))
				heardSince = now
			}
			s.looked = now
			s.engine.Tick(now)
			if now.Sub(heardSince) > s.cfg.Lease {
				s.registry.Expire(now)
			}
			s.alarm = now.Add(interval)
			if due := s.engine.Due(); !due.IsZero() && due.Before(s.alarm) {
				s.alarm = due
			}
			timer.Reset(time.Until(s.alarm))
			return nil
		})
	}
}

// probeLoop notices a NATS server that is up but cut off from the others, and so from the executors on them.
func (s *Service) probeLoop() {
	for sleep.For(s.ctx, min(s.cfg.Lease/8, time.Second)) {
		s.cutOff.Store(!s.cfg.Dispatcher.Probe(s.ctx))
	}
}

// sweepLoop makes good whatever the work queue has lost, the queue itself included.
func (s *Service) sweepLoop() {
	const least, perOffer = 2 * time.Second, 200 * time.Microsecond
	for offers := 0; sleep.For(s.ctx, least+time.Duration(offers)*perOffer); {
		var wanted []string
		_, _ = s.decide(func(now time.Time) error {
			for role, tasks := range s.engine.Ready() {
				if tasks > 0 && s.registry.Slots(role) > 0 {
					wanted = append(wanted, role)
				}
			}
			// An idle owner that has missed its successor's beacons would never learn
			// that it was deposed, and its own would hold the standbys back.
			s.prove = s.prove || s.store.Unnoted() || s.cfg.External && now.Sub(s.committed) > 5*time.Second
			return nil
		})
		for _, role := range wanted {
			if err := s.cfg.Dispatcher.OpenQueue(s.ctx, role); err != nil && s.ctx.Err() == nil {
				s.cfg.Log.Warn("the work queue is not answering", "role", role, "error", err)
			}
		}
		_, _ = s.decide(func(time.Time) error { offers = s.engine.Sweep(); return nil })
	}
}
