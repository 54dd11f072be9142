package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

// layerWidth gives the full size two million edges, in a plan well inside the limit of 64 MiB.
const layerWidth = 20

func chainPlan(n int) site.Plan { return site.Echo(load.Chain(n), load.Payload) }

func fanPlan(n int) site.Plan { return site.Echo(load.Fan(n-1), load.Payload) }

func layersPlan(n int) site.Plan {
	return site.Echo(slices.Repeat(load.Shape{layerWidth}, n/layerWidth), load.Payload)
}

func forEachPlan(n int) site.Plan {
	each := site.Step{ID: "each", Role: "echo", ForEach: numbers(0, n), Input: map[string]string{"item": "${{ item }}", "text": load.Payload}}
	return site.NewPlan([]site.Step{each}, fmt.Sprintf("steps.each.output[%d].item", n-1), n-1)
}

// numbers returns n of them, counting up from first.
func numbers(first, n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = first + i
	}
	return all
}

// largePlan compares a plan with one a tenth of its size, each from submission to outcome on a new store.
func largePlan(plan func(steps int) site.Plan) func(context.Context, *report) error {
	return func(ctx context.Context, r *report) error {
		small, _, err := timePlan(ctx, r, plan(*size/10), *size/10)
		if err != nil {
			return err
		}
		large, usage, err := timePlan(ctx, r, plan(*size), *size)
		if err != nil {
			return err
		}
		r.checkRatio("time for each step", large, small, 1.5)
		r.checkBytes("orchestrator's peak RSS", usage.PeakRSS, gibibyte)
		return nil
	}
}

func timePlan(ctx context.Context, r *report, plan site.Plan, steps int) (perStep time.Duration, usage proc.Usage, err error) {
	err = withFleet(ctx, func(s *site.Site) error {
		// A cold start would weigh more on the small plan, and flatter the ratio.
		if err := s.Run(ctx, fanPlan(256)); err != nil {
			return err
		}
		start := time.Now()
		id, err := s.Submit(ctx, plan)
		if err != nil {
			return err
		}
		accepted := time.Since(start)
		if err := s.Wait(ctx, id, plan); err != nil {
			return err
		}
		took := time.Since(start)
		r.note(fmt.Sprint(steps, " steps"), "%.0f steps/s: %s, %s of it to submit", rate(steps, took), duration(took), duration(accepted))
		perStep = took / time.Duration(steps)
		usage, err = s.Orchestrator.Usage()
		return err
	})
	return perStep, usage, err
}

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

func oneStep(ctx context.Context, r *report) error {
	const (
		plan  = `{steps: [{id: a, run: echo hello}], output: "${{ steps.a.output }}"}`
		limit = 150 * time.Millisecond
	)
	return proc.Trial(*keep, func(g *proc.Group) error {
		s, file := site.New(g, *bin), filepath.Join(g.Dir, "plan.yaml")
		if err := os.WriteFile(file, []byte(plan), 0o600); err != nil {
			return err
		}
		first, err := medianOf(repeats, func() (time.Duration, error) {
			if err := os.RemoveAll(s.Data); err != nil {
				return 0, err
			}
			return timeOnce(ctx, s, "hello", "run", file)
		})
		if err != nil {
			return err
		}
		r.checkTime("start to exit, in a new data folder", first, limit)
		later, err := timeCommand(ctx, s, "hello", "run", file)
		if err == nil {
			r.checkTime("start to exit, in a used one", later, limit)
		}
		return err
	})
}
