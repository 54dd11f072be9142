package embedded

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// A record in one of NATS's block files is, in little-endian order:
//
//	length(4) sequence(8) time(8) subjectLength(2) subject [headersLength(4) headers] data checksum(8)
const (
	headSize, sumSize = 22, 8
	longestRecord     = 32 << 20

	hasHeaders = 1 << 31 // in the length
	erased     = 1 << 63 // in the sequence
	tombstone  = 1 << 62 // likewise
)

var le = binary.LittleEndian

// block is one of a stream's files, which NATS may replace or remove at any time.
type block struct {
	stream, dir string
	index       int
}

func listBlocks(stream, dir string) (blocks []block, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		number, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if index, err := strconv.Atoi(number); isBlock && err == nil {
			blocks = append(blocks, block{stream, dir, index})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.index - b.index })
	return blocks, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b block) open() (*os.File, error) {
	return os.OpenFile(filepath.Join(b.dir, fmt.Sprint(b.index, ".blk")), os.O_RDWR, 0)
}

// first returns the sequence of the block's first sound record, or math.MaxUint64 if it has none.
func (b block) first() (uint64, error) {
	f, err := b.open()
	if err != nil {
		return math.MaxUint64, unlessMissing(err)
	}
	defer f.Close()
	for r, err := range records(f) {
		if err != nil {
			return 0, err
		}
		if b.sound(r) {
			return r.seq(), nil
		}
	}
	return math.MaxUint64, nil
}

type record struct {
	offset int64
	bytes  []byte
}

func (r record) seq() uint64  { return le.Uint64(r.bytes[4:]) &^ erased }
func (r record) erased() bool { return le.Uint64(r.bytes[4:])&erased != 0 }

// records yields all but the tombstones, for as long as the lengths make sense. Each is valid until the next.
func records(f io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		in := bufio.NewReaderSize(f, 64<<10)
		for r := (record{}); ; r.offset += int64(len(r.bytes)) {
			head, err := in.Peek(headSize)
			if err == nil {
				length := int(le.Uint32(head) &^ hasHeaders)
				if length < headSize+sumSize || length > longestRecord {
					return
				}
				r.bytes = slices.Grow(r.bytes[:0], length)[:length]
				_, err = io.ReadFull(in, r.bytes)
			}
			if err != nil {
				if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
					yield(r, err)
				}
				return
			}
			if r.seq()&tombstone == 0 && !yield(r, nil) {
				return
			}
		}
	}
}

// checksum returns nil for a record whose subject doesn't fit in it.
func (b block) checksum(r record) []byte {
	body := r.bytes[headSize : len(r.bytes)-sumSize]
	subject := int(le.Uint16(r.bytes[20:]))
	rest := subject
	if le.Uint32(r.bytes)&hasHeaders != 0 {
		rest += 4
	}
	if rest > len(body) {
		return nil
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", b.stream, b.index))
	hash, _ := highwayhash.New64(key[:]) // the key has the right length
	hash.Write(r.bytes[4:20])
	hash.Write(body[:subject])
	hash.Write(body[rest:])
	return hash.Sum(nil)
}

func (b block) sound(r record) bool {
	return bytes.Equal(b.checksum(r), r.bytes[len(r.bytes)-sumSize:])
}

// blank gives a record the form that NATS's own secure deletion leaves, in the same length.
func (b block) blank(r record) {
	le.PutUint32(r.bytes, uint32(len(r.bytes)))
	le.PutUint64(r.bytes[4:], r.seq()|erased)
	clear(r.bytes[20:])
	copy(r.bytes[len(r.bytes)-sumSize:], b.checksum(r))
}
