package node

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/silence"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// LocalExecutor is the name of a local run's executor, if the run is the folder's owner from its start.
// The others add to it, so that no owner ever knows two processes by one name.
const LocalExecutor = "local"

const (
	// lookEvery is how often a local run looks for the folder's owner, or whether that has gone.
	lookEvery = 20 * time.Millisecond
	// anyOwner stands for the address of whoever owns the folder at the time.
	anyOwner = "http://owner"
)

// LocalConfig describes a Local.
type LocalConfig struct {
	Folder home.Folder
	// Run is the root run that this process is to do, which may not exist yet.
	Run string
	// Silent is told when an owner in another process freezes, and when it thaws or is replaced.
	Silent func(silent bool)
	Log    *slog.Logger
}

// Local is one of the local runs in a data folder. One of them owns the folder, and is the orchestrator
// of all. When it leaves or dies another takes over, as a server would after a restart.
type Local struct {
	// Executor is the name that gets the run's tasks.
	Executor string
	// Client calls whoever owns the folder, and waits while nobody does.
	Client *client.Client

	cfg      LocalConfig
	presence *home.Presence
	token    string
	web      *http.Client

	life     context.Context
	end      context.CancelCauseFunc
	standing sync.WaitGroup
	changing sync.Mutex                         // held while the folder is taken or given up
	endTry   atomic.Pointer[context.CancelFunc] // of the latest takeover in the background
	asides   atomic.Int32                       // calls of StepAside under way
	node     atomic.Pointer[Node]               // while this process owns the folder
}

// Join takes the folder, or joins the local run that has it. A server's folder is refused.
func Join(ctx context.Context, cfg LocalConfig) (*Local, error) {
	presence, err := cfg.Folder.Enter(ctx, cfg.Run)
	if err != nil {
		return nil, err
	}
	l := &Local{cfg: cfg, presence: presence}
	l.life, l.end = context.WithCancelCause(context.Background())
	if err := l.join(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Local) join(ctx context.Context) error {
	if err := l.takeOver(ctx); err != nil {
		return err
	}
	running, err := l.cfg.Folder.LocalRuns()
	if err != nil {
		return err
	}
	l.Executor = LocalExecutor
	// One that has the plain name may have been suspended, and given the folder up.
	if l.node.Load() == nil || slices.Contains(slices.Collect(maps.Values(running)), LocalExecutor) {
		l.Executor += "-" + strings.ToLower(rand.Text()[:6])
	}
	if err := l.presence.Announce(ctx, l.Executor); err != nil {
		return err
	}
	if err := l.connect(); err != nil {
		return err
	}
	l.standing.Go(l.standBy)
	// The owner must know the executor by its first heartbeat.
	_, err = l.call(ctx, localCall{})
	return err
}

// takeOver makes this process the owner, unless there is one.
func (l *Local) takeOver(ctx context.Context) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if l.node.Load() != nil {
		return nil
	}
	_, hold, err := l.cfg.Folder.Join(ctx)
	if hold == nil {
		return err
	}
	n, err := start(ctx, hold, Config{BusListen: AnyPort, Log: l.cfg.Log, local: l.cfg.Run})
	l.node.Store(n)
	return err
}

func (l *Local) standBy() {
	for sleep.For(l.life, lookEvery) {
		try, cancel := context.WithCancel(l.life)
		if l.endTry.Store(&cancel); l.asides.Load() == 0 {
			if err := l.takeOver(try); err != nil && try.Err() == nil {
				l.end(err)
			}
		}
		cancel()
	}
}

// StepAside leaves the folder to others until f returns. It is for a process that is about to be suspended.
func (l *Local) StepAside(f func()) {
	l.asides.Add(1)
	defer l.asides.Add(-1)
	if cancel := l.endTry.Load(); cancel != nil {
		(*cancel)() // it may be waiting for a process that is frozen
	}
	l.changing.Lock()
	defer l.changing.Unlock()
	if n := l.node.Swap(nil); n != nil {
		n.leave(l.cfg.Run)
	}
	f()
}

