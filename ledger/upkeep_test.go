package ledger_test

import (
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/ledger"
)

func TestRemoveSnapshotAndRestore(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		newSite := func(t *testing.T) *site {
			return &site{t, bustest.Storage(t, b.Config()), map[string]*ledger.Chain{}, map[string][][]byte{}}
		}
		t.Run("a removal takes one run and frees its key", func(t *testing.T) { t.Parallel(); testRemove(newSite(t)) })
		t.Run("a snapshot is restored whole or not at all", func(t *testing.T) { t.Parallel(); testRestore(newSite(t), newSite(t)) })
	})
}

// finish writes, seals and archives a run.
func (s *site) finish(store *ledger.Store, run, key string) {
	s.Helper()
	s.must(s.write(store, run, 2, 10))
	s.must(s.write(store, run, 0, 0))
	s.must(store.Archive(s.Context(), &ledger.Summary{Run: run, Key: key}))
	s.must(store.Commit(s.Context(), nil))
}

func (s *site) wantArchived(store *ledger.Store, keyHolder string, want ...string) {
	s.Helper()
	var oldest, recent []string
	s.must(store.Oldest(s.Context(), func(sum *ledger.Summary) bool { oldest = append(oldest, sum.Run); return true }))
	s.must(store.Recent(s.Context(), func(sum *ledger.Summary) bool { recent = slices.Insert(recent, 0, sum.Run); return true }))
	if !slices.Equal(oldest, want) || !slices.Equal(recent, want) {
		s.Errorf("archived: %v forwards and %v backwards, want %v", oldest, recent, want)
	}
	sum, err := store.SummaryByKey(s.Context(), "k")
	if s.must(err); (sum == nil) != (keyHolder == "") || sum != nil && sum.Run != keyHolder {
		s.Errorf("the key belongs to %+v, want %q", sum, keyHolder)
	}
}

func testRemove(s *site) {
	store, _ := s.own()
	s.finish(store, "first", "")
	s.finish(store, "a", "k")
	s.finish(store, "ab", "")
	s.must(s.write(store, "live", 2, 10))

	gone := ledger.Pruned{Run: "a", Key: "k"}
	s.must(store.Remove(s.Context(), gone))
	delete(s.want, "a")
	s.wantArchived(store, "", "first", "ab")
	if lines, err := store.Lines(s.Context(), "a", 0); len(lines) > 0 || err != nil {
		s.Errorf("%d lines are left (%v)", len(lines), err)
	}

	// A deposed owner may repeat the removal after the key has gone to another run.
	s.finish(store, "heir", "k")
	s.must(store.Remove(s.Context(), gone))
	s.wantArchived(store, "heir", "first", "ab", "heir")
	s.check(store)
}

func testRestore(from, to *site) {
	ctx := from.Context()
	source, _ := from.own()
	from.finish(source, "done", "k")
	from.must(from.write(source, "live", 3, 300<<10))
	from.must(source.Trim(ctx, nil))
	from.must(from.write(source, "live", 1, 10))
	from.must(from.write(source, "sealed", 1, 10))
	from.must(from.write(source, "sealed", 0, 0)) // and not yet archived
	snapshot, err := source.Backup(ctx)
	from.must(err)
	for run, lines := range from.want {
		to.want[run], to.chains[run] = slices.Clone(lines), from.chains[run]
	}
	// None of this is in the snapshot, although it is read later.
	from.finish(source, "live", "")
	from.finish(source, "later", "")

	unread := func() *ledger.Store {
		return ledger.NewStore(ledger.StoreConfig{
			Journal: to.storage.Journal, History: to.storage.History, Summaries: to.storage.Summaries, Writer: rand.Text(),
		})
	}
	fill := func() *ledger.Restoration {
		restoration, err := unread().Restore(ctx, "one")
		to.must(err)
		got := map[string][][]byte{}
		to.must(snapshot.Each(ctx, func(run string, lines [][]byte, sum *ledger.Summary) error {
			got[run] = lines
			return restoration.Add(ctx, run, lines, sum)
		}))
		if !reflect.DeepEqual(got, to.want) {
			to.Fatal("the snapshot is not the store as it was")
		}
		return restoration
	}
	fill()
	if err := unread().CatchUp(ctx); !errors.Is(err, ledger.ErrDamaged) {
		to.Errorf("a start from half a restore: got %v, want ErrDamaged", err)
	}
	if _, err := unread().Restore(ctx, "another"); !errors.Is(err, ledger.ErrInUse) {
		to.Errorf("another backup on top: got %v, want ErrInUse", err)
	}
	to.must(fill().Finish(ctx, ledger.Event{Type: ledger.SystemRestored}))
	to.want["live"] = append(to.want["live"], to.chains["live"].Append(&ledger.Event{Run: "live", Type: ledger.RunRestored}))
	if _, err := unread().Restore(ctx, "one"); !errors.Is(err, ledger.ErrInUse) {
		to.Errorf("a second restore: got %v, want ErrInUse", err)
	}
	owner, _ := to.own()
	to.must(to.write(owner, "live", 1, 10))
	to.wantArchived(owner, "done", "done")
	to.check(owner)
}
