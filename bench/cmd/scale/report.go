package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
)

// repeats is how often something brief is timed.
const repeats = 11

func medianOf(n int, measure func() (time.Duration, error)) (time.Duration, error) {
	times := make([]time.Duration, n)
	for i := range times {
		var err error
		times[i], err = measure()
		if err != nil {
			return 0, err
		}
	}
	return load.Median(times), nil
}

// timeCommand returns the median time from start to exit of a command, which must print want.
func timeCommand(ctx context.Context, s *site.Site, want string, args ...string) (time.Duration, error) {
	return medianOf(repeats, func() (time.Duration, error) { return timeOnce(ctx, s, want, args...) })
}

func timeOnce(ctx context.Context, s *site.Site, want string, args ...string) (time.Duration, error) {
	return load.Time(func() error {
		out, err := s.Command(ctx, args...)
		if err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("%s printed %.200q, without %q", args[0], out, want)
		}
		return err
	})
}

// folderSize passes over errors, because a live store removes files during the walk.
func folderSize(dir string) (n int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			n += info.Size()
		}
		return nil
	})
	return n
}

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// report prints one benchmark's rows as they are measured, since the suite takes minutes.
type report struct {
	benchmark string
	missed    bool
}

func printHeading() {
	printRow("Benchmark", "Figure", "Measured", "Target", "Result")
	printRow("---", "---", "---", "---", "---")
}

func printRow(benchmark, figure, measured, target, result string) {
	fmt.Printf("| %-11s | %-44s | %-44s | %-16s | %-6s |\n", benchmark, figure, measured, target, result)
}

// note prints a figure that has no target.
func (r *report) note(figure, format string, args ...any) {
	printRow(r.benchmark, figure, fmt.Sprintf(format, args...), "", "")
}

func (r *report) check(figure, measured, target string, met bool) {
	result := "met"
	if !met {
		result, r.missed = "MISSED", true
	}
	printRow(r.benchmark, figure, measured, target, result)
}

func (r *report) checkTime(figure string, took, limit time.Duration) {
	r.check(figure, duration(took), "under "+limit.String(), took < limit)
}

func (r *report) checkBytes(figure string, n, limit int64) {
	r.check(figure, mebibytes(n), fmt.Sprintf("under %d MiB", limit/mebibyte), n < limit)
}

func (r *report) checkIdle(window time.Duration, cores float64) {
	r.check("idle CPU over "+window.String(), fmt.Sprintf("%.1f%% of a core", 100*cores), "under 5%", cores < 0.05)
}

// checkRatio holds the time at the large size to a multiple of that at the small one.
func (r *report) checkRatio(figure string, large, small time.Duration, limit float64) {
	ratio := large.Seconds() / small.Seconds()
	measured := fmt.Sprintf("%.2f times: %s against %s", ratio, duration(large), duration(small))
	r.check(figure, measured, fmt.Sprintf("within %g times", limit), ratio <= limit)
}

// duration keeps three digits.
func duration(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/mebibyte) }

func rate(n int, took time.Duration) float64 { return float64(n) / took.Seconds() }
