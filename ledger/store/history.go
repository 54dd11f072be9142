package store

import (
	"bytes"
	"context"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

// segment is a record of HISTORY. Segments are never replaced, and may overlap
// where a crash or an old owner wrote some lines twice.
type segment struct {
	First uint64   `json:"first"`
	Lines [][]byte `json:"lines"`
	// Final marks the segment that ends with the seal.
	Final bool `json:"final,omitempty"`
}

func segmentKey(run string) string   { return "run." + run }
func submitKey(digest string) string { return "key." + digest }

// batchBytes is how much of HISTORY is written at a time.
const batchBytes = 4 << 20

// writeSegments copies the tails of runs to HISTORY, a few megabytes at a time.
func (s *Store) writeSegments(ctx context.Context, runs []string, tails map[string]tail) error {
	var records []Record
	held := 0
	for _, run := range runs {
		for first, lines := tails[run].base+1, tails[run].lines; len(lines) > 0; {
			n := fitting(lines)
			records = append(records, Record{segmentKey(run), pack.Marshal(segment{First: first, Lines: lines[:n], Final: isSeal(lines[n-1])})})
			first, lines = first+uint64(n), lines[n:]
			held += len(records[len(records)-1].Data)
			if held < batchBytes {
				continue
			}
			if err := s.history.Append(ctx, records...); err != nil {
				return err
			}
			records, held = nil, 0
		}
	}
	return s.history.Append(ctx, records...)
}

// isSeal looks at the first "type" of a line, which precedes all users' text.
func isSeal(line []byte) bool {
	_, rest, _ := bytes.Cut(line, []byte(`"type":"`))
	return bytes.HasPrefix(rest, []byte(ledger.RunSealed+`"`))
}
