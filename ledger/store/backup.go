package store

import (
	"context"
	"errors"
	"fmt"

	"example.com/rostrum/ledger"
)

// Backup is every run of a store at one commit.
type Backup struct {
	store     *Store
	live      []ledger.Tip
	summaries uint64
}

// Backup notes where every run stands. It must not be called while a run is being
// archived, and nothing may be removed until the backup has been read.
func (s *Store) Backup(ctx context.Context) (*Backup, error) {
	last, err := s.summaries.Last(ctx)
	return &Backup{s, s.Live(), last}, err
}

// Each visits the archived runs, oldest first, and then the live ones, which
// have no summary. A run's lines may be ranged over more than once.
func (b *Backup) Each(ctx context.Context, visit func(run string, lines ledger.Batches, sum *Summary) error) error {
	live := make(map[string]bool, len(b.live))
	for _, tip := range b.live {
		live[tip.Run] = true
	}
	var failed error
	err := b.store.summariesThrough(ctx, b.summaries, func(sum *Summary) bool {
		delete(live, sum.Run)
		failed = visit(sum.Run, b.store.Read(ctx, sum.Run, 0), sum)
		return failed == nil
	})
	for _, tip := range b.live {
		if err == nil && failed == nil && live[tip.Run] {
			failed = visit(tip.Run, b.store.readBetween(ctx, tip.Run, 0, tip.Seq), nil)
		}
	}
	return errors.Join(err, failed)
}

// ErrInUse refuses to restore into a store that has been used for anything else.
var ErrInUse = errors.New("the store is not empty")

// restoreKey's record holds the id of the backup that a store began as.
const restoreKey = "restore"

// Restoration fills an unused store. Until Finish, no start will read that store.
type Restoration struct {
	store *Store
	tips  []ledger.Tip
	// unfinished are the tips of the runs that have no seal.
	unfinished []ledger.Tip
	system     ledger.Chain
}

// Restore begins to restore the backup with the given id, or begins again after an interruption.
func (s *Store) Restore(ctx context.Context, backup string) (*Restoration, error) {
	last, err := s.journal.stream.Last(ctx)
	if err != nil {
		return nil, err
	}
	if last != 0 {
		return nil, ErrInUse
	}
	if err := s.history.AppendOnce(ctx, Record{restoreKey, []byte(backup)}); err != nil {
		return nil, err
	}
	_, begun, err := s.history.Next(ctx, restoreKey, 1)
	if err == nil && string(begun) != backup {
		err = fmt.Errorf("%w: it holds part of another backup", ErrInUse)
	}
	return &Restoration{store: s}, err
}

// Add stores a run's lines as they come, and then its summary. It is live if it has none.
// Lines that end with an error leave no run.
func (r *Restoration) Add(ctx context.Context, run string, batches ledger.Batches, sum *Summary) error {
	var t tail
	held := 0
	err := ledger.EachLine(batches, func(line []byte) (err error) {
		if held >= batchBytes {
			err = r.store.writeSegments(ctx, []string{run}, map[string]tail{run: t})
			t, held = tail{base: t.seq()}, 0
		}
		t.lines, held = append(t.lines, line), held+len(line)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(t.lines) == 0:
		return fmt.Errorf("%w: run %s has no events", ledger.ErrDamaged, run)
	case sum != nil:
		return r.store.archive(ctx, []*Summary{sum}, map[string]tail{run: t})
	}
	r.tips = append(r.tips, t.tip(run))
	if run == ledger.System {
		r.system = ledger.ChainAt(t.tip(run))
	} else if !isSeal(t.lines[len(t.lines)-1]) {
		r.unfinished = append(r.unfinished, t.tip(run))
	}
	return r.store.writeSegments(ctx, []string{run}, map[string]tail{run: t})
}

// Finish makes all that was added take effect, with one commit that also adds an event
// to the System ledger, and another to each unfinished run's.
func (r *Restoration) Finish(ctx context.Context, system *ledger.Event, unfinished func(run string) *ledger.Event) error {
	entry := Entry{Run: ledger.System, First: r.system.Seq() + 1}
	entry.Lines = [][]byte{r.system.Append(system)}
	entries := []Entry{entry}
	for _, tip := range r.unfinished {
		chain := ledger.ChainAt(tip)
		line := chain.Append(unfinished(tip.Run))
		entries = append(entries, Entry{Run: tip.Run, First: tip.Seq + 1, Lines: [][]byte{line}})
	}
	return r.store.journal.write(ctx, &group{Mark: &mark{Tips: r.tips}, Entries: entries})
}
