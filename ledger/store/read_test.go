package store_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// counted is a stream that counts the records read from it.
type counted struct {
	store.Stream
	reads int
}

func (c *counted) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	c.reads++
	return c.Stream.Next(ctx, key, from)
}

func TestRead(t *testing.T) {
	bustest.Each(t, func(t *testing.T, b *bustest.Bus) {
		for name, test := range map[string]func(*site){
			"any start is found in a few reads":          testSeek,
			"a late copy of early lines misleads nobody": testLateCopy,
			"lines may move while they are read":         testReadWhileMoving,
			"a run that is removed midway is an error":   testReadWhileRemoved,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, b))
			})
		}
	})
}

// segments adds n segments of two lines to each run.
func (s *site) segments(ledgers *store.Store, n int, runs ...string) {
	for range n {
		for _, run := range runs {
			expect.NoError(s, s.write(ledgers, run, 2, 10))
		}
		expect.NoError(s, ledgers.Trim(s.Context(), nil))
	}
}

func (s *site) wantFrom(ledgers *store.Store, run string, after int) {
	s.Helper()
	got, err := ledger.Collect(ledgers.Read(s.Context(), run, uint64(after)))
	if want := s.want[run][min(after, len(s.want[run])):]; err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		s.Fatalf("after %d: got %d lines, want %d (%v)", after, len(got), len(want), err)
	}
}

func testSeek(s *site) {
	history := &counted{Stream: s.storage.History}
	s.storage.History = history
	ledgers, _ := s.own()
	s.segments(ledgers, 32, "a", "b")
	s.finish(ledgers, "a", "")
	for _, run := range []string{"a", "b"} {
		for after := range len(s.want[run]) + 2 {
			history.reads = 0
			for lines, err := range ledgers.Read(s.Context(), run, uint64(after)) {
				if err != nil || !reflect.DeepEqual(lines[0], s.want[run][after]) || history.reads > 10 {
					s.Fatalf("run %s after %d starts with %.40q, at read %d (%v)", run, after, lines, history.reads, err)
				}
				break
			}
		}
		s.wantFrom(ledgers, run, 31)
		s.wantFrom(ledgers, run, 1000)
		history.reads = 0
		if n, err := ledgers.Length(s.Context(), run); err != nil || int(n) != len(s.want[run]) || history.reads > 10 {
			s.Errorf("run %s has %d lines, by %d reads; want %d (%v)", run, n, history.reads, len(s.want[run]), err)
		}
	}
}

func testLateCopy(s *site) {
	ledgers, _ := s.own()
	s.segments(ledgers, 4, "a")
	s.finish(ledgers, "a", "")
	_, first, err := s.storage.History.Next(s.Context(), "run.a", 1)
	expect.NoError(s, err)
	for range 12 {
		expect.NoError(s, s.storage.History.Append(s.Context(), store.Record{Key: "run.a", Data: first}))
	}
	for after := range len(s.want["a"]) + 2 {
		s.wantFrom(ledgers, "a", after)
	}
}

func testReadWhileMoving(s *site) {
	ledgers, _ := s.own()
	expect.NoError(s, s.write(ledgers, "a", 4, 300<<10))
	want := s.want["a"]
	moves := []func(){
		func() { s.segments(ledgers, 1, "a") },
		func() { s.finish(ledgers, "a", "") },
	}
	var got [][]byte
	for lines, err := range ledgers.Read(s.Context(), "a", 0) {
		if err != nil || len(lines) != 1 {
			s.Fatalf("got a batch of %d large lines (%v)", len(lines), err)
		}
		if got = append(got, lines...); len(got) <= len(moves) {
			moves[len(got)-1]()
		}
	}
	if !reflect.DeepEqual(got, want) {
		s.Errorf("got %d lines, want the %d that there were at the start", len(got), len(want))
	}
}

func testReadWhileRemoved(s *site) {
	ledgers, _ := s.own()
	s.segments(ledgers, 2, "a")
	s.finish(ledgers, "a", "")
	err := ledger.EachLine(ledgers.Read(s.Context(), "a", 0), func([]byte) error {
		return ledgers.Remove(s.Context(), ledger.Pruned{Run: "a"})
	})
	if !errors.Is(err, ledger.ErrDamaged) {
		s.Errorf("got %v, want ErrDamaged", err)
	}
}
