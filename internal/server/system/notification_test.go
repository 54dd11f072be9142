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

	var early, follower System
	expect.NoError(t, early.Follow(batch.Lines[:maxNotifications/2]))
	expect.NoError(t, follower.Restore(early.Snapshot()))
	if err := follower.Follow(batch.Lines[early.Seq():]); err != nil || !slices.Equal(follower.Notifications(), waiting) {
		t.Errorf("after a snapshot and the lines that follow it, %d wait: %v", len(follower.Notifications()), err)
	}
}
