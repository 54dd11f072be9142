package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// state comes from NATS's memory, which damage doesn't reach.
func (s *stream) state(ctx context.Context, details ...jetstream.StreamInfoOpt) (jetstream.StreamState, error) {
	info, err := s.info(ctx, details...)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return info.State, nil
}

func (s *stream) info(ctx context.Context, details ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	info, err := natsbus.Read(ctx, s.conn, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		// A handle of its own, because Info would race with other uses of s.js.
		js, err := s.conn.JS.Stream(ctx, s.name)
		switch {
		case err != nil:
			return nil, err
		case len(details) == 0:
			return js.CachedInfo(), nil
		}
		return js.Info(ctx, details...)
	})
	if err != nil {
		return nil, s.failed(ctx, "read", err)
	}
	return info, nil
}

// query asks NATS for one record.
type query func(context.Context) (*jetstream.RawStreamMsg, error)

func (s *stream) nextOf(subject string, from uint64) query {
	return func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.js.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
	}
}

// ask returns nil if there is no such record, or NATS can't read it.
func (s *stream) ask(ctx context.Context, r query) (*jetstream.RawStreamMsg, error) {
	msg, err := natsbus.Read(ctx, s.conn, r)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		s.conn.TrackFailures(false)
		return nil, nil
	}
	if err != nil {
		return nil, s.failed(ctx, "read", err)
	}
	return msg, s.stored(msg.Subject, msg.Sequence)
}

// get is ask for a subject's first record from a sequence on, but is an error if NATS has passed over one.
func (s *stream) get(ctx context.Context, subject string, from uint64, r query) (msg *jetstream.RawStreamMsg, err error) {
	if err := s.beforeRead(subject, from); err != nil {
		return nil, err
	}
	read := func(ctx context.Context) (err error) {
		msg, err = s.getFromLeader(ctx, subject, from, r)
		return err
	}
	err = s.Reread(ctx, read)
	if err == nil && s.watched() && (msg == nil || subject == s.prefix+">" && msg.Sequence > from) {
		err = s.fromWholeCopy(ctx, read)
	}
	return msg, err
}

func (s *stream) getFromLeader(ctx context.Context, subject string, from uint64, r query) (*jetstream.RawStreamMsg, error) {
	// The first try may have come before the record did, and the second after its removal.
	for range 3 {
		msg, err := s.ask(ctx, r)
		if err != nil {
			return nil, err
		}
		if passed, err := s.passedOver(ctx, subject, from, msg); err != nil || !passed {
			return msg, err
		}
	}
	return nil, fmt.Errorf("%w: NATS has a record of %s in %s, but can't read it", ledger.ErrDamaged, subject, s.name)
}

// passedOver reports whether NATS knows of a record before the one that it found, if any. It asks only where
// the lack of one would not show otherwise, as it does in the journal or a ledger's chain, and its counts can tell.
func (s *stream) passedOver(ctx context.Context, subject string, from uint64, found *jetstream.RawStreamMsg) (bool, error) {
	switch {
	// On a cluster, a standby would wait for ever behind a last record that the leader can't read.
	case s.kind == "JOURNAL" && !s.conn.Clustered() || s.kind == "CATALOG":
	case subject == s.prefix+">" && (found == nil || found.Sequence > from):
		state, err := s.state(ctx)
		if known := s.deleted.Load(); known != nil {
			state.Deleted = *known
		}
		if err == nil && state.NumDeleted > 0 && holdsAny(state, from, found) {
			if state, err = s.state(ctx, jetstream.WithDeletedDetails(true)); err == nil {
				s.deleted.Store(&state.Deleted)
			}
		}
		return holdsAny(state, from, found), err
	case found == nil && from <= 1 && !strings.HasSuffix(subject, ">"):
		state, err := s.state(ctx, jetstream.WithSubjectFilter(subject))
		return len(state.Subjects) > 0, err
	}
	return false, nil
}

// holdsAny reports whether a stream has a record from a sequence on, and before the one found, if any.
func holdsAny(state jetstream.StreamState, from uint64, found *jetstream.RawStreamMsg) bool {
	first, end := max(from, state.FirstSeq), state.LastSeq+1
	if found != nil {
		end = min(end, found.Sequence)
	}
	i, _ := slices.BinarySearch(state.Deleted, first)
	j, _ := slices.BinarySearch(state.Deleted, end)
	return state.Msgs > 0 && first < end && uint64(j-i) < end-first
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
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	group, err := s.group(ctx)
	return s.conn.Clustered() && (errors.Is(err, natsbus.ErrUnreachable) || err == nil && group.Leader == "")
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

// Each visits every record of a kind of stream that can be read. If NATS counts more, passedOver says so.
func (s *Storage) Each(ctx context.Context, kind string, visit func(seq uint64, key string, read func() ([]byte, error))) (passedOver, err error) {
	stream := s.streams[kind]
	state, err := stream.state(ctx)
	var count uint64
	for from := uint64(1); err == nil; count++ {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.ask(ctx, stream.nextOf(stream.prefix+">", from)); msg == nil {
			break
		}
		seq, key := msg.Sequence, msg.Subject[len(stream.prefix):]
		visit(seq, key, func() ([]byte, error) { _, data, err := stream.Next(ctx, key, seq); return data, err })
		from = seq + 1
	}
	if count < state.Msgs {
		passedOver = fmt.Errorf("NATS can't read %d of the records of %s", state.Msgs-count, stream.name)
	}
	return passedOver, err
}
