package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/natsconn"
)

const opNotes = "notes"

// Note is a named text in a notebook, which outlives runs.
type Note struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	// Run is the last to have written it, at Time.
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

// NoteChange replaces a note or, if Content is empty, removes it.
type NoteChange struct {
	// ID lets a change be sent again and still be made once.
	ID      string `json:"id"`
	Name    string `json:"name"`
	Content string `json:"content,omitempty"`
	// Append adds Content on a new line, after whatever the note has by then.
	Append bool `json:"append,omitempty"`
}

// NoteCall reads a notebook, or changes it, under a claim. The notebook's name
// stands in the call's subject where a role's does, so credentials that are
// limited to roles reach only the notebooks of those names.
type NoteCall struct {
	Claim Claim `json:"claim"`
	// Role is the claim's.
	Role   string      `json:"role"`
	Change *NoteChange `json:"change,omitempty"`
}

// NoteReply answers a NoteCall.
type NoteReply struct {
	// Revoked says that the claim is no longer valid, and nothing was done.
	Revoked bool `json:"revoked,omitempty"`
	// Refusal is why sending the call again would not help.
	Refusal string `json:"refusal,omitempty"`
	// Notes are all of them for a read, and for a change any that it replaced or removed.
	Notes []Note `json:"notes,omitempty"`
}

// Notes makes a call to the named notebook. The error is ErrRefused if the
// credentials don't reach it.
func (w *Worker) Notes(ctx context.Context, notebook string, call NoteCall) (reply NoteReply, err error) {
	call.Role = w.sender.Role
	if notebook == w.sender.Role {
		err = w.call(ctx, opNotes, call, &reply)
		return reply, err
	}
	if err := CheckName("notebook", notebook); err != nil {
		return NoteReply{Refusal: err.Error()}, nil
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
		err = c.NC.FlushTimeout(natsconn.Patience)
	}
	if denied := c.NC.LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
		return reply, fmt.Errorf("%w: %w", ErrRefused, denied)
	}
	if err != nil {
		return reply, err
	}
	// The role's connection is the one that hears of a takeover, after which no reply will come.
	ctx, cancel := w.conn.Within(ctx, 2*natsconn.Patience)
	defer cancel()
	data, err := roundTrip(ctx, c, ns.Subject(callToken, notebook, w.sender.Executor, opNotes), pack.Marshal(call), natsconn.Patience)
	if err != nil {
		return reply, c.Explain(err)
	}
	err = pack.Unmarshal(data, &reply)
	return reply, err
}
