// Package service is the I/O round package core: it gives the core calls and the
// time under one lock, commits what the core decides, and only then dispatches,
// grants, shows or acknowledges it.
package service

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// DefaultLease is how long an executor may be silent before its attempts are lost.
const DefaultLease = 15 * time.Second

// ErrUnavailable says that a request may succeed later, or on another orchestrator.
var ErrUnavailable = errors.New("the orchestrator is unavailable")

var errClosed = errors.New("it is shutting down")

// Config describes a Service.
type Config struct {
	Storage *streams.Storage
	// Dispatcher is nil for a service that only answers commands.
	Dispatcher *natsbus.Dispatcher
	// Key seals ledgers.
	Key   ed25519.PrivateKey
	Lease time.Duration
	// OnlyLocal and Locals are as in core.Config.
	OnlyLocal bool
	Locals    map[string]string
	// External says that other orchestrators may share the bus.
	External bool
	// Retain is how long finished runs are kept. Zero is for ever.
	Retain time.Duration
	// Room, if set, says whether storage can spare so many bytes.
	Room func(need int) error
	// Revoked, if set, is told of each token that is revoked.
	Revoked func(name string)
	// Pruned, if set, drops what is cached of runs outside the service.
	Pruned func(ctx context.Context, runs []string)
	// Notify, if set, receives webhooks.
	Notify *notify.Endpoint
	Log    *slog.Logger

	metrics *metrics // the replica's
}

// Service is one term as the journal's owner. Once that ends, for whatever
// reason, its memory may be ahead of the journal and it answers nothing more.
type Service struct {
	cfg     Config
	store   *store.Store
	catalog *store.Catalog
	blobs   *blobCache
	readers *readers
	outbox  *notify.Outbox // nil without cfg.Notify

	ctx     context.Context // the term
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	cutOff  atomic.Bool // from the executors, though connected
	health  health
	term    uint64 // the journal's sequence at the takeover, and 0 before

	outdatedLoggedAt atomic.Int64 // the minute in which a newer executor was last logged

	jobSlots       chan struct{} // has a value for each job under way
	submitKeyLocks keyedMutex
	checkLocks     keyedMutex
	notebookLocks  keyedMutex
	queues         sync.Map // the roles whose queues have been opened, as keys
	hooks          sync.Map // the *system.Revision of each plan that takes deliveries, by name

	wakeCommitter, wakeTicker, wakeArchiver signal
	archiving                               sync.Mutex // held while archiving, trimming or removing runs
	removing                                sync.Mutex // held by a prune or a backup, and taken before archiving

	mu   sync.Mutex
	core *core.Core
	// committed has a channel for each of the two commits that an answer can wait
	// for, by its number modulo 2. The channel is closed when the commit is done.
	committed     [2]chan struct{}
	nextTick      time.Time // that tickLoop has set its timer for
	changes, ends watchers
}

