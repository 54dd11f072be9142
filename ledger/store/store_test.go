package store_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// faulty is a real journal whose appends a test can interfere with.
type faulty struct {
	store.Stream
	appendAfter func(send func() (bool, error)) (bool, error)
}

func (f *faulty) AppendAfter(ctx context.Context, last uint64, key string, data []byte) (bool, error) {
	send := func() (bool, error) { return f.Stream.AppendAfter(ctx, last, key, data) }
	if f.appendAfter == nil {
		return send()
	}
	return f.appendAfter(send)
}

var errCrash = errors.New("crash")

// site is one installation, with what its stores should hold.
type site struct {
	*testing.T
	storage *streams.Storage
	chains  map[string]*ledger.Chain
	want    map[string][][]byte
}

func newSite(t *testing.T, b *bustest.Bus) *site {
	return &site{t, bustest.Storage(t, b.Config()), map[string]*ledger.Chain{}, map[string][][]byte{}}
}

func (s *site) open() (*store.Store, *faulty) {
	journal := &faulty{Stream: s.storage.Journal}
	ledgers := store.New(store.Config{
		Journal: journal, History: s.storage.History, Summaries: s.storage.Summaries, Writer: rand.Text(),
		Retry: func(_ context.Context, err error) error {
			if errors.Is(err, errCrash) {
				return err
			}
			return nil
		},
	})
	expect.NoError(s, ledgers.CatchUp(s.Context()))
	return ledgers, journal
}

func (s *site) own() (*store.Store, *faulty) {
	ledgers, journal := s.open()
	expect.NoError(s, ledgers.Commit(s.Context(), nil))
	return ledgers, journal
}

// write commits n lines of about the given size to a run, and seals it if n is 0.
func (s *site) write(ledgers *store.Store, run string, n, size int) error {
	var chain ledger.Chain
	if s.chains[run] != nil {
		chain = *s.chains[run]
	}
	entry := store.Entry{Run: run, First: chain.Seq() + 1}
	for range n {
		entry.Lines = append(entry.Lines, chain.Append(&ledger.Event{Run: run, Data: ledger.Data{Note: strings.Repeat("x", size)}}))
	}
	if n == 0 {
		entry.Lines = append(entry.Lines, chain.Seal(key))
	}
	err := ledgers.Commit(s.Context(), []store.Entry{entry})
	if err == nil {
		s.chains[run], s.want[run] = &chain, append(s.want[run], entry.Lines...)
	}
	return err
}

// check compares the given stores, and one that starts afresh, with what was acknowledged.
func (s *site) check(stores ...*store.Store) {
	s.Helper()
	fresh, _ := s.open()
	for i, ledgers := range append(stores, fresh) {
		for run, want := range s.want {
			for _, after := range []int{0, len(want) - 1} {
				got, err := ledger.Collect(ledgers.Read(s.Context(), run, uint64(after)))
				if err != nil || !reflect.DeepEqual(got, want[after:]) {
					s.Fatalf("store %d, run %s after %d: got %d lines, want %d (%v)", i, run, after, len(got), len(want)-after, err)
				}
			}
		}
		if !reflect.DeepEqual(ledgers.Live(), fresh.Live()) {
			s.Fatalf("store %d has live runs %v, but a fresh one %v", i, ledgers.Live(), fresh.Live())
		}
	}
}

func TestStore(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		for name, test := range map[string]func(*site){
			"a takeover fences the old owner":        testFence,
			"the fence outlasts a trim":              testFenceAfterTrim,
			"a lost acknowledgement commits once":    testLostAcknowledgement,
			"a split group is whole or nothing":      testSplitGroup,
			"trims lose nothing":                     testTrim,
			"a trim that crashes loses nothing":      testCrashedTrim,
			"a large mark goes in pieces":            testMarkInPieces,
			"archived runs leave the journal":        testArchive,
			"a journal that lost records is refused": testDamage,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, b))
			})
		}
	})
}

func testFence(s *site) {
	old, _ := s.own()
	expect.NoError(s, s.write(old, "a", 2, 10))
	late, _ := s.open()
	owner, _ := s.own()
	for _, ledgers := range []*store.Store{old, late} {
		if err := s.write(ledgers, "a", 1, 10); !errors.Is(err, store.ErrFenced) {
			s.Fatalf("got %v, want ErrFenced", err)
		}
	}
	expect.NoError(s, s.write(owner, "a", 1, 20))
	expect.NoError(s, old.CatchUp(s.Context()))
	s.check(old, owner)
}

func testFenceAfterTrim(s *site) {
	old, _ := s.own()
	owner, _ := s.own()
	expect.NoError(s, s.write(owner, "a", 1, 10))
	expect.NoError(s, owner.Trim(s.Context(), nil))
	if err := old.Commit(s.Context(), nil); !errors.Is(err, store.ErrFenced) {
		s.Fatalf("got %v, want ErrFenced", err)
	}
	s.check(owner)
}

