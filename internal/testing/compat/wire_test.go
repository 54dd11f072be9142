package compat

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// envelope is what calls and their replies travel in.
type envelope struct {
	Data  []byte `json:"data,omitempty"`
	Error string `json:"error,omitempty"`
}

func TestNewerExecutorIsRefusedAndLogged(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Serve()
	cfg := expect.Must(natsbus.Find(r.Data, natsbus.Config{}))
	nc := expect.Must(nats.Connect(cfg.URL, append(cfg.Options, nats.CustomInboxPrefix("rostrum.default.inbox.echo"))...))
	defer nc.Close()
	var reply envelope
	check(pack.Unmarshal(expect.Must(nc.Request("rostrum.default.call.echo.later.heartbeat", newer, rig.Timeout)).Data, &reply))
	if !strings.Contains(reply.Error, "the orchestrator can't read") || !strings.Contains(reply.Error, byName) {
		t.Errorf("the executor is told %q", reply.Error)
	}
	server.Says("until this orchestrator is upgraded", "executor=later", byName)
	if fleet := expect.Must(r.Client().Executors(t.Context())); len(fleet) > 0 {
		t.Errorf("the fleet has %+v", fleet)
	}
}

// The orchestrator is upgraded under a running executor, and fails its calls meanwhile.
func TestNewerOrchestratorIsLoggedAndKeepsItsAssignments(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := expect.Must(embedded.Start(embedded.Config{
		Dir: t.TempDir(), Listen: "127.0.0.1:0", ExecutorPasswords: []string{"throwaway"}, Log: slog.New(slog.DiscardHandler),
	}))
	defer server.Stop()
	dispatcher := expect.Must(natsbus.DialDispatcher(server.Dispatcher()))
	defer dispatcher.Close()
	check(dispatcher.OpenQueue(t.Context(), "echo"))
	nc := expect.Must(nats.Connect("", server.Dispatcher().Options...))
	defer nc.Close()
	var reply atomic.Value
	reply.Store(pack.Marshal(envelope{Data: pack.Marshal(wire.Pulse{Interval: 50 * time.Millisecond})}))
	expect.Must(nc.Subscribe("rostrum.default.call.>", func(m *nats.Msg) { _ = m.Respond(reply.Load().([]byte)) }))
	check(nc.Flush())
	r.Env["NATS_USER"], r.Env["NATS_PASSWORD"] = home.ExecutorUser, "throwaway"
	executor := r.Executor("earlier", "--nats", "nats://"+server.Addr(), "--role", "echo")

	js := expect.Must(jetstream.New(nc))
	expect.Must(js.Publish(t.Context(), "rostrum.default.work.echo.run.task", newer))
	executor.Await("an assignment was left for another executor").Says(byName)

	reply.Store(pack.Marshal(envelope{Error: "stopping"}))
	executor.Await("no answer to a heartbeat")
	reply.Store(newer)
	executor.Await("until this executor is upgraded").Kill()
	if queued := expect.Must(js.Stream(t.Context(), "ROSTRUM_default_WORK")).CachedInfo().State.Msgs; queued != 1 {
		t.Errorf("%d assignments are queued, want the one", queued)
	}
}
