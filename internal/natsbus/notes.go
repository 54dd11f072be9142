package natsbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
)

// Notes makes a call to the named notebook. The error is ErrRefused if the
// credentials don't reach it.
func (w *Worker) Notes(ctx context.Context, notebook string, call wire.NoteCall) (reply wire.NoteReply, err error) {
	call.Role = w.sender.Role
	if notebook == w.sender.Role {
		err = w.call(ctx, opNotes, call, &reply)
		return reply, err
	}
	if err := wire.CheckName("notebook", notebook); err != nil {
		return wire.NoteReply{Refusal: err.Error()}, nil
	}
	// Replies come to the notebook's inbox, so it needs a connection of its own.
	// That also keeps a refusal from being taken for one of the role's.
	ns := w.conn.NS
	c, err := dial(w.cfg, "rostrum executor "+w.sender.Executor+" notebook", ns.Subject(inboxToken, notebook), func() {})
	if err != nil {
		return reply, err
	}
	defer c.NC.Close()
	// A refused subscription is known by the flush, where a refused request is only silence.
	if _, err = c.NC.SubscribeSync(c.NC.NewInbox()); err == nil {
		err = c.NC.FlushTimeout(RequestTimeout)
	}
	if denied := c.NC.LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
		return reply, fmt.Errorf("%w: %w", ErrRefused, denied)
	}
	if err != nil {
		return reply, err
	}
	// The role's connection is the one that hears of a takeover, after which no reply will come.
	ctx, cancel := w.conn.Within(ctx, 2*RequestTimeout)
	defer cancel()
	data, err := roundTrip(ctx, c, ns.Subject(callToken, notebook, w.sender.Executor, opNotes), pack.Marshal(call), RequestTimeout)
	if err != nil {
		return reply, c.Explain(err)
	}
	err = pack.Unmarshal(data, &reply)
	return reply, err
}
