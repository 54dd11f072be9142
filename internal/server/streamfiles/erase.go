package streamfiles

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/jsonv"
)

// Eraser overwrites the records that NATS has removed, which it leaves in their blocks. NATS's own
// secure deletion writes a whole block again, up to 8 MiB, for each record. This writes over a
// record where it lies, and gives it the form that NATS would.
//
// A crash can tear such a write, and NATS would then cut the block off there. So the records are
// first put on a list, from which the next start mends any that is torn. It is safe for concurrent use.
type Eraser struct {
	store string

	mu     sync.Mutex
	failed map[string]bool // the streams in which a write may have been torn since the start
}

// NewEraser is for the store in a folder, which the caller must have locked.
func NewEraser(store string) *Eraser { return &Eraser{store: store, failed: map[string]bool{}} }

// list is the records of one stream that are to be overwritten.
type list struct {
	// Through covers every record up to and including it.
	Through uint64   `json:"through,omitempty"`
	Seqs    []uint64 `json:"seqs,omitempty"` // in order
}

const (
	listPrefix = "erasing."
	none       = math.MaxUint64
)

// from returns the first sequence listed at or after seq, or none.
func (l list) from(seq uint64) uint64 {
	if seq <= l.Through {
		return seq
	}
	if i, _ := slices.BinarySearch(l.Seqs, seq); i < len(l.Seqs) {
		return l.Seqs[i]
	}
	return none
}

func (l list) has(seq uint64) bool { return seq != 0 && l.from(seq) == seq }

func (e *Eraser) listPath(stream string) string { return filepath.Join(e.store, listPrefix+stream) }

func (e *Eraser) dir(stream string) string {
	return filepath.Join(e.store, "jetstream", Account, "streams", stream)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (e *Eraser) readList(stream string) (l list, err error) {
	data, err := os.ReadFile(e.listPath(stream))
	if err != nil {
		return l, unlessMissing(err)
	}
	sum, text, _ := bytes.Cut(data, []byte(" "))
	if string(sum) != fmt.Sprintf("%x", sha256.Sum256(text)) {
		return l, damage("%s was changed; it lists what a prune has yet to overwrite", e.listPath(stream))
	}
	err = json.Unmarshal(text, &l)
	return l, err
}

func (e *Eraser) writeList(stream string, l list) error {
	if l.from(1) == none {
		return unlessMissing(os.Remove(e.listPath(stream)))
	}
	text := jsonv.Must(l)
	return replaceFile(e.listPath(stream), fmt.Appendf(nil, "%x %s", sha256.Sum256(text), text))
}

// Note adds, durably, to the records that Overwrite is to take: those up to and including through,
// and those of seqs. It returns all of the latter kind that are yet to be taken, in order.
func (e *Eraser) Note(stream string, through uint64, seqs []uint64) ([]uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	l, err := e.readList(stream)
	if err != nil || through == 0 && len(seqs) == 0 {
		return l.Seqs, err
	}
	l.Through, l.Seqs = max(l.Through, through), append(l.Seqs, seqs...)
	slices.Sort(l.Seqs)
	l.Seqs = slices.Compact(l.Seqs)
	return l.Seqs, e.writeList(stream, l)
}

// Overwrite takes all that was noted but the exceptions, which are in order. The rest
// must have been removed from the stream. It holds appends over each write.
func (e *Eraser) Overwrite(stream string, except []uint64, appends sync.Locker) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	l, err := e.readList(stream)
	if err != nil || l.from(1) == none {
		return err
	}
	l.Seqs = slices.DeleteFunc(l.Seqs, list{Seqs: except}.has)
	job := &erasure{dir: e.dir(stream), list: l, appends: appends}
	if e.failed[stream] {
		err = job.mend()
	}
	if err == nil {
		err = job.overwrite()
	}
	if e.failed[stream] = err != nil; err != nil {
		return err
	}
	// NATS doesn't sync the removal of a block that has become empty.
	if err := syncPath(filepath.Join(job.dir, "msgs")); err != nil {
		return err
	}
	return e.writeList(stream, list{Seqs: except})
}

// Start mends any record that a crash has left half overwritten, and removes the copies that NATS
// was making of blocks. Then it calls start, which has the files to itself.
func (e *Eraser) Start(start func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	streams, _ := os.ReadDir(e.dir("")) // what can't be read is for the guard to name
	for _, stream := range streams {
		job := &erasure{dir: e.dir(stream.Name()), appends: new(sync.Mutex)}
		var err error
		if job.list, err = e.readList(stream.Name()); err == nil && job.from(1) != none {
			err = job.mend()
		}
		files, _ := os.ReadDir(filepath.Join(job.dir, "msgs"))
		for _, file := range files {
			if name := file.Name(); err == nil && (strings.HasSuffix(name, ".new") || strings.HasSuffix(name, ".blk.tmp")) {
				err = os.Remove(filepath.Join(job.dir, "msgs", name))
			}
		}
		if err != nil {
			return err
		}
	}
	return start()
}

