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

// inspector checks that an external bus keeps what it acknowledges: that its servers
// sync, and that its streams have their copies. Servers come and go, so it keeps checking.
type inspector struct {
	*External
	log           *slog.Logger
	storage, work *natsbus.Conn
	logged        map[string]string // by warning, the cause last logged
}

// inspect returns once the bus is up and is known, or assumed, to sync. It writes nothing.
func (n *Node) inspect(ctx context.Context, e *External, log *slog.Logger) (in *inspector, err error) {
	in = &inspector{External: e, log: log, logged: map[string]string{}}
	dial := func(cfg natsbus.Config) (*natsbus.Conn, error) {
		c, err := untilReachable(ctx, log, func() (*natsbus.Conn, error) { return natsbus.DialOwner(cfg, "rostrum orchestrator inspector") })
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
	// A server that is starting, stopping or frozen makes the survey incomplete for a while.
	const timeout = 10 * time.Second
	for began := time.Now(); ; {
		waited := time.Now()
		if _, err := untilReachable(ctx, log, func() (any, error) { return nil, in.checkLeader(ctx) }); err != nil {
			return nil, err
		}
		began = began.Add(time.Since(waited))
		seen := takeSurvey(ctx, e.Monitors, e.Trust)
		if err := cmp.Or(ctx.Err(), refuseUnsynced(seen.servers)); err != nil {
			return nil, err
		}
		unknown := seen.incomplete(in.storage.NC.ConnectedServerId())
		if unknown == nil || e.AssumeSync {
			return in, nil
		}
		if time.Since(began) > timeout {
			return nil, fmt.Errorf("%w: %w; give --nats-monitor the monitoring port of every server, or else %s", ErrUnsynced, unknown, AssumeHint)
		}
		in.warn("whether NATS syncs can't be seen", unknown)
		sleep.For(ctx, 500*time.Millisecond)
	}
}

// checkLeader fails while a cluster has no leader, until when it may not know its own servers.
func (in *inspector) checkLeader(ctx context.Context) error {
	ctx, cancel := in.storage.Within(ctx, natsbus.RequestTimeout/2)
	defer cancel()
	_, err := in.storage.JS.AccountInfo(ctx)
	transient := err != nil && natsbus.Transient(err)
	in.storage.TrackFailures(transient)
	if transient {
		return fmt.Errorf("%w: %w", natsbus.ErrUnreachable, natsbus.Cause(ctx, err))
	}
	return nil // opening the streams explains any refusal
}

func (in *inspector) addCopies(ctx context.Context) {
	raised := func(stream string, replicas int) {
		in.log.Info("a stream gets more copies", "stream", stream, "replicas", replicas)
	}
	if err := errors.Join(in.storage.RaiseReplicas(ctx, raised), in.work.RaiseReplicas(ctx, raised)); ctx.Err() == nil {
		in.warn("streams may have too few copies; still trying", err)
	}
}

// watch returns when ctx ends, or with an error when a server that doesn't sync has joined.
// A server that can't be seen only causes a warning, or the loss of a monitor would stop all work.
func (in *inspector) watch(ctx context.Context) error {
	var timer copyTimer
	for sleep.For(ctx, 3*time.Second) {
		seen, id := takeSurvey(ctx, in.Monitors, in.Trust), in.storage.NC.ConnectedServerId()
		if err := refuseUnsynced(seen.clusterOf(id)); err != nil {
			return err
		}
		if id == "" {
			continue
		}
		if !in.AssumeSync && ctx.Err() == nil {
			in.warn("whether NATS syncs can't be seen", seen.incomplete(id))
		}
		nc := in.storage.NC
		if timer.due(time.Now(), membership{len(seen.servers), len(nc.Servers()), nc.Stats().Reconnects}) {
			in.addCopies(ctx)
		}
	}
	return nil
}

// membership is what can be seen of servers coming and going.
type membership struct {
	monitored, advertised int
	reconnects            uint64
}

// copyTimer spaces the tries to give streams more copies, each of which a bus of fewer than three
// servers refuses and reports as an error. The tries never stop, since a server takes
// no copy for a while after it is seen, and may not be seen at all.
type copyTimer struct {
	seen          membership
	changed, next time.Time
}

func (r *copyTimer) due(now time.Time, seen membership) bool {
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
		delete(in.logged, warning)
	} else if in.logged[warning] != cause.Error() {
		in.logged[warning] = cause.Error()
		in.log.Warn(warning, "error", cause)
	}
}
