// Package bustest starts real JetStream servers for tests, on loopback and
// syncing as in production.
package bustest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/e2e/rig"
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
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	Until(t, "the bus is ready", func() bool { return s.Addr() != nil })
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
		s, err = streams.Open(t.Context(), cfg)
		return err
	}
	if err := Retry(open, func(err error) bool { return errors.Is(err, natsbus.ErrUnreachable) }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Queue opens a role's queue. Like an orchestrator, it asks again while a cluster elects.
func Queue(t testing.TB, d *natsbus.Dispatcher, role string) {
	t.Helper()
	if err := Retry(func() error { return d.OpenQueue(t.Context(), role) }, natsbus.Transient); err != nil {
		t.Fatal(err)
	}
}

// Retry repeats a call while its error is a passing one, for at most a minute, and returns the last.
func Retry(call func() error, passing func(error) bool) (err error) {
	soon(func() bool {
		err = call()
		return err == nil || !passing(err)
	})
	return err
}

// Until waits for a condition, and stops the test if it doesn't come.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !soon(holds) {
		t.Fatalf("not within a minute: %s", what)
	}
}

func soon(holds func() bool) bool {
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(time.Minute); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
