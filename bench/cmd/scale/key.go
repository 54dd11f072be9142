package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
)

// drainTimes are what one run takes of a queue's draining.
type drainTimes struct{ whole, firstTenth, lastTenth time.Duration }

// key compares a queue with one a tenth as long, and its start with its end. A cost that
// grows with the runs still queued slows the start, and one that grows with those done, the end.
func key(ctx context.Context, r *report) error {
	n := scaled(10_000, 200)
	small, err := drain(ctx, r, n/10)
	if err != nil {
		return err
	}
	large, err := drain(ctx, r, n)
	if err != nil {
		return err
	}
	r.checkRatio("time for each run", large.whole, small.whole, 1.5)
	r.checkRatio("the first tenth against the last", large.firstTenth, large.lastTenth, 1.5)
	r.checkRatio("the last tenth against the first", large.lastTenth, large.firstTenth, 1.5)
	return nil
}

func drain(ctx context.Context, r *report, n int) (times drainTimes, err error) {
	plan := site.Source{
		Concurrency: map[string]any{"key": "deploy"},
		Steps:       []site.Step{{ID: "work", Role: "echo", Input: load.Payload}},
		Output:      "${{ steps.work.output }}",
	}.Gives(nil, load.Payload)
	err = withServer(ctx, func(s *site.Site) error {
		// With no executor yet, the first run keeps the key until all the others are queued.
		ids, _, err := submitAll(ctx, s, plan, n)
		if err != nil {
			return err
		}
		if err := s.AwaitMetric(ctx, `rostrum_runs_live{status="queued"}`, n-1); err != nil {
			return err
		}
		last, err := s.Submit(ctx, plan)
		if err != nil {
			return err
		}
		if err := s.StartExecutors(ctx, 1, "echo", 16); err != nil {
			return err
		}
		if err := s.Wait(ctx, last, plan); err != nil {
			return err
		}
		ends, err := endsOf(ctx, s, plan, append(ids, last))
		if err != nil {
			return err
		}
		each := func(from, to int) time.Duration { return ends[to].Sub(ends[from]) / time.Duration(to-from) }
		times = drainTimes{each(0, n), each(0, n/10), each(n-n/10, n)}
		took := ends[n].Sub(ends[0])
		r.note(fmt.Sprint(n, " runs queued behind a holder"), "%.0f runs/s: %s", rate(n, took), duration(took))
		return nil
	})
	return times, err
}

// endsOf checks how each run ended, and returns when they did by their ledgers, in order.
func endsOf(ctx context.Context, s *site.Site, plan site.Plan, ids []string) ([]time.Time, error) {
	ends := make([]time.Time, len(ids))
	err := load.Each(ctx, len(ids), submitters, func(ctx context.Context, i int) (err error) {
		ends[i], err = s.Ended(ctx, ids[i], plan)
		return err
	})
	slices.SortFunc(ends, time.Time.Compare)
	return ends, err
}
