package service

import (
	"context"
	"maps"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/runs"
)

// Retry submits a run that reuses what it can of one that has ended. sub's plan
// defaults to the old run's, and its inputs are laid over the old run's.
func (s *Service) Retry(ctx context.Context, old, from string, sub engine.Submission, steps bool) (run runs.Run, created bool, err error) {
	err = s.withRun(ctx, old, func(_ time.Time, r *engine.Run) (err error) {
		if sub.Parsed == nil {
			sub.Parsed = r.Plan()
		}
		sub.Reusable, err = r.Reusable(sub.Parsed, sub.Snapshot, from)
		return err
	})
	if err != nil {
		return run, false, err
	}
	inputs := runs.Inputs{}
	for name, value := range sub.Reusable.Inputs {
		if _, declared := sub.Parsed.Inputs[name]; declared {
			inputs[name] = value
		}
	}
	maps.Copy(inputs, sub.Inputs)
	sub.Inputs = inputs
	if sub.Reusable.Workspace {
		sub.Snapshot = nil // the old base stays, or nothing built on it could
	}
	return s.Submit(ctx, sub, steps)
}

// storeFirstBlobs stores the blobs that a run starts with. A retry gets copies, so that the old run can be pruned.
func (s *Service) storeFirstBlobs(ctx context.Context, next engine.Submission) error {
	if err := s.blobs.storeAhead(ctx, next.ID, next.Stored, next.Bound); err != nil {
		return err
	}
	if next.Snapshot != nil {
		if err := s.blobs.storeBundle(ctx, next.ID, next.Snapshot.Data); err != nil {
			return err
		}
	}
	if next.Reusable == nil {
		return nil
	}
	for _, v := range next.Reusable.Blobs {
		data, err := s.blobs.Get(next.Reusable.Run, v)
		if err == nil {
			err = s.blobs.store(ctx, next.ID, v, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
