package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
)

// inspector sees to it that an external bus keeps what it acknowledges: that its servers
// sync, and that its streams have their copies. Servers come and go, so it looks again and again.
type inspector struct {
	*External
	log           *slog.Logger
	storage, work *natsbus.Conn
	said          map[string]string // by warning, the cause last logged
}

// inspect returns once the bus is up and has passed for one that syncs. It writes nothing.
func (n *Node) inspect(ctx context.Context, e *External, log *slog.Logger) (in *inspector, err error) {
	in = &inspector{External: e, log: log, said: map[string]string{}}
	dial := func(cfg natsbus.Config) (*natsbus.Conn, error) {
		c, err := patiently(ctx, log, func() (*natsbus.Conn, error) {
			return natsbus.Dial(cfg, "rostrum orchestrator inspector", cfg.Namespace.OwnerInbox(), func() {})
		})
		if err == nil {
			n.onClose(c.NC.Close)
		}
		return c, err
	}
	if in.storage, err = dial(e.Storage); err != nil {
		return nil, err
	}
	if in.work, err = dial(e.Work); err != nil {
		return nil, err
	}
	if len(e.Monitors) == 0 {
		return in, nil
	}
	// A server that is starting, stopping or frozen leaves a doubt that passes.
	const patience = 10 * time.Second
	for began := time.Now(); ; {
		waited := time.Now()
		if _, err := patiently(ctx, log, func() (any, error) { return nil, in.formed(ctx) }); err != nil {
			return nil, err
		}
		began = began.Add(time.Since(waited))
		seen := survey(ctx, e.Monitors, e.Trust)
		if err := cmp.Or(ctx.Err(), refuseLax(seen.servers)); err != nil {
			return nil, err
		}
		doubt := seen.doubt(in.storage.NC.ConnectedServerId())
		if doubt == nil || e.AssumeSync {
			return in, nil
		}
		if time.Since(began) > patience {
			return nil, fmt.Errorf("%w: %w; give --nats-monitor the monitoring port of every server, or else %s", ErrUnsynced, doubt, AssumeHint)
		}
		in.warn("whether NATS syncs can't be seen", doubt)
		sleep.For(ctx, 500*time.Millisecond)
	}
}

// formed fails while a cluster has no leader, until when it may not know its own servers.
func (in *inspector) formed(ctx context.Context) error {
	ctx, cancel := in.storage.Within(ctx, natsbus.Patience/2)
	defer cancel()
	_, err := in.storage.JS.AccountInfo(ctx)
	passing := err != nil && natsbus.Passing(err)
	if in.storage.Note(passing); passing {
		return fmt.Errorf("%w: %w", natsbus.ErrUnreachable, natsbus.Why(ctx, err))
	}
	return nil // opening the streams explains any refusal
}

func (in *inspector) raise(ctx context.Context) {
	raised := func(stream string, replicas int) {
		in.log.Info("a stream gets more copies", "stream", stream, "replicas", replicas)
	}
	if err := errors.Join(in.storage.Raise(ctx, raised), in.work.Raise(ctx, raised)); ctx.Err() == nil {
		in.warn("streams may have too few copies; still trying", err)
	}
}

// watch returns when ctx ends, or with an error when a server that doesn't sync has joined.
// One that can't be seen by then is only warned of, or the loss of a monitor would stop all work.
func (in *inspector) watch(ctx context.Context) error {
	var raising raiseTimer
	for sleep.For(ctx, 3*time.Second) {
		seen, id := survey(ctx, in.Monitors, in.Trust), in.storage.NC.ConnectedServerId()
		if err := refuseLax(seen.clusterOf(id)); err != nil {
			return err
		}
		if id == "" {
			continue
		}
		if !in.AssumeSync && ctx.Err() == nil {
			in.warn("whether NATS syncs can't be seen", seen.doubt(id))
		}
		nc := in.storage.NC
		if raising.due(time.Now(), membership{len(seen.servers), len(nc.Servers()), nc.Stats().Reconnects}) {
			in.raise(ctx)
		}
	}
	return nil
}

// membership is what can be seen of servers coming and going.
type membership struct {
	monitored, advertised int
	reconnects            uint64
}

// raiseTimer spaces the tries to raise streams, each of which a bus of fewer than three
// servers refuses and reports as an error. The tries never stop, since a server takes
// no copy for a while after it is seen, and may not be seen at all.
type raiseTimer struct {
	seen          membership
	changed, next time.Time
}

func (r *raiseTimer) due(now time.Time, seen membership) bool {
	if seen != r.seen {
		r.seen, r.changed = seen, now
	} else if now.Before(r.next) {
		return false
	}
	r.next = now.Add(min(now.Sub(r.changed), 10*time.Minute))
	return true
}

// warn logs a cause once for as long as it lasts.
func (in *inspector) warn(warning string, cause error) {
	if cause == nil {
		delete(in.said, warning)
	} else if in.said[warning] != cause.Error() {
		in.said[warning] = cause.Error()
		in.log.Warn(warning, "error", cause)
	}
}
