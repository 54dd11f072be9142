package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// followBeats is how often a standby reads the journal.
const followBeats = 4

// followPause is the least time between the further reads that deliveries to webhooks ask for.
const followPause = 10 * time.Millisecond

// reading is one of a standby's, of the journal. Its other fields are set when done is closed.
type reading struct {
	done    chan struct{}
	service *Service
	err     error
}

// Route is where requests go: to a Service in this process, or else to a Peer.
type Route struct {
	Service *Service
	Peer    string
	// Valid ends when they go elsewhere.
	Valid context.Context
}

// Replica is an orchestrator through any number of terms. On an external bus it
// follows the journal while another owns it, and takes over when that one goes
// quiet. On the embedded bus it is the only one, and has a single term.
type Replica struct {
	cfg  Config
	name string

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	// candidate is the service that follows, takes over or owns. If it can't write, nobody can.
	candidate atomic.Pointer[Service]

	mu        sync.Mutex
	route     Route
	reroute   context.CancelFunc
	election  core.Election
	hadOwner  bool
	followErr error
	ownerLeft signal
	// nextFollow has not begun yet, and wakeFollower brings it forward.
	nextFollow   *reading
	wakeFollower signal

	deliveries   *prometheus.CounterVec
	hookWarnings rate.Sometimes
}

// StartReplica returns the owner on the embedded bus, and otherwise a standby.
func StartReplica(ctx context.Context, cfg Config) (*Replica, error) {
	r := &Replica{cfg: cfg, name: rand.Text(), ownerLeft: newSignal(), followErr: errors.New("it is reading the journal")}
	r.nextFollow, r.wakeFollower, r.hookWarnings.Interval = &reading{done: make(chan struct{})}, newSignal(), time.Minute
	r.cfg.metrics = newMetrics(r.owns)
	r.deliveries = newDeliveryCounter(r.cfg.metrics.registry)
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.route.Valid, r.reroute = context.WithCancel(r.ctx)
	if cfg.External {
		if err := cfg.Storage.Listen(r.ctx, r.hear); err != nil {
			return nil, err
		}
		r.running.Go(r.loop)
		return r, nil
	}
	s := newService(r.cfg)
	defer context.AfterFunc(ctx, func() { s.stop(ctx.Err()) })()
	if err := s.takeOver(); err != nil {
		s.abandon(err)
		return nil, err
	}
	r.setRouteLocked(Route{Service: s}) // no other goroutine has r yet
	r.running.Go(func() {
		select {
		case <-s.Done():
			r.stop(s.Err())
		case <-r.ctx.Done():
		}
		s.close()
	})
	return r, nil
}

// Name is how other replicas address this one.
func (r *Replica) Name() string { return r.name }

func (r *Replica) loop() {
	for r.ctx.Err() == nil {
		s := newService(r.cfg)
		r.candidate.Store(s)
		interrupt := context.AfterFunc(r.ctx, func() { s.stop(errClosed) })
		err := r.standBy(s)
		interrupt()
		if err != nil {
			s.abandon(err)
			r.stop(err)
			return
		}
		r.cfg.Log.Info("this orchestrator is now the owner", "term", s.term)
		r.own(s)
	}
}

// standBy returns nil once s has taken over, and an error only if it never can.
func (r *Replica) standBy(s *Service) error {
	ticker := time.NewTicker(core.Beat)
	defer ticker.Stop()
	for beats, woken := 0, false; ; {
		var err error
		if woken || beats%followBeats == 0 || s.store.Position() == 0 {
			err = r.follow(s)
		}
		if err == nil && !woken && (r.ownerIsQuiet() || s.store.Position() == 0) {
			if err = s.takeOver(); err == nil {
				return nil
			}
			if errors.Is(err, store.ErrFenced) { // another was quicker, or the owner is back
				r.mu.Lock()
				r.election.Restart()
				r.mu.Unlock()
			}
		}
		if errors.Is(err, ledger.ErrDamaged) || s.term != 0 {
			return err
		}
		wake := r.wakeFollower
		if err != nil {
			wake = nil // reads that fail are slow, and would hold up the count of beats
		}
		woken = false
		select {
		case <-s.Done():
			return errClosed
		case <-wake:
			woken = sleep.For(s.ctx, followPause)
			continue
		case <-r.ownerLeft:
		case <-ticker.C:
		}
		beats++
	}
}

