package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
)

// External is a NATS server or cluster that others may share.
type External struct {
	// Storage and Work are its two accounts, which may be one.
	Storage, Work natsbus.Config
	// Monitors are the URLs of its servers' monitoring ports, if they are known.
	Monitors []string
	// Trust is whom to trust for those, if not the system's authorities.
	Trust *tls.Config
	// AssumeSync is the operator's word that the servers which no monitor shows sync.
	AssumeSync bool
}

func (n *Node) startEmbedded(ctx context.Context, hold *home.Hold, creds home.Credentials, cfg Config, svc *service.Config) (work natsbus.Config, err error) {
	server, err := embedded.Start(embedded.Config{
		Dir: hold.Streams(), Listen: cfg.BusListen, TLS: cfg.tls(), Log: cfg.Log, Room: hold.Room,
		ExecutorPasswords: []string{creds.ExecutorPassword, cfg.ExecutorPassword}, Roles: n.rolesOf, Damaged: n.stopFor,
	})
	if err != nil {
		return work, err
	}
	n.onClose(server.Stop)
	svc.Room, svc.Revoked = hold.Room, server.Disconnect
	if cfg.BusListen != "" {
		n.Owner.Bus = "nats://" + reachable(server.Addr())
	}
	if svc.Storage, err = streams.Open(ctx, server.Storage(), server.Files()); err != nil {
		return work, err
	}
	return server.Dispatcher(), nil
}

// stopFor stops a node that has started. One that has not will fail to, for lack of its bus.
func (n *Node) stopFor(cause error) {
	select {
	case <-n.started:
		n.Replica.Stop(cause)
	default:
	}
}

// rolesOf waits for the journal to be read, so that an executor which connects
// meanwhile is not told that its token is wrong.
func (n *Node) rolesOf(name, password string) []string {
	select {
	case <-n.started:
	case <-time.After(10 * time.Second):
		return nil
	}
	if token, ok := n.service.Authenticate(password); ok && token.Name == name {
		return token.Roles
	}
	return nil
}

// openStorage waits for a bus that is not up yet, but not for one that refuses.
func openStorage(ctx context.Context, cfg natsbus.Config, log *slog.Logger) (*streams.Storage, error) {
	storage, err := untilReachable(ctx, log, func() (*streams.Storage, error) { return streams.Open(ctx, cfg, nil) })
	if err == nil {
		storage.LogTo(log)
	}
	return storage, err
}

func untilReachable[T any](ctx context.Context, log *slog.Logger, connect func() (T, error)) (T, error) {
	for logged := ""; ; {
		v, err := connect()
		if !errors.Is(err, natsbus.ErrUnreachable) {
			return v, err
		}
		if err.Error() != logged && ctx.Err() == nil {
			log.Warn("waiting for NATS", "error", err)
			logged = err.Error()
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return v, ctx.Err()
		}
	}
}
