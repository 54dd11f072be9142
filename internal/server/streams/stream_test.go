package streams_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
)

func TestBatches(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) { testBatches(t, b.Config()) })
}

func testBatches(t *testing.T, cfg natsbus.Config) {
	history := bustest.Storage(t, cfg).History
	records := func(prefix, data string, n int) (list []store.Record) {
		for i := range n {
			list = append(list, store.Record{Key: fmt.Sprint(prefix, i), Data: []byte(data)})
		}
		return list
	}
	const n = 12
	fresh, clashing, early := records("a", "new", n), records("b", "new", n), store.Record{Key: "b5", Data: []byte("old")}
	for _, batch := range [][]store.Record{fresh, {early}, clashing, clashing} {
		expect.NoError(t, history.AppendOnce(t.Context(), batch...))
	}
	want := slices.Concat(fresh, []store.Record{early}, clashing[:5], clashing[6:])
	if last := expect.Must(history.Last(t.Context())); last != uint64(len(want)) {
		t.Errorf("stored %d records, want %d", last, len(want))
	}
	for i, r := range want {
		if seq, data, err := history.Next(t.Context(), r.Key, 1); err != nil || seq != uint64(i+1) || !bytes.Equal(data, r.Data) {
			t.Errorf("%s is %q at %d (%v), want %q at %d", r.Key, data, seq, err, r.Data, i+1)
		}
	}
	// A batch that the server can't take would fail unseen, as its records go singly.
	nc := expect.Must(nats.Connect(cfg.URL))
	defer nc.Close()
	stream := expect.Must(expect.Must(jetstream.New(nc)).Stream(t.Context(), "ROSTRUM_"+cfg.Namespace.String()+"_HISTORY"))
	if header := expect.Must(stream.GetMsg(t.Context(), n)).Header; header.Get("Nats-Batch-Commit") == "" {
		t.Errorf("records with no clash were not stored as a batch: the last has the headers %v", header)
	}
}

// tripwire dials connections that, once it is armed, drop in place of sending the next message.
type tripwire struct{ armed atomic.Bool }

func (w *tripwire) Dial(network, address string) (net.Conn, error) {
	c, err := net.Dial(network, address)
	return wiredConn{c, w}, err
}

type wiredConn struct {
	net.Conn
	wire *tripwire
}

func (c wiredConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("PUB ")) && c.wire.armed.Swap(false) {
		return len(p), c.Close()
	}
	return c.Conn.Write(p)
}

func TestADroppedConnectionIsNotCalledACancellation(t *testing.T) {
	ctx, wire, cfg := t.Context(), &tripwire{}, bustest.Start(t, 1).Config()
	cfg.Options = []nats.Option{nats.SetCustomDialer(wire)}
	history := bustest.Storage(t, cfg).History
	for name, call := range map[string]func() error{
		"Append": func() error { return history.Append(ctx, store.Record{Key: "a"}) },
		"Next":   func() error { _, _, err := history.Next(ctx, "a", 1); return err },
		"Last":   func() error { _, err := history.Last(ctx); return err },
		"Purge":  func() error { return history.Purge(ctx, 1) },
		"Erase":  func() error { return history.Erase(ctx, 0, "a") },
	} {
		expect.Until(t, name+" works", func() bool { return call() == nil })
		wire.armed.Store(true)
		if err := call(); !errors.Is(err, natsbus.ErrAbandoned) || errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v, want the dropped connection named", name, err)
		}
	}
}
