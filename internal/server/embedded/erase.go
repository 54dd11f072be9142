package embedded

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/jsonv"
)

// NATS leaves a removed record in its block file. Its secure deletion takes one record at a
// time and writes the whole block again, up to 8 MiB, for each. So this file overwrites removed
// records where they lie, which costs only their own size.
//
// A crash can tear such a write, and NATS would then cut the block off at the torn record. So
// the records are first listed in a note, from which the next start mends any that is torn.

// note lists records that are to be overwritten.
type note struct {
	// Through covers every record up to and including it.
	Through uint64   `json:"through,omitempty"`
	Seqs    []uint64 `json:"seqs,omitempty"` // in order
}

// from returns the first sequence listed at or after seq, or math.MaxUint64.
func (n note) from(seq uint64) uint64 {
	if seq <= n.Through {
		return seq
	}
	if i, _ := slices.BinarySearch(n.Seqs, seq); i < len(n.Seqs) {
		return n.Seqs[i]
	}
	return math.MaxUint64
}

// streamFiles are those of one stream, in the folder that Config.Dir names.
type streamFiles struct{ root, stream string }

const notePrefix = "erasing."

func (f streamFiles) notePath() string { return filepath.Join(f.root, notePrefix+f.stream) }

func (f streamFiles) blockDir() string {
	return filepath.Join(f.root, "jetstream", storeAccount, "streams", f.stream, "msgs")
}

func (f streamFiles) readNote() (n note, err error) {
	data, err := os.ReadFile(f.notePath())
	if err != nil {
		return n, unlessMissing(err)
	}
	sum, text, _ := bytes.Cut(data, []byte(" "))
	if string(sum) != fmt.Sprintf("%x", sha256.Sum256(text)) {
		return n, fmt.Errorf("%s is damaged: remove it, though some of what was being pruned may then stay in the files", f.notePath())
	}
	return n, json.Unmarshal(text, &n)
}

// writeNote returns once the note is on disk, whole.
func (f streamFiles) writeNote(n note) error {
	if n.from(1) == math.MaxUint64 {
		return unlessMissing(os.Remove(f.notePath()))
	}
	tmp, err := os.OpenFile(filepath.Join(f.root, "erasing"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	text := jsonv.Must(n)
	_, err = fmt.Fprintf(tmp, "%x %s", sha256.Sum256(text), text)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp.Name(), f.notePath()); err != nil {
		return err
	}
	return syncDir(f.root)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Note implements streams.Files.
func (s *Server) Note(stream string, through uint64, seqs []uint64) ([]uint64, error) {
	s.files.Lock()
	defer s.files.Unlock()
	f := streamFiles{s.cfg.Dir, stream}
	n, err := f.readNote()
	if err != nil || through == 0 && len(seqs) == 0 {
		return n.Seqs, err
	}
	n.Through, n.Seqs = max(n.Through, through), append(n.Seqs, seqs...)
	slices.Sort(n.Seqs)
	n.Seqs = slices.Compact(n.Seqs)
	return n.Seqs, f.writeNote(n)
}

// Overwrite implements streams.Files.
func (s *Server) Overwrite(stream string, except []uint64, appends sync.Locker) error {
	s.files.Lock()
	defer s.files.Unlock()
	f := streamFiles{s.cfg.Dir, stream}
	n, err := f.readNote()
	if err != nil || n.from(1) == math.MaxUint64 {
		return err
	}
	n.Seqs = slices.DeleteFunc(n.Seqs, func(seq uint64) bool { _, found := slices.BinarySearch(except, seq); return found })
	if s.torn[stream] {
		err = f.mend(n, appends)
	}
	if err == nil {
		err = f.overwrite(n, appends)
	}
	if s.torn[stream] = err != nil; err != nil {
		return err
	}
	// NATS doesn't sync the removal of a block that has become empty.
	if err := syncDir(f.blockDir()); err != nil {
		return err
	}
	return f.writeNote(note{Seqs: except})
}

// Mend undoes what a crash has left in the folder that Config.Dir names: records that were half
// overwritten, and the copies that NATS was making of blocks. No server may be running on it.
func Mend(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unlessMissing(err)
	}
	for _, entry := range entries {
		stream, isNote := strings.CutPrefix(entry.Name(), notePrefix)
		if !isNote {
			continue
		}
		f := streamFiles{dir, stream}
		n, err := f.readNote()
		if err == nil {
			err = f.mend(n, new(sync.Mutex))
		}
		if err != nil {
			return err
		}
	}
	streams, _ := os.ReadDir(filepath.Join(dir, "jetstream", storeAccount, "streams"))
	for _, stream := range streams {
		blockDir := streamFiles{dir, stream.Name()}.blockDir()
		files, _ := os.ReadDir(blockDir) // NATS says what is wrong with a folder that can't be read
		for _, file := range files {
			if name := file.Name(); strings.HasSuffix(name, ".new") || strings.HasSuffix(name, ".blk.tmp") {
				err = errors.Join(err, os.Remove(filepath.Join(blockDir, name)))
			}
		}
	}
	return err
}

// overwrite reads only the blocks that hold the noted records, and the starts of a few others.
func (f streamFiles) overwrite(n note, appends sync.Locker) error {
	blocks, err := listBlocks(f.stream, f.blockDir())
	// startOf is the first sequence in a block, or else in any after it.
	startOf := func(i int) (first uint64) {
		for first = math.MaxUint64; first == math.MaxUint64 && i < len(blocks) && err == nil; i++ {
			first, err = blocks[i].first()
		}
		return first
	}
	for seq := n.from(startOf(0)); seq != math.MaxUint64 && len(blocks) > 0; seq = n.from(startOf(0)) {
		holder := max(sort.Search(len(blocks), func(i int) bool { return startOf(i) > seq })-1, 0)
		if err != nil {
			break
		}
		err = blocks[holder].overwrite(n, appends, func(r record) bool { return !r.erased() })
		blocks = blocks[holder+1:]
	}
	return err
}

// mend blanks the noted records that are torn; those that are sound may not have been removed yet.
// It reads every block, as NATS does after a crash, because a torn record can't guide a search.
func (f streamFiles) mend(n note, appends sync.Locker) error {
	blocks, err := listBlocks(f.stream, f.blockDir())
	for _, b := range blocks {
		err = errors.Join(err, b.overwrite(n, appends, func(r record) bool { return !b.sound(r) }))
	}
	return err
}

func (b block) overwrite(n note, appends sync.Locker, needs func(record) bool) error {
	f, err := b.open()
	if err != nil {
		return unlessMissing(err)
	}
	defer f.Close()
	for r, err := range records(f) {
		if err != nil {
			return err
		}
		if n.from(r.seq()) != r.seq() || !needs(r) {
			continue
		}
		b.blank(r)
		appends.Lock()
		_, err := f.WriteAt(r.bytes, r.offset)
		appends.Unlock()
		if err != nil {
			return err
		}
	}
	return f.Sync()
}
