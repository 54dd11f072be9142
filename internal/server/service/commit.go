package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/rostrum/internal/server/core"
)

// do runs f on the core, and returns once all that f did or saw is committed.
// Callers hand out nothing from f before then.
func (s *Service) do(ctx context.Context, f func(now time.Time)) error {
	return s.try(ctx, func(now time.Time) error { f(now); return nil })
}

// try is do for an f that may fail. Its error waits for the commit too.
func (s *Service) try(ctx context.Context, f func(now time.Time) error) error {
	goesDown, cause := s.health.down()
	if cause != nil {
		return cmp.Or(s.Err(), cause)
	}
	committed, err := s.begin(f)
	if committed != nil {
		select {
		case <-committed:
		case <-s.ctx.Done():
			return s.Err()
		case <-goesDown:
			return fmt.Errorf("%w; a change that was asked for may still take effect", cmp.Or(s.Err(), ErrUnavailable))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// doNow is do without the wait, for what no crash could make untrue. It fails only if the term has ended.
func (s *Service) doNow(f func(now time.Time)) error {
	_, err := s.begin(func(now time.Time) error { f(now); return nil })
	return err
}

// begin runs f, and returns the channel of the commit that its answer must wait for, or nil.
func (s *Service) begin(f func(now time.Time) error) (committed <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, s.Err()
	}
	now := time.Now()
	err = f(now)
	if commit := s.core.AnswerAfter(now, err); commit != 0 {
		committed = s.committed[commit%2]
	}
	if s.core.HasReady() {
		s.wakeCommitter.send()
	}
	if s.core.NextTick().Before(s.nextTick) {
		s.wakeTicker.send()
	}
	return committed, err
}

// confirmOwnership returns once a new append has shown that s is still the owner.
func (s *Service) confirmOwnership(ctx context.Context) error {
	return s.do(ctx, func(time.Time) { s.core.ConfirmOwnership() })
}

func (s *Service) commitLoop() {
	for s.wakeCommitter.wait(s.ctx) {
		s.health.commit.start()
		s.mu.Lock()
		ready := s.core.Ready()
		s.mu.Unlock()
		for _, job := range ready.Jobs {
			go s.work(job)
		}
		for _, firing := range ready.Firings {
			go s.fire(firing)
		}
		if err := s.append(&ready); err != nil {
			s.stop(err)
			return
		}
		s.send(&ready)
		s.advance(&ready)
		s.health.commit.stop()
	}
}

// append stores the blobs, and then the events that name them.
func (s *Service) append(ready *core.Ready) error {
	if ready.Commit == 0 {
		return nil
	}
	began := time.Now()
	if err := s.blobs.flush(s.beforeResend); err != nil {
		return err
	}
	if err := s.store.Commit(s.ctx, ready.Entries); err != nil {
		return err
	}
	s.cfg.metrics.commits.Observe(time.Since(began).Seconds())
	s.health.reset()
	return nil
}

// send tells executors, the receiver of webhooks and the log of what is committed.
func (s *Service) send(ready *core.Ready) {
	if d := s.cfg.Dispatcher; d != nil {
		d.Publish(ready.Offers)
		for _, executor := range ready.Nudged {
			d.Nudge(executor)
		}
	}
	s.post(ready.System.Queued, ready.System.Dropped)
	s.observe(ready.Facts)
	s.observeFirings(&ready.System)
	for _, err := range ready.SetAside {
		s.cfg.Log.Error(err.Error())
	}
}

// advance wakes whoever was waiting for the commit.
func (s *Service) advance(ready *core.Ready) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.core.Advance(time.Now(), ready)
	for _, entry := range ready.Entries {
		s.changes.notify(entry.Run)
	}
	if len(ready.SetAside) > 0 { // rare enough to wake everyone
		s.changes.notifyAll()
	}
	for _, summary := range ready.Ended {
		s.ends.notify(summary.Run)
	}
	if s.core.HasUpkeep() {
		s.wakeArchiver.send()
	}
	if s.core.HasReady() {
		s.wakeCommitter.send()
	}
	if s.core.NextTick().Before(s.nextTick) {
		s.wakeTicker.send()
	}
	if ready.Commit != 0 {
		close(s.committed[ready.Commit%2])
		s.committed[ready.Commit%2] = make(chan struct{})
	}
}