func newService(cfg Config) *Service {
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	s := &Service{
		cfg: cfg, committed: [2]chan struct{}{make(chan struct{}), make(chan struct{})}, changes: watchers{}, ends: watchers{},
		wakeCommitter: newSignal(), wakeTicker: newSignal(), wakeArchiver: newSignal(), jobSlots: newJobSlots(), readers: newReaders(),
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.health.reset()
	s.blobs = newBlobCache(s.ctx, cfg.Storage.Blobs, s.keepTrying)
	ledgers := store.Config{
		Journal: cfg.Storage.Journal, History: cfg.Storage.History, Summaries: cfg.Storage.Summaries,
		Writer: rand.Text(), Retry: s.beforeResend,
	}
	if cfg.External {
		ledgers.Extents = cfg.Storage.Extents
	}
	s.store = store.New(ledgers)
	s.catalog = store.NewCatalog(s.store, cfg.Storage.Catalog)
	s.core = core.New(core.Config{
		Store: s.store, Blobs: s.blobs, Key: cfg.Key, Lease: cfg.Lease, Dispatch: cfg.Dispatcher != nil,
		OnlyLocal: cfg.OnlyLocal, Locals: cfg.Locals, Replicated: cfg.External, Notify: cfg.Notify != nil, Room: s.room,
	})
	return s
}

// follow brings the core up to the journal's end.
func (s *Service) follow() error {
	was := s.core.System.Seq()
	err := s.core.CatchUp(s.ctx)
	if s.core.System.Seq() != was {
		s.noteHooks()
	}
	if err != nil {
		return fmt.Errorf("read the journal: %w", err)
	}
	return nil
}

// followAndCheck also makes sure that an external bus has all that the journal says its other streams had.
// A shortfall is believed only if it lasts while the journal stands still: the owner may
// have pruned since that was read, or a server that has lost its lead may have answered.
func (s *Service) followAndCheck() error {
	var short error
	var since time.Time
	for {
		was := s.store.Position()
		if err := s.follow(); err != nil || !s.cfg.External {
			return err
		}
		if short == nil || s.store.Position() != was {
			since = time.Now()
		} else if time.Since(since) > 3*time.Second {
			return short
		}
		if short = s.cfg.Storage.Expect(s.ctx, s.store.Extents()); !errors.Is(short, ledger.ErrDamaged) {
			return short
		}
		if !sleep.For(s.ctx, 250*time.Millisecond) {
			return s.Err()
		}
	}
}

// takeOver makes s the owner. If it fails with s.term still 0, it may be tried again.
func (s *Service) takeOver() error {
	if err := s.followAndCheck(); err != nil {
		return err
	}
	err := s.store.Commit(s.ctx, nil)
	s.health.reset()
	if err != nil {
		return fmt.Errorf("take over the journal: %w", err)
	}
	if s.cfg.External {
		s.cfg.Storage.CommitWith(s.confirmOwnership)
	}
	host, _ := os.Hostname()
	s.term = s.store.Position()
	last := s.core.System.Signer()
	s.core.TakeOver(time.Now(), fmt.Sprintf("%s-%d", cmp.Or(os.Getenv("HOSTNAME"), host), os.Getpid()))
	if signer := s.core.System.Signer(); last != "" && last != signer {
		s.cfg.Log.Warn("this orchestrator seals with another key than the last; replicas should share one, with --signing-key",
			"key", signer, "last", last)
	}
	if s.cfg.Notify != nil {
		s.outbox = notify.NewOutbox(s.cfg.Notify)
		s.post(s.core.System.Notifications(), nil)
	}
	s.wakeCommitter.send()
	s.workers.Go(s.commitLoop)
	s.workers.Go(s.archiveLoop)
	if s.cfg.Dispatcher == nil {
		return nil
	}
	s.workers.Go(s.tickLoop)
	s.workers.Go(s.sweepLoop)
	if s.cfg.External {
		s.workers.Go(s.probeLoop)
	}
	s.workers.Go(s.retainLoop)
	s.workers.Go(s.openCatalog)
	if s.outbox != nil {
		s.workers.Go(func() { s.outbox.Run(s.ctx) })
	}
	return s.cfg.Dispatcher.Serve(s.ctx, natsbus.Calls{
		Claim: s.claim, Report: s.report, Heartbeat: s.heartbeat, Update: s.update, Notes: s.useNotes, Outdated: s.logOutdated,
	})
}

// Done is closed when the term has ended.
func (s *Service) Done() <-chan struct{} { return s.ctx.Done() }

// Err says why the service can't take work now, or is nil if it can.
func (s *Service) Err() error {
	if s.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(s.ctx))
	}
	if _, err := s.health.down(); err != nil {
		return fmt.Errorf("%w: it can't write its journal: %w", ErrUnavailable, err)
	}
	return nil
}

// close ends the term. It first tidies up, so that the next start is quick;
// nothing is lost if that is cut short.
func (s *Service) close() {
	cutShort := time.AfterFunc(5*time.Second, func() { s.stop(errClosed) })
	defer cutShort.Stop()
	if s.Err() == nil {
		s.tidy()
	}
	s.abandon(errClosed)
}

func (s *Service) abandon(cause error) {
	s.stop(cause)
	s.workers.Wait()
}

// keepTrying repeats an operation on storage until it succeeds, finds damage, or the term ends.
func (s *Service) keepTrying(op func() error) error {
	for logged := false; ; logged = true {
		err := op()
		if err == nil || errors.Is(err, ledger.ErrDamaged) || errors.Is(err, store.ErrFenced) {
			return err
		}
		if !logged && s.ctx.Err() == nil {
			s.cfg.Log.Warn("storage is not answering; still trying", "error", err)
		}
		if !sleep.For(s.ctx, 100*time.Millisecond) {
			return s.Err()
		}
	}
}
