package natsbus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
)

// Calls answers the Worker methods of the same names, many at a time. A call whose function is nil is refused.
type Calls struct {
	Claim     func(context.Context, wire.Sender, wire.ClaimBatch) (wire.GrantBatch, error)
	Report    func(context.Context, wire.Sender, wire.ReportBatch) (wire.GrantBatch, error)
	Heartbeat func(context.Context, wire.Sender, wire.Heartbeat) (wire.Pulse, error)
	Update    func(context.Context, wire.Sender, wire.Update) (wire.UpdateReply, error)
	Notes     func(ctx context.Context, from wire.Sender, notebook string, call wire.NoteCall) (wire.NoteReply, error)
	// Outdated, if set, hears of each call whose format is too new to read.
	Outdated func(wire.Sender, error)
}

// Serve answers calls, in the background, until ctx ends. From then on it
// is silent, so as not to shout over the orchestrator that took its place.
func (d *Dispatcher) Serve(ctx context.Context, calls Calls) error {
	ns, partial := d.conn.NS, &transfers{held: map[string]*transfer{}}
	prefix, unanswered := ns.Subject(callToken, ""), &inHand{calls: map[string]int{}}
	err := d.conn.Subscribe(ctx, prefix+"*.*.*", func(m *nats.Msg) {
		tokens := strings.Split(strings.TrimPrefix(m.Subject, prefix), ".")
		from, op := wire.Sender{Role: tokens[0], Executor: tokens[1]}, tokens[2]
		// The caller chooses the reply subject, and must not borrow this
		// connection's right to publish anywhere else.
		if !strings.HasPrefix(m.Reply, ns.Subject(inboxToken, from.Role, "")) ||
			!wire.IsName(from.Role) || !wire.IsName(from.Executor) {
			return
		}
		if len(m.Data) == 0 {
			if ctx.Err() == nil {
				unanswered.answer(m)
			}
			return
		}
		unanswered.add(m.Subject, 1)
		go func() {
			defer unanswered.add(m.Subject, -1)
			reply, err := partial.answer(m.Subject, m.Data, func(request []byte) ([]byte, error) {
				return calls.route(ctx, from, op, request)
			})
			if errors.Is(err, pack.ErrNewer) {
				if calls.Outdated != nil {
					calls.Outdated(from, err)
				}
				err = fmt.Errorf("the orchestrator can't read this call: %w", err)
			}
			if err != nil {
				reply = piece{Error: err.Error()}
			}
			if ctx.Err() == nil {
				_ = m.Respond(pack.Marshal(reply))
			}
		}()
	})
	if err != nil {
		return err
	}
	_ = d.conn.NC.Publish(ns.Subject(helloToken), nil) // it only saves executors a wait
	return nil
}

func (c *Calls) route(ctx context.Context, from wire.Sender, op string, request []byte) ([]byte, error) {
	switch {
	case op == opClaim && c.Claim != nil:
		return decoded(request, func(b wire.ClaimBatch) (wire.GrantBatch, error) { return c.Claim(ctx, from, b) })
	case op == opReport && c.Report != nil:
		return decoded(request, func(b wire.ReportBatch) (wire.GrantBatch, error) { return c.Report(ctx, from, b) })
	case op == opUpdate && c.Update != nil:
		return decoded(request, func(p packedUpdate) (wire.UpdateReply, error) { return c.Update(ctx, from, p.unpack()) })
	case op == opHeartbeat && c.Heartbeat != nil:
		return decoded(request, func(b wire.Heartbeat) (wire.Pulse, error) { return c.Heartbeat(ctx, from, b) })
	case op == opNotes && c.Notes != nil:
		// The subject has the notebook where other calls have the role.
		return decoded(request, func(call wire.NoteCall) (wire.NoteReply, error) {
			return c.Notes(ctx, wire.Sender{Role: call.Role, Executor: from.Executor}, from.Role, call)
		})
	}
	return nil, fmt.Errorf("unknown operation %.40q: upgrade the orchestrator", op)
}

func decoded[In, Out any](request []byte, handle func(In) (Out, error)) ([]byte, error) {
	var in In
	if err := pack.Unmarshal(request, &in); err != nil {
		return nil, err
	}
	out, err := handle(in)
	if err != nil {
		return nil, err
	}
	return pack.Marshal(out), nil
}

// The operations that executors call.
const (
	opClaim     = "claim"
	opReport    = "report"
	opUpdate    = "update"
	opHeartbeat = "heartbeat"
	opNotes     = "notes"
)
