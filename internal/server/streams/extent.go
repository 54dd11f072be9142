package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// NATS says nothing of records that it has lost, so each stream keeps count of what it must hold. On the
// embedded bus that goes to the guard of its files. On an external one, the journal's commits carry it.
// Removals are counted beforehand, and never learnt from NATS: a damaged copy's holes look just like them.

// Durable are the kinds of stream that nothing could make again.
var Durable = []string{"JOURNAL", "HISTORY", "SUMMARIES", "BLOBS", "NOTEBOOKS"}

// extent is a store.Extent that is safe for concurrent use.
type extent struct {
	mu sync.Mutex
	store.Extent
}

func (e *extent) change(f func(*store.Extent)) store.Extent {
	e.mu.Lock()
	defer e.mu.Unlock()
	f(&e.Extent)
	return e.Extent
}

func (e *extent) now() store.Extent { return e.change(func(*store.Extent) {}) }

// stored must come before anyone hears of a record. A read counts too, for it may find one whose acknowledgement was lost.
func (s *stream) stored(subject string, seq uint64) error {
	s.extent.change(func(e *store.Extent) { e.Last = max(e.Last, seq) })
	if s.files == nil {
		return nil
	}
	return s.files.Stored(s.kind, subject, seq)
}

// beforeRead must come before any request for which NATS looks for a subject's records.
func (s *stream) beforeRead(subject string, from uint64) error {
	if s.files == nil {
		return nil
	}
	return s.files.BeforeRead(s.kind, subject, from)
}

// beforeRemoval must come before any request that removes records from files: at most so many, from a stream in that state.
func (s *stream) beforeRemoval(state jetstream.StreamState, more uint64) error {
	if s.files == nil || more == 0 {
		return nil
	}
	return s.files.Removing(s.kind, state.LastSeq-state.Msgs, more)
}

// beforeDeletion has the journal count a record as removed. An owner that
// takes over a prune meets the same record first, if it is left, and doesn't count it again.
func (s *stream) beforeDeletion(ctx context.Context, seq uint64) error {
	commit := s.commit.Load()
	if commit == nil || !slices.Contains(Durable, s.kind) {
		return nil
	}
	s.extent.change(func(e *store.Extent) {
		if e.Removing != seq {
			e.Removed, e.Removing = e.Removed+1, seq
		}
	})
	return (*commit)(ctx)
}

func (s *stream) measure(ctx context.Context) (store.Extent, error) {
	state, err := s.state(ctx)
	if s.kind == "NOTEBOOKS" { // where each record removes the one that it replaces
		return store.Extent{Last: state.LastSeq, Keys: state.Msgs}, err
	}
	return store.Extent{Last: state.LastSeq, Removed: state.LastSeq - state.Msgs}, err
}

// Extents returns the least that each stream but the journal must hold, by kind.
func (s *Storage) Extents() map[string]store.Extent {
	extents := map[string]store.Extent{}
	for _, kind := range Durable[1:] {
		extents[kind] = s.streams[kind].extent.now()
	}
	return extents
}

// Expect returns ledger.ErrDamaged if a stream holds less than an earlier result of Extents, and otherwise
// carries the count on from there. A stream that has never been counted is taken as it is. One that is between leaders
// is left to Watch, as it would be under an owner that had stayed, so that a takeover waits for no election but the journal's.
func (s *Storage) Expect(ctx context.Context, extents map[string]store.Extent) error {
	errs := make([]error, len(Durable))
	var measuring sync.WaitGroup
	for i, kind := range Durable[1:] {
		want, known := extents[kind]
		stream := s.streams[kind]
		measuring.Go(func() {
			stream.copies.forget() // Another owner's prune may have been taken for damage.
			if known && stream.electing(ctx) {
				stream.extent.change(func(e *store.Extent) { *e = want })
				return
			}
			errs[i] = stream.Reread(ctx, func(ctx context.Context) error { return stream.expect(ctx, want, known) })
		})
	}
	measuring.Wait()
	return errors.Join(errs...)
}

// electing reports whether a cluster fails to answer for the stream in far longer than a leader takes.
func (s *stream) electing(ctx context.Context) bool {
	if !s.conn.Clustered() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	group, err := s.group(ctx)
	return errors.Is(err, natsbus.ErrUnreachable) || err == nil && group.Leader == ""
}

// CommitWith is for a new owner of an external bus, after Expect. commit must append
// to the journal, with the Extents as they then are, and so fail if there is a later owner.
func (s *Storage) CommitWith(commit func(context.Context) error) {
	for kind, stream := range s.streams {
		stream.commit.Store(&commit)
		stream.counted.Store(slices.Contains(Durable[1:], kind))
	}
}

func (s *stream) expect(ctx context.Context, want store.Extent, known bool) error {
	have, err := s.measure(ctx)
	if !known {
		want.Removed = have.Removed
	}
	if err := cmp.Or(err, s.shortfall(have, want)); err != nil {
		return err
	}
	want.Last, want.Keys = have.Last, have.Keys
	s.extent.change(func(e *store.Extent) { *e = want })
	return nil
}

func (s *stream) shortfall(have, want store.Extent) error {
	switch {
	case have.Last < want.Last:
		return fmt.Errorf("%w: %s ends at record %d, but %d were acknowledged", ledger.ErrDamaged, s.name, have.Last, want.Last)
	case have.Keys < want.Keys:
		return fmt.Errorf("%w: %s lacks %d of its records", ledger.ErrDamaged, s.name, want.Keys-have.Keys)
	case have.Removed > want.Removed:
		return fmt.Errorf("%w: %s lacks %d of its records", ledger.ErrDamaged, s.name, have.Removed-want.Removed)
	}
	return nil
}
