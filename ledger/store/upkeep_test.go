package store_test

import (
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

func TestRemoveSnapshotAndRestore(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		t.Run("a removal takes one run and frees its key", func(t *testing.T) { t.Parallel(); testRemove(newSite(t, b)) })
		t.Run("a snapshot is restored whole or not at all", func(t *testing.T) { t.Parallel(); testRestore(newSite(t, b), newSite(t, b)) })
	})
}

// finish writes, seals and archives a run.
func (s *site) finish(ledgers *store.Store, run, key string) {
	s.Helper()
	expect.NoError(s, s.write(ledgers, run, 2, 10))
	expect.NoError(s, s.write(ledgers, run, 0, 0))
	expect.NoError(s, ledgers.Archive(s.Context(), &store.Summary{Run: run, Key: key}))
	expect.NoError(s, ledgers.Commit(s.Context(), nil))
}

func (s *site) wantArchived(ledgers *store.Store, keyHolder string, want ...string) {
	s.Helper()
	var oldest []string
	expect.NoError(s, ledgers.Oldest(s.Context(), func(sum *store.Summary) bool { oldest = append(oldest, sum.Run); return true }))
	if !slices.Equal(oldest, want) {
		s.Errorf("archived: %v, want %v", oldest, want)
	}
	sum, err := ledgers.SummaryByKey(s.Context(), "k")
	expect.NoError(s, err)
	if (sum == nil) != (keyHolder == "") || sum != nil && sum.Run != keyHolder {
		s.Errorf("the key belongs to %+v, want %q", sum, keyHolder)
	}
}

func testRemove(s *site) {
	ledgers, _ := s.own()
	s.finish(ledgers, "first", "")
	s.finish(ledgers, "a", "k")
	s.finish(ledgers, "ab", "")
	expect.NoError(s, s.write(ledgers, "live", 2, 10))

	gone := ledger.Pruned{Run: "a", Key: "k"}
	expect.NoError(s, ledgers.Remove(s.Context(), gone))
	delete(s.want, "a")
	s.wantArchived(ledgers, "", "first", "ab")
	if lines, err := ledger.Collect(ledgers.Read(s.Context(), "a", 0)); len(lines) > 0 || err != nil {
		s.Errorf("%d lines are left (%v)", len(lines), err)
	}

	// A deposed owner may repeat the removal after the key has gone to another run.
	s.finish(ledgers, "heir", "k")
	expect.NoError(s, ledgers.Remove(s.Context(), gone))
	s.wantArchived(ledgers, "heir", "first", "ab", "heir")
	s.check(ledgers)
}

func testRestore(from, to *site) {
	ctx := from.Context()
	source, _ := from.own()
	from.finish(source, "done", "k")
	expect.NoError(from, from.write(source, "live", 3, 300<<10))
	expect.NoError(from, source.Trim(ctx, nil))
	expect.NoError(from, from.write(source, "live", 1, 10))
	expect.NoError(from, from.write(source, "sealed", 1, 10))
	expect.NoError(from, from.write(source, "sealed", 0, 0)) // and not yet archived
	snapshot, err := source.Backup(ctx)
	expect.NoError(from, err)
	for run, lines := range from.want {
		to.want[run], to.chains[run] = slices.Clone(lines), from.chains[run]
	}
	// None of this is in the snapshot, although it is read later.
	from.finish(source, "live", "")
	from.finish(source, "later", "")

	unread := func() *store.Store {
		return store.New(store.Config{
			Journal: to.storage.Journal, History: to.storage.History, Summaries: to.storage.Summaries, Writer: rand.Text(),
		})
	}
	fill := func() *store.Restoration {
		restoration, err := unread().Restore(ctx, "one")
		expect.NoError(to, err)
		got := map[string][][]byte{}
		expect.NoError(to, snapshot.Each(ctx, func(run string, lines ledger.Batches, sum *store.Summary) error {
			got[run] = expect.Must(ledger.Collect(lines))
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
	if _, err := unread().Restore(ctx, "another"); !errors.Is(err, store.ErrInUse) {
		to.Errorf("another backup on top: got %v, want ErrInUse", err)
	}
	expect.NoError(to, fill().Finish(ctx, &ledger.Event{Run: ledger.System, Type: ledger.SystemRestored}, func(run string) *ledger.Event {
		return &ledger.Event{Run: run, Type: ledger.RunRestored}
	}))
	to.want["live"] = append(to.want["live"], to.chains["live"].Append(&ledger.Event{Run: "live", Type: ledger.RunRestored}))
	if _, err := unread().Restore(ctx, "one"); !errors.Is(err, store.ErrInUse) {
		to.Errorf("a second restore: got %v, want ErrInUse", err)
	}
	owner, _ := to.own()
	expect.NoError(to, to.write(owner, "live", 1, 10))
	to.wantArchived(owner, "done", "done")
	to.check(owner)
}
