package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Submit returns once the run is on disk, with its steps if those are asked for. If its key was used
// before with the same plan and inputs, it returns that run, and created is false. The caller
// sets next's request, Parsed and Actor, and may set its ID.
func (s *Service) Submit(ctx context.Context, next engine.Submission, steps bool) (run runs.Run, created bool, err error) {
	if err := s.Err(); err != nil {
		return run, false, err
	}
	if err := next.Bind(nil); err != nil {
		return run, false, err
	}
	next.ID = cmp.Or(next.ID, runs.NewID())
	if next.Key != "" {
		next.KeyDigest = keyDigest(next.Reusable.Run, next.Key)
		// Held until the new run is in memory, so that no other can take the key meanwhile.
		defer s.submitKeyLocks.lock(next.KeyDigest)()
		earlier, err := s.summaryByKey(ctx, next.KeyDigest)
		if err == nil && earlier != nil {
			err = core.CheckRepeat(earlier, next)
		}
		if err != nil {
			return run, false, err
		}
		if earlier != nil {
			run, err = s.Run(ctx, earlier.Run, steps)
			return run, false, err
		}
	}
	run, err = s.start(ctx, next, steps)
	return run, true, err
}

// keyDigest stands for a submit key. The retries of each run have keys of their own.
func keyDigest(retryOf, key string) string { return ledger.Digest([]byte(retryOf + key)) }

// start takes a submission that is bound, has an ID, and is no repeat.
func (s *Service) start(ctx context.Context, next engine.Submission, steps bool) (run runs.Run, err error) {
	if err := s.room(len(next.Stored) + len(next.Bound)); err != nil {
		return run, err
	}
	if err := s.storeFirstBlobs(ctx, next); err != nil {
		return run, errors.Join(err, s.eraseFirstBlobs(next.ID))
	}
	next.Parsed = next.Parsed.Shared(next.Stored)
	start := func(now time.Time) (*engine.Run, error) { return s.core.Engine.Submit(now, next) }
	if next.Large() {
		var draft *engine.Draft
		if err := s.doNow(func(now time.Time) { draft = s.core.Engine.Draft(now, next) }); err != nil {
			return run, err
		}
		draft.Write()
		start = func(now time.Time) (*engine.Run, error) { return s.core.Engine.Start(now, draft) }
	}
	err = s.try(ctx, func(now time.Time) error {
		r, err := s.core.Start(now, next.Trigger, start)
		if err == nil {
			run = s.core.Engine.View(r, steps)
		}
		return err
	})
	if errors.Is(err, engine.ErrUnknown) { // its stored plan was removed or disabled meanwhile
		err = errors.Join(err, s.eraseFirstBlobs(next.ID))
	}
	return run, err
}

// eraseFirstBlobs is for a run that never began. No prune would find them, and a repeat under the same id must not take them to be there.
func (s *Service) eraseFirstBlobs(run string) error {
	defer s.blobs.forget(map[string]bool{run: true})
	return s.cfg.Storage.Blobs.Erase(s.ctx, run)
}

// summaryByKey finds the run that has a key, live or archived, if any has.
func (s *Service) summaryByKey(ctx context.Context, digest string) (found *store.Summary, err error) {
	err = s.do(ctx, func(time.Time) { found = s.core.SummaryByKey(digest) })
	if err == nil && found == nil {
		return s.store.SummaryByKey(ctx, digest)
	}
	return found, err
}

// Retry submits a run that reuses what it can of one that has ended. sub's plan
// defaults to the old run's, and its inputs are laid over the old run's.
func (s *Service) Retry(ctx context.Context, old, from string, sub engine.Submission, steps bool) (run runs.Run, created bool, err error) {
	if err := s.gatherReusable(ctx, old, from, &sub); err != nil {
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

// gatherReusable evaluates every row of the old run, so it works without the lock, on a copy of its own.
func (s *Service) gatherReusable(ctx context.Context, old, from string, sub *engine.Submission) error {
	err := s.withLive(ctx, old, func(_ time.Time, r *engine.Run) error { return r.MayRetry() })
	if errors.Is(err, errArchived) {
		_, err = s.summary(ctx, old)
	}
	if err != nil {
		return err
	}
	r, err := core.ReplayArchived(old, s.read(ctx, old, 0), s.blobs)
	if err != nil {
		return err
	}
	sub.Parsed = cmp.Or(sub.Parsed, r.Plan())
	sub.Reusable, err = r.Reusable(ctx.Err, sub.Parsed, sub.Snapshot, from)
	return err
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

// Order gives a run an order, and describes the run as that leaves it.
func (s *Service) Order(ctx context.Context, id string, order core.Order) (run runs.Run, err error) {
	err = s.command(ctx, id, func(now time.Time, r *engine.Run) error {
		err := s.core.Order(now, r, order)
		run = s.core.Engine.View(r, false)
		return err
	})
	return run, err
}

// command is withRun for what a person asks, which it repeats, once a commit, while a wide fan is being stopped.
func (s *Service) command(ctx context.Context, id string, f func(now time.Time, r *engine.Run) error) error {
	for {
		if err := s.withRun(ctx, id, f); !errors.Is(err, engine.ErrStopping) {
			return err
		}
	}
}

// Reply answers, approves or rejects a question.
func (s *Service) Reply(ctx context.Context, reply engine.Reply) error {
	id := runs.QuestionRun(reply.Question)
	if !runs.IsID(id) {
		return engine.NoQuestion(reply.Question)
	}
	var schema *plan.Schema
	var open bool
	_ = s.doNow(func(time.Time) { schema, open = s.core.Engine.AnswerSchema(reply.Question) })
	if open {
		reply.Read(schema)
	}
	return s.command(ctx, id, func(now time.Time, r *engine.Run) error { return s.core.Engine.Reply(now, r, reply) })
}
