package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// StartPlan is Submit for the present revision of a stored plan, enabled or not.
// A repeat gets its run even if that revision would read it otherwise, or the plan is gone.
func (s *Service) StartPlan(ctx context.Context, name string, start runs.Start, actor string, steps bool) (run runs.Run, created bool, err error) {
	run, created, err = s.startRevision(ctx, name, start, actor, steps)
	refused := errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrInvalid) || errors.Is(err, engine.ErrUnknown)
	if !refused || start.Key == "" {
		return run, created, err
	}
	switch earlier, failure := s.startedBefore(ctx, name, start); {
	case failure != nil:
		err = failure
	case earlier != "":
		run, err = s.Run(ctx, earlier, steps)
	}
	return run, false, err
}

func (s *Service) startRevision(ctx context.Context, name string, start runs.Start, actor string, steps bool) (run runs.Run, created bool, err error) {
	var revision *system.Revision
	if err := s.withPlan(ctx, name, func(_ time.Time, p *system.Plan) { revision = p.Revision }); err != nil {
		return run, false, err
	}
	next, err := revision.Submission(s.blobs, ledger.ByHand)
	if err == nil {
		err = readStart(&next, start)
	}
	if err != nil {
		return run, false, err
	}
	next.Actor = actor
	return s.Submit(ctx, next, steps)
}

// startedBefore returns the id of the run that has start's key, if start asks for that run when it is read
// by the run's own plan. That may cost a replay, which is why the present revision is tried first.
func (s *Service) startedBefore(ctx context.Context, name string, start runs.Start) (id string, err error) {
	digest := keyDigest("", start.Key)
	unlock := s.submitKeyLocks.lock(digest) // the first try may still be storing its blobs
	earlier, err := s.summaryByKey(ctx, digest)
	unlock()
	if err != nil || earlier == nil {
		return "", err
	}
	again := engine.Submission{Trigger: &ledger.Trigger{Plan: name}}
	again.Parsed, err = s.Plan(ctx, earlier.Run)
	if err == nil && readStart(&again, start) == nil && again.Bind(nil) == nil && core.CheckRepeat(earlier, again) == nil {
		id = earlier.Run
	}
	return id, err
}

// readStart gives next what start asks for. Texts are read by the schemas of next's plan.
func readStart(next *engine.Submission, start runs.Start) error {
	next.Inputs, next.Key, next.Labels, next.Priority = runs.Inputs{}, start.Key, start.Labels, start.Priority
	maps.Copy(next.Inputs, start.Inputs)
	for _, name := range slices.Sorted(maps.Keys(start.Texts)) {
		if _, twice := next.Inputs[name]; twice {
			return engine.Refuse(engine.ErrInvalid, "input %.80q is given twice", name)
		}
		value, err := next.Parsed.ParseInput(name, start.Texts[name])
		if err != nil {
			return engine.Refuse(engine.ErrInvalid, "%v", err)
		}
		next.Inputs[name] = value
	}
	return nil
}
