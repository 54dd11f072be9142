package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Run describes a run, all in memory.
func (s *Service) Run(ctx context.Context, id string, steps bool) (runs.Run, error) {
	d, err := s.Describe(ctx, id, steps)
	if err == nil {
		d.Run.Output, err = s.load(ctx, d.Output)
	}
	if err == nil && d.Steps != nil {
		d.Run.Steps = []runs.Step{}
		err = d.Steps.Each(ctx, func(step *runs.Step) error { d.Run.Steps = append(d.Run.Steps, *step); return nil })
	}
	return d.Run, err
}

func outline(s *store.Summary) runs.Run {
	return runs.Run{
		ID: s.Run, Name: s.Name, Status: runs.Status(s.Status), Error: s.Error,
		Created: s.Created.UTC(), Ended: s.Ended.UTC(), Usage: s.Usage, Parent: engine.ParentOf(s.Parent), RetryOf: s.RetryOf,
		Title: cmp.Or(s.Title, s.Name), Labels: engine.Labels(s.Labels), Priority: s.Priority, Trigger: s.Trigger,
	}
}

// AwaitEnd returns when a run has ended or is unknown, or ctx or the term has ended.
func (s *Service) AwaitEnd(ctx context.Context, id string) {
	var ended <-chan struct{}
	_ = s.doNow(func(time.Time) { ended = s.watch(s.ends, id) })
	if ended != nil {
		select {
		case <-ended:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
}

// watch returns nil for a run about which nothing more will be decided.
func (s *Service) watch(w watchers, id string) <-chan struct{} {
	if r := s.core.Engine.Run(id); r == nil || r.Broken() != nil || r.Outline().Status.Ended() {
		return nil
	}
	return w.watch(id)
}

// Busy reports whether an attempt is running in a run or any descendant.
func (s *Service) Busy(ctx context.Context, id string) (busy bool) {
	_ = s.withLive(ctx, id, func(_ time.Time, r *engine.Run) error { busy = s.core.Engine.Busy(r); return nil })
	return busy
}

// Plan returns a run's plan.
func (s *Service) Plan(ctx context.Context, id string) (p *plan.Plan, err error) {
	err = s.withRun(ctx, id, func(_ time.Time, r *engine.Run) error {
		p = r.Plan()
		if p == nil {
			return errors.New(r.Outline().Error)
		}
		return nil
	})
	return p, err
}

// ReadStep returns what a method such as engine.Run.Output says of a step.
func ReadStep[T any](ctx context.Context, s *Service, id, step string, read func(*engine.Run, string) (T, error)) (v T, err error) {
	err = s.withRun(ctx, id, func(_ time.Time, r *engine.Run) (err error) {
		v, err = read(r, step)
		return err
	})
	return v, err
}

// Executors lists the fleet.
func (s *Service) Executors() (executors []runs.Executor, err error) {
	err = s.doNow(func(time.Time) { executors = s.core.Engine.Scheduler().Executors() })
	for _, e := range executors {
		for i, queue := range e.Roles {
			e.Roles[i] = engine.RoleOf(queue)
		}
	}
	return executors, err
}

// Ready counts the tasks that could start now, for every role that is waited for,
// or has been served during this term.
func (s *Service) Ready() (ready map[string]int, err error) {
	err = s.doNow(func(time.Time) {
		ready = s.core.Engine.Scheduler().Backlog()
		for role := range s.queues.Range {
			ready[role.(string)] += 0
		}
	})
	return ready, err
}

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
	r, err := s.replay(ctx, id)
	if err != nil {
		return err
	}
	return s.try(ctx, func(now time.Time) error { return f(now, r) })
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
