package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

const floodedPlan = "hooked"

// flood times small runs on a quiet server, and then while senders repeat a badly signed delivery as fast as they can.
func flood(ctx context.Context, r *report) error {
	for _, f := range []senders{{scaled(1000, 50), 10 << 10}, {scaled(1000, 50), 128 << 10}, {scaled(32, 8), 25 * mebibyte}} {
		if err := withFleet(ctx, func(s *site.Site) error { return f.measure(ctx, r, s) }); err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
	}
	return nil
}

// senders each have one delivery under way at all times.
type senders struct{ count, bytes int }

func (f senders) String() string { return fmt.Sprintf("%d senders of %d KiB", f.count, f.bytes>>10) }

func (f senders) measure(ctx context.Context, r *report, s *site.Site) error {
	plan := sleepSource("1ms")
	plan.Name, plan.On = floodedPlan, site.OnDelivery()
	if err := s.Apply(ctx, plan); err != nil {
		return err
	}
	window := time.Duration(scaled(15, 3)) * time.Second
	quiet, err := timeBeside(ctx, s, func(context.Context, *site.Site) error { time.Sleep(window); return nil })
	if err != nil {
		return err
	}
	var flooded []time.Duration
	var refused int
	took, cores, err := proc.Cores(func() (err error) {
		flooded, err = timeBeside(ctx, s, func(ctx context.Context, s *site.Site) (err error) {
			refused, err = f.send(ctx, s, window)
			return err
		})
		return err
	}, s.Orchestrator)
	if err != nil {
		return err
	}
	r.checkRatio("median run beside "+f.String(), load.Median(flooded), load.Median(quiet), 1.5)
	r.note("the slowest run", "%s against %s", duration(slices.Max(flooded)), duration(slices.Max(quiet)))
	r.note("the server meanwhile", "%.0f refusals/s; %.0f%% of a core", rate(refused, took), 100*cores[0])
	return checkPeak(r, "peak RSS", s.Orchestrator)
}

// send floods for that long and counts the refusals. Halfway, a good delivery must start a run.
func (f senders) send(ctx context.Context, s *site.Site, window time.Duration) (int, error) {
	body, wrong := make([]byte, f.bytes), s.Sign(nil)
	flooding, stop := context.WithTimeout(ctx, window)
	defer stop()
	var refused atomic.Int64
	err := load.Each(ctx, f.count+1, f.count+1, func(ctx context.Context, i int) error {
		if i == f.count {
			time.Sleep(window / 2)
			return deliverGood(ctx, s)
		}
		for flooding.Err() == nil {
			// The server may cut off a sender, so an error is no fault.
			switch status, _ := s.Deliver(flooding, floodedPlan, body, wrong); status {
			case 0:
			case http.StatusUnauthorized, http.StatusServiceUnavailable:
				refused.Add(1)
			default:
				return fmt.Errorf("a bad delivery got status %d", status)
			}
		}
		return nil
	})
	if err == nil && refused.Load() == 0 {
		err = fmt.Errorf("no bad delivery was answered in %s", window)
	}
	return int(refused.Load()), err
}

func deliverGood(ctx context.Context, s *site.Site) error {
	body := []byte(`{"action": "opened"}`)
	status, err := s.Deliver(ctx, floodedPlan, body, s.Sign(body))
	if err == nil && status != http.StatusAccepted {
		err = fmt.Errorf("a good delivery got status %d", status)
	}
	return err
}
