package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
)

// pullFor bounds how long an executor that has frozen keeps drawing assignments.
const pullFor = 3 * time.Second

// Worker is an executor's connection for one role. Each role has its own, with
// its own reply subjects, so that credentials limited to a role can't overhear
// the tasks of another.
//
// Calls are made once: the caller repeats those that fail. One that is under way
// may fail when an orchestrator starts to serve, even if that one has taken it.
type Worker struct {
	cfg      Config
	conn     *Conn
	sender   wire.Sender
	nudges   chan struct{}
	queue    atomic.Value // the string that the latest pulse named
	consumer jetstream.Consumer
}

// DialWorker connects to the executors' account.
func DialWorker(cfg Config, as wire.Sender) (*Worker, error) {
	if err := errors.Join(wire.CheckName("role", as.Role), wire.CheckName("executor name", as.Executor)); err != nil {
		return nil, err
	}
	w := &Worker{cfg: cfg, sender: as, nudges: make(chan struct{}, 1)}
	ns := cfg.Namespace
	var err error
	if w.conn, err = dial(cfg, "rostrum executor "+as.Executor, ns.Subject(inboxToken, as.Role), w.Nudge); err != nil {
		return nil, err
	}
	_, nudgeErr := w.conn.NC.Subscribe(ns.Subject(nudgeToken, as.Role, as.Executor), func(*nats.Msg) { w.Nudge() })
	_, helloErr := w.conn.NC.Subscribe(ns.Subject(helloToken), func(*nats.Msg) {
		w.conn.AbandonRequests()
		w.Nudge()
	})
	if err := errors.Join(nudgeErr, helloErr); err != nil {
		w.Close()
		return nil, err
	}
	// A subscription is refused before the flush is answered. If that never is, calls will say why.
	_ = w.conn.NC.FlushTimeout(RequestTimeout)
	if errors.Is(w.conn.NC.LastError(), nats.ErrPermissionViolation) {
		defer w.Close()
		return nil, fmt.Errorf("%w: they may not serve role %s in namespace %s (%w)", ErrRefused, as.Role, ns, w.conn.NC.LastError())
	}
	return w, nil
}

// Close ends the connection.
func (w *Worker) Close() { w.conn.NC.Close() }

// Nudge makes Nudges signal.
func (w *Worker) Nudge() {
	select {
	case w.nudges <- struct{}{}:
	default:
	}
}

// Nudges signals when a heartbeat is wanted at once: an attempt was revoked, the
// connection is back, or an orchestrator has taken over.
func (w *Worker) Nudges() <-chan struct{} { return w.nudges }

// Claim returns the grants of the first claims, at least one; large tasks may
// leave no room for the rest, which must be sent again.
func (w *Worker) Claim(ctx context.Context, batch wire.ClaimBatch) (reply wire.GrantBatch, err error) {
	err = w.call(ctx, opClaim, batch, &reply)
	if err == nil && (len(reply.Grants) == 0 || len(reply.Grants) > len(batch.Claims)) {
		err = errors.New("the grants don't match the claims")
	}
	return reply, err
}

// Report succeeds once every report is committed, or known to be stale. It
// returns a grant for each, which has a task if the report's Next got one.
func (w *Worker) Report(ctx context.Context, batch wire.ReportBatch) (reply wire.GrantBatch, err error) {
	err = w.call(ctx, opReport, batch, &reply)
	if err == nil && len(reply.Grants) != len(batch.Reports) {
		err = errors.New("the grants don't match the reports")
	}
	return reply, err
}

// Heartbeat registers the executor and renews its claims.
func (w *Worker) Heartbeat(ctx context.Context, h wire.Heartbeat) (p wire.Pulse, err error) {
	err = w.call(ctx, opHeartbeat, h, &p)
	w.conn.TrackFailures(err != nil)
	if err == nil {
		w.queue.Store(p.Queue)
	}
	return p, err
}

// Update passes on a running attempt's call.
func (w *Worker) Update(ctx context.Context, u wire.Update) (reply wire.UpdateReply, err error) {
	err = w.call(ctx, opUpdate, packUpdate(u), &reply)
	return reply, err
}

func (w *Worker) call(ctx context.Context, op string, request, reply any) error {
	subject := w.conn.NS.Subject(callToken, w.sender.Role, w.sender.Executor, op)
	timeout := RequestTimeout
	if op == opClaim || op == opReport {
		// Gathering a huge task, or a commit during an election, can outlast any short wait.
		timeout = longestCall
	}
	data, err := roundTrip(ctx, w.conn, subject, pack.Marshal(request), timeout)
	if errors.Is(err, nats.ErrNoResponders) {
		return errors.New("no orchestrator is answering")
	}
	if err != nil {
		return w.conn.Explain(err)
	}
	return pack.Unmarshal(data, reply)
}

// Delivery is an assignment drawn from the work queue. Until it is done with or
// returned, or two seconds pass, no other executor gets it.
type Delivery struct {
	Assignment wire.Assignment
	msg        jetstream.Msg
}

// Done removes the assignment from the queue. If that fails, whoever draws it
// next is refused, so the error is of no use.
func (d Delivery) Done() { _ = d.msg.Ack() }

// Return offers the assignment to other executors at once.
func (d Delivery) Return() { _ = d.msg.Nak() }

// Pull passes up to n assignments to deliver as they arrive, and returns after
// the last or within a few seconds. Only one Pull may run at a time. An assignment
// of a newer format stays in the queue, and is named in the error.
func (w *Worker) Pull(ctx context.Context, n int, deliver func(Delivery)) error {
	queue, _ := w.queue.Load().(string)
	if queue = cmp.Or(queue, w.sender.Role); w.consumer == nil || w.consumer.CachedInfo().Name != queue {
		consumer, err := Read(ctx, w.conn, func(ctx context.Context) (jetstream.Consumer, error) {
			return w.conn.JS.Consumer(ctx, w.conn.NS.Stream(workStream), queue)
		})
		if err != nil {
			return err
		}
		w.consumer = consumer
	}
	wait, cancel := w.conn.Within(ctx, pullFor)
	defer cancel()
	batch, err := w.consumer.Fetch(n, jetstream.FetchContext(wait))
	if err != nil {
		return err
	}
	var newer error
	for msg := range batch.Messages() {
		d := Delivery{msg: msg}
		switch err := pack.Unmarshal(msg.Data(), &d.Assignment); {
		case errors.Is(err, pack.ErrNewer):
			newer = err
			d.Return()
		case err != nil:
			d.Done()
		default:
			deliver(d)
		}
	}
	if newer != nil || wait.Err() != nil {
		return newer
	}
	return batch.Error()
}
