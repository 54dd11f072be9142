// Package suite is the command line of a program that runs benchmarks by name.
package suite

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// Benchmark is one that can be named. F is the type of its program's functions.
type Benchmark[F any] struct {
	Name, About string
	Run         F
}

// New makes a Benchmark.
func New[F any](name, about string, run F) Benchmark[F] { return Benchmark[F]{name, about, run} }

// Parse reads the flags, and returns the benchmarks that follow them, or else all.
// It exits with 2 if checkFlags fails or a name is unknown.
func Parse[F any](program string, all []Benchmark[F], checkFlags func() error) []Benchmark[F] {
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: %s [flags] [benchmark]...\n", program)
		flag.PrintDefaults()
		for _, b := range all {
			fmt.Fprintf(os.Stderr, "  %-12s %s\n", b.Name, b.About)
		}
	}
	flag.Parse()
	chosen, err := choose(all, flag.Args())
	if err == nil {
		err = checkFlags()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		flag.Usage()
		os.Exit(2)
	}
	return chosen
}

func choose[F any](all []Benchmark[F], names []string) (chosen []Benchmark[F], err error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(b Benchmark[F]) bool { return b.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no benchmark %q", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// Run returns the program's exit status: 1 if a target was missed, and 2 if something could not be measured.
// It goes on after a failure, so that a peer that isn't installed doesn't cost the other figures.
func Run[F any](chosen []Benchmark[F], run func(context.Context, Benchmark[F]) (met bool, err error)) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, b := range chosen {
		if met, err := run(ctx, b); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", b.Name, err)
			status = 2
		} else if !met {
			status = max(status, 1)
		}
		if ctx.Err() != nil {
			return 130
		}
	}
	return status
}
