package service_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// stuck is a stream from which nothing can be removed.
type stuck struct {
	store.Stream
	tried func()
}

func (s stuck) Erase(context.Context, uint64, ...string) error {
	s.tried()
	return errors.New("stuck")
}

func ownJournal(t *testing.T, cfg natsbus.Config, storage *streams.Storage) *service.Service {
	t.Helper()
	dispatcher, err := natsbus.DialDispatcher(cfg)
	expect.NoError(t, err)
	t.Cleanup(dispatcher.Close)
	replica, err := service.StartReplica(t.Context(), service.Config{
		Storage: storage, Dispatcher: dispatcher, Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Log: slog.New(slog.DiscardHandler),
	})
	expect.NoError(t, err)
	t.Cleanup(replica.Close)
	route, err := replica.Route(t.Context())
	expect.NoError(t, err)
	return route.Service
}

func TestNextOwnerFinishesAPruneThatWasCutShort(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	failing, storage := bustest.Storage(t, cfg), bustest.Storage(t, cfg)
	halfway := make(chan struct{})
	failing.History = stuck{failing.History, sync.OnceFunc(func() { close(halfway) })}
	first := ownJournal(t, cfg, failing)

	p, err := plan.Parse("plan.yaml", []byte("steps: []\ndescription: "+strings.Repeat("x", ledger.MaxInline)))
	expect.NoError(t, err)
	run, _, err := first.Submit(ctx, engine.Submission{Submission: runs.Submission{Key: "k"}, Parsed: p}, false)
	if blob, _, _ := storage.Blobs.Stream.Next(ctx, "", 1); err != nil || blob == 0 {
		t.Fatalf("no run with a blob: %v", err)
	}
	go func() { _, _ = first.Prune(ctx, service.Pruning{Runs: []string{run.ID}}) }() // it never succeeds
	<-halfway

	second := ownJournal(t, cfg, storage)
	expect.Until(t, "the run's lines, key and blobs are gone", func() bool {
		line, _, lineErr := storage.History.Next(ctx, "", 1)
		blob, _, blobErr := storage.Blobs.Stream.Next(ctx, "", 1)
		return line == 0 && blob == 0 && lineErr == nil && blobErr == nil
	})
	if again, created, err := second.Submit(ctx, engine.Submission{Submission: runs.Submission{Key: "k"}, Parsed: p}, false); err != nil || !created || again.ID == run.ID {
		t.Errorf("the key is not free: %v, %v", created, err)
	}
	_, _ = first.Order(ctx, run.ID, core.Pause{}) // shows the first owner that it was deposed
}