func testLostAcknowledgement(s *site) {
	ledgers, journal := s.own()
	sends := 0
	journal.appendAfter = func(send func() (bool, error)) (bool, error) {
		sends++
		switch sends {
		case 1:
			return false, context.DeadlineExceeded // it never arrived
		case 2:
			_, _ = send()
			return false, context.DeadlineExceeded // it did
		}
		return send()
	}
	expect.NoError(s, s.write(ledgers, "a", 1, 10))
	expect.NoError(s, s.write(ledgers, "a", 1, 10))
	if last, _ := s.storage.Journal.Last(s.Context()); last != 3 {
		s.Errorf("the journal has %d records, want the takeover and two commits", last)
	}
	s.check(ledgers)
}

func testSplitGroup(s *site) {
	ledgers, journal := s.own()
	expect.NoError(s, s.write(ledgers, "a", 30, 60_000))
	follower, _ := s.open()
	parts := 0
	journal.appendAfter = func(send func() (bool, error)) (bool, error) {
		parts++
		if parts == 3 {
			return false, errCrash
		}
		return send()
	}
	if err := s.write(ledgers, "a", 30, 60_000); !errors.Is(err, errCrash) {
		s.Fatalf("got %v, want the crash", err)
	}
	expect.NoError(s, follower.CatchUp(s.Context()))
	s.check(follower)
	expect.NoError(s, s.write(follower, "a", 1, 10))
	s.check(follower)
}

func testTrim(s *site) {
	owner, _ := s.own()
	near, _ := s.open()
	far, _ := s.open()
	expect.NoError(s, s.write(owner, "idle", 1, 10))
	for round := range 3 {
		expect.NoError(s, s.write(owner, "busy", 12, 60_000))
		expect.NoError(s, s.write(owner, fmt.Sprint("new", round), 1, 10))
		expect.NoError(s, near.CatchUp(s.Context()))
		if !owner.Grown(2, 1<<30) {
			s.Fatal("the journal doesn't count as grown")
		}
		expect.NoError(s, owner.Trim(s.Context(), nil))
		if owner.Grown(1, 1) {
			s.Fatal("the journal counts as grown straight after a trim")
		}
	}
	first, _, err := s.storage.Journal.Next(s.Context(), "", 1)
	if last, _ := s.storage.Journal.Last(s.Context()); err != nil || first != last {
		s.Fatalf("the journal holds records %d to %d, want only the mark (%v)", first, last, err)
	}
	expect.NoError(s, s.write(owner, "busy", 1, 10))
	expect.NoError(s, errors.Join(near.CatchUp(s.Context()), far.CatchUp(s.Context())))
	s.check(owner, near, far)
}

func testCrashedTrim(s *site) {
	for _, markLands := range []bool{false, true, false} {
		owner, journal := s.own()
		expect.NoError(s, s.write(owner, "a", 3, 10))
		journal.appendAfter = func(send func() (bool, error)) (bool, error) {
			if markLands {
				_, _ = send()
			}
			return false, errCrash
		}
		if err := owner.Trim(s.Context(), nil); !errors.Is(err, errCrash) {
			s.Fatalf("got %v, want the crash", err)
		}
		s.check()
	}
	owner, _ := s.own()
	expect.NoError(s, owner.Trim(s.Context(), nil))
	s.check(owner)
}

func testArchive(s *site) {
	ctx := s.Context()
	owner, _ := s.own()
	for _, run := range []string{"a", "b"} {
		expect.NoError(s, s.write(owner, run, 2, 10))
		expect.NoError(s, owner.Trim(ctx, nil))
		expect.NoError(s, s.write(owner, run, 0, 0))
		summary := &store.Summary{Run: run, Key: "key" + run, Created: time.Unix(1, 0)}
		expect.NoError(s, owner.Archive(ctx, summary))
		// A crash before the next commit has it archived again.
		owner, _ = s.own()
		expect.NoError(s, owner.Archive(ctx, summary))
		expect.NoError(s, owner.Commit(ctx, nil))
	}
	if live := owner.Live(); len(live) != 0 {
		s.Errorf("still live: %v", live)
	}
	s.check(owner)
	var listed string
	expect.NoError(s, owner.Oldest(ctx, func(sum *store.Summary) bool { listed += sum.Run; return true }))
	byKey, err := owner.SummaryByKey(ctx, "keya")
	if listed != "ab" || err != nil || byKey.Run != "a" {
		s.Errorf("listed %q, and found %+v by its key (%v)", listed, byKey, err)
	}
	if _, err := owner.Summary(ctx, "*"); err == nil {
		s.Error("a wildcard was taken for a run's id")
	}
}

func testDamage(s *site) {
	owner, _ := s.own()
	expect.NoError(s, s.write(owner, "a", 1, 10))
	expect.NoError(s, s.write(owner, "a", 1, 10))
	for _, through := range []uint64{2, 3} {
		expect.NoError(s, s.storage.Journal.Purge(s.Context(), through))
		ledgers := store.New(store.Config{Journal: s.storage.Journal})
		if err := ledgers.CatchUp(s.Context()); err == nil || !strings.Contains(err.Error(), "missing from the journal") {
			s.Errorf("without records 1 to %d: got %v", through, err)
		}
	}
}
