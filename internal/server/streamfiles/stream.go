package streamfiles

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server/avl"

	"example.com/rostrum/bus"
	"example.com/rostrum/ledger"
)

// Account is the account of the embedded bus that has the durable streams.
const Account = "STORE"

// stream is the folder of one stream.
type stream struct {
	kind, dir string
	pruned    atomic.Bool       // since the start
	revisions map[string]uint64 // of notebooks, by subject, under the guard's lock

	mu sync.Mutex
	// index is set while some of its blocks are unread, and so are as they were at the start.
	index  *index
	unread map[uint64]error // by number: nil, or the damage found
}

func newStream(store, kind string) *stream {
	return &stream{kind: kind, dir: filepath.Join(store, "jetstream", Account, "streams", bus.Namespace("").Stream(kind))}
}

// live says that a start needs all of the stream, and derived that it can be made again from the others.
func (s *stream) live() bool    { return s.kind == "JOURNAL" || s.kind == "NOTEBOOKS" }
func (s *stream) derived() bool { return s.kind == "CATALOG" }

func damage(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ledger.ErrDamaged, fmt.Sprintf(format, args...))
}

// sizes returns the blocks' numbers in order, the size of each, and the total.
func (s *stream) sizes() (numbers []uint64, sizes map[uint64]uint64, total uint64, err error) {
	numbers, err = Blocks(s.dir)
	sizes = make(map[uint64]uint64, len(numbers))
	for _, number := range numbers {
		info, err := os.Stat(blockPath(s.dir, number))
		if err != nil {
			return nil, nil, 0, err
		}
		sizes[number] = uint64(info.Size())
		total += sizes[number]
	}
	return numbers, sizes, total, err
}

// check returns what the stream holds, unless that is less than want or NATS would cut some of it off.
// It reads the blocks that NATS itself is about to: all of them after a crash, and otherwise a few.
func (s *stream) check(want Extent, buffer *Block) (have Extent, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index, s.unread = nil, nil
	numbers, sizes, total, err := s.sizes()
	if err == nil && total > 0 {
		err = s.checkSettings()
	}
	if err != nil {
		return have, err
	}
	ix := readIndex(s.dir)
	if ix != nil { // which is all that a store with no note has to go by
		want.Last = max(want.Last, ix.newest())
	}
	if ix != nil && !s.live() && ix.agrees(want, total) && ix.current(s.dir, numbers, sizes) {
		have, err = ix.extent(), s.checkFirstRead(ix, sizes, buffer)
	} else {
		var found *scan
		if found, err = s.scan(numbers, buffer, nil); err == nil {
			have, s.revisions, err = found.extent(want), found.revisions, cmp.Or(found.damage...)
		}
		if err == nil && have.Last > found.last {
			// Or else NATS would give that sequence to another record.
			err = buffer.addTombstone(found.end, have.Last)
		}
	}
	if err = cmp.Or(err, s.shortfall(have, want)); err == nil && have.Last > want.Last {
		// A process that was killed may have written these and not synced them.
		err = syncPath(blockPath(s.dir, numbers[len(numbers)-1]))
	}
	if ix != nil {
		// A record can outlast its tombstone. If NATS believes the index, it will drop that record with its block.
		have.Removed = max(have.Removed, min(ix.extent().Removed, want.Removed))
	}
	if err == nil && ix != nil && ix.last > have.Last {
		// The index counts a write that failed, for which NATS would leave a hole.
		err = os.Remove(indexPath(s.dir))
	}
	have.Bytes = total
	return have, err
}

// shortfall says what a stream lacks.
func (s *stream) shortfall(have, want Extent) error {
	switch {
	case have.Last < want.Last:
		return damage("%s ends at record %d, but %d were acknowledged, in %s", s.kind, have.Last, want.Last, s.dir)
	case have.Revisions < want.Revisions:
		return damage("a notebook has lost its latest changes, in %s", s.dir)
	case have.Removed > want.Removed:
		return damage("%s lacks %d of its records, in %s", s.kind, have.Removed-want.Removed, s.dir)
	}
	return nil
}

