package natsbus_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func connect(t *testing.T, cfg natsbus.Config) (*natsbus.Dispatcher, *natsbus.Worker) {
	d, w := expect.Must(natsbus.DialDispatcher(cfg)), expect.Must(natsbus.DialWorker(cfg, wire.Sender{Role: "r", Executor: "e"}))
	t.Cleanup(d.Close)
	t.Cleanup(w.Close)
	return d, w
}

func TestBus(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		t.Run("blobs", func(t *testing.T) { testBlobs(t, b.Config()) })
		t.Run("queue", func(t *testing.T) { testQueue(t, b.Config()) })
		t.Run("large calls", func(t *testing.T) { testLargeCalls(t, b.Config()) })
	})
}

func testBlobs(t *testing.T, cfg natsbus.Config) {
	blobs, data := bustest.Storage(t, cfg).Blobs, bytes.Repeat([]byte("12345"), 300_000)
	v := ledger.NewValue(data)
	for range 2 {
		expect.NoError(t, blobs.Put(t.Context(), "run", v.SHA256, data))
	}
	if chunks := expect.Must(blobs.Stream.Last(t.Context())); chunks != 3 {
		t.Errorf("stored %d chunks, want 3", chunks)
	}
	if got := expect.Must(blobs.Get(t.Context(), "run", v.SHA256)); !bytes.Equal(got, data) {
		t.Errorf("got %d other bytes back", len(got))
	}
	expect.NoError(t, blobs.Stream.Purge(t.Context(), 1))
	if _, err := blobs.Get(t.Context(), "run", v.SHA256); !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("with a chunk gone: got %v, want ErrDamaged", err)
	}
}

func TestAServerWithSmallMessagesIsRefused(t *testing.T) {
	s := expect.Must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true, MaxPayload: 512 << 10}))
	s.Start()
	defer s.Shutdown()
	expect.Until(t, "the server listens", func() bool { return s.Addr() != nil })
	_, err := natsbus.DialDispatcher(natsbus.Config{URL: s.ClientURL()})
	if err == nil || errors.Is(err, natsbus.ErrUnreachable) || !strings.Contains(err.Error(), "max_payload") {
		t.Errorf("got %v, want a refusal that names max_payload", err)
	}
}

func testQueue(t *testing.T, cfg natsbus.Config) {
	d, w := connect(t, cfg)
	bustest.Queue(t, d, "r")
	offer := func(role string, step int) wire.Offer {
		return wire.Offer{Role: role, Assignment: wire.Assignment{Task: wire.TaskID{Run: "run", Step: step}, Attempt: 1}}
	}
	var steps []int
	pull := func(n int) {
		_ = w.Pull(t.Context(), n, func(d natsbus.Delivery) {
			steps = append(steps, d.Assignment.Task.Step)
			d.Done()
		})
	}
	d.Publish([]wire.Offer{offer("r", 1), offer("r", 1), offer("other", 9), offer("r", 2)})
	expect.Until(t, "two assignments arrive", func() bool { pull(2 - len(steps)); return len(steps) == 2 })
	expect.Until(t, "one that has left the queue gets in again", func() bool {
		d.Publish([]wire.Offer{offer("r", 1)})
		pull(1)
		return len(steps) == 3
	})
	if !slices.Equal(steps, []int{1, 2, 1}) {
		t.Errorf("got steps %v, want 1, 2, 1", steps)
	}
}

// mirror grants each claim the output of the last report.
func mirror() natsbus.Calls {
	var output atomic.Value
	return natsbus.Calls{
		Report: func(_ context.Context, _ wire.Sender, batch wire.ReportBatch) (wire.GrantBatch, error) {
			output.Store([]byte(batch.Reports[0].Output))
			return wire.GrantBatch{Grants: make([]wire.Grant, len(batch.Reports))}, nil
		},
		Claim: func(_ context.Context, from wire.Sender, _ wire.ClaimBatch) (wire.GrantBatch, error) {
			return wire.GrantBatch{Grants: []wire.Grant{{Task: &bus.Task{Role: from.Role, Step: from.Executor, Input: output.Load().([]byte)}}}}, nil
		},
		Heartbeat: func(context.Context, wire.Sender, wire.Heartbeat) (wire.Pulse, error) {
			return wire.Pulse{}, errors.New("no pulse")
		},
	}
}

// answered repeats a call that the hello of Serve cuts short, as it may however late it comes.
func answered[In, Out any](t *testing.T, call func(context.Context, In) (Out, error), in In) (out Out, err error) {
	err = bustest.Retry(t, func() (err error) {
		out, err = call(t.Context(), in)
		return err
	}, func(err error) bool { return errors.Is(err, natsbus.ErrAbandoned) })
	return out, err
}

func testLargeCalls(t *testing.T, cfg natsbus.Config) {
	d, w := connect(t, cfg)
	expect.NoError(t, d.Serve(t.Context(), mirror()))
	// In a cluster, calls and replies are lost until the subscriptions have reached every server.
	beat := func() error { _, err := w.Heartbeat(t.Context(), wire.Heartbeat{}); return err }
	if err := bustest.Retry(t, beat, func(err error) bool { return err.Error() != "no pulse" }); err == nil || err.Error() != "no pulse" {
		t.Errorf("a call that fails: got %v, want its handler's error", err)
	}
	if _, err := answered(t, w.Update, wire.Update{}); err == nil || !strings.Contains(err.Error(), "unknown operation") {
		t.Errorf("a call with no function: got %v, want a refusal", err)
	}
	output := []byte(strings.Repeat("0123456", 500_000))
	expect.Must(answered(t, w.Report, wire.ReportBatch{Reports: []wire.Report{{Output: output}}}))
	task := expect.Must(answered(t, w.Claim, wire.ClaimBatch{Claims: make([]wire.Claim, 1)})).Grants[0].Task
	if !bytes.Equal(task.Input, output) || task.Role != "r" || task.Step != "e" {
		t.Errorf("got %d bytes, for %s and %s", len(task.Input), task.Role, task.Step)
	}
}

func TestATakeoverEndsTheCallsUnderWay(t *testing.T) {
	cfg := bustest.Start(t, 1).Config()
	frozen, successor := expect.Must(natsbus.DialDispatcher(cfg)), expect.Must(natsbus.DialDispatcher(cfg))
	defer frozen.Close()
	defer successor.Close()
	err := frozen.Serve(t.Context(), natsbus.Calls{Update: func(ctx context.Context, _ wire.Sender, _ wire.Update) (wire.UpdateReply, error) {
		if err := successor.Serve(ctx, natsbus.Calls{}); err != nil {
			return wire.UpdateReply{}, err
		}
		<-ctx.Done()
		return wire.UpdateReply{}, nil
	}})
	expect.NoError(t, err)
	// Once this is answered, the first hello has gone by, with nobody to hear it.
	expect.Until(t, "the server has the subscription", func() bool { return frozen.Probe(t.Context()) })
	w := expect.Must(natsbus.DialWorker(cfg, wire.Sender{Role: "r", Executor: "e"}))
	defer w.Close()
	if _, err := w.Update(t.Context(), wire.Update{}); !errors.Is(err, natsbus.ErrAbandoned) {
		t.Errorf("got %v, want the takeover named", err)
	}
}

func TestNamesStayOneToken(t *testing.T) {
	for _, name := range []string{"", "a.b", "*", ">", "a b", "a\n", strings.Repeat("a", 65)} {
		if wire.CheckName("name", name) == nil {
			t.Errorf("%q was let into a subject", name)
		}
	}
}
