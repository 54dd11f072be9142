package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
	"example.com/rostrum/executor"
)

// connections runs its executors in this process, since a thousand processes would
// measure the machine's memory. Each has one slot and a connection of its own.
func connections(ctx context.Context, r *report) error {
	const stepsEach, stepTime = 5, time.Second
	n := scaled(1000, 10)
	steps := n * stepsEach
	plan := site.Echo(load.Shape{steps}, load.Payload)
	return withServer(ctx, func(s *site.Site) error {
		ctx, cancel := context.WithCancel(ctx)
		fleet, ctx := errgroup.WithContext(ctx)
		attempts := make([]atomic.Int64, n)
		start := time.Now()
		for i := range n {
			fleet.Go(func() error { return runExecutor(ctx, s, i, func() { attempts[i].Add(1); time.Sleep(stepTime) }) })
		}
		fleet.Go(func() error {
			defer cancel()
			if err := s.AwaitMetric(ctx, "rostrum_executors", n); err != nil {
				return err
			}
			r.note(fmt.Sprint(n, " executors registered in"), "%s", duration(time.Since(start)))
			took, cores, err := proc.Cores(func() error { return s.Run(ctx, plan) }, s.Orchestrator)
			if err != nil {
				return err
			}
			r.note(fmt.Sprintf("%d steps of %s", steps, stepTime), "%s, where %s is ideal", duration(took), stepsEach*stepTime)
			usage, err := s.Orchestrator.Usage()
			if err == nil {
				r.note("orchestrator", "%.2f cores, peak RSS %s", cores[0], mebibytes(usage.PeakRSS))
			}
			return err
		})
		if err := fleet.Wait(); err != nil {
			return err
		}
		var worked, total int
		for i := range attempts {
			count := int(attempts[i].Load())
			worked, total = worked+min(count, 1), total+count
		}
		r.check("executors that did work", fmt.Sprint(worked), fmt.Sprint(n), worked == n)
		r.check("attempts", fmt.Sprint(total), fmt.Sprint(steps), total == steps)
		return nil
	})
}

// newExecutor makes one of a single slot, in this process.
func newExecutor(s *site.Site, name string) (*executor.Executor, error) {
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return executor.New(executor.Config{Name: name, Slots: 1, Drain: -1, DataDir: s.Data, Logger: warnings})
}

func runExecutor(ctx context.Context, s *site.Site, i int, work func()) error {
	ex, err := newExecutor(s, fmt.Sprint("e", i))
	if err != nil {
		return err
	}
	executor.Handle(ex, "echo", func(_ context.Context, t *executor.Task[string]) (string, error) {
		work()
		return t.Input, nil
	})
	return ex.Run(ctx)
}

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
