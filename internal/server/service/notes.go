package service

import (
	"context"
	"errors"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/ledger"
)

// Notes reads or changes a notebook for an attempt that holds its claim. The bus
// has checked that the executor's credentials reach that notebook.
func (s fleet) Notes(ctx context.Context, from wire.Sender, name string, call wire.NoteCall) (reply wire.NoteReply, err error) {
	err = s.do(ctx, func(time.Time) error {
		reply.Revoked = !s.core.MayUseNotes(from, call)
		return nil
	})
	if err != nil || reply.Revoked {
		return reply, err
	}
	reply.Notes, err = s.notes(ctx, name, call)
	if _, refused := errors.AsType[notebook.Refusal](err); refused || errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ErrFull) {
		return wire.NoteReply{Refusal: err.Error()}, nil
	}
	return reply, err
}

func (s fleet) notes(ctx context.Context, name string, call wire.NoteCall) ([]bus.Note, error) {
	if call.Change == nil {
		book, err := notebook.Read(ctx, s.cfg.Storage.Notebooks, name)
		return book.Notes, err
	}
	if err := s.room(len(call.Change.Content)); err != nil {
		return nil, err
	}
	// Writers would be safe without the lock, but all but one would have to start again.
	writing := s.notebookLocks.of(name)
	writing.Lock()
	defer writing.Unlock()
	return notebook.Write(ctx, s.cfg.Storage.Notebooks, name, call.Claim.Assignment.Task.Run, *call.Change)
}
