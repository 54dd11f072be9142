package service

import (
	"context"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Commits names a run's accepted work, or one step's.
func (s *Service) Commits(ctx context.Context, id, step string) (work runs.Commits, err error) {
	err = s.withRun(ctx, id, func(_ time.Time, r *engine.Run) (err error) {
		work, err = r.Commits(step)
		return err
	})
	return work, err
}

// Bundle returns the bundle that holds one of a run's commits.
func (s *Service) Bundle(ctx context.Context, id, commit string) ([]byte, error) {
	var v *ledger.Value
	err := s.withRun(ctx, id, func(_ time.Time, r *engine.Run) error {
		v = r.Bundle(commit)
		if v == nil {
			return engine.Refuse(engine.ErrUnknown, "run %s has no commit %.80q", id, commit)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.blobs.Get(id, v)
}
