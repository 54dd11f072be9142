package system

import (
	"slices"
	"testing"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func TestNotificationsAreBoundedAndFoldFromAnySnapshot(t *testing.T) {
	var s System
	for seq := range uint64(maxNotifications + 2) {
		s.Announce(&engine.Fact{Event: &ledger.Event{Run: "r", Seq: seq, Type: ledger.QuestionAsked}})
	}
	s.Announce(&engine.Fact{Event: &ledger.Event{Type: ledger.QuestionAsked, Data: ledger.Data{Role: "lead"}}})
	s.Announce(&engine.Fact{Event: &ledger.Event{Type: ledger.RunFailed}, Parent: new(ledger.Lineage)})
	s.Settle(time.Time{}, "msg_r_3", "delivered")
	s.Settle(time.Time{}, "msg_r_0", "delivered")
	batch, waiting := s.Flush(), s.Notifications()
	if len(batch.Dropped) != 2 || len(waiting) != maxNotifications-1 || waiting[0].ID != "msg_r_2" || waiting[1].ID != "msg_r_4" {
		t.Fatalf("dropped %v, and %d wait, from %v", batch.Dropped, len(waiting), waiting[:2])
	}

	var follower System
	expect.NoError(t, follower.Restore(batch.Snapshot))
	rest := batch.Lines[follower.Seq():]
	if err := follower.Follow(rest); err != nil || len(rest) >= snapshotEvery || !slices.Equal(follower.Notifications(), waiting) {
		t.Errorf("after the snapshot and %d lines, %d wait: %v", len(rest), len(follower.Notifications()), err)
	}
}
