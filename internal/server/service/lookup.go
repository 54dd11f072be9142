package service

import (
	"context"
	"errors"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

var errArchived = errors.New("the run is not in memory")

// withRun is try for one run, which it reads back from HISTORY if need be.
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
	r, err := core.ReplayArchived(id, lines, s.blobs)
	if err != nil {
		return err
	}
	return s.try(ctx, func(now time.Time) error {
		s.core.Remember(r)
		return f(now, r)
	})
}

// withLive is try for a run in memory. For any other it returns errArchived.
func (s *Service) withLive(ctx context.Context, id string, f func(now time.Time, r *engine.Run) error) error {
	return s.try(ctx, func(now time.Time) error {
		if r := s.core.Run(id); r != nil {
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
	return s.try(ctx, func(time.Time) error { return engine.Refuse(engine.ErrUnknown, format, args...) })
}
