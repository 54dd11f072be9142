package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// writeIdle commits one line for each of n new runs.
func (s *site) writeIdle(ledgers *store.Store, n int) {
	entries := make([]store.Entry, n)
	for i := range entries {
		run := fmt.Sprint("idle", i)
		entries[i] = store.Entry{Run: run, First: 1, Lines: [][]byte{new(ledger.Chain).Append(&ledger.Event{Run: run})}}
	}
	expect.NoError(s, ledgers.Commit(s.Context(), entries))
	for _, e := range []store.Entry{entries[0], entries[n-1]} {
		s.want[e.Run] = e.Lines
	}
}

// leftover is a journal that has lost one record, unless that is 0.
type leftover struct {
	store.Stream
	lost uint64
}

func (l leftover) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	seq, data, err := l.Stream.Next(ctx, key, from)
	if seq != 0 && seq == l.lost {
		return l.Stream.Next(ctx, key, seq+1)
	}
	return seq, data, err
}

func (leftover) Keys() []string { return nil }

func testMarkInPieces(s *site) {
	const idle = 2100
	ctx := s.Context()
	var state []byte
	snapshot := func(context.Context, *store.Store, ledger.Tip) ([]byte, error) {
		state = []byte(strings.Repeat(rand.Text(), 50_000))
		return state, nil
	}
	wantState := func(want []byte, stores ...*store.Store) {
		s.Helper()
		fresh, _ := s.open()
		for i, ledgers := range append(stores, fresh) {
			expect.NoError(s, ledgers.CatchUp(ctx))
			if !bytes.Equal(ledgers.State(), want) || len(ledgers.Live()) != idle+2 {
				s.Fatalf("store %d has %d live runs, and %d bytes of state where %d were kept", i, len(ledgers.Live()), len(ledgers.State()), len(want))
			}
		}
		s.check(stores...)
	}
	owner, journal := s.own()
	follower, _ := s.open()
	s.writeIdle(owner, idle)
	expect.NoError(s, errors.Join(s.write(owner, ledger.System, 1, 10), s.write(owner, "busy", 1, 10)))

	// A crash after two pieces leaves no mark.
	var appends atomic.Int64
	journal.appendAfter = func(send func() (bool, error)) (bool, error) {
		if appends.Add(1) > 2 {
			return false, errCrash
		}
		return send()
	}
	if err := owner.Trim(ctx, snapshot); !errors.Is(err, errCrash) {
		s.Fatalf("got %v, want the crash", err)
	}
	wantState(nil, follower)

	// The next owner's runs commit all through its trim.
	owner, journal = s.own()
	appends.Store(0)
	journal.appendAfter = func(send func() (bool, error)) (bool, error) { appends.Add(1); return send() }
	trimmed := make(chan error, 1)
	go func() { trimmed <- owner.Trim(ctx, snapshot) }()
	for appends.Load() == 0 && len(trimmed) == 0 {
		runtime.Gosched()
	}
	for owner.State() == nil && len(trimmed) == 0 {
		expect.NoError(s, s.write(owner, "busy", 1, 10))
		expect.NoError(s, follower.CatchUp(ctx))
	}
	expect.NoError(s, <-trimmed)
	wantState(state, owner, follower)
	if owner.Grown(1, 1) {
		s.Error("the journal counts as grown straight after a trim")
	}

	first, _, err := s.storage.Journal.Next(ctx, "", 1)
	expect.NoError(s, err)
	for lost, want := range map[uint64][]byte{0: state, first: nil} {
		none := leftover{Stream: s.storage.History}
		remains := expect.Must(store.ReadRemains(ctx, leftover{s.storage.Journal, lost}, none, none))
		if !reflect.DeepEqual(remains.State, want) || remains.Live("idle0") != (lost == 0) {
			s.Errorf("without record %d, the remains have %d bytes of state, want %d", lost, len(remains.State), len(want))
		}
	}
	expect.NoError(s, s.storage.Journal.Purge(ctx, first))
	if err := store.New(store.Config{Journal: s.storage.Journal}).CatchUp(ctx); !errors.Is(err, ledger.ErrDamaged) {
		s.Errorf("a start without a mark's first piece: got %v, want ErrDamaged", err)
	}
}
