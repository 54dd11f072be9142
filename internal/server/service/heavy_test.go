package service_test

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func ownNewJournal(t *testing.T) *service.Service {
	cfg := bustest.Start(t, 1).Config()
	return ownJournal(t, cfg, bustest.Storage(t, cfg))
}

func submitSource(t *testing.T, s *service.Service, source string) string {
	t.Helper()
	p, err := plan.Parse("plan.yaml", []byte(source))
	expect.NoError(t, err)
	run, _, err := s.Submit(t.Context(), engine.Submission{Parsed: p}, false)
	expect.NoError(t, err)
	return run.ID
}

func endOf(t *testing.T, s *service.Service, id string) runs.Run {
	t.Helper()
	s.AwaitEnd(t.Context(), id)
	run, err := s.Run(t.Context(), id, true)
	expect.NoError(t, err)
	return run
}

func TestASmallRunEndsBesideACostlyOneWhichCanBeCancelled(t *testing.T) {
	t.Parallel()
	s := ownNewJournal(t)
	// Its conditions would take minutes.
	heavy := submitSource(t, s, `steps: [{id: a, role: w, for_each: "${{ lists.range(6000) }}",
  if: "${{ lists.range(300).all(a, lists.range(300).all(b, item + b >= 0)) }}"}]`)
	small := submitSource(t, s, `steps: [{id: a, plan: {steps: []}}, {id: b, needs: a, plan: {steps: []}}]`)
	expect.Equal(t, endOf(t, s, small).Status, runs.Succeeded)

	run, err := s.Order(t.Context(), heavy, core.Cancel{Actor: "ann"})
	expect.NoError(t, err)
	expect.Equal(t, run.Status, runs.Cancelled)
}

func TestALargeRetryReusesEveryItem(t *testing.T) {
	t.Parallel()
	s := ownNewJournal(t)
	const source = `steps:
  - {id: a, for_each: "${{ lists.range(300).map(n, n % 3) }}", plan: {steps: []}}
  - {id: b, needs: a, if: "${{ 1 / 0 > 0 }}", plan: {steps: []}}`
	old := endOf(t, s, submitSource(t, s, source))
	expect.Equal(t, old.Status, runs.Failed)

	mended, err := plan.Parse("plan.yaml", []byte(strings.Replace(source, "1 / 0", "1 / 1", 1)))
	expect.NoError(t, err)
	run, _, err := s.Retry(t.Context(), old.ID, "", engine.Submission{Parsed: mended}, false)
	expect.NoError(t, err)
	run, reused := endOf(t, s, run.ID), 0
	for _, step := range run.Steps {
		if step.Reused {
			reused++
		}
	}
	expect.Equal(t, []any{run.Status, reused}, []any{runs.Succeeded, 300})
}

func TestADeepOutputInPartsIsArchivedWhole(t *testing.T) {
	t.Parallel()
	s := ownNewJournal(t)
	nest := func(value string) string { return strings.Repeat(`{"in":`, 20) + value + strings.Repeat("}", 20) }
	text := `"` + strings.Repeat("x", 300_000) + `"`
	id := submitSource(t, s, `{"steps": [{"id": "a", "for_each": [1, 2, 3, 4], "plan": {"steps": [], "output": `+text+`}}],
		"output": `+nest(`"${{ steps.a.output }}"`)+`}`)
	s.AwaitEnd(t.Context(), id)
	for range 5 { // so that it is no longer among the recent ones
		archive(t, s, submitSource(t, s, `steps: [{id: a, role: w}]`))
	}
	run, err := s.Run(t.Context(), id, false)
	expect.NoError(t, err)
	if want := nest("[" + strings.Repeat(text+",", 3) + text + "]"); string(run.Output) != want {
		t.Errorf("the output is %.200s", run.Output)
	}
}
