package streams_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
)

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
		"Remove": func() error { return history.Remove(ctx, "a", 0) },
	} {
		expect.Until(t, name+" works", func() bool { return call() == nil })
		wire.armed.Store(true)
		if err := call(); !errors.Is(err, natsbus.ErrAbandoned) || errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v, want the dropped connection named", name, err)
		}
	}
}
