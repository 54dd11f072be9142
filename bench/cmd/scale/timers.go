package main

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // the machine may have no zones

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

// scrapeEvery is how often /metrics is read meanwhile, as a monitor would.
const scrapeEvery = 15 * time.Second

// timers takes all its figures from one server, which has a stored plan for each schedule.
func timers(ctx context.Context, r *report) error {
	schedules := *size / 10
	return withServer(ctx, func(s *site.Site) error {
		applying, err := applyAll(ctx, s, "daily", schedules, daily)
		if err != nil {
			return err
		}
		r.note(fmt.Sprint(schedules, " scheduled plans stored"), "%.0f plans/s: %s", rate(schedules, applying), duration(applying))
		_, submitting, err := submitAll(ctx, s, sleepPlan("24h"), *size)
		if err != nil {
			return err
		}
		r.note(fmt.Sprint(*size, " sleeping runs submitted"), "%.0f runs/s: %s", rate(*size, submitting), duration(submitting))
		for _, phase := range []func() error{
			func() error { return s.AwaitMetric(ctx, "rostrum_schedules", schedules) },
			func() error { return s.AwaitMetric(ctx, "rostrum_runs_live", *size) },
			func() error { return checkLongIdle(ctx, r, s) },
			func() error { return checkLateness(ctx, r, s) },
			func() error { return sleepsAtOnce(ctx, r, s, schedules, submitting/10) },
			func() error { return instantsAtOnce(ctx, r, s, schedules, applying) },
			func() error { return checkPeak(r, "peak RSS after all that", s.Orchestrator) },
			func() error { return s.AwaitMetric(ctx, "rostrum_runs_live", *size) },
			func() error { return checkRestart(ctx, r, s, "runs asleep", "rostrum_runs_live") },
			func() error { return s.AwaitMetric(ctx, "rostrum_schedules", schedules) },
		} {
			if err := phase(); err != nil {
				return err
			}
		}
		return nil
	})
}

func sleepSource(value string) site.Source {
	return site.Source{Steps: []site.Step{{ID: "nap", Sleep: value}}, Output: "${{ steps.nap.status }}"}
}

func sleepPlan(value string) site.Plan { return sleepSource(value).Gives(nil, "succeeded") }

func sleepUntil(due time.Time) site.Plan { return sleepPlan(due.UTC().Format(time.RFC3339Nano)) }

// schedule is the entry of the i'th of some plans.
type schedule func(i int) (map[string]any, error)

// daily spreads them over zones, and over the hours in which the benchmark won't be running.
func daily(i int) (map[string]any, error) {
	zones := [...]string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"}
	zone, err := time.LoadLocation(zones[i%len(zones)])
	if err != nil {
		return nil, err
	}
	at := time.Now().Add(3*time.Hour + time.Duration(i%(18*60))*time.Minute).In(zone)
	return map[string]any{"cron": fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour()), "zone": zone.String()}, nil
}

func planName(prefix string, i int) string { return fmt.Sprint(prefix, "-", i) }

// applyAll stores n plans, whose runs end as soon as they can.
func applyAll(ctx context.Context, s *site.Site, prefix string, n int, when schedule) (time.Duration, error) {
	return load.Time(func() error {
		return load.Each(ctx, n, submitters, func(ctx context.Context, i int) error {
			entry, err := when(i)
			if err != nil {
				return err
			}
			plan := sleepSource("1ms")
			plan.Name, plan.On = planName(prefix, i), map[string]any{"schedule": entry}
			return s.Apply(ctx, plan)
		})
	})
}

// checkLongIdle outlasts the two minutes after which Go collects garbage, even if there is none.
func checkLongIdle(ctx context.Context, r *report, s *site.Site) error {
	const collections = "go_gc_duration_seconds_count"
	time.Sleep(time.Duration(scaled(10, 1)) * time.Second) // lets the work of submitting die down
	before, err := s.Metric(ctx, collections)
	if err != nil {
		return err
	}
	after, total := before, 0.0
	stretches := make([]float64, scaled(9, 1))
	for i := range stretches {
		_, cores, err := proc.Cores(func() (err error) {
			time.Sleep(scrapeEvery)
			after, err = s.Metric(ctx, collections)
			return err
		}, s.Orchestrator)
		if err != nil {
			return err
		}
		stretches[i], total = cores[0], total+cores[0]
	}
	r.checkIdle(time.Duration(len(stretches))*scrapeEvery, total/float64(len(stretches)))
	r.note("of which the median "+scrapeEvery.String(), "%.1f%% of a core; collections in all: %d", 100*load.Median(stretches), after-before)
	return checkPeak(r, "peak RSS", s.Orchestrator)
}
