// Package streamfiles reads the files in which the embedded NATS server keeps its
// streams, without that server. NATS passes over a record that it can't read, and cuts
// a file short at a damaged one, both in silence. So the files are checked before it
// loads them, against a note of how far each stream was acknowledged. The package writes
// to them only to overwrite records that NATS has removed, or to put back a tombstone.
package streamfiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minio/highwayhash"
)

// A block is a file of records. Each is, in little-endian order:
//
//	size(4) sequence(8) time(8) subject's size(2) subject [headers' size(4) headers] data checksum(8)
const (
	headSize, sumSize = 22, 8

	hasHeaders   = 1 << 31 // in the size
	erasedBit    = 1 << 63 // in the sequence
	tombstoneBit = 1 << 62

	sector = 512
)

var le = binary.LittleEndian

// Record is one record of a block. Its slices are the block's own.
type Record struct {
	Offset, Size int
	Seq          uint64
	// Erased marks what is left of a record that was overwritten, and Tombstone a
	// note that the record with this sequence, in this block or an earlier one, is removed.
	Erased, Tombstone bool
	Subject, Data     []byte
}

// Span is bytes of a block that hold no intact record.
type Span struct{ From, To int }

// Block is the content of one file of a stream.
type Block struct {
	Path    string
	Content []byte
	hash    hash.Hash64
	raw     bool // its records' data may start with any byte
}

func blockPath(stream string, index uint64) string {
	return filepath.Join(stream, "msgs", fmt.Sprintf("%d.blk", index))
}

// Blocks lists the numbers of the blocks in a stream's folder, in order.
func Blocks(stream string) ([]uint64, error) {
	entries, err := os.ReadDir(filepath.Join(stream, "msgs"))
	if os.IsNotExist(err) {
		return nil, nil
	}
	var found []uint64
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".blk"); ok {
			if index, err := strconv.ParseUint(name, 10, 32); err == nil {
				found = append(found, index)
			}
		}
	}
	slices.Sort(found)
	return found, err
}

// Read replaces b by a block of the stream in that folder. It reuses b's memory.
func (b *Block) Read(stream string, index uint64) error {
	file, err := os.Open(blockPath(stream, index))
	if err != nil {
		b.Path = blockPath(stream, index)
		return err
	}
	defer file.Close()
	return b.load(file, stream, index, math.MaxInt64)
}

// load is Read for a file that is open, up to so many bytes.
func (b *Block) load(file *os.File, stream string, index uint64, limit int64) error {
	name := filepath.Base(stream)
	b.Path, b.hash, b.raw = file.Name(), newHash(fmt.Sprintf("%s-%d", name, index)), strings.HasSuffix(name, "_BLOBS")
	content := bytes.NewBuffer(b.Content[:0])
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	}
	_, err := content.ReadFrom(io.NewSectionReader(file, 0, limit))
	b.Content = content.Bytes()
	return err
}

func newHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // the key has the right size
	return h
}

// Walk visits every intact record, also those after a damaged one, and returns what lies between them.
func (b *Block) Walk(visit func(Record)) (damaged []Span) {
	for at := 0; at < len(b.Content); {
		if r, ok := b.record(at, b.size(at)); ok {
			visit(r)
			at += r.Size
			continue
		}
		next := b.nextIntact(at)
		damaged, at = append(damaged, Span{at, next}), next
	}
	return damaged
}

// nextIntact first trusts the damaged record's size, so as not to search users' data for what looks like a record.
func (b *Block) nextIntact(damaged int) int {
	intact := func(at int) bool { _, ok := b.record(at, b.size(at)); return ok }
	if size := b.size(damaged); size > 0 && intact(damaged+size) && !b.hasOtherSize(damaged, size) {
		return damaged + size
	}
	at := damaged + 1
	for at < len(b.Content) && !intact(at) {
		at++
	}
	return at
}

