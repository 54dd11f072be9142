package service_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// counted is a real stream that counts its reads.
type counted struct {
	store.Stream
	reads atomic.Int64
}

func (c *counted) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	if key != "" { // the catalog catches up by sequence, whenever it likes
		c.reads.Add(1)
	}
	return c.Stream.Next(ctx, key, from)
}

func TestListMergesLiveAndArchivedRoots(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	storage := bustest.Storage(t, cfg)
	summaries := &counted{Stream: storage.Summaries}
	storage.Summaries = summaries
	svc := ownJournal(t, cfg, storage)

	// Each has two children, which end with it.
	var all []runs.Run
	for i := range 30 {
		p := expect.Must(plan.Parse("plan.yaml", fmt.Appendf(nil,
			"name: Job-%d\nsteps: [{id: each, for_each: [1, 2], plan: {steps: [{id: a, ask: 'Well?'}]}}]", i)))
		run, _, err := svc.Submit(ctx, engine.Submission{Parsed: p, Submission: runs.Submission{Labels: map[string]string{"n": fmt.Sprint(i % 4)}}}, false)
		expect.NoError(t, err)
		all = slices.Insert(all, 0, run)
	}
	for i := range all { // the newest end first
		if i%3 != 0 {
			all[i] = expect.Must(svc.Order(ctx, all[i].ID, core.Cancel{}))
		}
	}
	check := func(svc *service.Service) {
		t.Helper()
		for _, c := range []struct {
			store.Query
			keeps func(runs.Run) bool
		}{
			{store.Query{Limit: 4}, func(runs.Run) bool { return true }},
			{store.Query{Limit: 3, Status: "running"}, func(r runs.Run) bool { return r.Status == runs.Running }},
			{store.Query{Limit: 7, Status: "cancelled"}, func(r runs.Run) bool { return r.Status == runs.Cancelled }},
			{store.Query{Limit: 2, Search: "b-1"}, func(r runs.Run) bool { return r.Name[4] == '1' }},
			{store.Query{Limit: 2, Plan: "Job-1"}, func(r runs.Run) bool { return r.Name == "Job-1" }},
			{store.Query{Limit: 3, Labels: map[string]string{"n": "2"}}, func(r runs.Run) bool { return r.Labels["n"] == "2" }},
			{store.Query{Limit: 2, Search: all[7].ID[:8]}, func(r runs.Run) bool { return r.ID == all[7].ID }},
		} {
			var got []runs.Run
			for before := ""; ; before = got[len(got)-1].ID {
				reads := summaries.reads.Load()
				page := expect.Must(svc.List(ctx, c.Query, before))
				if reads = summaries.reads.Load() - reads; reads > int64(len(page))+1 {
					t.Errorf("%v read %d summaries for %d runs", c.Query, reads, len(page))
				}
				if got = append(got, page...); len(page) < c.Limit {
					break
				}
			}
			want := slices.DeleteFunc(slices.Clone(all), func(r runs.Run) bool { return !c.keeps(r) })
			if !slices.EqualFunc(got, want, func(a, b runs.Run) bool { return a.ID == b.ID && a.Status == b.Status }) {
				t.Errorf("%v lists %v, want %v", c.Query, got, want)
			}
		}
		for ref, want := range map[string]string{"@latest": all[0].ID, all[20].ID[:8]: all[20].ID} {
			if got, err := svc.Resolve(ctx, ref); got != want {
				t.Errorf("%s is %q (%v), want %s", ref, got, err, want)
			}
		}
	}
	expect.Must(svc.Prune(ctx, service.Pruning{Runs: []string{all[1].ID, all[14].ID}})) // which first archives all that have ended
	all = slices.Delete(slices.Delete(all, 14, 15), 1, 2)
	check(svc)
	check(ownJournal(t, cfg, storage))
	_, _ = svc.Order(ctx, all[0].ID, core.Pause{}) // shows the first owner that it was deposed
}

func TestListLooksPastThousandsOfLiveRuns(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	svc := ownJournal(t, cfg, bustest.Storage(t, cfg))
	p := expect.Must(plan.Parse("plan.yaml", []byte("steps: [{id: a, ask: 'Well?'}]")))
	const workers, each = 100, 22
	var submitting sync.WaitGroup
	for worker := range workers {
		submitting.Go(func() {
			for range each {
				labels := map[string]string{"all": "", "half": fmt.Sprint(worker % 2)}
				if _, _, err := svc.Submit(ctx, engine.Submission{Parsed: p, Submission: runs.Submission{Labels: labels}}, false); err != nil {
					t.Error(err)
				}
			}
		})
	}
	submitting.Wait()
	for want, labels := range map[int]map[string]string{workers * each: {"all": ""}, workers * each / 2: {"half": "1"}, 0: {"none": ""}} {
		listed := expect.Must(svc.List(ctx, store.Query{Limit: 5000, Labels: labels}, ""))
		distinct := slices.CompactFunc(slices.Clone(listed), func(a, b runs.Run) bool { return a.ID == b.ID })
		expect.Equal(t, []int{len(listed), len(distinct)}, []int{want, want})
	}
}
