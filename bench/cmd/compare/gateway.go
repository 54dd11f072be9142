package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/rostrum/bench/internal/chat"
	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

// callerArgument has this program act as the user's, which an executor starts and which calls the model.
const callerArgument = "be-the-caller"

func runCaller() (status int) {
	if err := chat.RunCaller(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// A gatewaySite has one executor, whose role is the caller with a scripted model.
type gatewaySite struct {
	*site.Site
	model *chat.Model
}

// withGateway calls f with new processes, on a new store.
func withGateway(ctx context.Context, f func(context.Context, gatewaySite) error) error {
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	model := chat.Start()
	defer model.Close()
	const keyVariable = "BENCH_MODEL_KEY"
	roles := object{
		"models": object{"m": object{"api": "openai", "model": chat.ModelName, "base_url": model.URL, "key_env": keyVariable}},
		"roles":  object{"caller": object{"command": []string{self, callerArgument}, "models": []string{"m"}}},
	}
	return proc.Trial(*keep, func(g *proc.Group) error {
		s := site.New(g, *bin)
		if err := s.Serve(ctx); err != nil {
			return err
		}
		if err := s.StartRoles(ctx, roles, 1, keyVariable+"="+model.Key); err != nil {
			return err
		}
		return f(ctx, gatewaySite{s, model})
	})
}

// An outcome is a job as the caller, the model and the ledger each saw it.
type outcome struct {
	chat.Report
	bill   chat.Bill
	tokens int64
}

func (s gatewaySite) do(ctx context.Context, job chat.Job, limits object) (o outcome, err error) {
	job.Direct = s.model.URL
	step := site.Step{ID: "call", Role: "caller", Input: job, Output: object{"type": "object"}}
	used, err := s.Result(ctx, site.Source{Steps: []site.Step{step}, Limits: limits, Output: "${{ steps.call.output }}"}, &o.Report)
	o.bill, o.tokens = s.model.TakeBill(), used.InputTokens+used.OutputTokens
	return o, err
}

// checkBill requires that the model had so many calls from the gateway, and that the ledger has what they cost.
func (o outcome) checkBill(calls int) error {
	if o.bill.Calls != calls || o.tokens != o.bill.Tokens {
		return fmt.Errorf("the model served %d calls of %d tokens, want %d calls, and the run counts %d tokens", o.bill.Calls, o.bill.Tokens, calls, o.tokens)
	}
	return nil
}

// A callCase is a row of the gateway's tables. It pools the repetitions' times, since one has too few for a 99th percentile.
type callCase struct {
	label           string
	bytes           int
	capped          bool
	direct, through chat.Times
}

func gateway(ctx context.Context) (met bool, err error) {
	cases := []*callCase{
		{label: "Short request, no cap", bytes: 100},
		{label: "Short request, under a cap", bytes: 100, capped: true},
		{label: "200 KB conversation, no cap", bytes: 200_000},
		{label: "200 KB conversation, under a cap", bytes: 200_000, capped: true},
	}
	for rep := range *reps {
		err := withGateway(ctx, func(ctx context.Context, s gatewaySite) error {
			for _, c := range cases {
				if err := c.measure(ctx, s); err != nil {
					return fmt.Errorf("%s: %w", c.label, err)
				}
			}
			return nil
		})
		if err != nil {
			return false, err
		}
		fmt.Fprintf(os.Stderr, "%d/%d gateway\n", rep+1, *reps)
	}
	fmt.Printf("Milliseconds that the gateway adds (and that a direct call takes), over %s calls each way:\n\n", thousands(float64(len(cases[0].direct.Whole))))
	printHeading("Whole call, median", "99th percentile", "1st token, median", "99th percentile")
	for _, c := range cases {
		printRow(c.label, append(added(c.through.Whole, c.direct.Whole), added(c.through.First, c.direct.First)...)...)
	}
	return true, nil
}

func (c *callCase) measure(ctx context.Context, s gatewaySite) error {
	job := chat.Job{Calls: max(1, 200 / *shrink), WarmUp: 10, Bytes: c.bytes}
	calls, limited := 2*(job.WarmUp+job.Calls), 0
	var limits object
	if c.capped {
		limits, limited = object{"tokens": 1_000_000_000}, calls
	}
	o, err := s.do(ctx, job, limits)
	if err != nil {
		return err
	}
	// The gateway writes in a limit only to keep a reply within its reservation, so this shows which path was timed.
	if o.bill.Limited != limited {
		return fmt.Errorf("%d calls had a limit on their reply, want %d", o.bill.Limited, limited)
	}
	c.direct, c.through = pool(c.direct, o.Direct), pool(c.through, o.Gateway)
	return o.checkBill(calls)
}

func pool(a, b chat.Times) chat.Times {
	return chat.Times{Whole: append(a.Whole, b.Whole...), First: append(a.First, b.First...)}
}

// added compares the medians, and then the 99th percentiles.
func added(through, direct []time.Duration) (cells []string) {
	for _, p := range []int{50, 99} {
		base := load.Percentile(direct, p)
		cells = append(cells, fmt.Sprintf("%+.2f (%.2f)", 1000*(load.Percentile(through, p)-base).Seconds(), 1000*base.Seconds()))
	}
	return cells
}
