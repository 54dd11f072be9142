package streamfiles

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server/avl"
)

// index is a stream's index.db. NATS writes it now and then, and at a clean stop. If it is
// current at the next start, NATS believes it, and reads a block only when asked for a record.
type index struct {
	records, last uint64
	blocks        []indexed
	lastSum       []byte // of the last block's last record

	subjects []byte            // not yet decoded
	places   map[uint64]places // by the hash of each subject, and of each start of one that ends in a dot
}

// indexed is what the index says of a block.
type indexed struct {
	number, bytes, first, last uint64
	removed                    *avl.SequenceSet
}

// places are the first and the last block that may hold a subject.
type places struct{ first, last uint32 }

func (b indexed) records() uint64 {
	span := b.last + 1 - b.first
	return span - min(span, uint64(b.removed.Size()))
}

// varints decodes until the data ends, and then gives zeros.
type varints struct {
	data   []byte
	failed bool
}

func (v *varints) next() uint64 {
	n, size := binary.Uvarint(v.data)
	if size <= 0 {
		v.data, v.failed = nil, true
		return 0
	}
	v.data = v.data[size:]
	return n
}

func (v *varints) take(n uint64) []byte {
	if n > uint64(len(v.data)) {
		v.data, v.failed = nil, true
		return nil
	}
	taken := v.data[:n]
	v.data = v.data[n:]
	return taken
}

func (v *varints) subject() (name []byte, at places) {
	name = v.take(v.next())
	v.next() // its number of records
	return name, places{uint32(v.next()), uint32(v.next())}
}

func indexPath(stream string) string { return filepath.Join(stream, "msgs", "index.db") }

// readIndex returns nil if there is none that can be read. That is no damage: NATS makes it again from the blocks.
func readIndex(stream string) *index {
	const magic, version = 11, 4
	data, err := os.ReadFile(indexPath(stream))
	end := len(data) - sumSize
	if err != nil || end < 2 || data[0] != magic || data[1] != version {
		return nil
	}
	h := newHash(filepath.Base(stream))
	h.Write(data[:end])
	if h.Sum64() != le.Uint64(data[end:]) {
		return nil
	}
	v, ix := &varints{data: data[2:end]}, new(index)
	ix.records, _, _, _, ix.last, _ = v.next(), v.next(), v.next(), v.next(), v.next(), v.next()
	count := v.next()
	ix.subjects = v.data
	for ; count > 0 && !v.failed; count-- {
		v.subject()
	}
	ix.subjects = ix.subjects[:len(ix.subjects)-len(v.data)]
	for count = v.next(); count > 0 && !v.failed; count-- {
		b := indexed{removed: new(avl.SequenceSet)}
		b.number, b.bytes, b.first, _, b.last, _ = v.next(), v.next(), v.next(), v.next(), v.next(), v.next()
		if removed, _, _ := v.next(), v.next(), v.next(); removed > 0 {
			var size int
			if b.removed, size, err = avl.Decode(v.data); err != nil {
				return nil
			}
			v.take(uint64(size))
		}
		ix.blocks = append(ix.blocks, b)
	}
	v.next() // the last block's number
	if ix.lastSum = v.take(sumSize); v.failed || len(ix.blocks) == 0 {
		return nil
	}
	return ix
}

func (ix *index) extent() Extent { return Extent{Last: ix.last, Removed: ix.last - ix.records} }

// newest is the end of the last block that has records. The index's own last may be that of a write that failed.
func (ix *index) newest() uint64 {
	for _, b := range slices.Backward(ix.blocks) {
		if b.records() > 0 {
			return b.last
		}
	}
	return 0
}

// agrees reports whether the index, and the total size of the blocks, are what the note leads one to expect.
func (ix *index) agrees(want Extent, total uint64) bool {
	return ix.extent().Removed <= want.Removed && (want.Bytes == 0 || want.Bytes == total)
}

// current reports whether NATS will believe the index, given the blocks' sizes, and they are large enough for it.
func (ix *index) current(stream string, numbers []uint64, sizes map[uint64]uint64) bool {
	newest := ix.blocks[len(ix.blocks)-1].number
	lacking := func(b indexed) bool { size, exists := sizes[b.number]; return !exists || size < b.bytes }
	if slices.ContainsFunc(ix.blocks, lacking) || numbers[len(numbers)-1] != newest {
		return false
	}
	file, err := os.Open(blockPath(stream, newest))
	if err != nil {
		return false
	}
	defer file.Close()
	sum := make([]byte, sumSize)
	if sizes[newest] >= sumSize {
		_, err = file.ReadAt(sum, int64(sizes[newest])-sumSize)
	}
	return err == nil && bytes.Equal(sum, ix.lastSum)
}

var seed = maphash.MakeSeed()

// find returns where a subject may be, or any that starts with it if it ends in a dot.
func (ix *index) find(subject string) (at places, found bool) {
	if ix.places == nil {
		ix.places = map[uint64]places{}
		for v := (&varints{data: ix.subjects}); len(v.data) > 0; {
			name, at := v.subject()
			for i, c := range name {
				if c == '.' || i == len(name)-1 {
					ix.place(maphash.Bytes(seed, name[:i+1]), at)
				}
			}
		}
		ix.subjects = nil
	}
	at, found = ix.places[maphash.String(seed, subject)]
	return at, found
}

func (ix *index) place(key uint64, at places) {
	if known, ok := ix.places[key]; ok {
		at = places{min(at.first, known.first), max(at.last, known.last)}
	}
	ix.places[key] = at
}
