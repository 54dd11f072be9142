package service_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

func TestStartReadsNoneOfSystemFromHistory(t *testing.T) {
	t.Parallel()
	ctx, storage := t.Context(), bustest.Storage(t, bustest.Start(t, 1).Config())
	history := &counted{Stream: storage.History}
	var writers atomic.Int32
	open := func() (*store.Store, *core.Core) {
		ledgers := store.New(store.Config{
			Journal: storage.Journal, History: history, Summaries: storage.Summaries, Writer: string('a' + writers.Add(1)),
		})
		c := core.New(core.Config{Store: ledgers})
		expect.NoError(t, c.CatchUp(ctx))
		return ledgers, c
	}
	owner, _ := open()
	var state system.System
	var written [][]byte
	announce := func(n int) {
		for range n {
			state.Announce(&engine.Fact{Event: &ledger.Event{Run: "r", Seq: state.Seq(), Type: ledger.QuestionAsked}})
		}
		state.Settle(time.Time{}, state.Notifications()[0].ID, "delivered")
		batch := state.Flush()
		written = append(written, batch.Lines...)
		expect.NoError(t, owner.Commit(ctx, []store.Entry{{Run: ledger.System, First: batch.First, Lines: batch.Lines}}))
	}
	wantCaughtUp := func(c *core.Core) {
		t.Helper()
		expect.NoError(t, c.CatchUp(ctx))
		if !slices.Equal(c.System.Notifications(), state.Notifications()) || c.System.Seq() != state.Seq() {
			t.Errorf("it has %d lines and %d notifications", c.System.Seq(), len(c.System.Notifications()))
		}
	}

	// A mark with no snapshot, as a restore leaves, costs one start.
	announce(5000)
	expect.NoError(t, owner.Trim(ctx, func(context.Context, *store.Store, ledger.Tip) ([]byte, error) { return nil, nil }))
	_, standby := open()
	wantCaughtUp(standby)
	if !standby.HasUpkeep() || !standby.Archived(standby.Upkeep()) || standby.HasUpkeep() {
		t.Error("reading all of @system did not call for exactly one trim")
	}

	announce(7)
	expect.NoError(t, owner.Trim(ctx, core.Snapshot))
	announce(7)
	expect.NoError(t, owner.Trim(ctx, func(ctx context.Context, from *store.Store, tip ledger.Tip) ([]byte, error) {
		announce(7) // commits go on during a trim
		return core.Snapshot(ctx, from, tip)
	}))
	history.reads.Store(0)
	ledgers, started := open()
	wantCaughtUp(started)
	wantCaughtUp(standby)
	if n := history.reads.Load(); n != 0 || started.HasUpkeep() {
		t.Errorf("a start and a standby made %d reads of HISTORY, or want a trim", n)
	}
	if lines := expect.Must(ledger.Collect(ledgers.Read(ctx, ledger.System, 0))); !slices.EqualFunc(lines, written, slices.Equal) {
		t.Errorf("@system has %d lines, which are not the %d written", len(lines), len(written))
	}
}
