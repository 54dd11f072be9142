package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/pack"
)

// Leftover is the intact records of a stream that may have lost any others.
type Leftover interface {
	// Next is as in Stream.
	Next(ctx context.Context, key string, from uint64) (seq uint64, data []byte, err error)
	// Keys lists each key once, in the order of their first records.
	Keys() []string
}

// Remains is what can still be read of a damaged store. It holds the journal's lines in memory, and no others.
type Remains struct {
	// Runs are all that any record speaks of, with System: first those with a summary, as they were archived.
	Runs []string
	// State is what the newest intact mark keeps.
	State []byte
	// Gaps describes the commits that are missing before the last intact one.
	Gaps []string

	history, summaries Leftover
	entries            map[string][]Entry
	lengths            map[string]uint64 // that marks give
}

// Piece is consecutive lines of a ledger.
type Piece struct {
	First uint64
	Lines [][]byte
	// EndsCommit says that it is known not to end in the middle of a commit.
	EndsCommit bool
}

// ReadRemains passes over what is damaged. It fails at what a later release wrote.
func ReadRemains(ctx context.Context, journal, history, summaries Leftover) (*Remains, error) {
	r := &Remains{history: history, summaries: summaries, entries: map[string][]Entry{}, lengths: map[string]uint64{}}
	if err := r.readJournal(ctx, journal); err != nil {
		return nil, err
	}
	others := map[string]bool{}
	for _, key := range history.Keys() {
		if run, ok := strings.CutPrefix(key, segmentKey("")); ok {
			others[run] = true
		}
	}
	for run := range r.entries {
		others[run] = true
	}
	for run := range r.lengths {
		others[run] = true
	}
	for _, run := range summaries.Keys() {
		delete(others, run)
	}
	r.Runs = slices.Concat(summaries.Keys(), slices.Sorted(maps.Keys(others)))
	return r, nil
}

func (r *Remains) readJournal(ctx context.Context, from Leftover) error {
	type gap struct{ first, last uint64 }
	var gaps []gap
	var j journal
	var trimmed uint64
	var marking pieces
	for {
		seq, data, err := from.Next(ctx, "", j.last+1)
		if err != nil {
			return err
		}
		if seq == 0 {
			break
		}
		if seq != j.last+1 {
			gaps, j.parts = append(gaps, gap{j.last + 1, seq - 1}), 0
		}
		j.last = seq
		switch g, err := j.addFrame(data); {
		case errors.Is(err, pack.ErrNewer):
			return fmt.Errorf("journal record %d: %w", seq, err)
		case err != nil && len(gaps) > 0 && gaps[len(gaps)-1].last == seq-1:
			gaps[len(gaps)-1].last, j.parts = seq, 0
		case err != nil:
			gaps, j.parts = append(gaps, gap{seq, seq}), 0
		case g != nil:
			for _, e := range g.Entries {
				r.entries[e.Run] = append(r.entries[e.Run], e)
			}
			if whole := marking.add(g); whole != nil {
				r.takeMark(whole)
				trimmed = g.Mark.Through
			}
		}
	}
	for _, g := range gaps {
		if first := max(g.first, trimmed+1); first == g.last {
			r.Gaps = append(r.Gaps, fmt.Sprintf("the journal lacks record %d", first))
		} else if first < g.last {
			r.Gaps = append(r.Gaps, fmt.Sprintf("the journal lacks records %d to %d", first, g.last))
		}
	}
	return nil
}

func (r *Remains) takeMark(m pieces) {
	r.State = m.state()()
	clear(r.lengths)
	for _, tip := range m.tips() {
		r.lengths[tip.Run] = tip.Seq
	}
}

// Summary returns nil if the run has none that is intact.
func (r *Remains) Summary(ctx context.Context, run string) (*Summary, error) {
	seq, data, err := r.summaries.Next(ctx, run, 1)
	if err != nil || seq == 0 {
		return nil, err
	}
	sum, err := readSummary(seq, data)
	if errors.Is(err, pack.ErrNewer) {
		return nil, err
	}
	return sum, nil
}

// Length is how many lines a run had at the newest mark.
func (r *Remains) Length(run string) uint64 { return r.lengths[run] }

// Pieces yields every copy of a run's lines, from HISTORY and then the journal. They may overlap, and have holes between them.
func (r *Remains) Pieces(ctx context.Context, run string) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		for from := uint64(1); ; {
			seq, data, err := r.history.Next(ctx, segmentKey(run), from)
			if err != nil {
				yield(Piece{}, err)
				return
			}
			if seq == 0 {
				break
			}
			from = seq + 1
			var seg segment
			if err = pack.Unmarshal(data, &seg); !errors.Is(err, pack.ErrNewer) && (err != nil || seg.First == 0) {
				continue
			}
			if !yield(Piece{seg.First, seg.Lines, seg.Final || seg.last() == r.lengths[run]}, err) || err != nil {
				return
			}
		}
		for _, e := range r.entries[run] {
			if !yield(Piece{e.First, e.Lines, true}, nil) {
				return
			}
		}
	}
}

// Live reports whether the journal speaks of a run.
func (r *Remains) Live(run string) bool { return r.lengths[run] > 0 || len(r.entries[run]) > 0 }
