// Command scale measures Rostrum against its targets for size, and prints a Markdown table.
// It exits with 1 if a target is missed, and with 2 if a benchmark could not be run.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

const fullSize, leastSize = 100_000, 200

var (
	bin     = flag.String("bin", "bin", "the `folder` that holds orchestrator and executor")
	size    = flag.Int("size", fullSize, "steps in a large plan and runs in a large store; the other loads follow in proportion")
	timeout = flag.Duration("timeout", 15*time.Minute, "limit for each benchmark")
	keep    = flag.Bool("keep", false, "keep the data folders and logs")
)

type benchmark struct {
	name, about string
	run         func(context.Context, *report) error
}

var benchmarks = []benchmark{
	{"chain", "one large plan, a step after another", largePlan(chainPlan)},
	{"fan", "one large plan, all side by side", largePlan(fanPlan)},
	{"layers", "one large plan, in dense layers", largePlan(layersPlan)},
	{"for-each", "one large for_each", largePlan(forEachPlan)},
	{"waiting", "many runs that wait on questions", waiting},
	{"finished", "a store of many finished runs", finished},
	{"connections", "many executor connections at work", connections},
	{"executors", "1, 2, 4 and 8 executor processes", executors},
	{"neighbours", "small runs beside each kind of heavy one", neighbours},
	{"watchers", "memory under ten watchers of a large run", watchers},
	{"one-step", "orchestrator run, from start to exit", oneStep},
	{"shared", "one value in many steps' tasks", shared},
	{"writer", "throughput and CPU as concurrency rises", writer},
}

func main() {
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		usage()
		os.Exit(2)
	}
	os.Exit(runAll(chosen))
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: scale [flags] [benchmark]...")
	flag.PrintDefaults()
	for _, b := range benchmarks {
		fmt.Fprintf(os.Stderr, "  %-12s %s\n", b.name, b.about)
	}
}

func choose(names []string) (chosen []benchmark, err error) {
	if *size < leastSize {
		return nil, fmt.Errorf("-size must be at least %d", leastSize)
	}
	if len(names) == 0 {
		return benchmarks, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(benchmarks, func(b benchmark) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no benchmark %q", name)
		}
		chosen = append(chosen, benchmarks[i])
	}
	return chosen, nil
}

func runAll(chosen []benchmark) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *size < fullSize {
		fmt.Printf("A trial at size %d. The targets are for %d.\n\n", *size, fullSize)
	}
	printHeading()
	for _, b := range chosen {
		r := &report{benchmark: b.name}
		limited, cancel := context.WithTimeout(ctx, *timeout)
		err := b.run(limited, r)
		cancel()
		if err != nil {
			r.check("ran to its end", "no", "yes", false)
			fmt.Fprintf(os.Stderr, "%s: %v\n", b.name, err)
			status = 2
		} else if r.missed {
			status = max(status, 1)
		}
		if ctx.Err() != nil {
			return 130
		}
	}
	return status
}

// scaled shrinks a figure of the full suite in proportion to -size, but not below least.
func scaled(full, least int) int { return max(least, full**size/fullSize) }

// withServer calls f with an orchestrator on a new data folder.
func withServer(ctx context.Context, f func(*site.Site) error) error {
	return proc.Trial(*keep, func(g *proc.Group) error {
		s := site.New(g, *bin)
		if err := s.Serve(ctx); err != nil {
			return err
		}
		return f(s)
	})
}

// withFleet is withServer, with the executors that the comparison of systems uses.
func withFleet(ctx context.Context, f func(*site.Site) error) error {
	return withServer(ctx, func(s *site.Site) error {
		if err := s.StartExecutors(ctx, 2, "echo", 128); err != nil {
			return err
		}
		return f(s)
	})
}
