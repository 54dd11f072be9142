// Package executor runs handlers as roles of a Rostrum fleet.
//
// An executor owns its attempts: it claims them, keeps their leases alive,
// enforces their timeouts, classifies their failures and works out the backoff.
// It carries on through an outage of the orchestrator, and reports when that
// is back. The files retry.go, clarification.go, cancellation.go and review.go have
// its part in each of those, and health.go and handback.go what it does about faults of its own.
//
// A handler runs at least once for each step, and exactly one result is
// accepted. Give the task's Key to any system that must not act twice.
package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/workspace"
)

// Config describes an Executor. The zero value joins the orchestrator that owns
// the default data folder, waiting for one if need be.
type Config struct {
	// Name is what the ledger calls this executor. Default: the host's name and the process id.
	Name string
	// Slots is how many tasks run at once, over all roles. Default 16.
	Slots int
	// Drain is how long running tasks get to finish when Run's context ends.
	// Default 30s; negative for no time at all.
	Drain time.Duration
	// Bus says how to reach the bus. If it has no URL, the
	// address and credentials are read from the data folder.
	Bus bus.Config
	// NATS carries credentials and TLS settings for the bus.
	NATS []nats.Option
	// DataDir is that folder. Default: as for the orchestrator, $ROSTRUM_DATA or the
	// current directory's own.
	DataDir string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Executor serves the roles that are given to it with Handle.
type Executor struct {
	cfg      Config
	instance string
	slots    slots
	roles    []*role
	faults   []error // of Handle and Prepare
	workers  []*worker
	health   health
	prepared bool
	stops    []func() // of what Prepare has started

	registered atomic.Int64 // roles that an orchestrator has answered
	draining   atomic.Bool
}

var invalidInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// New checks cfg. It connects to nothing until Run.
func New(cfg Config) (*Executor, error) {
	if cfg.Name == "" {
		host, _ := os.Hostname()
		cfg.Name = fmt.Sprintf("%.50s-%d", invalidInName.ReplaceAllString(cmp.Or(host, "executor"), "-"), os.Getpid())
	}
	cfg.Slots, cfg.Drain, cfg.Logger = cmp.Or(cfg.Slots, 16), cmp.Or(cfg.Drain, 30*time.Second), cmp.Or(cfg.Logger, slog.Default())
	if err := wire.CheckName("executor name", cfg.Name); err != nil {
		return nil, err
	}
	if cfg.Slots < 1 {
		return nil, fmt.Errorf("slots must be at least 1, not %d", cfg.Slots)
	}
	return &Executor{cfg: cfg, instance: rand.Text(), slots: slots{free: cfg.Slots, kept: map[*role]int{}}}, nil
}

// Prepare starts what roles keep from one task to the next, such as workers, and reports those that can't
// start. Run does so too, and stops them when it returns: call Prepare first only to hear of a fault sooner.
func (e *Executor) Prepare(ctx context.Context) error {
	if e.prepared || len(e.faults) > 0 {
		return errors.Join(e.faults...)
	}
	e.prepared, e.stops = true, make([]func(), len(e.roles))
	faults := make([]error, len(e.roles))
	var starting sync.WaitGroup
	for i, r := range e.roles {
		if r.Start != nil {
			starting.Go(func() {
				if e.stops[i], faults[i] = r.Start(ctx, e.cfg.Logger.With("role", r.name)); faults[i] != nil {
					faults[i] = fmt.Errorf("role %s: %w", r.name, faults[i])
				}
			})
		}
	}
	starting.Wait()
	err := errors.Join(faults...)
	if err != nil {
		e.faults = append(e.faults, err)
		e.stopRoles()
	}
	return err
}

func (e *Executor) stopRoles() {
	var stopping sync.WaitGroup
	for _, stop := range e.stops {
		if stop != nil {
			stopping.Go(stop)
		}
	}
	stopping.Wait()
}

// Run serves until ctx ends, and then drains: it takes nothing new, reports what
// finishes in time, and hands the rest back with no failure or loss recorded.
// It returns nil after that, or an error if it could not start. Call it once.
func (e *Executor) Run(ctx context.Context) error {
	if len(e.roles) == 0 && len(e.faults) == 0 {
		return errors.New("the executor has no roles: call Handle before Run")
	}
	if err := e.Prepare(ctx); err != nil {
		return err
	}
	defer e.stopRoles()
	defer context.AfterFunc(ctx, func() { e.draining.Store(true) })()
	for _, r := range e.roles {
		conn, err := e.connect(ctx, r.name)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		defer conn.Close()
		e.workers = append(e.workers, newWorker(e, r, conn))
	}
	e.checkAtStart(ctx)
	var running sync.WaitGroup
	running.Go(func() { e.checkLoop(ctx) })
	running.Go(func() { workspace.Sweep(context.WithoutCancel(ctx)) })
	for _, w := range e.workers {
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
	return nil
}

// Ready reports whether an orchestrator has taken note of every role, and the executor is neither draining nor sick.
func (e *Executor) Ready() bool {
	return e.registered.Load() == int64(len(e.roles)) && !e.takesNothing()
}

func (e *Executor) takesNothing() bool { return e.draining.Load() || e.Fault() != "" }

// connect waits for a bus that isn't there yet, but not for one that refuses it.
func (e *Executor) connect(ctx context.Context, role string) (*natsbus.Worker, error) {
	for logged := false; ; logged = true {
		cfg := natsbus.Config{URL: e.cfg.Bus.URL, Namespace: e.cfg.Bus.Namespace, AllowCleartext: e.cfg.Bus.AllowCleartext, Options: e.cfg.NATS}
		var err error
		if cfg.URL == "" {
			cfg, err = natsbus.Find(e.cfg.DataDir, cfg)
		}
		var conn *natsbus.Worker
		if err == nil {
			conn, err = natsbus.DialWorker(cfg, wire.Sender{Role: role, Executor: e.cfg.Name})
		}
		if !errors.Is(err, natsbus.ErrUnreachable) && !errors.Is(err, home.ErrNoOwner) {
			return conn, err
		}
		if !logged {
			e.cfg.Logger.Info("waiting for the bus", "error", err)
		}
		if !sleep.For(ctx, 100*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// role returns nil if the executor serves none of that name.
func (e *Executor) role(name string) *role {
	for _, r := range e.roles {
		if r.name == name {
			return r
		}
	}
	return nil
}