// checkSettings refuses a stream that NATS would not open.
func (s *stream) checkSettings() error {
	settings, err := os.ReadFile(filepath.Join(s.dir, "meta.inf"))
	sum, sumErr := os.ReadFile(filepath.Join(s.dir, "meta.sum"))
	if err = cmp.Or(err, sumErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h := newHash(filepath.Base(s.dir))
	h.Write(settings)
	if hex.EncodeToString(h.Sum(nil)) != string(sum) {
		return damage("meta.inf or meta.sum is damaged or missing in %s", s.dir)
	}
	return nil
}

// checkFirstRead checks the blocks that NATS reads unasked: back to the one with the last record, and
// any that it will compact because half of it is removed. It leaves the others for when they are needed.
func (s *stream) checkFirstRead(ix *index, sizes map[uint64]uint64, buffer *Block) error {
	unread := map[uint64]error{}
	reached := false
	for _, b := range slices.Backward(ix.blocks) {
		if compactable := b.records() > 0 && 2*b.bytes < sizes[b.number]; reached && !compactable {
			unread[b.number] = nil
		} else if err := s.checkBlock(b, buffer); err != nil {
			return err
		}
		reached = reached || b.records() > 0
	}
	if len(unread) > 0 {
		s.index, s.unread = ix, unread
	}
	return nil
}

// checkBlock makes sure that a block is intact, and has all that the index says.
func (s *stream) checkBlock(want indexed, b *Block) error {
	if err := b.Read(s.dir, want.number); errors.Is(err, fs.ErrNotExist) {
		if want.records() == 0 {
			return nil
		}
		return damage("%s is missing", b.Path)
	} else if err != nil {
		return err
	}
	var count, last uint64
	spans := b.Walk(func(r Record) {
		if !r.Tombstone && r.Seq > last && r.Seq >= want.first && !want.removed.Exists(r.Seq) {
			count, last = count+1, r.Seq
		}
	})
	if len(spans) > 0 {
		return b.damaged(spans[0])
	}
	if count < want.records() {
		return damage("%s lacks %d of its records", b.Path, want.records()-count)
	}
	return nil
}

func (b *Block) damaged(s Span) error {
	return damage("%s is damaged between bytes %d and %d", b.Path, s.From, s.To)
}

// beforeRead checks the unread blocks that NATS may load in looking for a subject from a sequence on.
func (s *stream) beforeRead(subject string, from uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		s.index = nil
		return nil
	}
	var buffer Block
	for _, b := range s.needed(subject, from) {
		err, unread := s.unread[b.number]
		if unread && err == nil {
			err = s.checkBlock(b, &buffer)
		}
		if errors.Is(err, ledger.ErrDamaged) {
			s.unread[b.number] = err
		}
		if err != nil {
			return err
		}
		delete(s.unread, b.number)
	}
	return nil
}

func (s *stream) needed(subject string, from uint64) (needed []indexed) {
	blocks := s.index.blocks
	start, _ := slices.BinarySearchFunc(blocks, from, func(b indexed, from uint64) int { return cmp.Compare(b.last, from) })
	blocks = blocks[start:]
	if subject == bus.Namespace("").Subject(strings.ToLower(s.kind), ">") {
		// Any record will do. But a block that has been read may since have lost its records to a prune.
		for i, b := range blocks {
			_, unread := s.unread[b.number]
			if (unread || !s.pruned.Load()) && b.records() > 0 && (from <= b.first || !b.removed.Exists(b.last)) {
				return blocks[:i+1]
			}
		}
		return blocks
	}
	at, found := s.index.find(strings.TrimSuffix(subject, ">"))
	for i, b := range blocks {
		holds := found && uint64(at.first) <= b.number && b.number <= uint64(at.last)
		// A search that starts within the stream loads the block there, and after that skips none of the last two.
		if holds || from > 1 && (i == 0 || len(blocks) <= 2) {
			needed = append(needed, b)
		}
	}
	return needed
}

// scan is what all the blocks of a stream hold.
type scan struct {
	last      uint64
	kept      avl.SequenceSet
	revisions map[string]uint64 // of notebooks, by subject
	damage    []error
	scraps    [][]byte
	// end is where the last block's intact records end, and onlyTombstones says that it has those and no others.
	end            int
	onlyTombstones bool
}

// scan reads every block, and leaves the last in b. visit, if set, is given each record that may be kept: a later one may remove it.
func (s *stream) scan(numbers []uint64, b *Block, visit func(Record)) (*scan, error) {
	found := new(scan)
	if s.kind == "NOTEBOOKS" {
		found.revisions = map[string]uint64{}
	}
	var previous uint64
	for i, number := range numbers {
		if err := b.Read(s.dir, number); err != nil {
			return nil, err
		}
		found.end, found.onlyTombstones = 0, false
		spans := b.Walk(func(r Record) {
			found.onlyTombstones = r.Tombstone && (found.end == 0 || found.onlyTombstones)
			found.last, found.end = max(found.last, r.Seq), r.Offset+r.Size
			if r.Tombstone {
				found.kept.Delete(r.Seq)
			} else if r.Seq > previous { // as in NATS, a repeat counts for nothing
				if previous = r.Seq; !r.Erased {
					found.add(r)
					if visit != nil {
						visit(r)
					}
				}
			}
		})
		for _, span := range spans {
			if i < len(numbers)-1 || !b.torn(span, found.last) {
				found.damage = append(found.damage, b.damaged(span))
			}
			if len(found.damage) > 0 && len(found.scraps) < 16 {
				found.scraps = append(found.scraps, bytes.Clone(b.Content[span.From:min(span.To, span.From+1<<20)]))
			}
		}
	}
	maps.DeleteFunc(found.revisions, func(_ string, seq uint64) bool { return !found.kept.Exists(seq) })
	return found, nil
}

func (s *scan) add(r Record) {
	s.kept.Insert(r.Seq)
	if s.revisions != nil {
		s.revisions[string(r.Subject)] = r.Seq
	}
}

func (s *scan) extent(want Extent) Extent {
	e := Extent{Last: s.last}
	if s.revisions == nil {
		kept := uint64(s.kept.Size())
		// Once tombstones have begun a new block, a compaction of the one before can leave no trace
		// of the newest records, if those were removed. The count then shows that no other is missing.
		if s.onlyTombstones && want.Last > s.last && want.Last-kept <= want.Removed {
			e.Last = want.Last
		}
		e.Removed = e.Last - kept
	}
	for _, seq := range s.revisions {
		e.Revisions += seq
	}
	return e
}
