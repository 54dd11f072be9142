package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
)

func (s *stream) Erase(ctx context.Context, through uint64, keys ...string) error {
	s.erasing.Lock()
	defer s.erasing.Unlock()
	var seqs []uint64
	var found map[string]uint64
	err := s.fromWholeCopy(ctx, func(ctx context.Context) (err error) {
		seqs, found, err = s.find(ctx, through, keys)
		return err
	})
	if err != nil {
		return err
	}
	if s.files == nil {
		return s.deleteSecurely(ctx, seqs)
	}
	state, err := s.state(ctx)
	if err == nil {
		err = s.beforeRemoval(state, uint64(len(seqs)))
	}
	if err != nil {
		return err
	}
	// Before the removal, after which nothing could say where the records were.
	noted, err := s.files.Note(s.name, 0, seqs)
	if err != nil {
		return fmt.Errorf("erase from %s: %w", s.name, err)
	}
	for _, key := range keys {
		if found[key] == 0 {
			continue
		}
		if err := s.purgeKey(ctx, key, found[key]); err != nil {
			return err
		}
	}
	return s.overwrite(ctx, noted)
}

// find returns the sequences of the keys' records, and the last of each key that has any.
func (s *stream) find(ctx context.Context, through uint64, keys []string) (seqs []uint64, last map[string]uint64, err error) {
	last = map[string]uint64{}
	for _, key := range keys {
		if key == "" {
			return nil, nil, errors.New("nothing was erased: a key is needed")
		}
		for seq, _, err := s.Next(ctx, key, 1); seq != 0 || err != nil; seq, _, err = s.Next(ctx, key, seq+1) {
			if err != nil {
				return nil, nil, err
			}
			if through != 0 && seq > through {
				break
			}
			seqs, last[key] = append(seqs, seq), seq
		}
	}
	return seqs, last, nil
}

// purgeKey stops at a sequence, so that it takes no record which came after they were counted.
func (s *stream) purgeKey(ctx context.Context, key string, through uint64) error {
	subject := s.prefix + key
	if strings.HasSuffix(key, ".") {
		subject += ">"
	}
	s.appending.RLock()
	defer s.appending.RUnlock()
	return s.request(ctx, func(ctx context.Context) error {
		return s.js.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
	})
}

// overwrite leaves those of the noted records that a call which was cut short has yet to remove.
func (s *stream) overwrite(ctx context.Context, noted []uint64) error {
	var held []uint64
	for _, seq := range noted {
		switch err := s.request(ctx, func(ctx context.Context) error { _, err := s.js.GetMsg(ctx, seq); return err }); {
		case err == nil:
			held = append(held, seq)
		case !errors.Is(err, jetstream.ErrMsgNotFound):
			return s.failed(ctx, "read", err)
		}
	}
	if err := s.files.Overwrite(s.name, held, &s.appending); err != nil {
		return fmt.Errorf("erase from %s: %w", s.name, err)
	}
	return nil
}

// deleteSecurely has each server write each record's block again, without the record.
func (s *stream) deleteSecurely(ctx context.Context, seqs []uint64) error {
	for _, seq := range seqs {
		if err := s.beforeDeletion(ctx, seq); err != nil {
			return err
		}
		if err := s.request(ctx, func(ctx context.Context) error { return s.js.SecureDeleteMsg(ctx, seq) }); err != nil {
			return s.failed(ctx, "erase from", err)
		}
	}
	return nil
}

func (s *stream) request(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	return natsbus.Cause(ctx, call(ctx))
}

func (s *stream) ErasePurged(ctx context.Context, through uint64) error {
	if s.files == nil {
		return nil
	}
	s.erasing.Lock()
	defer s.erasing.Unlock()
	first, _, err := s.Next(ctx, "", 1)
	if err != nil {
		return err
	}
	if first != 0 && first <= through {
		return fmt.Errorf("erase from %s: record %d has not been purged", s.name, first)
	}
	noted, err := s.files.Note(s.name, through, nil)
	if err != nil {
		return fmt.Errorf("erase from %s: %w", s.name, err)
	}
	return s.overwrite(ctx, noted)
}

// Padding is one of NATS's blocks, on an external bus: a purge removes the files of all blocks
// but the one in which it ends, and nothing reaches a record that has been purged.
func (s *stream) Padding() int {
	if s.files != nil {
		return 0
	}
	return 8 << 20
}
