package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
)

// watchers compares the orchestrator's peak memory over one large run, with ten watchers and with none.
// A peak depends on when the collector runs, so each is a median of three.
func watchers(ctx context.Context, r *report) error {
	const crowd, limit = 10, 1.25
	peaks := map[int][]int64{}
	for range 3 {
		for _, n := range []int{0, crowd} {
			peak, err := peakUnder(ctx, n)
			if err != nil {
				return err
			}
			peaks[n] = append(peaks[n], peak)
		}
	}
	watched, alone := load.Median(peaks[crowd]), load.Median(peaks[0])
	ratio := float64(watched) / float64(alone)
	measured := fmt.Sprintf("%.2f times: %s against %s", ratio, mebibytes(watched), mebibytes(alone))
	r.check(fmt.Sprintf("peak RSS, %d watchers of %d steps", crowd, *size), measured, fmt.Sprintf("under %g times", limit), ratio < limit)
	return nil
}

// peakUnder has n watchers follow a run while it works, and n more read it from its start once it has ended.
func peakUnder(ctx context.Context, n int) (peak int64, err error) {
	plan := forEachPlan(*size)
	err = withFleet(ctx, func(s *site.Site) error {
		id, err := s.Submit(ctx, plan)
		if err != nil {
			return err
		}
		counts := make([]int, 2*n)
		watch := func(counts []int) error {
			return load.Each(ctx, n, n, func(ctx context.Context, i int) (err error) {
				counts[i], err = s.Watch(ctx, id)
				return err
			})
		}
		var live errgroup.Group
		live.Go(func() error { return watch(counts[:n]) })
		live.Go(func() error { return s.Wait(ctx, id, plan) })
		if err := live.Wait(); err != nil {
			return err
		}
		if err := watch(counts[n:]); err != nil {
			return err
		}
		if n > 0 && (slices.Min(counts) != slices.Max(counts) || counts[0] < 3**size) {
			return fmt.Errorf("the watchers should each have seen all events, but counted %v", counts)
		}
		usage, err := s.Orchestrator.Usage()
		peak = usage.PeakRSS
		return err
	})
	return peak, err
}
