package service

import (
	"context"
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SetBudget makes a budget or replaces the one of its name, and returns how its period stands.
func (s *Service) SetBudget(ctx context.Context, b ledger.PeriodBudget, actor string) (set runs.Budget, err error) {
	err = s.try(ctx, func(now time.Time) error {
		if err := s.core.SetBudget(now, b, actor); err != nil {
			return err
		}
		all := s.core.Budgets(now)
		set = all[slices.IndexFunc(all, func(each runs.Budget) bool { return each.Name == b.Name })]
		return nil
	})
	return set, err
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
