package streams

import (
	"context"
	"fmt"
	"slices"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// Blobs keeps large values, in chunks, under their run and digest. It is a plain
// stream and not an object store, which would make a consumer for every read.
type Blobs struct{ Stream store.Stream }

// chunkSize is part of the stored format.
const chunkSize = 512 << 10

func chunkKey(run, digest string, offset int) string {
	return fmt.Sprintf("%s.%s.%d", run, digest, offset/chunkSize)
}

// Put stores data under its digest. Storing it again adds nothing.
func (b Blobs) Put(ctx context.Context, run, digest string, data []byte) error {
	for offset := 0; offset < len(data); offset += chunkSize {
		chunk := data[offset:min(offset+chunkSize, len(data))]
		if err := b.Stream.AppendOnce(ctx, store.Record{Key: chunkKey(run, digest, offset), Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// ErrNoBlob says that not even the start of a blob is stored. It is also a ledger.ErrDamaged.
var ErrNoBlob = fmt.Errorf("%w: a blob is missing", ledger.ErrDamaged)

// Get returns a blob. The error is ledger.ErrDamaged if it is not all there, or
// doesn't match its digest.
func (b Blobs) Get(ctx context.Context, run, digest string) ([]byte, error) {
	var chunks [][]byte
	for len(chunks) == 0 || len(chunks[len(chunks)-1]) == chunkSize {
		_, chunk, err := b.Stream.Next(ctx, chunkKey(run, digest, len(chunks)*chunkSize), 1)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk)
	}
	data := slices.Concat(chunks...)
	if len(data) == 0 {
		return nil, fmt.Errorf("%w: %s of run %s", ErrNoBlob, digest, run)
	}
	if ledger.Digest(data) != digest {
		return nil, fmt.Errorf("%w: blob %s of run %s was changed or cut short", ledger.ErrDamaged, digest, run)
	}
	return data, nil
}

// Remove deletes all of a run's blobs.
func (b Blobs) Remove(ctx context.Context, run string) error { return b.Stream.Remove(ctx, run+".", 0) }
