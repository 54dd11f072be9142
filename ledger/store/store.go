// Package store keeps ledgers on streams: a journal that one writer appends to, and
// a history that finished runs move to.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/rostrum/ledger"
)

// Config says where a Store keeps its records. Every field but Extents is required.
type Config struct {
	// Journal takes every commit. History holds each run's lines once they have
	// left the journal, and Summaries a record of each finished run.
	Journal, History, Summaries Stream
	// Writer must differ from that of every other Store, past or present.
	Writer string
	// Retry is called when an append to the journal may not have been stored.
	// It waits and returns nil to have it sent again, or an error to give up.
	Retry func(context.Context, error) error
	// Extents gives those of the other streams, for commits to carry to the next owner.
	Extents func() map[string]Extent
}

// Store holds the ledgers of all runs, and shows only committed lines. Any
// number may follow one journal; the last to commit after catching up owns it.
// It is safe for concurrent use.
type Store struct {
	history, summaries Stream

	writing sync.Mutex // held over journal I/O, and taken before mu
	journal journal

	mu       sync.Mutex
	tails    map[string]*tail
	boundary uint64   // the journal's sequence at the end of the last group applied
	archived []string // to be noted in the next commit
	growth   growth
	marking  pieces            // of a mark that is not yet whole
	state    func() []byte     // of the latest mark
	extents  map[string]Extent // the latest committed
	measure  func() map[string]Extent
}

// tail is the part of a live run's ledger that is only in the journal.
type tail struct {
	base     uint64 // lines that are in HISTORY
	baseHash string
	lines    [][]byte
}

func (t *tail) seq() uint64 { return t.base + uint64(len(t.lines)) }

// New returns a store that has read nothing yet.
func New(c Config) *Store {
	return &Store{
		history: c.History, summaries: c.Summaries, tails: map[string]*tail{}, measure: c.Extents, state: pieces{}.state(),
		journal: journal{stream: c.Journal, writer: c.Writer, retry: c.Retry},
	}
}

// CatchUp reads the journal to its end.
func (s *Store) CatchUp(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for s.journal.last != 0 {
		g, err := s.journal.next(ctx)
		if errors.Is(err, errGap) {
			break // the owner has trimmed past this position
		}
		if err != nil || g == nil {
			return err
		}
		if err := s.apply(g); err != nil {
			s.journal.last = 0
			return err
		}
	}
	return s.reload(ctx)
}

// Commit appends entries to the journal as one group, and returns once they are
// synced. Even with no entries it appends, which takes the journal over or
// proves that this store still owns it; otherwise it returns ErrFenced.
func (s *Store) Commit(ctx context.Context, entries []Entry) error {
	return s.commit(ctx, &group{Entries: entries})
}

func (s *Store) commit(ctx context.Context, g *group) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	err := s.check(g)
	if err == nil {
		g.Archived, s.archived = s.archived, nil
		s.addExtents(g)
	}
	s.mu.Unlock()
	if err != nil {
		return err // such a group, once written, would keep every later start from reading the journal
	}
	if err := s.journal.write(ctx, g); err != nil {
		return err
	}
	return s.apply(g)
}

func (s *Store) apply(g *group) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applyLocked(g)
}

// check makes sure that each entry carries on from where its run's ledger ends.
func (s *Store) check(g *group) error {
	for _, e := range g.Entries {
		if t := cmp.Or(s.tails[e.Run], new(tail)); e.First != t.seq()+1 {
			return fmt.Errorf("%w: run %s goes from event %d to %d", ledger.ErrDamaged, e.Run, t.seq(), e.First)
		}
	}
	return nil
}

func (s *Store) applyLocked(g *group) error {
	if err := s.check(g); err != nil {
		return fmt.Errorf("journal record %d: %w", g.end, err)
	}
	for _, e := range g.Entries {
		t := s.tails[e.Run]
		if t == nil {
			t = new(tail)
			s.tails[e.Run] = t
		}
		t.lines = append(t.lines, e.Lines...)
	}
	for _, run := range g.Archived {
		delete(s.tails, run)
	}
	if g.Extents != nil {
		s.extents = g.Extents
	}
	s.boundary = g.end
	s.growth.groups++
	s.growth.bytes += g.size
	return s.applyMark(g)
}

// Position is the journal's sequence at the last commit read or made.
func (s *Store) Position() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.boundary
}

// Live returns the tip of each run that is not yet archived, in order of id.
func (s *Store) Live() []ledger.Tip {
	s.mu.Lock()
	defer s.mu.Unlock()
	tips := make([]ledger.Tip, 0, len(s.tails))
	for _, run := range slices.Sorted(maps.Keys(s.tails)) {
		tips = append(tips, s.tails[run].tip(run))
	}
	return tips
}

func (t *tail) tip(run string) ledger.Tip {
	if len(t.lines) == 0 {
		return ledger.Tip{Run: run, Seq: t.base, Hash: t.baseHash}
	}
	return ledger.Tip{Run: run, Seq: t.seq(), Hash: ledger.Digest(t.lines[len(t.lines)-1])}
}

// tail returns a snapshot. It stays valid because lines are only ever appended.
func (s *Store) tail(run string) (tail, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.tails[run]
	if !ok {
		return tail{}, false
	}
	return tail{t.base, t.baseHash, slices.Clip(t.lines)}, true
}
