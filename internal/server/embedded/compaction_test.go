package embedded_test

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/streamfiles"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// rewrite stops the bus, and changes a block of HISTORY that is not its last.
func (f *folder) rewrite(number uint64, change func(*streamfiles.Block) []byte) {
	f.Helper()
	f.server.Stop()
	stream := expect.Must(filepath.Glob(filepath.Join(f.dir, "*/*/*/*HISTORY")))[0]
	if number >= slices.Max(expect.Must(streamfiles.Blocks(stream))) {
		f.Fatalf("no block follows %d", number)
	}
	var b streamfiles.Block
	expect.NoError(f, b.Read(stream, number))
	expect.NoError(f, os.WriteFile(b.Path, change(&b), 0o600))
}

func (f *folder) addLarge(key string, records int) {
	for range records {
		f.add(key, 500<<10)
	}
}

// Within seconds of a start, NATS reads such a block unasked, and would cut it off at the damage.
func TestBlockThatIsDueForCompactionIsCheckedAtTheStart(t *testing.T) {
	t.Parallel()
	f := openFolder(t, t.TempDir(), map[string][][]byte{})
	f.addLarge("kept", 1)
	f.addLarge("gone", 14)
	f.addLarge("kept", 2)
	f.erase("gone")
	f.rewrite(1, func(b *streamfiles.Block) []byte {
		if len(b.Content) < 4<<20 {
			t.Skip("NATS has compacted the block already")
		}
		b.Content[3] ^= 0x40
		return b.Content
	})
	server, err := embedded.Start(embedded.Config{Dir: f.dir, Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		server.Stop()
	}
	expect.Equal(t, errors.Is(err, ledger.ErrDamaged), true)
}

// A compaction drops the tombstones of records before the stream's first, though those may still lie in their block.
func TestRecordThatOnlyTheIndexKnowsToBeRemovedIsNotMissedLater(t *testing.T) {
	t.Parallel()
	f := openFolder(t, t.TempDir(), map[string][][]byte{})
	f.add("removed", 10)
	f.addLarge("first", 17)
	expect.NoError(t, f.storage.History.Purge(t.Context(), 1))
	delete(f.want, "removed")
	f.addLarge("second", 17)
	f.rewrite(2, func(b *streamfiles.Block) (compacted []byte) {
		b.Walk(func(r streamfiles.Record) {
			if !r.Tombstone {
				compacted = append(compacted, b.Content[r.Offset:r.Offset+r.Size]...)
			}
		})
		return compacted
	})
	f = openFolder(t, f.dir, f.want)
	f.erase("first")
	f.server.Stop()
	openFolder(t, f.dir, f.want).wantWhole()
}

func TestStreamWhoseNewestRecordWasPrunedAndCompactedAwayIsNotShort(t *testing.T) {
	t.Parallel()
	f := openFolder(t, t.TempDir(), map[string][][]byte{})
	f.add("kept", 10)
	f.addLarge("older", 16)
	first := expect.Must(filepath.Glob(filepath.Join(f.dir, "*/*/*/*HISTORY/msgs/1.blk")))[0]
	// This leaves the block room for the tombstone of its last record, but not for all the others.
	f.add("newest", 8<<20-int(expect.Must(os.Stat(first)).Size())-200)
	f.erase("newest", "older")
	f.rewrite(1, func(b *streamfiles.Block) []byte { return b.Content[:binary.LittleEndian.Uint32(b.Content)] })
	expect.NoError(t, os.Remove(filepath.Join(filepath.Dir(first), "index.db"))) // as good as a crash leaves it

	f = openFolder(t, f.dir, f.want)
	expect.Equal(t, expect.Must(f.storage.History.Last(t.Context())), 18)
	f.add("later", 10)
	f.wantWhole()
	f.afterCrash(readFiles(f.dir)).wantWhole()
}
