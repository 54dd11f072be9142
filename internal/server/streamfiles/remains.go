package streamfiles

import (
	"errors"
	"os"
	"slices"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/ledger"
)

// Remains is what is intact in the files of a stream. It holds where the records are, and not their data.
type Remains struct {
	// Records are in order.
	Records []Stored
	// Damage says what is wrong with the stream, if anything.
	Damage []error
	// Scraps are the bytes that are damaged, up to a few megabytes.
	Scraps [][]byte
}

// Stored is an intact record that has not been removed.
type Stored struct {
	Seq uint64
	Key string
	// Outdated marks a notebook's record that was replaced by one which is lost.
	Outdated bool

	path         string
	offset, size int
}

// Read returns the record's data.
func (s Stored) Read() ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, s.size)
	_, err = file.ReadAt(data, int64(s.offset))
	return data, err
}

// ReadRemains reads all of a store that no server has open, by kind of stream. It changes nothing.
func ReadRemains(store string) (map[string]*Remains, error) {
	noted, noteErr := readNote(store)
	if noteErr != nil && !errors.Is(noteErr, ledger.ErrDamaged) {
		return nil, noteErr
	}
	all := map[string]*Remains{}
	var buffer Block
	for i, kind := range Kinds {
		if s := newStream(store, kind); !s.derived() {
			var err error
			if all[kind], err = s.remains(noted.of(i), &buffer); err != nil {
				return nil, err
			}
		}
	}
	if journal := all["JOURNAL"]; noteErr != nil { // so its end may be missing
		journal.Damage = append(journal.Damage, noteErr)
	}
	return all, nil
}

func (s *stream) remains(want Extent, b *Block) (*Remains, error) {
	numbers, err := Blocks(s.dir)
	if err != nil {
		return nil, err
	}
	left, prefix := new(Remains), bus.Namespace("").Subject(strings.ToLower(s.kind), "")
	found, err := s.scan(numbers, b, func(r Record) {
		if key, ok := strings.CutPrefix(string(r.Subject), prefix); ok {
			end := r.Offset + r.Size - sumSize
			left.Records = append(left.Records, Stored{Seq: r.Seq, Key: key, path: b.Path, offset: end - len(r.Data), size: len(r.Data)})
		}
	})
	if err != nil {
		return nil, err
	}
	left.Damage, left.Scraps = found.damage, found.scraps
	if err := s.shortfall(found.extent(want), want); err != nil {
		left.Damage = append(left.Damage, err)
	}
	if s.kind != "NOTEBOOKS" {
		left.Records = slices.DeleteFunc(left.Records, func(r Stored) bool { return !found.kept.Exists(r.Seq) })
		return left, nil
	}
	// A notebook is never removed, so an earlier state of it is better than none.
	newest := map[string]uint64{}
	for i, r := range left.Records {
		newest[r.Key], left.Records[i].Outdated = r.Seq, !found.kept.Exists(r.Seq)
	}
	left.Records = slices.DeleteFunc(left.Records, func(r Stored) bool { return newest[r.Key] != r.Seq })
	return left, nil
}
