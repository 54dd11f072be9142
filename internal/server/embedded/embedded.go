// Package embedded runs the NATS server inside the orchestrator. It is apart
// from package natsbus so that executors and clients don't compile the server.
package embedded

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/streamfiles"
	"example.com/rostrum/ledger"
)

const maxConnections = 16384

// Config describes an embedded server.
type Config struct {
	// Dir holds the streams. The caller must have locked it: two servers on one
	// folder both acknowledge writes, and lose them.
	Dir string
	// Listen is the HOST:PORT for executors, or empty to accept none from outside.
	Listen string
	TLS    *tls.Config
	// ExecutorPasswords let an executor serve any role.
	ExecutorPasswords []string
	// Roles, if set, returns those that a named executor may serve, or none if its password is wrong.
	Roles func(name, password string) []string
	// Room, if set, says whether the disk has space.
	Room func(need int) error
	// Damaged, if set, is told why the server can't restart, and so has stopped for good.
	Damaged func(error)
	Log     *slog.Logger
}

// Server is a running NATS server with JetStream.
type Server struct {
	cfg    Config
	secret string // of the orchestrator's two users; it never leaves this process
	ns     atomic.Pointer[server.Server]
	guard  *streamfiles.Guard
	eraser *streamfiles.Eraser

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Start returns once the server accepts connections. Its error is ledger.ErrDamaged if the files lack
// anything that was acknowledged, or NATS would drop records from them.
func Start(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, secret: rand.Text(), eraser: streamfiles.NewEraser(cfg.Dir), guard: streamfiles.NewGuard(cfg.Dir)}
	if err := s.eraser.Start(s.start); errors.Is(err, ledger.ErrDamaged) {
		return nil, err
	} else if err != nil {
		_ = s.guard.Close() // the next start reads what it can't vouch for
		return nil, fmt.Errorf("start the bus: %w", err)
	}
	if cfg.Listen != "" {
		s.cfg.Listen = s.ns.Load().Addr().String() // a restart keeps the port
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watching.Go(func() { s.watch(ctx) })
	return s, nil
}

func (s *Server) start() error {
	if err := s.guard.Check(); err != nil {
		return err
	}
	opts, err := s.options()
	if err != nil {
		return err
	}
	a := &authenticator{Server: s}
	opts.CustomClientAuthentication = a
	if a.ns, err = server.NewServer(opts); err != nil {
		return err
	}
	log := &logger{log: s.cfg.Log}
	a.ns.SetLogger(log, false, false)
	a.ns.Start()
	if err := ready(a.ns, log); err != nil {
		shutDown(a.ns)
		return err
	}
	s.ns.Store(a.ns)
	return nil
}

func (s *Server) options() (*server.Options, error) {
	opts := &server.Options{
		ServerName: "rostrum", NoSigs: true, DontListen: s.cfg.Listen == "", MaxConn: maxConnections,
		JetStream: true, StoreDir: s.cfg.Dir, DisableJetStreamBanner: true,
		// Acknowledged must mean on disk. The default is to sync every two minutes.
		SyncAlways: true,
		// With SyncAlways, this timer only frees the space of pruned runs in files that they share with others.
		SyncInterval: 5 * time.Second,
		// The default is a share of what was free at the start. The service watches the disk itself.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 4 << 30,
		Accounts:  []*server.Account{server.NewAccount(storeAccount), server.NewAccount(workAccount)},
		TLSConfig: s.cfg.TLS, TLSTimeout: 10, AuthTimeout: 10,
	}
	if opts.DontListen {
		return opts, nil
	}
	host, port, err := net.SplitHostPort(s.cfg.Listen)
	if err == nil {
		opts.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("bus address %q is not HOST:PORT", s.cfg.Listen)
	}
	opts.Host = host
	if opts.Port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	return opts, nil
}

func ready(ns *server.Server, log *logger) error {
	// Given longer, ReadyForConnections would look only every 25 ms.
	for deadline := time.Now().Add(time.Minute); !ns.ReadyForConnections(time.Millisecond); {
		if err := log.fatal(); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("not ready within a minute")
		}
	}
	for _, name := range []string{storeAccount, workAccount} {
		account, err := ns.LookupAccount(name)
		if err == nil {
			err = account.EnableJetStream(nil, nil)
		}
		if err != nil {
			return errors.Join(log.fatal(), err)
		}
	}
	return nil
}

// watch restarts the server once there is room again. After a write has failed,
// JetStream refuses all writes until it restarts.
func (s *Server) watch(ctx context.Context) {
	for fault := ""; sleep.For(ctx, time.Second); {
		if err := s.guard.Sync(); err != nil {
			s.cfg.Log.Error("the note of what is acknowledged was not synced", "error", err)
		}
		ns, before := s.ns.Load(), fault
		// A stream that is being created reads as a fault too, but not for long.
		fault = faultOf(ns)
		if fault == "" || fault != before || s.cfg.Room != nil && s.cfg.Room(0) != nil {
			continue
		}
		s.cfg.Log.Warn("restarting the bus, because it has failed to write")
		shutDown(ns)
		if err := s.eraser.Start(s.start); errors.Is(err, ledger.ErrDamaged) {
			s.cfg.Log.Error("the bus can't restart", "error", err)
			if s.cfg.Damaged != nil {
				s.cfg.Damaged(err)
			}
			return
		} else if err != nil {
			s.cfg.Log.Error("the bus didn't restart; still trying", "error", err)
		}
	}
}

func faultOf(ns *server.Server) string {
	if !ns.Running() || !ns.JetStreamEnabled() {
		return "JetStream is not running"
	}
	return ns.Healthz(&server.HealthzOptions{Account: storeAccount}).Error
}

// Files are those of a server's streams.
type Files struct {
	*streamfiles.Guard
	*streamfiles.Eraser
}

// Files must be told of all that is done through Storage.
func (s *Server) Files() Files { return Files{s.guard, s.eraser} }

// Addr is where executors connect, on a server that listens.
func (s *Server) Addr() string { return s.cfg.Listen }

// Storage is the way in to the account that holds the ledger.
func (s *Server) Storage() natsbus.Config { return s.as(storeUser) }

// Dispatcher is the orchestrator's way in to the executors' account.
func (s *Server) Dispatcher() natsbus.Config { return s.as(workUser) }

func (s *Server) as(user string) natsbus.Config {
	return natsbus.Config{Options: []nats.Option{nats.InProcessServer(s), nats.UserInfo(user, s.secret)}}
}

// InProcessConn connects to the server as it now is, after any restart.
func (s *Server) InProcessConn() (net.Conn, error) { return s.ns.Load().InProcessConn() }

// Stop returns once the server has closed its files.
func (s *Server) Stop() {
	s.stop()
	s.watching.Wait()
	shutDown(s.ns.Load())
	if err := s.guard.Close(); err != nil {
		s.cfg.Log.Error("the note of what is acknowledged was not synced", "error", err)
	}
}

func shutDown(ns *server.Server) {
	// WORK is only in memory. Left running, its pending pulls would make Shutdown sleep for 50 ms.
	if work, err := ns.LookupAccount(workAccount); err == nil {
		_ = work.DisableJetStream() // it fails only if there is nothing to stop
	}
	ns.Shutdown()
	ns.WaitForShutdown()
}
