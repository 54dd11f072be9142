// Command scale measures Rostrum against its targets for size, and prints a Markdown table.
// It exits with 1 if a target is missed, and with 2 if a benchmark could not be run.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
	"example.com/rostrum/bench/internal/suite"
)

const fullSize, leastSize = 100_000, 200

var (
	bin     = flag.String("bin", "bin", "the `folder` that holds orchestrator and executor")
	size    = flag.Int("size", fullSize, "steps in a large plan and runs in a large store; the other loads follow in proportion")
	timeout = flag.Duration("timeout", 15*time.Minute, "limit for each benchmark")
	keep    = flag.Bool("keep", false, "keep the data folders and logs")
)

type benchmark = suite.Benchmark[func(context.Context, *report) error]

var benchmarks = []benchmark{
	suite.New("chain", "one large plan, a step after another", largePlan(chainPlan)),
	suite.New("fan", "one large plan, all side by side", largePlan(fanPlan)),
	suite.New("layers", "one large plan, in dense layers", largePlan(layersPlan)),
	suite.New("for-each", "one large for_each", largePlan(forEachPlan)),
	suite.New("waiting", "many runs that wait on questions", waiting),
	suite.New("timers", "many schedules and sleeping runs: idle CPU, and how late timers are", timers),
	suite.New("key", "many runs queued on one concurrency key", key),
	suite.New("flood", "small runs beside a flood of bad deliveries to a webhook", flood),
	suite.New("finished", "a store of many finished runs", finished),
	suite.New("connections", "many executor connections at work", connections),
	suite.New("executors", "1, 2, 4 and 8 executor processes", executors),
	suite.New("neighbours", "small runs beside each kind of heavy one", neighbours),
	suite.New("watchers", "memory under ten watchers of a large run", watchers),
	suite.New("one-step", "orchestrator run, from start to exit", oneStep),
	suite.New("shared", "one value in many steps' tasks", shared),
	suite.New("writer", "throughput and CPU as concurrency rises", writer),
}

func main() {
	chosen := suite.Parse("scale", benchmarks, checkFlags)
	if *size < fullSize {
		fmt.Printf("A trial at size %d. The targets are for %d.\n\n", *size, fullSize)
	}
	printHeading()
	os.Exit(suite.Run(chosen, run))
}

func checkFlags() error {
	if *size < leastSize {
		return fmt.Errorf("-size must be at least %d", leastSize)
	}
	return nil
}

func run(ctx context.Context, b benchmark) (met bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	r := &report{benchmark: b.Name}
	if err = b.Run(ctx, r); err != nil {
		r.check("ran to its end", "no", "yes", false)
	}
	return !r.missed, err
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
