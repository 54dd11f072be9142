package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// How far the journal grows between trims, and so the most that a start after a crash replays.
const (
	trimCommits = 4096
	trimBytes   = 16 << 20
)

// archivePause lets finished runs gather, so that they share their syncs.
const archivePause = 200 * time.Millisecond

// archiveLoop moves finished runs to HISTORY and trims the journal, off the path of commits.
func (s *Service) archiveLoop() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wakeArchiver:
		}
		if err := s.archive(trimCommits, trimBytes); err != nil {
			s.stop(err)
			return
		}
		sleep.For(s.ctx, archivePause)
	}
}

func (s *Service) archive(commits, bytes int) error {
	s.archiving.Lock()
	defer s.archiving.Unlock()
	s.mu.Lock()
	ended, state, pruning := s.ended, s.state, len(s.core.System.Pruning()) > 0
	s.ended = nil
	s.mu.Unlock()
	if pruning {
		if err := s.persist(func() error { return s.removeLocked(nil, "") }); err != nil {
			return err
		}
	}
	if err := s.persist(func() error { return s.store.Archive(s.ctx, ended...) }); err != nil {
		return err
	}
	s.mu.Lock()
	for _, summary := range ended {
		s.remember(s.engine.Run(summary.Run))
		s.engine.Forget(summary.Run)
	}
	s.mu.Unlock()
	if !s.store.Grown(commits, bytes) {
		return nil
	}
	defer s.health.recover()
	return s.persist(func() error { return s.store.Trim(s.ctx, state) })
}

// tidy leaves the next start little to replay.
func (s *Service) tidy() {
	note := func(time.Time) error { s.prove = s.prove || s.store.Unnoted(); return nil }
	if s.do(s.ctx, note) == nil && s.archive(24, 1<<20) == nil {
		_ = s.do(s.ctx, note)
	}
}

// remember keeps a finished run in memory for a while, because whoever waited
// for it is about to ask for its steps and outputs.
func (s *Service) remember(r *engine.Run) {
	const kept = 4
	s.finished = append(s.finished, r)
	s.finished = slices.Delete(s.finished, 0, max(0, len(s.finished)-kept))
}

func (s *Service) inMemory(id string) *engine.Run {
	if r := s.engine.Run(id); r != nil {
		return r
	}
	for _, r := range s.finished {
		if r.ID() == id {
			return r
		}
	}
	return nil
}

var errArchived = errors.New("the run is not in memory")

// withRun is do for one run, which it reads back from HISTORY if need be.
func (s *Service) withRun(ctx context.Context, id string, f func(now time.Time, r *engine.Run) error) error {
	err := s.withLive(ctx, id, f)
	if !errors.Is(err, errArchived) {
		return err
	}
	if _, err := s.summary(ctx, id); err != nil {
		return err
	}
	lines, err := s.store.Lines(ctx, id, 0)
	if err != nil {
		return err
	}
	r, err := engine.Replay(id, lines, s.blobs)
	if err != nil {
		return err
	}
	if !r.Outline().Status.Ended() {
		return errors.Join(ledger.ErrDamaged, errors.New("run "+id+" has lost the end of its ledger"))
	}
	return s.do(ctx, func(now time.Time) error {
		s.remember(r)
		return f(now, r)
	})
}

// withLive is do for a run in memory. For any other it returns errArchived.
func (s *Service) withLive(ctx context.Context, id string, f func(now time.Time, r *engine.Run) error) error {
	return s.do(ctx, func(now time.Time) error {
		if r := s.inMemory(id); r != nil {
			return f(now, r)
		}
		return errArchived
	})
}

// summary is for a run that is not in memory, and so is archived or unknown.
func (s *Service) summary(ctx context.Context, id string) (*store.Summary, error) {
	if runs.IsID(id) {
		if summary, err := s.store.Summary(ctx, id); summary != nil || err != nil {
			return summary, err
		}
	}
	return nil, s.unknown(ctx, "there is no run %.80q; `orchestrator list` shows the recent ones", id)
}

func (s *Service) unknown(ctx context.Context, format string, args ...any) error {
	return s.do(ctx, func(time.Time) error { return engine.Refuse(engine.ErrUnknown, format, args...) })
}
