package natsbus_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
)

func TestClaimIsAwaitedWhileItIsInHandAndNoLonger(t *testing.T) {
	t.Parallel()
	cfg := bustest.Start(t, 1).Config()
	d, listener := expect.Must(natsbus.DialDispatcher(cfg)), expect.Must(natsbus.DialOwner(cfg, "listener"))
	defer d.Close()
	defer listener.NC.Close()
	var asked, served atomic.Int32
	expect.NoError(t, listener.Subscribe(t.Context(), cfg.Namespace.Subject("call", "r", "e", "claim"), func(m *nats.Msg) {
		if len(m.Data) == 0 {
			asked.Add(1)
		}
	}))
	expect.NoError(t, listener.NC.Flush())
	expect.NoError(t, d.Serve(t.Context(), natsbus.Calls{Claim: func(context.Context, wire.Sender, wire.ClaimBatch) (wire.GrantBatch, error) {
		if served.Add(1) == 1 {
			expect.Until(t, "the executor asks after its claim, again", func() bool { return asked.Load() >= 2 })
			return wire.GrantBatch{Grants: make([]wire.Grant, 1)}, nil
		}
		return wire.GrantBatch{}, errors.New(string(make([]byte, 2<<20))) // too large for the bus, and so lost
	}}))
	expect.Until(t, "the orchestrator's hello has gone by", func() bool { return d.Probe(t.Context()) })
	w := expect.Must(natsbus.DialWorker(cfg, wire.Sender{Role: "r", Executor: "e"}))
	defer w.Close()

	batch := wire.ClaimBatch{Claims: make([]wire.Claim, 1)}
	expect.Must(w.Claim(t.Context(), batch))
	if _, err := w.Claim(t.Context(), batch); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the loss named", err)
	} else {
		expect.Has(t, err.Error(), "lost on the way")
	}
}

func TestReadOnAClusterIsSentAgainWhileItIsUnanswered(t *testing.T) {
	t.Parallel()
	c := expect.Must(natsbus.DialOwner(bustest.Start(t, 3).Config(), "reader"))
	defer c.NC.Close()
	var sent atomic.Int32
	got, err := natsbus.Read(t.Context(), c, func(ctx context.Context) (string, error) {
		if sent.Add(1) == 1 {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "answer", nil
	})
	if got != "answer" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
