package streams

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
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
		if err := b.putChunk(ctx, run, digest, offset, data[offset:min(offset+chunkSize, len(data))]); err != nil {
			return err
		}
	}
	return nil
}

// PutFrom is Put for all that a reader holds, of which it keeps one chunk in memory.
func (b Blobs) PutFrom(ctx context.Context, run, digest string, from io.Reader) error {
	for offset := 0; ; offset += chunkSize {
		chunk, err := io.ReadAll(io.LimitReader(from, chunkSize))
		if err != nil || len(chunk) == 0 {
			return err
		}
		if err := b.putChunk(ctx, run, digest, offset, chunk); err != nil {
			return err
		}
	}
}

func (b Blobs) putChunk(ctx context.Context, run, digest string, offset int, chunk []byte) error {
	return b.Stream.AppendOnce(ctx, store.Record{Key: chunkKey(run, digest, offset), Data: chunk})
}

// ErrNoBlob says that not even the start of a blob is stored. It is also a ledger.ErrDamaged.
var ErrNoBlob = fmt.Errorf("%w: a blob is missing", ledger.ErrDamaged)

// Get returns a blob. The error is ledger.ErrDamaged if it is not all there, or
// doesn't match its digest.
func (b Blobs) Get(ctx context.Context, run, digest string) ([]byte, error) {
	var chunks [][]byte
	for chunk, err := range b.Read(ctx, run, digest) {
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk)
	}
	if len(chunks) == 1 {
		return chunks[0], nil
	}
	return slices.Concat(chunks...), nil
}

// Read yields a blob in chunks, and then any error that Get would return. The last
// chunk comes only once the digest has matched, so a damaged blob never comes whole.
func (b Blobs) Read(ctx context.Context, run, digest string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var held []byte
		hash := sha256.New()
		for offset := 0; offset == 0 || len(held) == chunkSize; offset += chunkSize {
			_, chunk, err := b.Stream.Next(ctx, chunkKey(run, digest, offset), 1)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(chunk) == 0 {
				break
			}
			if held != nil && !yield(held, nil) {
				return
			}
			held = chunk
			hash.Write(chunk)
		}
		switch {
		case held == nil:
			yield(nil, fmt.Errorf("%w: %s of run %s; if a salvage has already listed it as lost, only a backup has it", ErrNoBlob, digest, run))
		case hex.EncodeToString(hash.Sum(nil)) != digest:
			yield(nil, fmt.Errorf("%w: blob %s of run %s was changed or cut short", ledger.ErrDamaged, digest, run))
		default:
			yield(held, nil)
		}
	}
}

// Copy is Read into a writer. After an error, what was written is of no use.
func (b Blobs) Copy(ctx context.Context, to io.Writer, run, digest string) error {
	for chunk, err := range b.Read(ctx, run, digest) {
		if err == nil {
			_, err = to.Write(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Erase takes all of the runs' blobs from the stream and its files.
func (b Blobs) Erase(ctx context.Context, runs ...string) error {
	keys := make([]string, len(runs))
	for i, run := range runs {
		keys[i] = run + "."
	}
	return b.Stream.Erase(ctx, 0, keys...)
}

// CheckErasable returns the damage that Erase would meet.
func (b Blobs) CheckErasable(ctx context.Context, run string) error {
	_, _, err := b.Stream.Next(ctx, run+".", 1)
	return err
}
