//go:build slow

package service_test

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

// gatedLog blocks as a log does whose pipe nobody reads.
type gatedLog struct{ gate *sync.Mutex }

func (l gatedLog) Write(line []byte) (int, error) {
	l.gate.Lock()
	defer l.gate.Unlock()
	return len(line), nil
}

func TestAWriterThatIsStuckIsNotReady(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"in a commit": "a commit has been under way", "under its lock": "it has taken no input"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
			dispatcher, err := natsbus.DialDispatcher(cfg)
			expect.NoError(t, err)
			t.Cleanup(dispatcher.Close)
			var logging, reading sync.Mutex
			replica, err := service.StartReplica(ctx, service.Config{
				Storage: bustest.Storage(t, cfg), Dispatcher: dispatcher, Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
				Log: slog.New(slog.NewTextHandler(gatedLog{&logging}, nil)),
			})
			expect.NoError(t, err)
			t.Cleanup(replica.Close)
			route, err := replica.Route(ctx)
			expect.NoError(t, err)
			p, err := plan.Parse("plan.yaml", []byte("steps: [{id: a, role: w}]"))
			expect.NoError(t, err)
			submit := func(ctx context.Context) (string, error) {
				run, _, err := route.Service.Submit(ctx, engine.Submission{Parsed: p}, false)
				return run.ID, err
			}
			id, err := submit(ctx)
			expect.NoError(t, err)
			expect.NoError(t, replica.Err())

			gate, act := &logging, func() error { _, err := submit(ctx); return err }
			if name == "under its lock" {
				gate, act = &reading, func() error {
					_, err := service.ReadStep(ctx, route.Service, id, "a", func(*engine.Run, string) (int, error) { return gatedLog{&reading}.Write(nil) })
					return err
				}
			}
			gate.Lock()
			release := sync.OnceFunc(gate.Unlock)
			defer release()
			done := make(chan error, 1)
			go func() { done <- act() }()
			expect.Until(t, "the replica says why it is not ready", func() bool {
				err := replica.Err()
				return err != nil && strings.Contains(err.Error(), want)
			})
			release()
			expect.NoError(t, <-done)
			expect.Until(t, "it is ready again", func() bool { return replica.Err() == nil })
		})
	}
}
