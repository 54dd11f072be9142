package service_test

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// asks starts a run with so many open questions, and a plan that is a blob.
func asks(t *testing.T, svc *service.Service, items int) string {
	t.Helper()
	p := expect.Must(plan.Parse("plan.json", fmt.Appendf(nil, `{"description": "%s", "steps": [{"id": "each", "for_each": %s, "ask": "Why?"}]}`,
		strings.Repeat("x", ledger.MaxInline), jsonv.Must(make([]int, items)))))
	run, _, err := svc.Submit(t.Context(), engine.Submission{Parsed: p}, false)
	expect.NoError(t, err)
	expect.Until(t, "the questions are open", func() bool { return expect.Must(svc.Run(t.Context(), run.ID, false)).OpenQuestions == items })
	return run.ID
}

func archive(t *testing.T, svc *service.Service, run string) {
	t.Helper()
	expect.Must(svc.Order(t.Context(), run, core.Cancel{}))
	svc.AwaitEnd(t.Context(), run)
	expect.Must(svc.Prune(t.Context(), service.Pruning{Runs: []string{run}, DryRun: true})) // which archives it first
}

// poll returns the tags, and how many pages were read.
func poll(t *testing.T, svc *service.Service, run string, have []string) (tags []string, read int) {
	t.Helper()
	p := expect.Must(svc.Poll(t.Context(), run, have))
	read = p.Pages()
	expect.NoError(t, p.Each(t.Context(), func(tag string, _ []byte) error { tags = append(tags, tag); return nil }))
	return tags, read
}

func TestAPollReadsOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	cfg := bustest.Start(t, 1).Config()
	storage := bustest.Storage(t, cfg)
	history := &counted{Stream: storage.History}
	storage.History = history
	svc := ownJournal(t, cfg, storage)
	run := asks(t, svc, 400)
	tags, _ := poll(t, svc, run, nil)
	if _, read := poll(t, svc, run, tags); read != 0 {
		t.Errorf("with no change, %d pages were read", read)
	}
	expect.NoError(t, svc.Reply(t.Context(), engine.Reply{Question: run + "-300", Text: "Because."}))
	if _, read := poll(t, svc, run, tags); read != 2 {
		t.Errorf("%d pages were read, want the item's and its step's", read)
	}
	archive(t, svc, run)
	tags, _ = poll(t, svc, run, tags)
	for range 4 { // which push it out of memory
		archive(t, svc, asks(t, svc, 1))
	}
	before := history.reads.Load()
	if _, read := poll(t, svc, run, tags); read != 0 || history.reads.Load() != before {
		t.Errorf("with no change to an archived run, %d pages and %d segments were read", read, history.reads.Load()-before)
	}
	if _, read := poll(t, svc, run, append([]string{"other"}, tags[1:]...)); read != 1 || history.reads.Load() == before {
		t.Errorf("%d pages were read, want the one that is lacking, from a replay", read)
	}
}

func TestReadersShareAReplayAndLeaveTheCacheAlone(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	first := ownJournal(t, cfg, bustest.Storage(t, cfg))
	run := asks(t, first, 2100)
	archive(t, first, run)
	asks(t, first, 1) // its commit notes the archiving

	storage := bustest.Storage(t, cfg)
	history := &counted{Stream: storage.History}
	storage.History = history
	svc := ownJournal(t, cfg, storage)
	cached, before := svc.CachedBytes(), history.reads.Load()
	lines, _, err := svc.Lines(ctx, run, 0)
	expect.NoError(t, err)
	proof := expect.Must(ledger.Verify(expect.Must(ledger.Collect(lines))))
	once := history.reads.Load() - before

	var readers sync.WaitGroup
	for range 10 {
		readers.Go(func() {
			if got, err := svc.Run(ctx, run, true); err != nil || len(got.Steps) != 2101 {
				t.Errorf("got %d steps, %v", len(got.Steps), err)
			}
		})
	}
	readers.Wait()
	expect.NoError(t, svc.WriteBlob(ctx, io.Discard, run, proof.Blobs[0].SHA256))
	if grown := svc.CachedBytes() - cached; grown != 0 {
		t.Errorf("reading added %d bytes to the cache", grown)
	}
	for range 5 { // small runs, which don't push it out of memory
		archive(t, svc, asks(t, svc, 1))
	}
	expect.NoError(t, svc.Logs(ctx, run, "each", 0, func(runs.Log, func(io.Writer) error) error { return nil }))
	if reads := history.reads.Load() - before - once; reads != once {
		t.Errorf("the readers read %d segments, but the ledger has %d", reads, once)
	}
}
