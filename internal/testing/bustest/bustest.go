// Package bustest starts real JetStream servers for tests, on loopback and
// syncing as in production.
package bustest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// Bus is one server or a cluster, with one account and no credentials.
type Bus struct{ urls []string }

// Each runs test against one server, and against three with three replicas.
func Each(t *testing.T, test func(*testing.T, *Bus)) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprintf("replicas=%d", replicas), func(t *testing.T) { test(t, Start(t, replicas)) })
	}
}

// Start returns once the servers can create streams. They stop when the test ends.
func Start(t testing.TB, n int) *Bus {
	t.Helper()
	if n > 1 {
		// As processes, since Rostrum never embeds a cluster. In this one, the race detector would fail
		// tests for races in NATS's own replication, such as its unlocked look at a stream's expected sequences.
		r, b := rig.New(t), new(Bus)
		servers := r.Servers(n)
		r.Form(servers...)
		for _, s := range servers {
			b.urls = append(b.urls, s.URL())
		}
		return b
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(), SyncAlways: true,
	})
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	expect.Until(t, "the bus is ready", func() bool { return s.Addr() != nil })
	return &Bus{[]string{s.ClientURL()}}
}

// Config is the way in to a namespace that nothing has used yet.
func (b *Bus) Config() natsbus.Config {
	return natsbus.Config{URL: strings.Join(b.urls, ","), Replicas: len(b.urls), Namespace: bus.Namespace(rand.Text()[:8])}
}

// Storage opens cfg's streams until the test ends.
func Storage(t testing.TB, cfg natsbus.Config) *streams.Storage {
	t.Helper()
	var s *streams.Storage
	open := func() (err error) {
		s, err = streams.Open(t.Context(), cfg, nil)
		return err
	}
	expect.NoError(t, Retry(t, open, func(err error) bool { return errors.Is(err, natsbus.ErrUnreachable) }))
	t.Cleanup(s.Close)
	return s
}

// Queue opens a role's queue. Like an orchestrator, it asks again while a cluster elects.
func Queue(t testing.TB, d *natsbus.Dispatcher, role string) {
	t.Helper()
	expect.NoError(t, Retry(t, func() error { return d.OpenQueue(t.Context(), role) }, natsbus.Transient))
}

// Retry repeats a call while its error is transient, and returns the last.
func Retry(t testing.TB, call func() error, transient func(error) bool) (err error) {
	t.Helper()
	expect.Until(t, "a call that keeps failing", func() bool {
		err = call()
		return err == nil || !transient(err)
	})
	return err
}
