package service

import (
	"context"
	"errors"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Submit returns once the run is on disk, with its steps if those are asked for. If its key was used
// before with the same plan and inputs, it returns that run, and created is false. The caller
// sets next's request, Parsed and Actor, and may set its ID.
func (s *Service) Submit(ctx context.Context, next engine.Submission, steps bool) (run runs.Run, created bool, err error) {
	if err := s.Err(); err != nil {
		return run, false, err
	}
	next.Stored = next.Parsed.Stored()
	if err := engine.CheckSnapshot(next.Parsed, next.Snapshot, next.Reusable != nil && next.Reusable.Workspace); err != nil {
		return run, false, err
	}
	given, err := next.Inputs.JSON()
	if err == nil {
		next.Bound, err = next.Parsed.Bind(given)
	}
	if err != nil {
		return run, false, engine.Refuse(engine.ErrInvalid, "%v", err)
	}
	if len(next.Bound) > jsonv.MaxBytes {
		return run, false, engine.Refuse(engine.ErrInvalid, "the inputs are %v", jsonv.ErrTooLarge)
	}
	if next.ID == "" {
		next.ID = runs.NewID()
	}
	if key := next.Key; key != "" {
		if next.Reusable != nil {
			key = next.Reusable.Run + key
		}
		next.KeyDigest = ledger.Digest([]byte(key))
		// Held until the new run is in memory, so that no other can take the key meanwhile.
		mu := s.submitKeyLocks.of(next.KeyDigest)
		mu.Lock()
		defer mu.Unlock()
		earlier, err := s.submittedBefore(ctx, next)
		if err != nil {
			return run, false, err
		}
		if earlier != "" {
			run, err = s.Run(ctx, earlier, steps)
			return run, false, err
		}
	}
	if err := s.room(len(next.Stored) + len(next.Bound)); err != nil {
		return run, false, err
	}
	if err := s.storeFirstBlobs(ctx, next); err != nil {
		// No run will ever name what was stored, so no prune would find it.
		return run, false, errors.Join(err, s.cfg.Storage.Blobs.Remove(s.ctx, next.ID))
	}
	err = s.do(ctx, func(now time.Time) error {
		r, err := s.core.Engine.Submit(now, next)
		if err == nil {
			run = s.core.Engine.View(r, steps)
		}
		return err
	})
	return run, true, err
}

// submittedBefore returns the run that has next's key, if any.
func (s *Service) submittedBefore(ctx context.Context, next engine.Submission) (id string, err error) {
	var use core.KeyUse
	if err := s.do(ctx, func(time.Time) error { use = s.core.KeyUse(next.KeyDigest); return nil }); err != nil {
		return "", err
	}
	if use.Run == "" {
		summary, err := s.store.SummaryByKey(ctx, next.KeyDigest)
		if err != nil {
			return "", err
		}
		use = core.ArchivedKeyUse(summary)
	}
	return use.Run, use.Check(next)
}

// Cancel ends a run, or one step of it if step is not empty.
func (s *Service) Cancel(ctx context.Context, id, step, actor string) (runs.Run, error) {
	return s.order(ctx, id, core.Cancel{Step: step, Actor: actor})
}

// Pause lets no further attempt or model call start in a run.
func (s *Service) Pause(ctx context.Context, id, actor, reason string) (runs.Run, error) {
	return s.order(ctx, id, core.Pause{Reason: reason, Actor: actor})
}

// Resume carries a run on.
func (s *Service) Resume(ctx context.Context, id, actor string, raise runs.Limits) (runs.Run, error) {
	return s.order(ctx, id, core.Resume{Raise: raise, Actor: actor})
}

// Tell leaves a message for a step's agent.
func (s *Service) Tell(ctx context.Context, id, step, text, actor string) (runs.Run, error) {
	return s.order(ctx, id, core.Tell{Step: step, Text: text, Actor: actor})
}

func (s *Service) order(ctx context.Context, id string, order core.Order) (run runs.Run, err error) {
	err = s.withRun(ctx, id, func(now time.Time, r *engine.Run) error {
		err := s.core.Order(now, r, order)
		run = s.core.Engine.View(r, false)
		return err
	})
	return run, err
}

// Reply answers, approves or rejects a question.
func (s *Service) Reply(ctx context.Context, reply engine.Reply) error {
	id := runs.QuestionRun(reply.Question)
	if !runs.IsID(id) {
		return engine.NoQuestion(reply.Question)
	}
	return s.withRun(ctx, id, func(now time.Time, r *engine.Run) error { return s.core.Engine.Reply(now, r, reply) })
}
