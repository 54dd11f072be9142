package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
)

// Notebook is a set of notes that the whole fleet shares, and that outlives runs.
// Its methods wait out any outage of the orchestrator.
type Notebook struct {
	name    string
	attempt *attempt
}

// Notebook returns the notebook of that name, or with no name the role's own.
// Notebooks are named as roles are, and credentials that are limited to roles
// reach only the notebooks of those names.
func (t *Task[In]) Notebook(name string) Notebook { return Notebook{cmp.Or(name, t.Role), t.attempt} }

// Read returns every note, with the one last changed at the end.
func (n Notebook) Read(ctx context.Context) ([]bus.Note, error) { return n.call(ctx, nil) }

// Write returns once the change is on disk, with the content that it replaced or
// removed. Changes take effect whole, one after another. If its ID is one of the
// notebook's last 1,024, it has been made already; with none, it is a new change.
// What was replaced is not kept, so it is empty if an outage cost the first reply.
func (n Notebook) Write(ctx context.Context, change bus.NoteChange) (replaced string, err error) {
	change.ID = cmp.Or(change.ID, rand.Text())
	notes, err := n.call(ctx, &change)
	if len(notes) > 0 {
		replaced = notes[0].Content
	}
	return replaced, err
}

func (n Notebook) call(ctx context.Context, change *bus.NoteChange) ([]bus.Note, error) {
	if n.attempt == nil {
		return nil, errors.New("notebooks are on the bus, and this task came from no executor: test with package executortest")
	}
	defer n.attempt.state.PauseIdleTimeout()()
	w, a := n.attempt.worker, n.attempt
	for {
		reply, err := w.conn.Notes(ctx, n.name, wire.NoteCall{Claim: a.claim, Change: change})
		switch {
		case errors.Is(err, natsbus.ErrRefused):
			return nil, Permanent(fmt.Errorf("this executor's credentials don't reach notebook %s: they need that name among their roles (%w)", n.name, err))
		case err != nil:
			w.log.Debug("a call to a notebook failed", "notebook", n.name, "error", err)
			if !sleep.For(ctx, resendDelay) {
				return nil, context.Cause(ctx)
			}
		case reply.Revoked:
			return nil, a.revoke()
		case reply.Refusal != "":
			return nil, Permanent(errors.New(reply.Refusal))
		default:
			return reply.Notes, nil
		}
	}
}
