package streamfiles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"example.com/rostrum/ledger"
)

// Kinds are the durable streams. Their order is part of the stored format.
var Kinds = [...]string{"JOURNAL", "HISTORY", "SUMMARIES", "BLOBS", "NOTEBOOKS", "CATALOG"}

// Extent is the least that a stream must hold.
type Extent struct {
	// Last is the sequence of the newest record that anyone has been told of.
	Last uint64
	// Removed is the most records that were removed on purpose. In NOTEBOOKS, where each record
	// replaces another, Revisions takes its place: the sum of the sequences of those that stand, which only grows.
	Removed, Revisions uint64
	// Bytes is the size of its blocks at a clean stop, or 0 once they have changed.
	Bytes uint64
}

// extents are by kind.
type extents [len(Kinds)]Extent

// of asks nothing of a store that has no note.
func (e *extents) of(kind int) Extent {
	if e == nil {
		return Extent{Removed: math.MaxUint64}
	}
	return e[kind]
}

// notePath lies beside the store, so that it outlasts the loss of all of that.
func notePath(store string) string { return filepath.Clean(store) + ".acknowledged" }

// encode gives two copies, each with a checksum, so that one bad bit here refuses no sound store.
// They fit in a sector, which a disk writes whole or not at all.
func (e *extents) encode() []byte {
	data := make([]byte, 0, sector)
	for _, x := range e {
		data = le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(data, x.Last), x.Removed), x.Revisions), x.Bytes)
	}
	data = le.AppendUint32(data, crc32.ChecksumIEEE(data))
	return append(data, data...)
}

// readNote returns nil for a store that has none: a new one, or one of format 1.
func readNote(store string) (*extents, error) {
	data, err := os.ReadFile(notePath(store))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e := new(extents)
	for size := binary.Size(e); len(data) >= size+crc32.Size; data = data[size+crc32.Size:] {
		if crc32.ChecksumIEEE(data[:size]) == le.Uint32(data[size:]) {
			_, err := binary.Decode(data, le, e)
			return e, err
		}
	}
	return nil, fmt.Errorf("%w: %s, which says how much was acknowledged, is damaged", ledger.ErrDamaged, notePath(store))
}

// createNote leaves a whole note or none.
func createNote(store string, e *extents) error { return replaceFile(notePath(store), e.encode()) }

// replaceFile returns once the content is on disk, whole.
func replaceFile(path string, content []byte) error {
	err := os.WriteFile(path+".new", content, 0o600)
	if err == nil {
		err = syncPath(path + ".new")
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err == nil {
		err = syncPath(filepath.Dir(path))
	}
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
