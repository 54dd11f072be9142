package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SetBudget makes a budget or replaces the one of its name, and returns how its period stands.
func (s *Service) SetBudget(ctx context.Context, b ledger.PeriodBudget, actor string) (set runs.Budget, err error) {
	err = s.try(ctx, func(now time.Time) error {
		if err := s.core.SetBudget(now, b, actor); err != nil {
			return err
		}
		set = *s.budget(now, b.Name)
		return nil
	})
	return set, err
}

// budget needs the lock. It is nil if none has the name.
func (s *Service) budget(now time.Time, name string) *runs.Budget {
	for _, b := range s.core.Budgets(now) {
		if b.Name == name {
			return &b
		}
	}
	return nil
}

// RemoveBudget ends a budget. The calls that wait at it go on.
func (s *Service) RemoveBudget(ctx context.Context, name, actor string) error {
	return s.try(ctx, func(now time.Time) error { return s.core.RemoveBudget(now, name, actor) })
}

// Budgets lists the budgets, in order of name.
func (s *Service) Budgets(ctx context.Context) ([]runs.Budget, error) {
	budgets := []runs.Budget{}
	err := s.do(ctx, func(now time.Time) { budgets = append(budgets, s.core.Budgets(now)...) })
	return budgets, err
}

// budgetGauges has a series for each unit in which a budget has a cap, so that one can be divided by another.
func budgetGauges(r *prometheus.Registry, budgets []runs.Budget) {
	caps := telemetry.Gauge(r, "rostrum_budget_cap", "What a budget allows in each period.", "budget", "unit")
	spent := telemetry.Gauge(r, "rostrum_budget_spent", "What a budget's runs have spent in its current period.", "budget", "unit")
	reserved := telemetry.Gauge(r, "rostrum_budget_reserved", "What is set aside under a budget for calls that are under way.", "budget", "unit")
	waiting := telemetry.Gauge(r, "rostrum_budget_tasks_waiting", "Tasks whose calls don't fit in what is left of a budget.", "budget")
	for _, b := range budgets {
		set := func(unit string, most, used, held float64) {
			if most > 0 {
				caps.WithLabelValues(b.Name, unit).Set(most)
				spent.WithLabelValues(b.Name, unit).Set(used)
				reserved.WithLabelValues(b.Name, unit).Set(held)
			}
		}
		set("usd", b.USD, b.Spent.USD, b.Reserved.USD)
		set("tokens", float64(b.Tokens), float64(b.Spent.Tokens), float64(b.Reserved.Tokens))
		waiting.WithLabelValues(b.Name).Set(float64(b.Waiting))
	}
}
