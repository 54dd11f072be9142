package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// stream is a store.Stream that answers at once and never fails.
type stream struct {
	records []record
	last    uint64
	// stored, if set, sees each record as it lands.
	stored func(seq uint64, data []byte)
}

type record struct {
	seq  uint64
	key  string
	data []byte
}

func (s *stream) add(key string, data []byte) {
	s.last++
	s.records = append(s.records, record{s.last, key, data})
	if s.stored != nil {
		s.stored(s.last, data)
	}
}

func (s *stream) Append(_ context.Context, records ...store.Record) error {
	for _, r := range records {
		s.add(r.Key, r.Data)
	}
	return nil
}

func (s *stream) AppendOnce(ctx context.Context, records ...store.Record) error {
	for _, r := range records {
		if seq, _, _ := s.Next(ctx, r.Key, 1); seq == 0 {
			s.add(r.Key, r.Data)
		}
	}
	return nil
}

func (s *stream) AppendAfter(_ context.Context, last uint64, key string, data []byte) (bool, error) {
	if last != s.last {
		return false, nil
	}
	s.add(key, data)
	return true, nil
}

func (s *stream) Next(_ context.Context, key string, from uint64) (uint64, []byte, error) {
	for _, r := range s.records {
		if r.seq >= from && (key == "" || key == r.key) {
			return r.seq, r.data, nil
		}
	}
	return 0, nil, nil
}

func (s *stream) Last(context.Context) (uint64, error) { return s.last, nil }

func (s *stream) Purge(_ context.Context, through uint64) error {
	s.records = slices.DeleteFunc(s.records, func(r record) bool { return r.seq <= through })
	return nil
}

func (s *stream) Erase(_ context.Context, through uint64, keys ...string) error {
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		names := func(key string) bool {
			return r.key == key || strings.HasSuffix(key, ".") && strings.HasPrefix(r.key, key)
		}
		return (through == 0 || r.seq <= through) && slices.ContainsFunc(keys, names)
	})
	return nil
}

func (s *stream) ErasePurged(context.Context, uint64) error { return nil }

func (s *stream) Padding() int { return 0 }

const storageTimeout = 300 * time.Millisecond

var errTimeout = errors.New("the storage did not answer")

// remote is a stream as an orchestrator's coroutines reach it: slowly and unreliably.
type remote struct {
	o      *orchestrator
	stream *stream
}

// trip carries out op at the stream. Once sent, it lands whatever becomes of the sender.
func (r remote) trip(writes bool, op func()) (err error) {
	w := r.o.w
	there := w.upTo(pick(w, time.Millisecond, 5*time.Millisecond, 40*time.Millisecond))
	wait := there + w.upTo(2*time.Millisecond)
	switch {
	case r.o.cutOff() || w.strikes(RequestDropped, 40):
		wait, err = storageTimeout, errTimeout
	case writes && w.strikes(WriteDelayed, 15):
		w.schedule(nil, storageTimeout+w.upTo(pick(w, 2*retryPause, 2*lease)), func() {
			before := r.stream.last
			op()
			if r.stream == w.journal && r.stream.last > before {
				w.note(LandedLate, r.o.name)
				if r.o.dead {
					w.note(LandedAfterDeath, r.o.name)
				}
			}
		})
		wait, err = storageTimeout, errTimeout
	default:
		w.schedule(nil, there, op)
		if writes && w.strikes(AckLost, 15) {
			wait, err = storageTimeout, errTimeout
		}
	}
	if r.stream == w.journal {
		r.o.holdJournal(wait)
		return err
	}
	w.sleep(wait)
	if w.running == r.o.trimmer {
		r.o.awaitJournal() // its next move may be to commit the mark
	}
	return err
}

// each makes a trip for every record, so that a fault can come between any two.
func (r remote) each(ctx context.Context, records []store.Record, add func(context.Context, ...store.Record) error) error {
	for _, one := range records {
		if err := r.trip(true, func() { _ = add(ctx, one) }); err != nil {
			return err
		}
	}
	return nil
}

func (r remote) Append(ctx context.Context, records ...store.Record) error {
	return r.each(ctx, records, r.stream.Append)
}

func (r remote) AppendOnce(ctx context.Context, records ...store.Record) error {
	return r.each(ctx, records, r.stream.AppendOnce)
}

func (r remote) AppendAfter(ctx context.Context, last uint64, key string, data []byte) (bool, error) {
	w, stored := r.o.w, false
	// A replicated stream says this while an earlier append is in flight, even one that then fails.
	spurious := w.strikes(SpuriousConflict, 25)
	err := r.trip(true, func() {
		if !spurious {
			stored, _ = r.stream.AppendAfter(ctx, last, key, data)
		}
	})
	if err != nil {
		return false, err
	}
	if _, there, _ := r.stream.Next(ctx, "", last+1); !stored && bytes.Equal(there, data) {
		w.note(OwnConflict, r.o.name)
	}
	return stored, nil
}

func (r remote) Next(ctx context.Context, key string, from uint64) (seq uint64, data []byte, err error) {
	err = r.trip(false, func() { seq, data, _ = r.stream.Next(ctx, key, from) })
	if r.stream == r.o.w.journal && !r.o.serving && from > 1 && seq > from {
		r.o.w.note(OvertakenByTrim, r.o.name)
	}
	return seq, data, err
}

func (r remote) Last(context.Context) (last uint64, err error) {
	err = r.trip(false, func() { last = r.stream.last })
	return last, err
}

func (r remote) Purge(ctx context.Context, through uint64) error {
	return r.trip(true, func() { _ = r.stream.Purge(ctx, through) })
}

func (r remote) Erase(ctx context.Context, through uint64, keys ...string) error {
	return r.trip(true, func() { _ = r.stream.Erase(ctx, through, keys...) })
}

func (r remote) ErasePurged(context.Context, uint64) error { return nil }

func (r remote) Padding() int { return 0 }

// Blobs never fails, because the service hides such failures from the engine.
type Blobs map[string][]byte

// Hold is engine.Blobs.Hold.
func (b Blobs) Hold(run string, v *ledger.Value, data []byte) { b[run+v.SHA256] = bytes.Clone(data) }

// Get is engine.Blobs.Get.
func (b Blobs) Get(run string, v *ledger.Value) ([]byte, error) {
	if data, ok := b[run+v.SHA256]; ok {
		return data, nil
	}
	return nil, errors.New("the blob is gone")
}
