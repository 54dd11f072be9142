package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/rostrum/ledger"
)

// mark says that HISTORY holds every line committed up to a point, so that the
// journal before it is no longer needed.
type mark struct {
	Through uint64 `json:"through"`
	// Tips are those of the runs that were live at Through.
	Tips []ledger.Tip `json:"tips,omitempty"`
	// State is what the owner keeps outside runs, such as tokens.
	State []byte `json:"state,omitempty"`
}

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
	s.mu.Lock()
	m := &mark{Through: s.boundary}
	tails := make(map[string]tail, len(s.tails))
	for run, t := range s.tails {
		tails[run] = *t
	}
	for _, run := range s.archived {
		if t, ok := tails[run]; ok { // whole in HISTORY already
			tip := t.tip(run)
			tails[run] = tail{base: tip.Seq, baseHash: tip.Hash}
		}
	}
	s.mu.Unlock()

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
	for _, run := range runs {
		t := tails[run]
		m.Tips = append(m.Tips, t.tip(run))
	}
	if err := s.commit(ctx, &group{Mark: m}); err != nil {
		return err
	}
	return s.journal.stream.Purge(ctx, m.Through)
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

// dropTrimmed drops the lines that g's mark says are in HISTORY.
func (s *Store) dropTrimmed(g *group) {
	for _, h := range g.Mark.Tips {
		if t := s.tails[h.Run]; t != nil && h.Seq > t.base {
			*t = tail{h.Seq, h.Hash, slices.Clone(t.lines[h.Seq-t.base:])}
		}
	}
	s.growth = growth{markBytes: g.size}
	s.state = g.Mark.State
}

// State returns the Snapshot of the latest Trim, or nil.
func (s *Store) State() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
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
	newest := new(mark)
	for {
		g, err := s.journal.next(ctx)
		if err != nil {
			return err
		}
		if g == nil {
			break
		}
		groups = append(groups, g)
		if g.Mark != nil {
			newest = g.Mark
		}
	}
	if s.journal.last < last {
		return fmt.Errorf("%w: it can be read up to %d, but reaches %d", errGap, s.journal.last, last)
	}
	if first > newest.Through+1 {
		return fmt.Errorf("%w: it starts at %d, but HISTORY only reaches %d", errGap, first, newest.Through)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.tails, s.growth = make(map[string]*tail, len(newest.Tips)), growth{}
	for _, h := range newest.Tips {
		s.tails[h.Run] = &tail{base: h.Seq, baseHash: h.Hash}
	}
	for _, g := range groups {
		if g.end > newest.Through {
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