// hasOtherSize reports whether the record would be intact if one bit of its size were cleared.
func (b *Block) hasOtherSize(at, size int) bool {
	for bit := 1; bit < size; bit <<= 1 {
		if _, ok := b.record(at, size&^bit); ok && size&bit != 0 {
			return true
		}
	}
	return false
}

// size is what the record at an offset says of itself, or 0 if its head is not all there.
func (b *Block) size(at int) int {
	if at+headSize > len(b.Content) {
		return 0
	}
	return int(le.Uint32(b.Content[at:]) &^ hasHeaders)
}

func (b *Block) record(at, size int) (r Record, intact bool) {
	if size < headSize+sumSize || at+size > len(b.Content) {
		return r, false
	}
	whole := b.Content[at : at+size]
	body, seq, subject := whole[headSize:size-sumSize], le.Uint64(whole[4:]), int(le.Uint16(whole[20:]))
	r = Record{Offset: at, Size: size, Seq: seq &^ (erasedBit | tombstoneBit), Erased: seq&erasedBit != 0, Tombstone: seq&tombstoneBit != 0}
	headed := le.Uint32(whole)&hasHeaders != 0
	if r.Seq >= 1<<48 || subject > len(body) || headed && subject+4 > len(body) {
		return r, false
	}
	r.Subject, r.Data = body[:subject], body[subject:]
	if headed {
		r.Data = r.Data[4:]
	}
	if b.sum(whole, r.Subject, r.Data) != le.Uint64(whole[size-sumSize:]) {
		return r, false
	}
	// The checksum leaves out the two sizes that divide a record, so those are checked by what they divide.
	switch {
	case r.Erased || r.Tombstone:
		return r, subject == 0
	case headed:
		headers, data, _ := bytes.Cut(r.Data, []byte("\r\n\r\n"))
		r.Data = data
		return r, int(le.Uint32(body[subject:])) == len(headers)+4
	}
	// A subject is text, and data starts with the byte of its version, which is not.
	isControl := func(c byte) bool { return c < ' ' }
	return r, subject > 0 && !slices.ContainsFunc(r.Subject, isControl) && (b.raw || len(r.Data) == 0 || isControl(r.Data[0]))
}

func (b *Block) sum(head, subject, data []byte) uint64 {
	b.hash.Reset()
	b.hash.Write(head[4:20])
	b.hash.Write(subject)
	b.hash.Write(data)
	return b.hash.Sum64()
}

// addTombstone writes one to the block's file, at the end of its records.
func (b *Block) addTombstone(at int, seq uint64) error {
	r := make([]byte, headSize, headSize+sumSize)
	le.PutUint32(r, headSize+sumSize)
	le.PutUint64(r[4:], seq|tombstoneBit)
	le.PutUint64(r[12:], uint64(time.Now().UnixNano()))
	file, err := os.OpenFile(b.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(le.AppendUint64(r, b.sum(r, nil, nil)), int64(at))
	return errors.Join(err, file.Sync(), file.Close())
}

// torn reports whether a span is what a crash leaves of a write that it interrupted: the
// end of the file, holding less than a record, or one with sectors that were never written.
// A record that follows last and is all there, but doesn't match its checksum, was damaged later.
func (b *Block) torn(s Span, last uint64) bool {
	if s.To != len(b.Content) {
		return false
	}
	if _, onlyItsSizeIsWrong := b.record(s.From, s.To-s.From); onlyItsSizeIsWrong {
		return false
	}
	size := b.size(s.From)
	if size < headSize+sumSize || size > s.To-s.From || size < s.To-s.From && le.Uint64(b.Content[s.From+4:]) != last+1 {
		return true
	}
	end := s.From + size
	blank := func(from, to int) bool { return len(bytes.Trim(b.Content[from:to], "\x00")) == 0 }
	for at := (s.From + sector - 1) / sector * sector; at < end; at += sector {
		if to := min(at+sector, end); to-at >= 4 && blank(at, to) {
			return true
		}
	}
	return blank(end-sumSize, end)
}
