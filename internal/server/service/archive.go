package service

import (
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/core"
)

// archivePause lets finished runs gather, so that they share their syncs.
const archivePause = 200 * time.Millisecond

// archiveLoop moves finished runs to HISTORY and trims the journal, off the path of commits.
func (s *Service) archiveLoop() {
	for s.wakeArchiver.wait(s.ctx) {
		if err := s.archive(); err != nil {
			s.stop(err)
			return
		}
		sleep.For(s.ctx, archivePause)
	}
}

func (s *Service) archive() error {
	s.archiving.Lock()
	defer s.archiving.Unlock()
	s.mu.Lock()
	upkeep := s.core.Upkeep()
	s.mu.Unlock()
	if upkeep.Pruning {
		if err := s.keepTrying(func() error { return s.removeLocked(nil, "", true) }); err != nil {
			return err
		}
	}
	if err := s.keepTrying(func() error { return s.store.Archive(s.ctx, upkeep.Ended...) }); err != nil {
		return err
	}
	if err := s.catalog.Add(s.ctx, upkeep.Ended); err != nil {
		return s.Err()
	}
	s.mu.Lock()
	trim := s.core.Archived(upkeep)
	s.mu.Unlock()
	if !trim {
		return nil
	}
	defer s.health.reset()
	if err := s.keepTrying(func() error { return s.store.Trim(s.ctx, core.Snapshot) }); err != nil {
		return err
	}
	// With each trim, so that a start reads no more summaries than the journal that it replays has runs.
	s.logCatalog(s.catalog.Save(s.ctx, s.confirmOwnership))
	return nil
}

// openCatalog spares the first list the reading of all that the catalog lacks. It waits, because a short local run needs none.
func (s *Service) openCatalog() {
	if sleep.For(s.ctx, time.Second) {
		s.logCatalog(s.catalog.CatchUp(s.ctx))
	}
}

// logCatalog is all that a failure needs: the next list or trim tries again.
func (s *Service) logCatalog(err error) {
	if err != nil && s.ctx.Err() == nil {
		s.cfg.Log.Warn("the catalog of finished runs is behind", "error", err)
	}
}

// tidy leaves the next start little to replay.
func (s *Service) tidy() {
	prepare := func(now time.Time) {
		s.core.System.RecordStreaks(now)
		s.core.PrepareToStop()
	}
	if s.do(s.ctx, prepare) == nil && s.archive() == nil {
		_ = s.do(s.ctx, prepare) // its commit notes what was just archived
	}
}
