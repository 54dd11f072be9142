package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"example.com/rostrum/bench/internal/chat"
	"example.com/rostrum/bench/internal/load"
)

// replyLimit is the gateway's, as its refusal states it. Since it is fixed, -shrink leaves the streams alone.
const mebibyte, replyLimit = 1 << 20, 48 * mebibyte

// A streamCase is a row of the table, with a figure from each repetition.
type streamCase struct {
	chat.Long
	rest, executor, orchestrator []int64
	took                         []time.Duration
}

func (c *streamCase) refused() bool { return c.Bytes > replyLimit }

func (c *streamCase) label() string {
	end := "passed"
	if c.refused() {
		end = "refused"
	}
	return fmt.Sprintf("%d MiB, %s bytes an event: %s", c.Bytes/mebibyte, thousands(float64(c.Text)), end)
}

// streams has events of one token, as providers send, which makes the most of them; and large ones, which compress worst.
func streams(ctx context.Context) (met bool, err error) {
	var cases []*streamCase
	for _, text := range []int{4, 4096} {
		for _, size := range []int{replyLimit - mebibyte, 100 * mebibyte} {
			cases = append(cases, &streamCase{Long: chat.Long{Bytes: size, Text: text}})
		}
	}
	for rep := range *reps {
		for _, c := range cases {
			// A peak can't be lowered, so each has processes of its own.
			if err := withGateway(ctx, c.measure); err != nil {
				return false, fmt.Errorf("%s: %w", c.label(), err)
			}
		}
		fmt.Fprintf(os.Stderr, "%d/%d streams\n", rep+1, *reps)
	}
	fmt.Printf("Peak RSS in MiB over one stream, by the text in each event, the median of %d:\n\n", *reps)
	printHeading("Executor at rest", "Executor", "Orchestrator", "Seconds")
	median := func(sizes []int64) string { return thousands(float64(load.Median(sizes)) / mebibyte) }
	for _, c := range cases {
		printRow(c.label(), median(c.rest), median(c.executor), median(c.orchestrator), fmt.Sprintf("%.1f", load.Median(c.took).Seconds()))
	}
	return true, nil
}

func (c *streamCase) measure(ctx context.Context, s gatewaySite) error {
	// Rest is after a short call, so that what any call loads isn't put down to the stream.
	if _, err := s.do(ctx, chat.Job{Calls: 1}, nil); err != nil {
		return err
	}
	rest, err := s.Executors[0].Usage()
	if err != nil {
		return err
	}
	o, err := s.do(ctx, chat.Job{Long: &c.Long}, nil)
	if err != nil {
		return err
	}
	if err := c.check(o); err != nil {
		return err
	}
	executor, err := s.Executors[0].Usage()
	if err != nil {
		return err
	}
	orchestrator, err := s.Orchestrator.Usage()
	c.rest, c.executor, c.orchestrator = append(c.rest, rest.PeakRSS), append(c.executor, executor.PeakRSS), append(c.orchestrator, orchestrator.PeakRSS)
	c.took = append(c.took, o.Long.Took)
	return err
}

func (c *streamCase) check(o outcome) error {
	saw := o.Long
	if !c.refused() {
		if !saw.Done || saw.Broken || saw.Bytes < c.Bytes || saw.Sum != o.bill.Sum {
			return fmt.Errorf("the program saw %+v, want the whole stream, whose sum is %d", saw, o.bill.Sum)
		}
		return o.checkBill(1)
	}
	words := fmt.Sprintf("limit of %d MiB", replyLimit/mebibyte)
	if saw.Done || !saw.Broken || !strings.Contains(saw.Error, words) || max(saw.Bytes-replyLimit, replyLimit-saw.Bytes) > mebibyte {
		return fmt.Errorf("the program saw %+v, want a stream that breaks at the %s, and says so", saw, words)
	}
	if o.bill.Calls != 1 {
		return fmt.Errorf("the model was called %d times, want once", o.bill.Calls)
	}
	return nil
}
