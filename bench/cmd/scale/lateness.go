package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
	"example.com/rostrum/ledger"
)

// A timer's lateness is from its due time until this program has been told, over HTTP, of what it led to: the end of a
// sleep's run, or the trigger.fired that shares a commit with an instant's run. Nothing is told before it is synced.

const (
	// sleepEvery makes enough runs in a minute for the journal to be trimmed meanwhile.
	sleepEvery = 4 * time.Millisecond
	// These schedules have 40 instants a second between them. Past 50, the stream of events would hold some back.
	probes, probePeriod = 100, 2450 * time.Millisecond
)

func checkLateness(ctx context.Context, r *report, s *site.Site) error {
	window := time.Duration(scaled(60, 5)) * time.Second
	period := func(i int) time.Duration { return probePeriod + time.Duration(i)*time.Millisecond }
	_, err := applyAll(ctx, s, "probe", probes, func(i int) (map[string]any, error) {
		return map[string]any{"every": period(i).String(), "overlap": "allow"}, nil
	})
	if err != nil {
		return err
	}
	from := time.Now().Add(3 * time.Second).Truncate(time.Millisecond) // by when the stream has caught up
	to := from.Add(window)
	want := 0
	for i := range probes {
		ms := period(i).Milliseconds()
		want += int(to.UnixMilli()/ms - from.UnixMilli()/ms)
	}
	var sleeps, instants []time.Duration
	group, both := errgroup.WithContext(ctx)
	group.Go(func() (err error) { sleeps, err = lateSleeps(both, s, from, int(window/sleepEvery)); return err })
	group.Go(func() (err error) { instants, err = lateInstants(both, s, "probe", from, to, want); return err })
	group.Go(func() error {
		return load.Each(both, int(window/scrapeEvery), 1, func(ctx context.Context, _ int) error {
			time.Sleep(scrapeEvery)
			_, err := s.Metric(ctx, "rostrum_runs_live")
			return err
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.checkLate("sleeps", sleeps)
	r.checkLate("instants", instants)
	return load.Each(ctx, probes, submitters, func(ctx context.Context, i int) error { return s.Remove(ctx, planName("probe", i)) })
}

func (r *report) checkLate(what string, late []time.Duration) {
	r.checkTime(fmt.Sprintf("%d %s late by, 99th percentile", len(late), what), load.Percentile(late, 99), 100*time.Millisecond)
	r.note("their median, and the latest", "%s, %s", duration(load.Median(late)), duration(slices.Max(late)))
}

// lateSleeps fixes every due time ahead, so that a server which stalls isn't spared the timers of the stall.
func lateSleeps(ctx context.Context, s *site.Site, from time.Time, n int) ([]time.Duration, error) {
	const ahead = time.Second
	late := make([]time.Duration, n)
	return late, load.Each(ctx, n, int(2*ahead/sleepEvery), func(ctx context.Context, i int) error {
		due := from.Add(time.Duration(i) * sleepEvery)
		time.Sleep(time.Until(due) - ahead)
		if err := s.Run(ctx, sleepUntil(due)); err != nil {
			return err
		}
		if late[i] = time.Since(due); late[i] < 0 {
			return fmt.Errorf("a sleep ended %s early", -late[i])
		}
		return nil
	})
}

// lateInstants follows @system until the plans with a prefix have started the runs of want instants, after from and up to to.
func lateInstants(ctx context.Context, s *site.Site, prefix string, from, to time.Time, want int) (late []time.Duration, err error) {
	ctx, cancel := context.WithDeadline(ctx, to.Add(time.Minute))
	defer cancel()
	done := errors.New("done")
	seen := map[ledger.Trigger]bool{}
	err = s.Follow(ctx, ledger.System, func(line []byte) error {
		now := time.Now()
		var e ledger.Event
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		t := e.Data.Trigger
		switch {
		case e.Type != ledger.TriggerFired || !strings.HasPrefix(t.Plan, prefix) || !t.Time.After(from) || t.Time.After(to):
			return nil
		case e.Data.Run == "" || seen[*t] || now.Before(t.Time):
			return fmt.Errorf("an instant started no run, came twice or came early: %s", line)
		}
		if seen[*t], late = true, append(late, now.Sub(t.Time)); len(late) == want {
			return done
		}
		return nil
	})
	if !errors.Is(err, done) {
		return nil, errors.Join(fmt.Errorf("%d of %d instants started their runs", len(late), want), err)
	}
	return late, nil
}

// soon leaves time for preparations that should take about so long.
func soon(preparing time.Duration) time.Time {
	return time.Now().Add(2*preparing + 3*time.Second).Truncate(time.Second)
}

var errUnprepared = errors.New("the timers were due before all were set: the machine's speed is too uneven")

func sleepsAtOnce(ctx context.Context, r *report, s *site.Site, n int, submitting time.Duration) error {
	due := soon(submitting)
	plan := sleepUntil(due)
	ids, _, err := submitAll(ctx, s, plan, n-1)
	if err != nil {
		return err
	}
	last, err := s.Submit(ctx, plan) // timers that are due together fire in the order in which they were set
	if err != nil {
		return err
	}
	if time.Now().After(due) {
		return errUnprepared
	}
	if err := s.Wait(ctx, last, plan); err != nil {
		return err
	}
	r.note(fmt.Sprint(n, " sleeps due at once"), "the last was late by %s", duration(time.Since(due)))
	_, err = endsOf(ctx, s, plan, ids)
	return err
}

// instantsAtOnce gives every daily plan a new schedule, whose first instant since the epoch is still to come.
func instantsAtOnce(ctx context.Context, r *report, s *site.Site, n int, applying time.Duration) error {
	due := soon(applying)
	_, err := applyAll(ctx, s, "daily", n, func(int) (map[string]any, error) {
		return map[string]any{"every": fmt.Sprint(due.Unix(), "s")}, nil
	})
	if err != nil {
		return err
	}
	if time.Now().After(due) {
		return errUnprepared
	}
	late, err := lateInstants(ctx, s, "daily", due.Add(-time.Second), due, n)
	if err == nil {
		r.note(fmt.Sprint(n, " instants due at once"), "the last was late by %s", duration(slices.Max(late)))
	}
	return err
}