// Close gives up the run and the folder. The executor must have stopped: any
// attempt that it still holds is lost. It may be repeated.
func (l *Local) Close() {
	l.end(context.Canceled)
	l.standing.Wait()
	l.presence.Leave()
	if l.web != nil {
		l.web.CloseIdleConnections()
	}
	l.StepAside(func() {})
}

func (l *Local) connect() error {
	creds, err := l.cfg.Folder.Credentials()
	if err != nil {
		return err
	}
	told := false
	watched := &silence.Transport{Next: &http.Transport{DialContext: l.dial}, Probe: anyOwner + "/readyz", Patient: true, Notify: func(silent bool, _ string) {
		if silent = silent && l.node.Load() == nil; silent != told {
			told = silent
			l.cfg.Silent(silent)
		}
	}}
	l.token, l.web = creds.Token, &http.Client{Transport: watched}
	l.Client, err = client.New(client.Config{Server: anyOwner, Token: l.token, HTTPClient: l.web, AllowCleartext: true})
	return err
}

func (l *Local) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	for {
		owner, _, err := l.cfg.Folder.Owner()
		switch {
		case l.life.Err() != nil:
			return nil, context.Cause(l.life)
		case err != nil:
			return nil, err
		case owner != nil:
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(owner.API, "http://"))
		case !sleep.For(ctx, lookEvery):
			return nil, ctx.Err()
		}
	}
}

// Persist calls f again for as long as it fails with an error that transient accepts, and that
// another owner may mend. If the fault is this process's own, there is nobody to wait for.
func (l *Local) Persist(ctx context.Context, transient func(error) bool, f func() error) error {
	for {
		err := f()
		if err != nil && l.life.Err() != nil {
			return context.Cause(l.life)
		}
		if err == nil || !transient(err) {
			return err
		}
		if n := l.node.Load(); n != nil && n.service.Err() != nil && l.node.Load() == n {
			return err
		}
		if !sleep.For(ctx, lookEvery) {
			return ctx.Err()
		}
	}
}

// call is safe to repeat, whatever c is.
func (l *Local) call(ctx context.Context, c localCall) (answer localAnswer, err error) {
	err = l.Persist(ctx, unanswered, func() (err error) {
		n := l.node.Load()
		if n == nil {
			answer, err = c.send(ctx, l.web, anyOwner, l.token)
		} else if answer, err = n.answer(ctx, c); err != nil && l.node.Load() != n {
			err = service.ErrUnavailable // it has stepped aside
		}
		return err
	})
	return answer, err
}

// Submit starts the run. p is s's plan, parsed.
func (l *Local) Submit(ctx context.Context, s runs.Submission, p *plan.Plan) error {
	return l.Retry(ctx, "", "", s, p)
}

// Retry starts the run as a retry of old. p is nil if s has no plan.
func (l *Local) Retry(ctx context.Context, old, from string, s runs.Submission, p *plan.Plan) error {
	if l.node.Load() == nil {
		s.Key = rand.Text() // a copy that was given up on may still be under way
	}
	_, err := l.call(ctx, localCall{Do: doStart, Run: l.cfg.Run, Old: old, From: from, Submission: s, parsed: p})
	return err
}

// Resume carries on the run, or one of its descendants.
func (l *Local) Resume(ctx context.Context, run string, raise runs.Limits) error {
	_, err := l.call(ctx, localCall{Do: doResume, Run: run, Raise: raise})
	return err
}

// Refused reports whether an error of Submit, Retry or Resume is the request's fault.
func Refused(err error) bool {
	return errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrInvalid)
}

// Interrupt pauses the run because its process is stopping. If that fails, the owner does it once the process has gone.
func (l *Local) Interrupt(ctx context.Context) {
	_, _ = l.call(ctx, localCall{Do: doInterrupt, Run: l.cfg.Run})
}

// Busy reports whether the run, or one of its descendants, has an attempt running.
func (l *Local) Busy(ctx context.Context) bool {
	answer, _ := l.call(ctx, localCall{Do: doBusy, Run: l.cfg.Run})
	return answer.Busy
}
