package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

// writer keeps more and more chains in flight, with a slot for each. Where throughput stops
// rising, the cores say whether the orchestrator ran out or the machine did.
func writer(ctx context.Context, r *report) error {
	const length, most = 10, 1024
	plan, window := chainPlan(length), time.Duration(scaled(5, 1))*time.Second
	return withServer(ctx, func(s *site.Site) error {
		if err := s.StartExecutors(ctx, 2, "echo", most/2); err != nil {
			return err
		}
		for width := 1; width <= scaled(most, 64) && width <= most; width *= 4 {
			var runs atomic.Int64
			end := time.Now().Add(window)
			keepBusy := func(ctx context.Context, _ int) error {
				for ; time.Now().Before(end); runs.Add(1) {
					if err := s.Run(ctx, plan); err != nil {
						return err
					}
				}
				return nil
			}
			took, cores, err := proc.Cores(func() error { return load.Each(ctx, width, width, keepBusy) },
				s.Orchestrator, s.Executors[0], s.Executors[1])
			if err != nil {
				return err
			}
			r.note(fmt.Sprintf("chains of %d, %d at once", length, width), "%.0f steps/s; cores: orchestrator %.2f, executors %.2f",
				rate(int(runs.Load())*length, took), cores[0], cores[1]+cores[2])
		}
		return nil
	})
}
