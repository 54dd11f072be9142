package embedded_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
)

const (
	prefix = "rostrum.default."
	work   = "ROSTRUM_default_WORK"
)

// site is an embedded bus with a record in each stream, and queues for the
// roles mine and other. It answers calls as an orchestrator would.
type site struct {
	*testing.T
	server     *embedded.Server
	dispatcher *natsbus.Dispatcher
	streams    map[string]store.Stream

	mu      sync.Mutex
	callers []wire.Sender
}

// newSite puts the streams in the executors' account if shared is set.
func newSite(t *testing.T, shared bool) *site {
	t.Parallel()
	s := &site{T: t}
	var err error
	s.server, err = embedded.Start(embedded.Config{
		Dir: t.TempDir(), Listen: "127.0.0.1:0", ExecutorPasswords: []string{"secret", ""}, Log: slog.New(slog.DiscardHandler),
		Roles: func(name, password string) []string {
			if name == "box" && password == "secret" {
				return []string{"mine"}
			}
			return nil
		},
	})
	expect.NoError(s, err)
	t.Cleanup(s.server.Stop)
	account := s.server.Storage()
	if shared {
		account = s.server.Dispatcher()
	}
	storage := bustest.Storage(t, account)
	s.streams = map[string]store.Stream{
		"journal": storage.Journal, "history": storage.History, "summaries": storage.Summaries, "blobs": storage.Blobs.Stream,
	}
	for _, stream := range s.streams {
		expect.NoError(s, stream.Append(t.Context(), store.Record{Key: "x", Data: []byte("kept")}))
	}
	s.dispatcher, err = natsbus.DialDispatcher(s.server.Dispatcher())
	expect.NoError(s, err)
	t.Cleanup(s.dispatcher.Close)
	expect.NoError(s, errors.Join(s.dispatcher.Serve(t.Context(), natsbus.Calls{Heartbeat: s.Heartbeat}), s.dispatcher.OpenQueue(t.Context(), "mine"), s.dispatcher.OpenQueue(t.Context(), "other")))
	return s
}

func (s *site) Heartbeat(_ context.Context, from wire.Sender, _ wire.Heartbeat) (wire.Pulse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers = append(s.callers, from)
	return wire.Pulse{}, nil
}

var heartbeat = pack.Marshal(map[string]any{"data": pack.Marshal(wire.Heartbeat{})})

func (s *site) connect(user string) *nats.Conn {
	s.Helper()
	nc, err := nats.Connect(s.server.Addr(), nats.UserInfo(user, "secret"), nats.NoReconnect(),
		nats.CustomInboxPrefix(prefix+"inbox.mine"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	expect.NoError(s, err)
	s.Cleanup(nc.Close)
	return nc
}

// wantDenied relies on the server's refusal coming before its answer to a ping.
func (s *site) wantDenied(nc *nats.Conn, subject string, err error) {
	s.Helper()
	expect.NoError(s, errors.Join(err, nc.Flush()))
	if err := nc.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		s.Errorf("%s was allowed; the last refusal is %v", subject, err)
	}
}

func (s *site) deny(nc *nats.Conn, publish, subscribe []string) {
	s.Helper()
	for _, subject := range publish {
		s.wantDenied(nc, subject, nc.Publish(subject, nil))
	}
	for _, subject := range subscribe {
		_, err := nc.SubscribeSync(subject)
		s.wantDenied(nc, subject, err)
	}
}

// changed names the streams that don't hold just their first record.
func (s *site) changed() (names []string) {
	for name, stream := range s.streams {
		last, _ := stream.Last(s.Context())
		if _, data, _ := stream.Next(s.Context(), "x", 1); last != 1 || string(data) != "kept" {
			names = append(names, name)
		}
	}
	return names
}

func TestOnlyKnownCredentialsConnect(t *testing.T) {
	s := newSite(t, false)
	for _, login := range [][2]string{
		{"", ""}, {"", "secret"}, {home.ExecutorUser, ""}, {home.ExecutorUser, "wrong"}, {"box", ""}, {"nobody", "secret"},
		{"rostrum.store", "secret"}, {"rostrum.store", ""}, {"rostrum.work", "secret"},
	} {
		if nc, err := nats.Connect(s.server.Addr(), nats.UserInfo(login[0], login[1])); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%q: got %v, want a refusal", login, err)
			nc.Close()
		}
	}
}

