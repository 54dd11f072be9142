package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/ledger"
)

// logOutdated logs a call from a newer executor, at most once a minute: it will keep calling.
func (s *Service) logOutdated(from wire.Sender, err error) {
	if minute := time.Now().Unix() / 60; s.outdatedLoggedAt.Swap(minute) != minute {
		s.cfg.Log.Error("an executor gets no work until this orchestrator is upgraded", "executor", from.Executor, "role", from.Role, "error", err)
	}
}

func (s *Service) claim(ctx context.Context, from wire.Sender, batch wire.ClaimBatch) (reply wire.GrantBatch, err error) {
	if err := s.room(0); err != nil {
		return reply, err
	}
	err = s.do(ctx, func(now time.Time) { reply.Grants = s.traced(s.core.Claim(now, from, batch.Claims)) })
	return reply, err
}

func (s *Service) report(ctx context.Context, from wire.Sender, batch wire.ReportBatch) (reply wire.GrantBatch, err error) {
	results := make([]engine.Result, len(batch.Reports))
	terms := s.terms(from, batch.Reports)
	for i, report := range batch.Reports {
		results[i] = engine.Check(report)
		s.prepare(from, &results[i], terms[i])
		if err := s.storeAhead(ctx, from, report.Claim, results[i].Output, results[i].LogJSON); err != nil {
			return reply, err
		}
	}
	mayStart := !batch.Draining && s.room(0) == nil
	err = s.do(ctx, func(now time.Time) { reply.Grants = s.traced(s.core.Report(now, from, results, mayStart)) })
	return reply, err
}

// quickCheck is about half a millisecond, in the units of package cost. Every slot of the fleet may spend it at once.
const quickCheck = 5000

// prepare gives a tree of runs one costly check at a time, so that a fan of them leaves the other cores free.
func (s *Service) prepare(from wire.Sender, result *engine.Result, terms *engine.Terms) {
	if _, finished := cost.Try(quickCheck, func(m *cost.Meter) { result.Prepare(m, terms) }); finished {
		return
	}
	checking := s.checkLocks.of(terms.Root)
	checking.Lock()
	defer checking.Unlock()
	// Meanwhile the run may have been cancelled, or another copy of this report taken.
	result.Prepare(nil, s.terms(from, []wire.Report{result.Report})[0])
}

func (s *Service) terms(from wire.Sender, reports []wire.Report) []*engine.Terms {
	terms := make([]*engine.Terms, len(reports))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, report := range reports {
		terms[i] = s.core.Engine.Terms(from, report.Claim)
	}
	return terms
}

// storeAhead stores an attempt's blobs, but only under a valid claim.
func (s *Service) storeAhead(ctx context.Context, from wire.Sender, c wire.Claim, values ...json.RawMessage) error {
	if !slices.ContainsFunc(values, func(v json.RawMessage) bool { return len(v) > ledger.MaxInline }) {
		return nil
	}
	if owner, valid := s.blobOwnerFor(from, c); valid {
		return s.blobs.storeAhead(ctx, owner, values...)
	}
	return nil
}

// blobOwnerFor returns the id under which an attempt's blobs go, if its claim is valid.
func (s *Service) blobOwnerFor(from wire.Sender, c wire.Claim) (owner string, valid bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.core.Engine.Holds(from, c) {
		return "", false
	}
	return s.core.Engine.Run(c.Assignment.Task.Run).BlobOwner(), true
}

func (s *Service) heartbeat(ctx context.Context, from wire.Sender, h wire.Heartbeat) (pulse wire.Pulse, err error) {
	var mustWait bool
	err = s.doNow(func(now time.Time) { pulse, mustWait = s.core.Heartbeat(now, from, h) })
	if err == nil {
		err = s.register(ctx, from, cmp.Or(pulse.Queue, from.Role), h)
	}
	if err == nil && mustWait {
		err = s.do(ctx, func(time.Time) {})
	}
	return pulse, err
}

// openQueueWithin is how long a heartbeat waits for a work queue that has no leader. Until
// it has one, each heartbeat tries again, and the offers are overdue and go by pulses.
const openQueueWithin = 500 * time.Millisecond

func (s *Service) register(ctx context.Context, from wire.Sender, queue string, h wire.Heartbeat) error {
	if _, open := s.queues.Load(queue); !open {
		opening, cancel := context.WithTimeout(ctx, openQueueWithin)
		defer cancel()
		if err := s.cfg.Dispatcher.OpenQueue(opening, queue); err == nil {
			s.queues.Store(queue, true)
		} else if !natsbus.Transient(err) {
			return err
		}
	}
	return s.doNow(func(now time.Time) { s.core.Register(now, from, h) })
}

// SetLocals replaces Config.Locals.
func (s *Service) SetLocals(locals map[string]string) error {
	return s.doNow(func(now time.Time) { s.core.Engine.SetLocals(now, locals) })
}

func (s *Service) update(ctx context.Context, from wire.Sender, u wire.Update) (reply wire.UpdateReply, err error) {
	if u, err = engine.CheckUpdate(u); err != nil {
		return wire.UpdateReply{Refusal: err.Error()}, nil
	}
	switch call := u.Call.(type) {
	case wire.Record:
		err = s.storeAhead(ctx, from, u.Claim, call.Checkpoint)
	case wire.Store:
		if owner, valid := s.blobOwnerFor(from, u.Claim); valid {
			err = s.blobs.storeBundle(ctx, owner, call.Bundle.Data)
		}
	}
	if err != nil {
		return reply, err
	}
	err = s.do(ctx, func(now time.Time) { reply = s.core.Update(now, from, u) })
	return reply, err
}

// useNotes reads or changes a notebook for an attempt that holds its claim. The bus
// has checked that the executor's credentials reach that notebook.
func (s *Service) useNotes(ctx context.Context, from wire.Sender, name string, call wire.NoteCall) (reply wire.NoteReply, err error) {
	err = s.do(ctx, func(time.Time) { reply.Revoked = !s.core.MayUseNotes(from, call) })
	if err != nil || reply.Revoked {
		return reply, err
	}
	reply.Notes, err = s.notes(ctx, name, call)
	if _, refused := errors.AsType[notebook.Refusal](err); refused || errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ErrFull) {
		return wire.NoteReply{Refusal: err.Error()}, nil
	}
	return reply, err
}

func (s *Service) notes(ctx context.Context, name string, call wire.NoteCall) ([]bus.Note, error) {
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
