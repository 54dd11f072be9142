package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/rostrum/ledger"
)

// growth is how much the journal has gained since its last mark.
type growth struct{ groups, bytes, markBytes int }

// Grown reports whether the journal has gained the given number of commits or
// bytes since the last trim, and more than another mark would add.
func (s *Store) Grown(commits, bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.growth
	return (g.groups >= commits || g.bytes >= bytes) && g.bytes >= g.markBytes
}

// Snapshot folds the System ledger as far as tip. A mark keeps the result, and
// State gives it back, so that a start reads none of that ledger from HISTORY.
type Snapshot func(ctx context.Context, from *Store, tip ledger.Tip) ([]byte, error)

// Trim moves the lines of live runs to HISTORY and cuts the journal, so that
// start-up costs what is live and not what ever ran. Commits go on meanwhile.
// The order is: segments, then the mark, then the purge; a crash between any
// two loses nothing. Only the owner may call it, and only one call at a time.
func (s *Store) Trim(ctx context.Context, snapshot Snapshot) error {
	m, tails := s.tailsToTrim()
	if t, ok := tails[ledger.System]; ok {
		var err error
		if m.State, err = snapshot(ctx, s, t.tip(ledger.System)); err != nil {
			return err
		}
	}
	runs := slices.Sorted(maps.Keys(tails))
	if err := s.writeSegments(ctx, runs, tails); err != nil {
		return err
	}
	m.Tips = make([]ledger.Tip, len(runs))
	for i, run := range runs {
		t := tails[run]
		m.Tips[i] = t.tip(run)
	}
	for _, g := range m.groups() {
		if err := s.commit(ctx, g); err != nil {
			return err
		}
	}
	return s.journal.stream.Purge(ctx, m.Through)
}

// tailsToTrim begins a mark at the journal's end, and returns the tails there. Commits wait only for a plain copy.
func (s *Store) tailsToTrim() (*mark, map[string]tail) {
	type named struct {
		run string
		tail
	}
	s.mu.Lock()
	room := len(s.tails) * 9 / 8
	s.mu.Unlock()
	all := make([]named, 0, room)

	s.mu.Lock()
	m, archived := &mark{Through: s.boundary}, slices.Clone(s.archived)
	for run, t := range s.tails {
		all = append(all, named{run, *t})
	}
	s.mu.Unlock()

	tails := make(map[string]tail, len(all))
	for _, t := range all {
		tails[t.run] = t.tail
	}
	for _, run := range archived {
		if t, ok := tails[run]; ok { // whole in HISTORY already
			tip := t.tip(run)
			tails[run] = tail{base: tip.Seq, baseHash: tip.Hash}
		}
	}
	return m, tails
}

// EraseTrimmed is Trim, after which the journal's files hold no line that was committed before the call.
func (s *Store) EraseTrimmed(ctx context.Context, snapshot Snapshot) error {
	// In commits of one frame, so that those of runs can go between them.
	const each = maxRecord - 1<<10
	for left := s.journal.stream.Padding(); left > 0; left -= each {
		if err := s.commit(ctx, &group{Padding: make([]byte, each)}); err != nil {
			return err
		}
	}
	through := s.Position()
	if err := s.Trim(ctx, snapshot); err != nil {
		return err
	}
	return s.journal.stream.ErasePurged(ctx, through)
}

// applyMark drops the lines that a piece of a mark says are in HISTORY. The rest takes effect with the last piece.
func (s *Store) applyMark(g *group) error {
	piece := g.piece()
	if piece == nil {
		return nil
	}
	for _, h := range piece.Tips {
		if t := s.tails[h.Run]; t != nil && h.Seq > t.base {
			*t = tail{h.Seq, h.Hash, slices.Clone(t.lines[h.Seq-t.base:])}
		}
	}
	whole := s.marking.add(g)
	if whole == nil && g.Mark != nil {
		return fmt.Errorf("%w: record %d ends a mark that lacks its start", errGap, g.end)
	}
	if whole != nil {
		s.growth, s.state = growth{markBytes: whole.size()}, whole.state()
	}
	return nil
}

// State returns the Snapshot of the latest Trim, or nil.
func (s *Store) State() []byte {
	s.mu.Lock()
	state := s.state
	s.mu.Unlock()
	return state()
}

// reload starts again from the journal's newest mark. A gap may be a trim that
// overtook the reading, so only one that stays is reported, as damage.
func (s *Store) reload(ctx context.Context) error {
	return reread(ctx, s.journal.stream, s.loadUntilSettled)
}

func (s *Store) loadUntilSettled(ctx context.Context) error {
	for previous := ""; ; {
		err := s.load(ctx)
		if err == nil {
			return nil
		}
		s.journal.last = 0
		if !errors.Is(err, errGap) || err.Error() == previous {
			return err
		}
		previous = err.Error()
	}
}

func (s *Store) load(ctx context.Context) error {
	first, _, err := s.journal.stream.Next(ctx, "", 1)
	if err != nil {
		return err
	}
	if first == 0 {
		return s.checkUnused(ctx)
	}
	last, err := s.journal.stream.Last(ctx)
	if err != nil {
		return err
	}
	s.journal.last, s.journal.parts = first-1, 0
	var groups []*group
	var marking, newest pieces
	var through uint64
	for {
		g, err := s.journal.next(ctx)
		if err != nil {
			return err
		}
		if g == nil {
			break
		}
		groups = append(groups, g)
		if whole := marking.add(g); whole != nil {
			newest, through = whole, g.Mark.Through
		}
	}
	if s.journal.last < last {
		return fmt.Errorf("%w: it can be read up to %d, but reaches %d", errGap, s.journal.last, last)
	}
	if first > through+1 {
		return fmt.Errorf("%w: it starts at %d, but HISTORY only reaches %d", errGap, first, through)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	tips := newest.tips()
	s.tails, s.growth, s.marking = make(map[string]*tail, len(tips)), growth{}, nil
	for _, h := range tips {
		s.tails[h.Run] = &tail{base: h.Seq, baseHash: h.Hash}
	}
	for _, g := range groups {
		if g.end > through {
			if err := s.applyLocked(g); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUnused tells a new store from one whose journal is gone, or is yet to be
// written by a restore. To start afresh on either would hide the runs it holds.
func (s *Store) checkUnused(ctx context.Context) error {
	last, err := s.journal.stream.Last(ctx)
	if err == nil && last != 0 {
		return fmt.Errorf("%w: it is empty, but once reached %d", errGap, last)
	}
	if err == nil {
		last, err = s.history.Last(ctx)
	}
	if err == nil && last != 0 {
		return fmt.Errorf("%w: it is empty, but HISTORY is not; if a restore was interrupted, run it again", errGap)
	}
	return err
}
