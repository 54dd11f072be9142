package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

// Read yields the lines of a run that follow sequence after and were committed when
// the ranging began; an unknown run has none. It holds no lock and one batch, of about
// half a megabyte at most, and finds its start without reading what precedes it.
// A ledger that ends early ends with ledger.ErrDamaged.
func (s *Store) Read(ctx context.Context, run string, after uint64) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		end, live := s.liveLength(run)
		if !live {
			end = toSeal
		}
		s.readBetween(ctx, run, after, end)(yield)
	}
}

// toSeal is the end of a ledger that is not live, whose length only HISTORY knows.
const toSeal = math.MaxUint64

// readBetween yields the lines after sequence after, up to and including end.
func (s *Store) readBetween(ctx context.Context, run string, after, end uint64) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		history := cursor{Store: s, run: run}
		// Trims and the archiver move lines meanwhile, so each batch is looked for afresh.
		for at, sealed := after, false; at < end && !sealed; {
			lines := s.fromTail(run, at)
			if len(lines) == 0 {
				var err error
				if lines, sealed, err = history.next(ctx, at, end); err != nil {
					yield(nil, err)
					return
				}
			}
			lines = lines[:min(end-at, uint64(len(lines)))]
			if len(lines) == 0 || !yield(lines, nil) {
				return
			}
			at += uint64(len(lines))
		}
	}
}

// Length returns how many lines a run has committed. It reads a few segments at most.
func (s *Store) Length(ctx context.Context, run string) (uint64, error) {
	if n, live := s.liveLength(run); live {
		return n, nil
	}
	history := cursor{Store: s, run: run}
	_, _, err := history.next(ctx, toSeal-1, toSeal)
	return history.reached, err
}

// IsLive reports whether the journal has a run, which it does until that is archived.
func (s *Store) IsLive(run string) bool {
	_, live := s.liveLength(run)
	return live
}

func (s *Store) liveLength(run string) (n uint64, live bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tails[run]; t != nil {
		return t.seq(), true
	}
	return 0, false
}

// fromTail returns the first batch after a sequence, if that is only in the journal.
// The list is a copy, so that a reader who stalls doesn't keep the whole tail in memory.
func (s *Store) fromTail(run string, after uint64) [][]byte {
	t, live := s.tail(run)
	if !live || after < t.base || after >= t.seq() {
		return nil
	}
	lines := t.lines[after-t.base:]
	return slices.Clone(lines[:fitting(lines)])
}

// fitting counts the first lines that go in one record. That is at least one.
func fitting(lines [][]byte) int {
	n, size := 1, len(lines[0])
	for n < len(lines) && size+len(lines[n]) <= maxRecord {
		size += len(lines[n])
		n++
	}
	return n
}

// cursor is a place among a run's segments.
type cursor struct {
	*Store
	run string
	// from is the sequence in HISTORY at which to look next, and 0 before the first look.
	from uint64
	// reached is the last line of the segments passed so far, which have no hole.
	reached uint64
	// skipped says that some segments before from were never read.
	skipped bool
}

// next returns the lines after a sequence that one segment holds, and whether they end
// with the seal. It returns none only past the seal, or for a run that was never stored.
func (c *cursor) next(ctx context.Context, after, end uint64) (lines [][]byte, sealed bool, err error) {
	err = reread(ctx, c.history, func(ctx context.Context) (err error) {
		lines, sealed, err = c.advance(ctx, after, end)
		return err
	})
	return lines, sealed, err
}

func (c *cursor) advance(ctx context.Context, after, end uint64) (lines [][]byte, sealed bool, err error) {
	for first := c.from == 0; ; first = false {
		seq, seg, err := c.segment(ctx, max(c.from, 1))
		if err == nil && first && seg != nil && seg.First == 1 && !seg.Final && seg.last() <= after {
			seq, seg, err = c.search(ctx, after, seq, seg)
		}
		switch {
		case err != nil:
			return nil, false, err
		case seg != nil && seg.First <= c.reached+1 && seg.Final && end != toSeal && seg.last() < end:
			return nil, false, fmt.Errorf("%w: run %s is sealed at event %d, but has %d", ledger.ErrDamaged, c.run, seg.last(), end)
		case seg != nil && seg.First <= c.reached+1:
			c.from, c.reached = seq+1, max(c.reached, seg.last())
			if seg.Final || seg.last() > after {
				return seg.Lines[min(after, seg.last())+1-seg.First:], seg.Final, nil
			}
		case c.skipped:
			// The search may have met a late copy of early lines, and the rest be before it.
			c.from, c.reached, c.skipped = 1, 0, false
		case seg != nil:
			return nil, false, fmt.Errorf("%w: run %s goes from event %d to %d", ledger.ErrDamaged, c.run, c.reached, seg.First)
		case end != toSeal:
			return nil, false, fmt.Errorf("%w: run %s lacks events %d to %d", ledger.ErrDamaged, c.run, c.reached+1, end)
		case c.reached > 0:
			return nil, false, fmt.Errorf("%w: run %s has lost the end of its ledger, after event %d", ledger.ErrDamaged, c.run, c.reached)
		default:
			return nil, false, c.checkUnknown(ctx)
		}
	}
}

// checkUnknown is for a run that has no segment. A summary is written after those, and removed before them.
func (c *cursor) checkUnknown(ctx context.Context) error {
	summary, err := c.Summary(ctx, c.run)
	if summary != nil {
		return fmt.Errorf("%w: run %s has lost its whole ledger", ledger.ErrDamaged, c.run)
	}
	return err
}

// search bisects HISTORY, from a segment that ends too early, for the last one that doesn't start too late.
func (c *cursor) search(ctx context.Context, after, low uint64, found *segment) (uint64, *segment, error) {
	high, err := c.history.Last(ctx)
	for err == nil && low < high && !found.Final && found.last() <= after {
		middle := low + (high-low+1)/2
		var seq uint64
		var seg *segment
		if seq, seg, err = c.segment(ctx, middle); seg != nil && seg.First <= after+1 {
			low, found, c.reached, c.skipped = seq, seg, seg.First-1, true
		} else {
			high = middle - 1
		}
	}
	return low, found, err
}

// segment returns the run's first segment at or after a sequence of HISTORY, or nil.
func (c *cursor) segment(ctx context.Context, from uint64) (uint64, *segment, error) {
	seq, data, err := c.history.Next(ctx, segmentKey(c.run), from)
	if err != nil || seq == 0 {
		return 0, nil, err
	}
	seg := new(segment)
	if err := pack.Unmarshal(data, seg); err != nil {
		return 0, nil, fmt.Errorf("%w: run %s: %w", ledger.Unreadable(err), c.run, err)
	}
	if seg.First == 0 || len(seg.Lines) == 0 {
		return 0, nil, fmt.Errorf("%w: run %s: record %d of HISTORY holds no events", ledger.ErrDamaged, c.run, seq)
	}
	return seq, seg, nil
}

func (s *segment) last() uint64 { return s.First + uint64(len(s.Lines)) - 1 }
