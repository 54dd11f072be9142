package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// NATS says nothing of records that it has lost, so each stream keeps count of what it must hold. On the
// embedded bus that goes to the guard of its files. On an external one, the journal's commits carry it.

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

func (e *extent) raise(to store.Extent) store.Extent {
	return e.change(func(e *store.Extent) {
		*e = store.Extent{Last: max(e.Last, to.Last), Removed: max(e.Removed, to.Removed), Keys: max(e.Keys, to.Keys)}
	})
}

// stored must come before anyone hears of a record. A read counts too, for it may find one whose acknowledgement was lost.
func (s *stream) stored(subject string, seq uint64) error {
	s.extent.raise(store.Extent{Last: seq})
	if s.guard == nil {
		return nil
	}
	return s.guard.Stored(s.kind, subject, seq)
}

// beforeRead must come before any request for which NATS looks for a subject's records.
func (s *stream) beforeRead(subject string, from uint64) error {
	if s.guard == nil {
		return nil
	}
	return s.guard.BeforeRead(s.kind, subject, from)
}

// beforeRemoval must come before any request that removes records: at most so many, from a stream in that state.
func (s *stream) beforeRemoval(state jetstream.StreamState, more uint64) error {
	s.extent.change(func(e *store.Extent) { e.Removed += more })
	if s.guard == nil || more == 0 {
		return nil
	}
	return s.guard.Removing(s.kind, state.LastSeq-state.Msgs, more)
}

// state counts the records of a subject too, if one is given. It comes from NATS's memory, which damage doesn't reach.
func (s *stream) state(ctx context.Context, subject string) (jetstream.StreamState, error) {
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	// A handle of its own, because Info would race with other uses of s.js.
	js, err := s.conn.JS.Stream(ctx, s.name)
	var info *jetstream.StreamInfo
	if err == nil {
		info = js.CachedInfo()
	}
	if err == nil && subject != "" {
		info, err = js.Info(ctx, jetstream.WithSubjectFilter(subject))
	}
	if err != nil {
		return jetstream.StreamState{}, s.failed(ctx, "read", err)
	}
	return info.State, nil
}

// get returns nil if there is no such record. NATS says the same of one that it can't read, so if certain
// is set, which costs two more requests, it is also asked whether it knows of any under the subject.
func (s *stream) get(ctx context.Context, subject string, from uint64, certain bool, ask func(context.Context) (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	if err := s.beforeRead(subject, from); err != nil {
		return nil, err
	}
	// The first miss may have come before the record did, and the second after its removal.
	for misses := 1; ; misses++ {
		within, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
		msg, err := ask(within)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			defer cancel()
			return nil, s.failed(within, "read", err)
		}
		cancel()
		if err == nil {
			return msg, s.stored(msg.Subject, msg.Sequence)
		}
		s.conn.TrackFailures(false)
		if !certain {
			return nil, nil
		}
		if state, err := s.state(ctx, subject); err != nil || len(state.Subjects) == 0 {
			return nil, err
		}
		if misses == 3 {
			return nil, fmt.Errorf("%w: NATS has a record of %s in %s, but can't read it", ledger.ErrDamaged, subject, s.name)
		}
	}
}

func (s *stream) measure(ctx context.Context) (store.Extent, error) {
	state, err := s.state(ctx, "")
	if s.kind == "NOTEBOOKS" { // where each record removes the one that it replaces
		return store.Extent{Last: state.LastSeq, Keys: state.Msgs}, err
	}
	return store.Extent{Last: state.LastSeq, Removed: state.LastSeq - state.Msgs}, err
}

func (s *Storage) stream(kind string) *stream {
	for _, stream := range append([]*stream{s.Notebooks.stream}, s.streams...) {
		if stream.kind == kind {
			return stream
		}
	}
	return nil
}

// Extents returns the least that each stream but the journal must hold, by kind.
func (s *Storage) Extents() map[string]store.Extent {
	extents := map[string]store.Extent{}
	for _, kind := range Durable[1:] {
		extents[kind] = s.stream(kind).extent.raise(store.Extent{})
	}
	return extents
}

// Expect returns ledger.ErrDamaged if a stream holds less than an earlier result of Extents, and otherwise
// carries the count on from there. If pruning, records may have been removed that it doesn't count.
func (s *Storage) Expect(ctx context.Context, extents map[string]store.Extent, pruning bool) error {
	errs := make([]error, len(Durable))
	var measuring sync.WaitGroup
	for i, kind := range Durable[1:] {
		want, known := extents[kind]
		measuring.Go(func() { errs[i] = s.stream(kind).expect(ctx, want, pruning || !known) })
	}
	measuring.Wait()
	return errors.Join(errs...)
}

func (s *stream) expect(ctx context.Context, want store.Extent, anyRemoved bool) error {
	have, err := s.measure(ctx)
	switch {
	case err != nil:
		return err
	case have.Last < want.Last:
		return fmt.Errorf("%w: %s ends at record %d, but %d were acknowledged", ledger.ErrDamaged, s.name, have.Last, want.Last)
	case have.Keys < want.Keys:
		return fmt.Errorf("%w: %s lacks %d of its records", ledger.ErrDamaged, s.name, want.Keys-have.Keys)
	case have.Removed > want.Removed && !anyRemoved:
		return fmt.Errorf("%w: %s lacks %d of its records", ledger.ErrDamaged, s.name, have.Removed-want.Removed)
	}
	s.extent.raise(want)
	s.extent.raise(have)
	return nil
}

// Each visits every record of a kind of stream that can be read. If NATS counts more, passedOver says so.
func (s *Storage) Each(ctx context.Context, kind string, visit func(seq uint64, key string, read func() ([]byte, error))) (passedOver, err error) {
	stream := s.stream(kind)
	state, err := stream.state(ctx, "")
	var count uint64
	for from := uint64(1); err == nil; count++ {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.next(ctx, stream.prefix+">", from); msg == nil {
			break
		}
		seq, key := msg.Sequence, msg.Subject[len(stream.prefix):]
		visit(seq, key, func() ([]byte, error) { _, data, err := stream.Next(ctx, key, seq); return data, err })
		from = seq + 1
	}
	if count < state.Msgs {
		passedOver = fmt.Errorf("%d records of %s can't be read", state.Msgs-count, stream.name)
	}
	return passedOver, err
}
