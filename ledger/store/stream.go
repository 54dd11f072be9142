package store

import "context"

// Record is data under a key.
type Record struct {
	Key  string
	Data []byte
}

// Stream is an ordered, durable sequence of records, each under a key. A nil
// error from an append means that the record is synced; after any other, it
// may yet be stored.
type Stream interface {
	// Append adds records, in order. After an error the first few may be stored.
	Append(ctx context.Context, records ...Record) error
	// AppendOnce is Append for those of the records whose key has none.
	AppendOnce(ctx context.Context, records ...Record) error
	// AppendAfter adds a record if the stream's last sequence is last, and
	// reports whether it was.
	AppendAfter(ctx context.Context, last uint64, key string, data []byte) (bool, error)
	// Next returns the first record at or after sequence from that has the key,
	// or any key if key is empty. seq is 0 if there is none.
	Next(ctx context.Context, key string, from uint64) (seq uint64, data []byte, err error)
	// Last returns the sequence of the newest record, even if that was removed.
	Last(ctx context.Context) (uint64, error)
	// Erase removes the records of each key, or of all keys that start with it if it ends in
	// a dot: up to and including sequence through, or all if that is 0. It leaves nothing of
	// them in the stream's files. After an error or a crash, a repeat finishes that.
	Erase(ctx context.Context, through uint64, keys ...string) error
	// Purge removes every record up to and including sequence through.
	Purge(ctx context.Context, through uint64) error
	// ErasePurged leaves nothing in the stream's files of the records that Purge has
	// removed, up to and including sequence through, but for their last Padding bytes.
	ErasePurged(ctx context.Context, through uint64) error
	// Padding is how much ErasePurged may leave.
	Padding() int
}

// maxRecord leaves room, within NATS's default of 1 MiB a message, for the
// base64 in which records are read back.
const maxRecord = 512 << 10

// Replicated is a Stream with several copies, of which one answers.
type Replicated interface {
	// Reread calls read, and again with each other copy answering for as long as it returns ledger.ErrDamaged.
	Reread(ctx context.Context, read func(context.Context) error) error
}

// reread is for damage that only the reader of a stream can see.
func reread(ctx context.Context, s Stream, read func(context.Context) error) error {
	if r, ok := s.(Replicated); ok {
		return r.Reread(ctx, read)
	}
	return read(ctx)
}
