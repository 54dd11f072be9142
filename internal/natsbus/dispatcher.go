package natsbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
)

const workStream = "WORK"

// The first token of each subject in the executors' account. One that executors
// use must also be in bus.Namespace.ExecutorSubjects, or the bus refuses them.
const (
	workToken  = "work"  // work.ROLE.RUN.TASK: assignments
	callToken  = "call"  // call.ROLE.EXECUTOR.OP: claims, heartbeats and reports
	inboxToken = "inbox" // inbox.ROLE.…: replies to executors
	nudgeToken = "nudge" // nudge.ROLE.EXECUTOR: send a heartbeat now
	helloToken = "hello" // an orchestrator has taken over
)

// Dispatcher is an orchestrator's connection to the executors' account.
type Dispatcher struct{ conn *Conn }

// DialDispatcher connects to the executors' account.
func DialDispatcher(cfg Config) (*Dispatcher, error) {
	c, err := DialOwner(cfg, "rostrum orchestrator")
	if err != nil {
		return nil, err
	}
	return &Dispatcher{c}, nil
}

// Close ends the connection.
func (d *Dispatcher) Close() { d.conn.NC.Close() }

// Link reports whether the connection is up, and how often it has been remade.
// Executors can have been heard only while neither changes.
func (d *Dispatcher) Link() (up bool, reconnects uint64) {
	return d.conn.NC.IsConnected(), d.conn.NC.Stats().Reconnects
}

// Probe reports whether this connection's server is in touch with its cluster.
// If it stays out of touch, the connection moves to another.
func (d *Dispatcher) Probe(ctx context.Context) bool {
	ctx, cancel := d.conn.Within(ctx, RequestTimeout/2)
	defer cancel()
	_, err := d.conn.JS.AccountInfo(ctx)
	d.conn.TrackFailures(err != nil)
	return err == nil
}

// OpenQueue makes sure that the work queue exists and has a consumer for role.
// The queue is kept in memory: it can always be rebuilt from the ledger.
func (d *Dispatcher) OpenQueue(ctx context.Context, role string) error {
	ns := d.conn.NS
	stream, err := d.conn.Ensure(ctx, jetstream.StreamConfig{
		Name: ns.Stream(workStream), Subjects: []string{ns.Subject(workToken, ">")},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
	})
	if err != nil {
		return err
	}
	_, err = Read(ctx, d.conn, func(ctx context.Context) (jetstream.Consumer, error) { return stream.Consumer(ctx, role) })
	ctx, cancel := d.conn.Within(ctx, RequestTimeout)
	defer cancel()
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: role, FilterSubject: ns.Subject(workToken, role, ">"),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: 2 * time.Second,
			MaxWaiting: 1 << 20, MaxAckPending: -1,
		})
	}
	return Cause(ctx, err)
}

// Publish queues each offer that is not queued already. It awaits no
// acknowledgement, because an offer that stays unclaimed is published again.
func (d *Dispatcher) Publish(offers []wire.Offer) {
	for _, o := range offers {
		t := o.Assignment.Task
		name := fmt.Sprintf("%d-%d-%d-%t-%d-%d", t.Step, t.Item, t.Review, t.Consult, o.Assignment.Attempt, o.Epoch)
		// Unlike a message id, this header lets an offer in again once it has left the queue.
		_ = d.conn.NC.PublishMsg(&nats.Msg{
			Subject: d.conn.NS.Subject(workToken, o.Role, t.Run, name), Header: IfAbsent, Data: pack.Marshal(o.Assignment),
		})
	}
}

// Nudge asks an executor for a heartbeat now. If it is lost, the next one is soon due.
func (d *Dispatcher) Nudge(to wire.Sender) {
	_ = d.conn.NC.Publish(d.conn.NS.Subject(nudgeToken, to.Role, to.Executor), nil)
}
