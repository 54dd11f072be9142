// Package executortest runs handlers through the real thing: an embedded
// JetStream server, an orchestrator and an executor, in a temporary folder.
package executortest

import (
	"context"
	"log/slog"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/runs"
)

// Fleet is an orchestrator with one executor. It stops when the test ends.
type Fleet struct {
	// Client calls the orchestrator, to answer questions or read outputs, logs and ledgers.
	Client *client.Client

	t testing.TB
}

// Start calls register, which gives the executor its handlers, and starts the fleet.
func Start(t testing.TB, register func(*executor.Executor)) *Fleet {
	t.Helper()
	dir := t.TempDir()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n, err := node.Own(t.Context(), home.Folder(dir), node.Config{Log: log})
	if err != nil {
		t.Fatalf("start the orchestrator: %v", err)
	}
	t.Cleanup(n.Close)
	ex, err := executor.New(executor.Config{Name: "test", DataDir: dir, Drain: -1, Logger: log})
	if err != nil {
		t.Fatal(err)
	}
	register(ex)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := ex.Run(ctx); err != nil {
			t.Errorf("the executor: %v", err)
			n.Replica.Close() // so that Run doesn't wait for it
		}
	}()
	t.Cleanup(func() { stop(); <-stopped })
	return &Fleet{Client: n.Client, t: t}
}

// Run submits a plan, in YAML or JSON, and returns its run once that has ended,
// with any outcome. It stops the test if the plan is refused. A step whose role
// has no handler waits for ever, as it would in production.
func (f *Fleet) Run(plan string, inputs map[string]any) *runs.Run {
	f.t.Helper()
	run, err := f.Client.Submit(f.t.Context(), client.Submission{Plan: []byte(plan), Inputs: inputs})
	if err == nil {
		run, err = f.Client.Wait(f.t.Context(), run.ID)
	}
	if err != nil {
		f.t.Fatalf("run the plan: %v", err)
	}
	return run
}
