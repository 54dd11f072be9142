package service

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/runs"
)

// Retry submits a run that reuses what it can of one that has ended. sub's plan
// defaults to the old run's, and its inputs are laid over the old run's.
func (s *Service) Retry(ctx context.Context, old, from string, sub Submission) (run runs.Run, created bool, err error) {
	err = s.withRun(ctx, old, func(_ time.Time, r *engine.Run) (err error) {
		if sub.Plan == nil {
			sub.Plan = r.Plan()
		}
		sub.legacy, err = r.Legacy(sub.Plan, sub.Snapshot, from)
		return err
	})
	if err != nil {
		return run, false, err
	}
	inputs := map[string]json.RawMessage{}
	for name, value := range sub.legacy.Inputs {
		if _, declared := sub.Plan.Inputs[name]; declared {
			inputs[name] = value
		}
	}
	maps.Copy(inputs, sub.Inputs)
	if sub.Inputs, sub.retryOf = inputs, old; sub.legacy.Workspace {
		sub.Snapshot = nil // the old base stays, or nothing built on it could
	}
	return s.Submit(ctx, sub)
}

// storeBequest stores the blobs that a run starts with. A retry gets copies, so that the old run can be pruned.
func (s *Service) storeBequest(ctx context.Context, next engine.Submission, old string) error {
	if err := s.blobs.storeAhead(ctx, next.ID, next.Stored, next.Inputs); err != nil {
		return err
	}
	if next.Snapshot != nil {
		if err := s.blobs.storeBundle(ctx, next.ID, next.Snapshot.Data); err != nil {
			return err
		}
	}
	if next.Legacy == nil {
		return nil
	}
	for _, v := range next.Legacy.Blobs {
		data, err := s.blobs.Get(old, v)
		if err == nil {
			err = s.blobs.store(ctx, newBlob(next.ID, v, data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
