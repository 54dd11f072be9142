package main

import (
	"context"
	"fmt"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
)

// executors gives each slot the same number of steps at every size of fleet, so that ideally all take as long.
func executors(ctx context.Context, r *report) error {
	const slots = 16
	return withServer(ctx, func(s *site.Site) error {
		var alone float64
		for _, n := range []int{1, 2, 4, 8} {
			if err := s.StartExecutors(ctx, n-len(s.Executors), "echo", slots); err != nil {
				return err
			}
			steps := n * slots * scaled(50, 10)
			plan := site.Echo(load.Shape{steps}, map[string]string{"sleep": "100ms"})
			took, err := load.Time(func() error { return s.Run(ctx, plan) })
			if err != nil {
				return err
			}
			figure, got := fmt.Sprintf("100 ms steps on %d × %d slots", n, slots), rate(steps, took)
			if n == 1 {
				alone = got
				r.note(figure, "%.0f steps/s", got)
				continue
			}
			share := got / (alone * float64(n))
			r.check(figure, fmt.Sprintf("%.0f steps/s, %.1f%% of linear", got, 100*share), "at least 90%", share >= 0.9)
		}
		return nil
	})
}