func TestExecutorsCannotTouchTheStreams(t *testing.T) {
	s := newSite(t, false)
	nc := s.connect(home.ExecutorUser)
	for name := range s.streams {
		stream := "ROSTRUM_default_" + strings.ToUpper(name)
		s.deny(nc, []string{
			prefix + name + ".x", "$JS.API.STREAM.MSG.GET." + stream, "$JS.API.STREAM.PURGE." + stream,
			"$JS.API.STREAM.DELETE." + stream, "$JS.API.CONSUMER.CREATE." + stream,
		}, []string{prefix + name + ".>"})
	}
	s.deny(nc, []string{prefix + "work.mine.run.0", prefix + "hello", "$JS.API.STREAM.CREATE.NEW"}, []string{">", prefix + "owner.>", prefix + "call.>"})
	if changed := s.changed(); len(changed) > 0 {
		t.Errorf("changed: %v", changed)
	}
}

// misdirect makes each request that an executor may, with its reply addressed to
// a stream or to that stream's purge, and then again with a reply that it awaits.
func (s *site) misdirect(nc *nats.Conn, purge bool) {
	for name := range s.streams {
		reply := prefix + name + ".x"
		if purge {
			reply = "$JS.API.STREAM.PURGE.ROSTRUM_default_" + strings.ToUpper(name)
		}
		for attempt := range 2 {
			s.dispatcher.Publish([]wire.Offer{{Role: "mine", Assignment: wire.Assignment{Task: wire.TaskID{Run: name}, Attempt: attempt}}})
		}
		for subject, body := range map[string][]byte{
			"$JS.API.CONSUMER.INFO." + work + ".mine":     nil,
			"$JS.API.CONSUMER.MSG.NEXT." + work + ".mine": nil,
			"$JS.ACK." + work + ".mine.1.999.999.0.0":     []byte("+WPI"),
			prefix + "call.mine.box.heartbeat":            heartbeat,
		} {
			expect.NoError(s, nc.PublishRequest(subject, reply, body))
			// Not nc.Request, because a pulled message arrives under its own subject.
			answers, err := nc.SubscribeSync(nc.NewInbox())
			expect.NoError(s, errors.Join(err, nc.PublishRequest(subject, answers.Subject, body)))
			if _, err := answers.NextMsg(10 * time.Second); err != nil {
				s.Fatalf("%s: %v", subject, err)
			}
		}
	}
}

func TestReplySubjectsDoNotLeadToTheStreams(t *testing.T) {
	s := newSite(t, false)
	nc := s.connect(home.ExecutorUser)
	s.misdirect(nc, false)
	s.misdirect(nc, true)
	if changed := s.changed(); len(changed) > 0 {
		t.Errorf("changed: %v", changed)
	}
}

// This is the control for the test above, and the reason for two accounts.
func TestReplySubjectsLeadToStreamsInTheSameAccount(t *testing.T) {
	s := newSite(t, true)
	s.misdirect(s.connect(home.ExecutorUser), false)
	expect.Until(t, "every stream is written to", func() bool { return len(s.changed()) == len(s.streams) })
}

func TestCredentialsForOneRoleReachNoOther(t *testing.T) {
	s := newSite(t, false)
	nc := s.connect("box")
	s.deny(nc, []string{
		"$JS.API.CONSUMER.MSG.NEXT." + work + ".other", "$JS.API.CONSUMER.INFO." + work + ".other", "$JS.ACK." + work + ".other.1.1.1.0.0",
		prefix + "call.other.box.claim", prefix + "call.other.box.report", prefix + "call.other.box.heartbeat",
		prefix + "inbox.other.x", prefix + "nudge.other.x",
	}, []string{prefix + "inbox.other.>", prefix + "inbox.*.>", prefix + "work.other.>", prefix + "call.other.>", prefix + "nudge.other.*"})

	// The orchestrator must not be made to speak to another role's executors.
	expect.NoError(s, nc.PublishRequest(prefix+"call.mine.stray.heartbeat", prefix+"inbox.other.x", heartbeat))
	_, err := nc.Request(prefix+"call.mine.box.heartbeat", heartbeat, 30*time.Second)
	expect.NoError(s, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if want := []wire.Sender{{Role: "mine", Executor: "box"}}; !slices.Equal(s.callers, want) {
		t.Errorf("callers: got %v, want %v", s.callers, want)
	}
}

func TestDisconnectEndsOneUsersConnections(t *testing.T) {
	s := newSite(t, false)
	first, second, bystander := s.connect("box"), s.connect("box"), s.connect(home.ExecutorUser)
	s.server.Disconnect("box")
	expect.Until(t, "both are closed", func() bool { return first.IsClosed() && second.IsClosed() })
	expect.NoError(s, bystander.Flush())
}