// erasure is one pass over a stream's blocks, any of which NATS may replace or remove meanwhile.
type erasure struct {
	list
	dir     string
	appends sync.Locker
	block   Block
}

// overwrite reads only the blocks that hold the listed records, and the starts of a few others.
func (e *erasure) overwrite() error {
	blocks, err := Blocks(e.dir)
	// startOf is the first sequence in a block, or else in any after it.
	startOf := func(i int) (first uint64) {
		for first = none; first == none && i < len(blocks) && err == nil; i++ {
			first, err = e.first(blocks[i])
		}
		return first
	}
	for seq := e.from(startOf(0)); seq != none && err == nil; seq = e.from(startOf(0)) {
		holder := max(sort.Search(len(blocks), func(i int) bool { return startOf(i) > seq })-1, 0)
		err = cmp.Or(err, e.blank(blocks[holder], func(b *Block) (found []Span) {
			damaged := b.Walk(func(r Record) {
				if !r.Erased && !r.Tombstone && e.has(r.Seq) {
					found = append(found, Span{r.Offset, r.Offset + r.Size})
				}
			})
			// One that is damaged can still be read, and would have the next start refused.
			return append(found, e.listedIn(b, damaged)...)
		}))
		blocks = blocks[holder+1:]
	}
	return err
}

// first returns the sequence of a block's first intact record, or none.
func (e *erasure) first(index uint64) (uint64, error) {
	file, err := os.Open(blockPath(e.dir, index))
	if err != nil {
		return none, unlessMissing(err)
	}
	defer file.Close()
	for limit := int64(64 << 10); ; limit *= 16 {
		first := uint64(none)
		err := e.block.load(file, e.dir, index, limit)
		// Not Walk, which would search a record that the limit has cut short.
		for at := 0; at < len(e.block.Content) && first == none; {
			r, intact := e.block.record(at, e.block.size(at))
			if !intact {
				break
			}
			if at += r.Size; !r.Tombstone {
				first = r.Seq
			}
		}
		if whole := int64(len(e.block.Content)) < limit; first == none && whole {
			e.block.Walk(func(r Record) {
				if !r.Tombstone {
					first = min(first, r.Seq)
				}
			})
		} else if first == none && err == nil {
			continue
		}
		return first, err
	}
}

// mend blanks the listed records that are torn; those that are intact may not have been removed yet.
// It reads every block, as NATS does after a crash, because a torn record can't guide a search.
func (e *erasure) mend() error {
	blocks, err := Blocks(e.dir)
	for _, index := range blocks {
		err = cmp.Or(err, e.blank(index, func(b *Block) []Span { return e.listedIn(b, b.Walk(func(Record) {})) }))
	}
	return err
}

// listedIn finds the listed records among a block's damaged bytes, by their sizes and sequences.
func (e *erasure) listedIn(b *Block, damaged []Span) (found []Span) {
	for _, s := range damaged {
		// An overwrite changes neither the size nor the sequence, but for their top bits.
		for size := b.size(s.From); size >= headSize+sumSize && s.From+size <= s.To; size = b.size(s.From) {
			if e.has(le.Uint64(b.Content[s.From+4:]) &^ erasedBit) {
				found = append(found, Span{s.From, s.From + size})
			}
			s.From += size
		}
	}
	return found
}

// blank overwrites the records of a block that choose returns. It reads and writes
// through one descriptor, so that it can't write to a file that has replaced the one that it read.
func (e *erasure) blank(index uint64, choose func(*Block) []Span) error {
	file, err := os.OpenFile(blockPath(e.dir, index), os.O_RDWR, 0)
	if err != nil {
		return unlessMissing(err)
	}
	defer file.Close()
	if err := e.block.load(file, e.dir, index, math.MaxInt64); err != nil {
		return err
	}
	var writes []Span // each waits for the append under way, so neighbours share one
	for _, s := range choose(&e.block) {
		r := e.block.Content[s.From:s.To]
		le.PutUint32(r, uint32(len(r)))
		le.PutUint64(r[4:], le.Uint64(r[4:])|erasedBit)
		clear(r[20:])
		le.PutUint64(r[len(r)-sumSize:], e.block.sum(r, nil, r[headSize:len(r)-sumSize]))
		if last := len(writes) - 1; last >= 0 && writes[last].To == s.From {
			writes[last].To = s.To
		} else {
			writes = append(writes, s)
		}
	}
	for _, s := range writes {
		e.appends.Lock()
		_, err := file.WriteAt(e.block.Content[s.From:s.To], int64(s.From))
		e.appends.Unlock()
		if err != nil {
			return err
		}
	}
	return file.Sync()
}
