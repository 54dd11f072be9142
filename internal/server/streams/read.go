package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger"
)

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
