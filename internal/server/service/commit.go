package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/rostrum/internal/server/engine"
)

// do runs f on the engine, and returns once all that f did or saw is committed.
// Callers hand out nothing from f before then.
//
// If f says that something is unknown, that may be because another orchestrator
// has taken over and this one has yet to notice. So do first proves, with an
// append, that it is still the owner.
func (s *Service) do(ctx context.Context, f func(now time.Time) error) error {
	jammed, cause := s.health.jam()
	if cause != nil {
		return cmp.Or(s.Err(), cause)
	}
	committed, err := s.decide(f)
	if committed != nil {
		select {
		case <-committed:
		case <-s.ctx.Done():
			return s.Err()
		case <-jammed:
			return fmt.Errorf("%w; a change that was asked for may still take effect", cmp.Or(s.Err(), ErrUnavailable))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// decide is the half of do that doesn't wait. The channel is nil if there is
// nothing to wait for.
func (s *Service) decide(f func(now time.Time) error) (committed <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, s.Err()
	}
	now := time.Now()
	// After a pause of this process, even a plain read may be out of date.
	paused := s.cfg.External && now.Sub(s.looked) > quietBeats*beat/2
	if err = f(now); errors.Is(err, engine.ErrUnknown) || paused {
		s.prove = true
	}
	if s.prove || s.core.HasReady() {
		s.wakeCommitter.send()
	}
	if due := s.engine.Due(); !due.IsZero() && due.Before(s.alarm) {
		s.wakeClock.send()
	}
	if s.prove || s.core.Uncommitted() {
		return s.next, err
	}
	return s.inFlight, err
}

// commitLoop is the group commit. One append is in flight at a time, and the
// next takes all that was decided meanwhile, so batches grow with the load and
// an idle service waits for no timer.
func (s *Service) commitLoop() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wakeCommitter:
		}
		if err := s.commit(); err != nil {
			s.stop(err)
			return
		}
	}
}

func (s *Service) commit() error {
	s.mu.Lock()
	batch := s.core.Ready()
	var done chan struct{}
	if len(batch.Entries) > 0 || s.prove {
		done = s.next
		s.inFlight, s.next, s.prove = done, make(chan struct{}), false
	}
	if s.core.HasReady() {
		s.wakeCommitter.send()
	}
	s.mu.Unlock()

	if done != nil {
		began := time.Now()
		// Blobs, then the events that name them, and only then anything else.
		if err := s.blobs.flush(s.stall); err != nil {
			return err
		}
		if err := s.store.Commit(s.ctx, batch.Entries); err != nil {
			return err
		}
		s.cfg.metrics.commits.Observe(time.Since(began).Seconds())
		s.health.recover()
		defer close(done)
	}
	if d := s.cfg.Dispatcher; d != nil {
		d.Publish(batch.Offers)
		for _, executor := range batch.Revoked {
			d.Nudge(executor)
		}
	}
	s.observe(&batch)
	for _, err := range batch.SetAside {
		s.cfg.Log.Error(err.Error())
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight = nil
	if done != nil {
		s.committed = time.Now()
	}
	if batch.System.Snapshot != nil {
		s.state = batch.System.Snapshot
	}
	for _, entry := range batch.Entries {
		s.changes.notify(entry.Run)
	}
	if len(batch.SetAside) > 0 { // rare enough to wake everyone
		s.changes.notifyAll()
	}
	for _, summary := range batch.Ended {
		summary.Archived = time.Now()
		s.ends.notify(summary.Run)
	}
	if s.ended = append(s.ended, batch.Ended...); len(s.ended) > 0 || s.store.Grown(trimCommits, trimBytes) {
		s.wakeArchiver.send()
	}
	return nil
}
