package executor_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
)

// The orchestrator here never ends its check of the run "checked", and offers "plain" once that check has begun.
func TestAReportThatIsBeingCheckedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cfg := bustest.Start(t, 1).Config()
	d := expect.Must(natsbus.DialDispatcher(cfg))
	defer d.Close()
	bustest.Queue(t, d, "a")
	offer := func(run string) {
		d.Publish([]wire.Offer{{Role: "a", Assignment: wire.Assignment{Task: wire.TaskID{Run: run}, Attempt: 1}}})
	}
	var reported sync.Map
	expect.NoError(t, d.Serve(t.Context(), natsbus.Calls{
		Heartbeat: func(context.Context, wire.Sender, wire.Heartbeat) (wire.Pulse, error) {
			return wire.Pulse{Interval: time.Second}, nil
		},
		Claim: func(_ context.Context, _ wire.Sender, b wire.ClaimBatch) (reply wire.GrantBatch, _ error) {
			for _, c := range b.Claims {
				task := &bus.Task{Run: c.Assignment.Task.Run, Attempt: 1}
				if task.Run == "checked" {
					task.Schema = json.RawMessage(`{"type":"null"}`)
				}
				reply.Grants = append(reply.Grants, wire.Grant{Task: task, ID: c.Assignment.Task})
			}
			return reply, nil
		},
		Report: func(ctx context.Context, _ wire.Sender, b wire.ReportBatch) (wire.GrantBatch, error) {
			if slices.ContainsFunc(b.Reports, func(r wire.Report) bool { return r.Claim.Assignment.Task.Run == "checked" }) {
				offer("plain")
				<-ctx.Done()
			}
			reported.Store(b.Reports[0].Claim.Assignment.Task.Run, true)
			return wire.GrantBatch{Grants: make([]wire.Grant, len(b.Reports))}, nil
		},
	}))
	ex := expect.Must(executor.New(executor.Config{
		Bus: bus.Config{URL: cfg.URL, Namespace: cfg.Namespace}, Drain: -1, Logger: slog.New(slog.DiscardHandler),
	}))
	executor.Handle(ex, "a", func(context.Context, *task) (any, error) { return nil, nil })
	go func() { _ = ex.Run(t.Context()) }()
	offer("checked")
	expect.Until(t, "the other run's report is taken", func() bool { _, ok := reported.Load("plain"); return ok })
}
