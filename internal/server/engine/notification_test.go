package engine

import (
	"crypto/ed25519"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

func TestNotificationsAreBoundedAndFoldFromAnyState(t *testing.T) {
	e := New(Config{Notify: true, Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))})
	r := &Run{id: "r", plan: new(plan.Plan)}
	for seq := range uint64(maxNotifications + 2) {
		e.announce(r, &ledger.Event{Seq: seq, Type: ledger.QuestionAsked})
	}
	e.announce(r, &ledger.Event{Type: ledger.QuestionAsked, Data: ledger.Data{Role: "lead"}})
	e.Settle(time.Time{}, "msg_r_3", "delivered")
	e.Settle(time.Time{}, "msg_r_0", "delivered")
	batch, waiting := e.Flush(), e.Notifications()
	if len(batch.Dropped) != 2 || len(waiting) != maxNotifications-1 || waiting[0].ID != "msg_r_2" || waiting[1].ID != "msg_r_4" {
		t.Fatalf("dropped %v, and %d wait, from %v", batch.Dropped, len(waiting), waiting[:2])
	}

	var follower system
	if err := json.Unmarshal(batch.State, &follower); err != nil {
		t.Fatal(err)
	}
	rest := batch.Entries[0].Lines[follower.Tip.Seq:]
	if err := follower.follow(rest); err != nil || len(rest) >= stateEvery || !slices.Equal(follower.Notifications, waiting) {
		t.Errorf("after the state and %d lines, %d wait: %v", len(rest), len(follower.Notifications), err)
	}
}
