// Command compare runs Rostrum and its peers in turn, each syncing before it acknowledges, and then
// Rostrum's workers and its gateway. It prints their medians as Markdown tables. It exits with 1 if
// Rostrum misses a target, and with 2 if something could not be measured.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/suite"
)

var (
	bin     = flag.String("bin", "bin", "the `folder` that holds orchestrator, executor and nats-server")
	sdk     = flag.String("sdk", "sdk", "the `folder` that holds the packages for workers")
	names   = flag.String("systems", allNames(), "the systems that peers measures, with commas between")
	reps    = flag.Int("reps", 5, "repetitions, each on a new store")
	chart   = flag.String("svg", "", "also draw a chart of the peers in this `file`")
	shrink  = flag.Int("shrink", 1, "divide the workloads by this, for a trial")
	timeout = flag.Duration("timeout", 5*time.Minute, "limit for one repetition of one system")
	keep    = flag.Bool("keep", false, "keep the stores and logs")
)

// A system is one row of the table.
type system struct {
	name, label string
	// prepare finds or installs what the system needs, and says which version that is.
	prepare func(context.Context) (string, error)
	// serve starts the system on a new store, and keeps it going until use returns.
	serve func(ctx context.Context, g *proc.Group, use func(timer) error) error
}

const subject, baseline = "rostrum", "dbos"

var systems = []system{
	{subject, "Rostrum", prepareRostrum, serveRostrum},
	{"cluster", "Rostrum, three replicas", prepareCluster, serveCluster},
	{"jetstream", "Bare JetStream loop", prepareLoop, serveLoop},
	{baseline, "DBOS on PostgreSQL", prepareDBOS, serveDBOS},
	{"temporal", "Temporal on SQLite", prepareTemporal, serveTemporal},
	{"langgraph", "LangGraph on SQLite (in-process)", prepareLangGraph, serveLangGraph},
}

func allNames() string {
	var all []string
	for _, s := range systems {
		all = append(all, s.name)
	}
	return strings.Join(all, ",")
}

// A benchmark prints a table, and reports whether no target was missed.
type benchmark = suite.Benchmark[func(context.Context) (met bool, err error)]

var benchmarks = []benchmark{
	suite.New("peers", "Rostrum beside the other -systems", peers),
	suite.New("workers", "Python and JavaScript workers beside a Go handler", workers),
	suite.New("gateway", "what the gateway adds to a call and to its first token", gateway),
	suite.New("streams", "memory while the gateway passes a long stream, or refuses it", streams),
}

func main() {
	if slices.Equal(os.Args[1:], []string{callerArgument}) {
		os.Exit(runCaller())
	}
	chosen := suite.Parse("compare", benchmarks, checkFlags)
	os.Exit(suite.Run(chosen, func(ctx context.Context, b benchmark) (bool, error) {
		defer fmt.Println()
		return b.Run(ctx)
	}))
}

func checkFlags() error {
	if *reps < 1 || *shrink < 1 {
		return errors.New("-reps and -shrink must be at least 1")
	}
	return nil
}

func peers(ctx context.Context) (met bool, err error) {
	var chosen []system
	for name := range strings.SplitSeq(*names, ",") {
		i := slices.IndexFunc(systems, func(s system) bool { return s.name == name })
		if i < 0 {
			return false, fmt.Errorf("there is no system %q; choose from %s", name, allNames())
		}
		chosen = append(chosen, systems[i])
	}
	res, err := compare(ctx, chosen, warmUp, workloads(*shrink))
	if err != nil {
		return false, err
	}
	met = res.printPeers()
	if *chart != "" {
		err = os.WriteFile(*chart, res.svg(), 0o644)
	}
	return met, err
}

func compare(ctx context.Context, systems []system, warmUp workload, workloads []workload) (results, error) {
	res := results{workloads: workloads}
	// Preparing comes before any measuring, so that a missing program is named at once.
	for _, s := range systems {
		version, err := s.prepare(ctx)
		if err != nil {
			return res, fmt.Errorf("%s: %w", s.name, err)
		}
		res.rows = append(res.rows, &row{system: s, version: version})
	}
	// Systems take turns, so that a slow spell of the machine doesn't fall on one alone.
	for rep := range *reps {
		for _, r := range res.rows {
			rates, err := repetition(ctx, r.system, warmUp, workloads)
			if err != nil {
				return res, fmt.Errorf("%s: %w", r.name, err)
			}
			fmt.Fprintf(os.Stderr, "%d/%d %-10s %.0f\n", rep+1, *reps, r.name, rates)
			r.repetitions = append(r.repetitions, rates)
		}
	}
	return res, nil
}

// repetition returns the steps a second of each workload.
func repetition(ctx context.Context, s system, warmUp workload, workloads []workload) (rates []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	measure := func(timeRuns timer) error {
		if _, err := timeRuns(ctx, warmUp); err != nil {
			return fmt.Errorf("%s: %w", warmUp.Name, err)
		}
		for _, w := range workloads {
			took, err := timeRuns(ctx, w)
			if err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
			rates = append(rates, float64(w.Runs*w.Shape.Steps())/took.Seconds())
		}
		return nil
	}
	err = proc.Trial(*keep, func(g *proc.Group) error { return s.serve(ctx, g, measure) })
	return rates, err
}

// A workload is Runs runs of one Shape, Width at a time.
type workload struct {
	Name        string
	Shape       load.Shape
	Runs, Width int
	// target is how many times the baseline's rate Rostrum should reach, or 0 if there is none.
	target float64
}

var warmUp = workload{Name: "warm-up", Shape: load.Diamond(), Runs: 8, Width: 4}

func workloads(shrink int) []workload {
	chain, fan, runs := max(1, 200/shrink), max(1, 1000/shrink), max(1, 300/shrink)
	return []workload{
		{fmt.Sprint("Chain of ", chain), load.Chain(chain), 1, 1, 3},
		{fmt.Sprint("Fan of ", fan), load.Fan(fan), 1, 1, 20},
		{fmt.Sprint(runs, " small runs"), load.Diamond(), runs, 32, 5},
	}
}

// slots is how many steps every system with workers may run at once.
const slots = 256

// A timer returns how long a started system takes over a workload, or an error if a result is wrong.
type timer func(context.Context, workload) (time.Duration, error)

// time times a function that submits one run, under a new id, and waits for it.
func (w workload) time(ctx context.Context, run func(ctx context.Context, id string) error) (time.Duration, error) {
	return load.Time(func() error {
		return load.Each(ctx, w.Runs, w.Width, func(ctx context.Context, _ int) error { return run(ctx, rand.Text()) })
	})
}

// check takes the number of a run's steps that gave the right result.
func (w workload) check(right int) error {
	if right != w.Shape.Steps() {
		return fmt.Errorf("%d steps gave the right result, want %d", right, w.Shape.Steps())
	}
	return nil
}
