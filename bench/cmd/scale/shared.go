package main

import (
	"context"
	"fmt"
	"syscall"

	"example.com/rostrum/bench/internal/site"
)

// shared counts the copies of a value on disk, for each way in which it can reach a task.
// The same plan with a tiny value gives the ledger's own size, which is taken off.
func shared(ctx context.Context, r *report) error {
	const value, valueSize = "${{ steps.source.output }}", mebibyte
	n := scaled(500, 20)
	for _, way := range []struct {
		name string
		step func(i int) site.Step
	}{
		{"by needs", func(int) site.Step { return site.Step{Needs: []string{"source"}} }},
		{"as the input", func(int) site.Step { return site.Step{Input: value} }},
		{"as a field of the input", func(i int) site.Step { return site.Step{Input: map[string]any{"part": i, "text": value}} }},
		{"inside a longer text", func(i int) site.Step { return site.Step{Input: fmt.Sprint("Part ", i, " of ", value)} }},
	} {
		without, err := growth(ctx, sharingPlan(n, 4, way.step))
		if err != nil {
			return err
		}
		with, err := growth(ctx, sharingPlan(n, valueSize, way.step))
		if err != nil {
			return err
		}
		copies := float64(with-without) / valueSize
		measured := fmt.Sprintf("%.2f copies: grew %s, %s without", copies, mebibytes(with), mebibytes(without))
		r.check(fmt.Sprintf("1 MiB to %d steps, %s", n, way.name), measured, "under 1.5 copies", copies < 1.5)
	}
	return nil
}

// sharingPlan makes a random value, which compression can't hide, and n steps that fail unless their task is as large.
func sharingPlan(n, valueSize int, step func(i int) site.Step) site.Plan {
	steps := []site.Step{{ID: "source", Run: fmt.Sprintf("head -c %d /dev/urandom | base64 -w0", valueSize/4*3)}}
	for i := range n {
		s := step(i)
		s.ID, s.Run = fmt.Sprint("s", i), fmt.Sprintf(`test "$(wc -c)" -gt %d`, valueSize)
		steps = append(steps, s)
	}
	return site.NewPlan(steps, "steps.s0.status", "succeeded")
}

// growth is how many bytes one run adds to a new data folder.
func growth(ctx context.Context, plan site.Plan) (n int64, err error) {
	err = withServer(ctx, func(s *site.Site) error {
		if err := s.StartExecutors(ctx, 1, "shell", 16); err != nil {
			return err
		}
		before := folderSize(s.Data)
		err := s.Run(ctx, plan)
		s.Orchestrator.Stop(syscall.SIGTERM) // so that no write is still to come
		n = folderSize(s.Data) - before
		return err
	})
	return n, err
}
