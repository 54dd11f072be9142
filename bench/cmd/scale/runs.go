package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

// submitters is how many calls are in flight while a store is filled.
const submitters = 128

func submitAll(ctx context.Context, s *site.Site, plan site.Plan, n int) (ids []string, took time.Duration, err error) {
	ids = make([]string, n)
	took, err = load.Time(func() error {
		return load.Each(ctx, n, submitters, func(ctx context.Context, i int) (err error) {
			ids[i], err = s.Submit(ctx, plan)
			return err
		})
	})
	return ids, took, err
}

func waiting(ctx context.Context, r *report) error {
	const answer = "north"
	plan := site.NewPlan([]site.Step{{ID: "q", Ask: "Which region?"}}, "steps.q.output", answer)
	return withServer(ctx, func(s *site.Site) error {
		ids, took, err := submitAll(ctx, s, plan, *size)
		if err != nil {
			return err
		}
		r.note(fmt.Sprint(*size, " runs submitted"), "%.0f runs/s: %s", rate(*size, took), duration(took))
		if err := s.AwaitMetric(ctx, "rostrum_questions_open", *size); err != nil {
			return err
		}
		if err := checkIdle(r, s.Orchestrator); err != nil {
			return err
		}
		if err := checkRestart(ctx, r, s, "questions open", "rostrum_questions_open"); err != nil {
			return err
		}
		if err := answerQuestion(ctx, s, ids[0], answer); err != nil {
			return err
		}
		return s.Wait(ctx, ids[0], plan)
	})
}

func checkIdle(r *report, orchestrator *proc.Process) error {
	window := time.Duration(scaled(20, 2)) * time.Second
	time.Sleep(window / 4) // lets the work of submitting die down
	_, cores, err := proc.Cores(func() error { time.Sleep(window); return nil }, orchestrator)
	if err != nil {
		return err
	}
	r.checkIdle(window, cores[0])
	return checkPeak(r, "peak RSS", orchestrator)
}

// checkRestart kills the orchestrator, because a clean stop could prepare for the next start.
// The restart is over when the metric counts every run.
func checkRestart(ctx context.Context, r *report, s *site.Site, what, metric string) error {
	s.Orchestrator.Stop(syscall.SIGKILL)
	start := time.Now()
	if err := s.Serve(ctx); err != nil {
		return err
	}
	if err := s.AwaitMetric(ctx, metric, *size); err != nil {
		return err
	}
	r.checkTime("restart after SIGKILL, to all "+what, time.Since(start), 30*time.Second)
	return checkPeak(r, "peak RSS of the restart", s.Orchestrator)
}

func checkPeak(r *report, figure string, p *proc.Process) error {
	usage, err := p.Usage()
	if err == nil {
		r.checkBytes(figure, usage.PeakRSS, 2*gibibyte)
	}
	return err
}

func answerQuestion(ctx context.Context, s *site.Site, run, answer string) error {
	out, err := s.Command(ctx, "questions", run, "--json")
	if err != nil {
		return err
	}
	var open []struct{ ID string }
	if err := json.Unmarshal([]byte(out), &open); err != nil || len(open) != 1 {
		return fmt.Errorf("run %s should have one question, not %s", run, out)
	}
	_, err = s.Command(ctx, "answer", open[0].ID, answer)
	return err
}

const (
	smallStore = 100
	// journalBound is twice the size at which the journal is trimmed, as NATS frees whole files.
	journalBound = 32 * mebibyte
)

// storeTimes are the medians that should not grow with a store.
type storeTimes struct {
	startUp          time.Duration
	served, unserved commandTimes
}

type commandTimes struct{ list, status time.Duration }

func finished(ctx context.Context, r *report) error {
	small, _, err := timeStore(ctx, r, smallStore)
	if err != nil {
		return err
	}
	large, journal, err := timeStore(ctx, r, *size)
	if err != nil {
		return err
	}
	r.checkTime("start-up", large.startUp, time.Second)
	r.checkRatio("list", large.served.list, small.served.list, 2)
	r.checkRatio("status of the oldest run", large.served.status, small.served.status, 2)
	r.checkRatio("list, with no server", large.unserved.list, small.unserved.list, 2)
	r.checkRatio("status of the oldest run, with no server", large.unserved.status, small.unserved.status, 2)
	r.checkBytes("journal at its largest", journal, journalBound)
	return nil
}

func timeStore(ctx context.Context, r *report, runs int) (times storeTimes, journal int64, err error) {
	plan := chainPlan(1)
	err = withFleet(ctx, func(s *site.Site) error {
		start := time.Now()
		oldest, err := s.Submit(ctx, plan)
		if err != nil {
			return err
		}
		if err := s.Wait(ctx, oldest, plan); err != nil {
			return err
		}
		journal, err = fill(ctx, s, plan, runs-1)
		if err != nil {
			return err
		}
		took := time.Since(start)
		r.note(fmt.Sprint(runs, " runs of one step"), "%.0f runs/s: %s, %s on disk", rate(runs, took), duration(took), mebibytes(folderSize(s.Data)))
		for _, executor := range s.Executors {
			executor.Stop(syscall.SIGTERM)
		}
		times.startUp, err = medianOf(5, func() (time.Duration, error) {
			s.Orchestrator.Stop(syscall.SIGTERM)
			return load.Time(func() error { return s.Serve(ctx) })
		})
		if err != nil {
			return err
		}
		times.served, err = timeCommands(ctx, s, oldest)
		if err != nil {
			return err
		}
		s.Orchestrator.Stop(syscall.SIGTERM)
		times.unserved, err = timeCommands(ctx, s, oldest)
		return err
	})
	return times, journal, err
}

// fill finishes n runs, and returns the largest size at which it saw the journal.
func fill(ctx context.Context, s *site.Site, plan site.Plan, n int) (int64, error) {
	journals, err := filepath.Glob(filepath.Join(s.Data, "store/jetstream/*/streams/*JOURNAL*"))
	if err != nil || len(journals) != 1 {
		return 0, fmt.Errorf("the data folder should have one journal, not %q", journals)
	}
	done := make(chan error)
	go func() {
		done <- load.Each(ctx, n, submitters, func(ctx context.Context, _ int) error { return s.Run(ctx, plan) })
	}()
	for peak := int64(0); ; peak = max(peak, folderSize(journals[0])) {
		select {
		case err := <-done:
			return max(peak, folderSize(journals[0])), err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func timeCommands(ctx context.Context, s *site.Site, run string) (times commandTimes, err error) {
	times.list, err = timeCommand(ctx, s, "succeeded", "list")
	if err == nil {
		times.status, err = timeCommand(ctx, s, "succeeded", "status", run)
	}
	return times, err
}
