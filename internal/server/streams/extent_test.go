package streams_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// owners follow each other on one namespace, whose SUMMARIES starts with the records r1 to r6.
type owners struct {
	*testing.T
	cfg       natsbus.Config
	committed map[string]store.Extent
}

func newOwners(t *testing.T, b *bustest.Bus) *owners {
	o := &owners{T: t, cfg: b.Config()}
	first := o.takeOver(-1)
	for i := range 6 {
		expect.NoError(t, first.Summaries.Append(t.Context(), store.Record{Key: fmt.Sprint("r", i+1)}))
	}
	o.committed = first.Extents()
	return o
}

// takeOver returns an owner that dies just after so many commits, unless that is negative.
func (o *owners) takeOver(commits int) *streams.Storage {
	o.Helper()
	s := bustest.Storage(o, o.cfg)
	expect.NoError(o, s.Expect(o.Context(), o.committed))
	s.CommitWith(func(context.Context) error {
		o.committed = s.Extents()
		if commits--; commits == 0 {
			return store.ErrFenced
		}
		return nil
	})
	return s
}

// lose leaves a hole, as damage does.
func (o *owners) lose(kind string, seq uint64) {
	nc := expect.Must(nats.Connect(o.cfg.URL))
	defer nc.Close()
	stream := expect.Must(expect.Must(jetstream.New(nc)).Stream(o.Context(), o.cfg.Namespace.Stream(kind)))
	expect.NoError(o, stream.DeleteMsg(o.Context(), seq))
}

func TestAPruneThroughTakeoversHidesNoLoss(t *testing.T) {
	o, ctx := newOwners(t, bustest.Start(t, 1)), t.Context()
	for _, commits := range []int{1, 2, 2} {
		if err := o.takeOver(commits).Summaries.Erase(ctx, 0, "r2", "r3", "r4"); !errors.Is(err, store.ErrFenced) {
			t.Fatalf("an owner that could not commit got %v", err)
		}
	}
	last := o.takeOver(-1)
	o.lose("SUMMARIES", 5)
	expect.NoError(t, last.Summaries.Erase(ctx, 0, "r2", "r3", "r4"))
	if removed := o.committed["SUMMARIES"].Removed; removed != 3 {
		t.Errorf("%d removals are counted, want 3", removed)
	}
	if err := bustest.Storage(t, o.cfg).Expect(ctx, o.committed); !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("the next owner got %v, want the loss noticed", err)
	}
}

func TestARecordThatNATSCannotReadIsNotTakenForAPrunedOne(t *testing.T) {
	n, ctx := rig.New(t).NATS(rig.SyncAlways), t.Context()
	summaries := bustest.Storage(t, natsbus.Config{URL: n.URL()}).Summaries
	for i := range 6 {
		expect.NoError(t, summaries.Append(ctx, store.Record{Key: fmt.Sprint("r", i+1), Data: make([]byte, 100)}))
	}
	expect.NoError(t, summaries.Erase(ctx, 0, "r2"))
	n.Process().Signal(syscall.SIGTERM).Exits(0)
	blocks := expect.Must(filepath.Glob(filepath.Join(n.Store, "jetstream/$G/streams/ROSTRUM_default_SUMMARIES/msgs/*.blk")))
	for _, block := range blocks {
		content := expect.Must(os.ReadFile(block))
		if at := bytes.Index(content, []byte("summaries.r4")); at >= 0 {
			content[at+50] ^= 1
			expect.NoError(t, os.WriteFile(block, content, 0o600))
		}
	}
	n.Start()
	expect.Until(t, "the server is back", n.Healthy)

	summaries = bustest.Storage(t, natsbus.Config{URL: n.URL()}).Summaries
	var read []uint64
	seq, _, err := summaries.Next(ctx, "", 1)
	for ; seq != 0; seq, _, err = summaries.Next(ctx, "", seq+1) {
		read = append(read, seq)
	}
	if !slices.Equal(read, []uint64{1, 3}) || !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("read %v, and then got %v; want 1 and 3, and then damage", read, err)
	}
}

func TestOnAClusterNoReadPassesOverALostRecord(t *testing.T) {
	o, ctx := newOwners(t, bustest.Start(t, 3)), t.Context()
	s := o.takeOver(-1)
	expect.NoError(t, s.Summaries.Erase(ctx, 0, "r2"))
	if seq, _, err := s.Summaries.Next(ctx, "", 2); seq != 3 || err != nil {
		t.Errorf("the pruned record is followed by %d (%v), want 3", seq, err)
	}
	expect.Must(s.Notebooks.Swap(ctx, "notes", 0, nil))
	o.lose("SUMMARIES", 4)
	o.lose("NOTEBOOKS", 1)
	for name, read := range map[string]func() error{
		"a read in order":     func() error { _, _, err := s.Summaries.Next(ctx, "", 4); return err },
		"a list of notebooks": func() error { _, err := s.Notebooks.Names(ctx); return err },
	} {
		// A copy that is not yet current can't be tried.
		err := bustest.Retry(t, read, func(err error) bool { return errors.Is(err, natsbus.ErrUnreachable) })
		if !errors.Is(err, ledger.ErrDamaged) {
			t.Errorf("%s got %v, want damage", name, err)
		}
	}
}

func TestATakeoverWaitsForNoStreamThatHasNoLeader(t *testing.T) {
	servers, ctx := rig.New(t).Cluster(), t.Context()
	// With one copy, it can't elect another.
	s := bustest.Storage(t, natsbus.Config{URL: servers[0].URL() + "," + servers[1].URL(), Replicas: 1})
	expect.NoError(t, s.Summaries.Append(ctx, store.Record{Key: "r1"}))
	committed := s.Extents()
	const summaries = "ROSTRUM_default_SUMMARIES"
	servers[slices.IndexFunc(servers, func(n *rig.NATS) bool { return n.Leaders()[summaries] == n.Name })].Process().Signal(syscall.SIGTERM).Exits(0)

	expect.NoError(t, s.Expect(ctx, committed))
	if got := s.Extents()["SUMMARIES"]; got.Last != 1 {
		t.Errorf("the stream is held to %+v, want its one record", got)
	}
}