func (r *Replica) follow(s *Service) error {
	r.mu.Lock()
	this := r.nextFollow
	r.nextFollow = &reading{done: make(chan struct{})}
	r.mu.Unlock()
	err := s.follow()
	this.service, this.err = s, err
	close(this.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.followErr == nil && r.ctx.Err() == nil {
		r.cfg.Log.Warn("the journal can't be followed; still trying", "error", err)
	}
	r.followErr = err
	return err
}

// ownerIsQuiet counts a beat.
func (r *Replica) ownerIsQuiet() bool {
	up, _ := r.cfg.Dispatcher.Link()
	r.mu.Lock()
	defer r.mu.Unlock()
	quiet := r.election.Count(up && r.cfg.Storage.Up())
	if quiet {
		r.setRouteLocked(Route{})
	}
	return quiet
}

func (r *Replica) hear(b streams.Beacon) {
	r.mu.Lock()
	defer r.mu.Unlock()
	newTerm := b.Term > r.election.Term()
	if b.Owner == r.name || !r.election.Hear(b.Term, b.Leaving) {
		return
	}
	if s := r.route.Service; s != nil {
		s.stop(store.ErrFenced)
	}
	if newTerm {
		r.cfg.Log.Info("standing by for another orchestrator", "term", b.Term)
	}
	if b.Leaving {
		r.setRouteLocked(Route{})
		r.ownerLeft.send()
		return
	}
	r.setRouteLocked(Route{Peer: b.Owner})
}

// own sends beacons for as long as s can do an owner's work, and returns when its term is over.
func (r *Replica) own(s *Service) {
	s.workers.Go(func() { s.stop(r.cfg.Storage.Watch(s.ctx)) })
	r.mu.Lock()
	if r.election.Win(s.term) {
		r.followErr = nil
		r.setRouteLocked(Route{Service: s})
	} else {
		s.stop(store.ErrFenced)
	}
	r.mu.Unlock()
	ticker := time.NewTicker(core.Beat)
	defer ticker.Stop()
	for s.ctx.Err() == nil && r.ctx.Err() == nil {
		if up, _ := r.cfg.Dispatcher.Link(); up && !s.health.failing() {
			r.cfg.Storage.Signal(streams.Beacon{Owner: r.name, Term: s.term})
		}
		select {
		case <-ticker.C:
		case <-s.Done():
		case <-r.ctx.Done():
		}
	}
	if r.ctx.Err() == nil {
		r.cfg.Log.Warn("this orchestrator is no longer the owner", "reason", context.Cause(s.ctx))
	}
	r.mu.Lock()
	r.election.Restart()
	if r.route.Service == s {
		r.setRouteLocked(Route{})
	}
	r.mu.Unlock()
	s.close()
	r.cfg.Storage.Signal(streams.Beacon{Owner: r.name, Term: s.term, Leaving: true})
}

func (r *Replica) setRouteLocked(route Route) {
	if route.Service == r.route.Service && route.Peer == r.route.Peer {
		return
	}
	r.reroute()
	route.Valid, r.reroute = context.WithCancel(r.ctx)
	r.route, r.hadOwner = route, true
}

// Route waits until there is an owner.
func (r *Replica) Route(ctx context.Context) (Route, error) {
	for r.ctx.Err() == nil {
		r.mu.Lock()
		route := r.route
		r.mu.Unlock()
		if route.Peer != "" || route.Service != nil && route.Service.ctx.Err() == nil {
			return route, nil
		}
		if err := r.candidateErr(); err != nil {
			return Route{}, err
		}
		select {
		case <-route.Valid.Done():
		case <-ctx.Done():
			return Route{}, cmp.Or(r.candidateErr(), fmt.Errorf("%w: no replica owns the journal at present; is NATS up?", ErrUnavailable))
		}
	}
	return Route{}, r.Err()
}

func (r *Replica) candidateErr() error {
	if s := r.candidate.Load(); s != nil && s.ctx.Err() == nil {
		return s.Err()
	}
	return nil
}

// Err says why the replica is not ready, or is nil if it is. A standby that is
// up to date is ready.
func (r *Replica) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.followErr
	switch {
	case r.ctx.Err() != nil:
		err = context.Cause(r.ctx)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
	case !r.cfg.Storage.Up():
		err = natsbus.ErrUnreachable
	case r.route.Service != nil:
		return cmp.Or(r.route.Service.Err(), r.route.Service.health.stuck())
	case err == nil && !r.hadOwner:
		err = errors.New("it is looking for the owner")
	case err == nil:
		return r.candidateErr()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Done is closed when the replica has stopped, or met a fault that it can't get past.
func (r *Replica) Done() <-chan struct{} { return r.ctx.Done() }

// Stop makes the replica give up for good, with that cause for its Err.
func (r *Replica) Stop(cause error) { r.stop(cause) }

// Close hands the journal to a standby, if there is one.
func (r *Replica) Close() {
	r.stop(errClosed)
	r.running.Wait()
}
