package service

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/hook"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// ApplyPlan stores a plan under its name, with the source that it was parsed from.
func (s *Service) ApplyPlan(ctx context.Context, p *plan.Plan, source []byte, actor string) (runs.StoredPlan, error) {
	if w := p.On.Webhook; w != nil {
		if err := hook.CheckSecret(string(w.Verify), w.SecretEnv); err != nil {
			return runs.StoredPlan{}, engine.Refuse(engine.ErrInvalid, "%v", err)
		}
	}
	next, err := system.Prepare(time.Now(), p, source)
	if err == nil {
		err = s.storePlanBlobs(ctx, next)
	}
	if err != nil {
		return runs.StoredPlan{}, err
	}
	return s.changePlan(ctx, p.Name, func(now time.Time) error { return s.core.ApplyPlan(now, next, actor) })
}

// storePlanBlobs spares the commit that all runs share the wait for them. It stores none that no revision will name.
func (s *Service) storePlanBlobs(ctx context.Context, next *system.Prepared) error {
	var changes bool
	err := s.try(ctx, func(time.Time) (err error) {
		changes, err = s.core.System.CheckApply(next)
		return err
	})
	if err != nil || !changes {
		return err
	}
	for v, data := range next.Blobs() {
		if err := s.room(len(data)); err != nil {
			return err
		}
		if err := s.blobs.store(ctx, ledger.System, v, data); err != nil {
			return err
		}
	}
	return nil
}

// EnablePlan starts or stops a stored plan's triggers.
func (s *Service) EnablePlan(ctx context.Context, name string, enabled bool, actor string) (runs.StoredPlan, error) {
	return s.changePlan(ctx, name, func(now time.Time) error { return s.core.EnablePlan(now, name, enabled, actor) })
}

// RemovePlan forgets a stored plan.
func (s *Service) RemovePlan(ctx context.Context, name, actor string) error {
	_, err := s.changePlan(ctx, name, func(now time.Time) error { return s.core.RemovePlan(now, name, actor) })
	return err
}

// changePlan describes a plan as a change leaves it.
func (s *Service) changePlan(ctx context.Context, name string, change func(now time.Time) error) (stored runs.StoredPlan, err error) {
	err = s.try(ctx, func(now time.Time) error {
		err := change(now)
		s.noteHook(name)
		if p := s.core.System.Plan(name); p != nil {
			stored = p.View(now, false)
		}
		return err
	})
	return stored, err
}

// PlanQuery picks stored plans.
type PlanQuery struct {
	// Search is a part of their names, in any letter case, and After a name that theirs must follow.
	Search, After string
	Limit         int
	// Triggers asks for those and their firings too.
	Triggers bool
}

// StoredPlans lists plans in order of name. It takes them from the core a share at a time.
func (s *Service) StoredPlans(ctx context.Context, q PlanQuery) ([]runs.StoredPlan, error) {
	const share = 2000 // of plans and schedules
	found, search := []runs.StoredPlan{}, strings.ToLower(q.Search)
	for more := true; more; {
		err := s.doNow(func(now time.Time) {
			used := 0
			for p := range s.core.System.Plans(q.After) {
				if used >= share || len(found) >= q.Limit {
					break
				}
				q.After, used = p.Revision.Name, used+1
				if strings.Contains(strings.ToLower(q.After), search) {
					found, used = append(found, p.View(now, q.Triggers)), used+len(p.Schedules)
				}
			}
			more = used >= share
		})
		if err != nil {
			return nil, err
		}
	}
	return found, s.do(ctx, func(time.Time) {})
}

// StoredPlan describes a plan with its triggers and, if whole, its source and the schemas of its inputs.
func (s *Service) StoredPlan(ctx context.Context, name string, whole bool) (stored runs.StoredPlan, err error) {
	var revision *system.Revision
	err = s.withPlan(ctx, name, func(now time.Time, p *system.Plan) { stored, revision = p.View(now, true), p.Revision })
	if err != nil || !whole {
		return stored, err
	}
	loaded, err := revision.Load(s.blobs)
	if err != nil {
		return stored, err
	}
	// Deliveries that can't be verified are not recorded, so nothing else here would tell of that.
	if h := revision.Webhook; h != nil && s.core.FiresTriggers() {
		if err := hook.CheckSecret(h.Verify, h.SecretEnv); err != nil {
			stored.Triggers[len(stored.Triggers)-1].Text += ", which refuses every delivery: " + err.Error()
		}
	}
	stored.Inputs = map[string]json.RawMessage{}
	for name, schema := range loaded.Plan.Inputs {
		stored.Inputs[name] = schema.JSON()
	}
	var source strings.Builder
	err = s.copyBlob(ctx, &source, ledger.System, revision.Source.SHA256)
	stored.Source = source.String()
	return stored, err
}

func (s *Service) withPlan(ctx context.Context, name string, f func(now time.Time, p *system.Plan)) error {
	return s.try(ctx, func(now time.Time) error {
		p, err := s.core.System.FindPlan(name)
		if err == nil {
			f(now, p)
		}
		return err
	})
}

// fire makes a run of a schedule's instant. The core bounds how many are under way, so
// they wait for no job slot, where a costly expression of some run could make them late.
func (s *Service) fire(f *core.Firing) {
	f.Do()
	_ = s.doNow(func(now time.Time) { s.core.Fire(now, f) })
}

// observeFirings counts and logs what triggers have done.
func (s *Service) observeFirings(b *system.Batch) {
	for fired, count := range b.Fired {
		s.cfg.metrics.firings.WithLabelValues(string(fired.Kind), string(fired.Outcome)).Add(float64(count))
	}
	for _, r := range b.Refusals {
		s.cfg.Log.Warn("a trigger could start no run", "plan", r.Plan, "reason", r.Reason)
	}
}
