package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/site"
	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
)

// heavyRun runs from its submission to its end, and fails unless it ended as it should.
type heavyRun func(context.Context, *site.Site) error

// neighbours times small runs through the whole life of each heavy one, on a new store, because
// a submission and a sealing can hold them up as well as steps can. They share the role echo.
func neighbours(ctx context.Context, r *report) error {
	for _, heavy := range []struct {
		name  string
		limit time.Duration
		run   heavyRun
	}{
		{fmt.Sprint("a fan of ", *size), time.Second, runOf(fanPlan(*size))},
		{"a recursive oneOf", 2 * time.Second, runOf(recursiveSchema())},
		{"checks that pass their cost limit", 2 * time.Second, runOf(costlySchema())},
		{"a cheap if on each item", 2 * time.Second, runOf(cheapCondition())},
		{"a costly if on each item, and its retry", 2 * time.Second, costlyCondition},
		{"children that share 1 MiB", 2 * time.Second, runOf(sharingChildren())},
		{"a fan of children that fills every slot", 2 * time.Second, runOf(slowChildren())},
		{"a join of 128 MiB", 2 * time.Second, runOf(largeJoin())},
		{"a sick executor", 2 * time.Second, sickExecutor},
		{"a task that kills its executor", 2 * time.Second, killer},
		{"a refused delegation, repeated", 2 * time.Second, repeatedDelegation},
	} {
		err := withFleet(ctx, func(s *site.Site) error {
			if err := s.StartExecutors(ctx, 1, "shell", 4); err != nil {
				return err
			}
			times, err := timeBeside(ctx, s, heavy.run)
			if err == nil {
				slowest := slices.Max(times)
				measured := fmt.Sprintf("slowest %s, median %s, of %d", duration(slowest), duration(load.Median(times)), len(times))
				r.check("beside "+heavy.name, measured, "under "+heavy.limit.String(), slowest < heavy.limit)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", heavy.name, err)
		}
	}
	return nil
}

// timeBeside runs three steps again and again until heavy has ended. The server must be ready after each.
func timeBeside(ctx context.Context, s *site.Site, heavy heavyRun) (times []time.Duration, err error) {
	small, done := chainPlan(3), make(chan error, 1)
	go func() { done <- heavy(ctx, s) }()
	for {
		took, err := load.Time(func() error { return s.Run(ctx, small) })
		if err := errors.Join(err, s.Ready(ctx)); err != nil {
			return nil, err
		}
		times = append(times, took)
		select {
		case <-time.After(20 * time.Millisecond):
		case err := <-done:
			return times, err
		}
	}
}

func runOf(plan site.Plan) heavyRun {
	return func(ctx context.Context, s *site.Site) error { return s.Run(ctx, plan) }
}

type object = map[string]any

// recursiveSchema checks small outputs against a schema with two branches that each descend into the whole rest.
func recursiveSchema() site.Plan {
	sum := object{"$ref": "#/$defs/sum"}
	schema := object{"$ref": sum["$ref"], "$defs": object{"sum": object{"oneOf": []object{
		{"type": "integer"},
		{"type": "object", "properties": object{"of": sum}, "allOf": []object{{"required": []string{"op"}}}},
		{"type": "object", "properties": object{"of": sum}, "not": object{"required": []string{"op"}}},
	}}}}
	var value any = "no integer"
	for range 32 {
		value = object{"op": "+", "of": value}
	}
	each := site.Step{ID: "each", ForEach: numbers(0, scaled(5000, 10)), Role: "echo", Input: value, Output: schema}
	return site.Source{Steps: []site.Step{each}}.Fails(nil, "schema")
}

// costlySchema has references that double at each level, for each element of the output.
func costlySchema() site.Plan {
	const levels = 14
	ref := func(level int) object { return object{"$ref": fmt.Sprint("#/$defs/d", level)} }
	defs := object{fmt.Sprint("d", levels): object{}}
	for level := range levels {
		defs[fmt.Sprint("d", level)] = object{"allOf": []object{ref(level + 1), ref(level + 1)}}
	}
	each := site.Step{ID: "each", ForEach: numbers(0, scaled(32, 4)), Role: "echo", Input: numbers(0, 1000), Output: object{"items": ref(0), "$defs": defs}}
	return site.Source{Steps: []site.Step{each}}.Fails(nil, "cost limit")
}

func cheapCondition() site.Plan {
	each := site.Step{ID: "each", ForEach: numbers(0, *size), If: "${{ item == 1 }}", Role: "echo", Input: "${{ item }}"}
	return site.NewPlan([]site.Step{each}, "steps.each.output[1]", 1)
}

// costlyCondition has every item go through a long list, and then fails, so that a retry evaluates them all again.
func costlyCondition(ctx context.Context, s *site.Site) error {
	n := scaled(4000, 100)
	const search = "inputs.known.filter(k, k == item)"
	plan := site.Source{Inputs: object{"known": object{"type": "array"}}, Steps: []site.Step{
		{ID: "each", ForEach: numbers(0, n), If: "${{ size(" + search + ") > 0 }}", Role: "echo", Input: "${{ " + search + " }}"},
		{ID: "last", Needs: []string{"each"}, Run: "exit 1"},
	}}.Fails(object{"known": numbers(n/2, n)}, "step last failed")
	id, err := s.Submit(ctx, plan)
	if err == nil {
		err = s.Wait(ctx, id, plan)
	}
	if err == nil {
		id, err = s.Retry(ctx, id)
	}
	if err == nil {
		err = s.Wait(ctx, id, plan)
	}
	return err
}

func sharingChildren() site.Plan {
	random := make([]byte, mebibyte/2)
	_, _ = rand.Read(random) // it never fails
	text := object{"type": "string"}
	child := &site.Source{
		Inputs: object{"text": text, "n": object{"type": "integer"}}, Output: "${{ steps.a.output }}",
		Steps: []site.Step{{ID: "a", Role: "echo", Input: "${{ size(inputs.text) + inputs.n }}"}},
	}
	each := site.Step{ID: "each", ForEach: numbers(0, scaled(2000, 20)), Plan: child, Input: object{"text": "${{ inputs.text }}", "n": "${{ item }}"}}
	parent := site.Source{Inputs: object{"text": text}, Steps: []site.Step{each}, Output: "${{ steps.each.output[1] }}"}
	return parent.Gives(object{"text": hex.EncodeToString(random)}, mebibyte+1)
}

func slowChildren() site.Plan {
	child := &site.Source{Steps: []site.Step{{ID: "a", Role: "echo", Input: object{"sleep": "200ms"}}}}
	return site.NewPlan([]site.Step{{ID: "each", ForEach: numbers(0, scaled(10_000, 500)), Plan: child}}, "steps.each.status", "succeeded")
}

func largeJoin() site.Plan {
	each := site.Step{ID: "each", ForEach: numbers(0, 32), Run: fmt.Sprintf("head -c %d /dev/urandom | base64 -w0", 3*mebibyte)}
	return site.NewPlan([]site.Step{each}, "steps.each.status", "succeeded")
}

// sickExecutor adds an executor of scripts, and then takes its temporary folder away.
func sickExecutor(ctx context.Context, s *site.Site) error {
	folder := filepath.Join(filepath.Dir(s.Data), "temporary")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	if _, err := s.StartExecutor(ctx, []string{"TMPDIR=" + folder}, "--role", "shell"); err != nil {
		return err
	}
	if err := s.AwaitMetric(ctx, "rostrum_executors", len(s.Executors)+1); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(folder), os.WriteFile(folder, nil, 0o600)); err != nil {
		return err
	}
	return s.Run(ctx, site.NewPlan([]site.Step{{ID: "each", ForEach: numbers(0, 200), Run: "sleep 0.05"}}, "steps.each.status", "succeeded"))
}

// killer gives a task a role of its own, whose executor is started again each time that the task kills it.
func killer(ctx context.Context, s *site.Site) error {
	dir := filepath.Dir(s.Data)
	roles, pid := filepath.Join(dir, "roles.yaml"), filepath.Join(dir, "pid")
	role := fmt.Sprintf(`roles: {killer: {command: [sh, -c, 'sleep 1; kill -9 "$(cat "$0")"; sleep 9', %q]}}`, pid)
	if err := os.WriteFile(roles, []byte(role), 0o600); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		done <- s.Run(ctx, site.Source{Steps: []site.Step{{ID: "a", Role: "killer"}}}.Fails(nil, "lost"))
	}()
	for {
		p, err := s.StartExecutor(ctx, nil, "--roles", roles)
		if err == nil {
			err = os.WriteFile(pid, fmt.Append(nil, p.PID()), 0o600)
		}
		if err != nil {
			return err
		}
		select {
		case <-p.Exited():
		case err := <-done:
			return err
		}
	}
}

func repeatedDelegation(ctx context.Context, s *site.Site) error {
	ex, err := newExecutor(s, "lead")
	if err != nil {
		return err
	}
	executor.Handle(ex, "lead", func(context.Context, *executor.Task[any]) (any, error) {
		return nil, executor.Delegate(bus.Subtask{Role: "helper", Prompt: "Help."})
	})
	n := scaled(1000, 10)
	leads := site.Source{Steps: []site.Step{{ID: "each", ForEach: numbers(0, n), Role: "lead"}}, Limits: object{"steps": n + 1}}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return ex.Run(ctx) })
	group.Go(func() error { defer stop(); return s.Run(ctx, leads.Fails(nil, "delegat")) })
	return group.Wait()
}
