package store

import (
	"bytes"
	"context"
	"fmt"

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

// writeSegments copies the tails of runs to HISTORY, a few megabytes at a time.
func (s *Store) writeSegments(ctx context.Context, runs []string, tails map[string]tail) error {
	const batchBytes = 4 << 20
	var records []Record
	held := 0
	for _, run := range runs {
		for first, lines := tails[run].base+1, tails[run].lines; len(lines) > 0; {
			n, size := 1, len(lines[0])
			for n < len(lines) && size+len(lines[n]) <= maxRecord {
				size += len(lines[n])
				n++
			}
			records = append(records, Record{segmentKey(run), pack.Marshal(segment{First: first, Lines: lines[:n], Final: isSeal(lines[n-1])})})
			first, lines = first+uint64(n), lines[n:]
			held += size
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

// readSegments returns a run's first count lines, or all of them if count is 0.
func (s *Store) readSegments(ctx context.Context, run string, count uint64) ([][]byte, error) {
	var lines [][]byte
	for from := uint64(1); ; {
		seq, data, err := s.history.Next(ctx, segmentKey(run), from)
		if err != nil {
			return nil, err
		}
		have := uint64(len(lines))
		if seq == 0 && have < count {
			return nil, fmt.Errorf("%w: run %s lacks events %d to %d", ledger.ErrDamaged, run, have+1, count)
		}
		if seq == 0 {
			return lines, nil
		}
		var seg segment
		if err := pack.Unmarshal(data, &seg); err != nil {
			return nil, fmt.Errorf("%w: run %s: %w", ledger.ErrDamaged, run, err)
		}
		if seg.First == 0 || seg.First > have+1 {
			return nil, fmt.Errorf("%w: run %s goes from event %d to %d", ledger.ErrDamaged, run, have, seg.First)
		}
		lines = append(lines, seg.Lines[min(have+1-seg.First, uint64(len(seg.Lines))):]...)
		if count > 0 && uint64(len(lines)) >= count {
			return lines[:count], nil
		}
		if seg.Final {
			return lines, nil
		}
		from = seq + 1
	}
}
