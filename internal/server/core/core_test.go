package core_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
)

// The simulation tests the core as a whole. These tests pin what it can't see or never reaches.

const lease = 8 * time.Second

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// newOwner returns a core whose takeover is committed, as commit 1.
func newOwner(replicated bool) *core.Core {
	c := core.New(core.Config{
		Store: store.New(store.Config{}), Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
		Lease: lease, Dispatch: true, Replicated: replicated,
	})
	c.TakeOver(start, "owner")
	ready := c.Ready()
	c.Advance(start, &ready)
	return c
}

func TestOnlyReadsThatMayBeOutOfDateWaitForAnAppend(t *testing.T) {
	for _, c := range []struct {
		what        string
		replicated  bool
		untickedFor time.Duration
		err         error
		want        core.Commit
	}{
		{"a read", true, time.Second, nil, 0},
		{"a refusal", true, 0, engine.ErrConflict, 0},
		{"something unknown", false, 0, engine.ErrUnknown, 2},
		{"a read after a suspension", true, 2 * time.Second, nil, 2},
		{"the same, with no replicas", false, 2 * time.Second, nil, 0},
	} {
		if got := newOwner(c.replicated).AnswerAfter(start.Add(c.untickedFor), c.err); got != c.want {
			t.Errorf("%s waits for commit %d, want %d", c.what, got, c.want)
		}
	}
}

func TestWaitingForTheLockExtendsALeaseByThatMuch(t *testing.T) {
	c, from := newOwner(false), wire.Sender{Role: "r", Executor: "x"}
	p, err := plan.Parse("plan.yaml", []byte("steps: [{id: a, role: r}]"))
	expect.NoError(t, err)
	c.Register(start, from, wire.Heartbeat{RoleSlots: 1})
	_, err = c.Engine.Submit(start, engine.Submission{ID: "run", Parsed: p, Stored: p.Stored(), Bound: []byte("{}")})
	expect.NoError(t, err)
	claim := wire.Claim{Assignment: c.Ready().Offers[0].Assignment, Nonce: "n"}
	c.Claim(start, from, []wire.Claim{claim})

	const waited = 3 * time.Second
	now := start.Add(time.Second/4 + waited)
	c.Tick(now, now.Add(-waited), core.Link{Up: true})
	for c.Engine.Holds(from, claim) && now.Sub(start) < 2*lease {
		now = c.NextTick()
		c.Tick(now, now, core.Link{Up: true})
	}
	if held := now.Sub(start); held != lease+waited {
		t.Errorf("the claim was held for %s, want %s", held, lease+waited)
	}
}

func TestStandbyWaitsForBeatsOfSilenceThatItCouldHear(t *testing.T) {
	var e core.Election
	wantTakeover := func(when string, want int) {
		t.Helper()
		beats := 1
		for !e.Count(true) && beats < 100 {
			beats++
		}
		if beats != want {
			t.Errorf("%s, it takes over at beat %d, want %d", when, beats, want)
		}
	}
	e.Hear(7, false)
	wantTakeover("after a beacon", 12)
	e.Count(false)
	wantTakeover("after it was cut off", 12)
	e.Hear(7, false)
	e.Hear(6, true)
	wantTakeover("after an earlier owner left", 12)
	e.Hear(7, true)
	wantTakeover("after the owner left", 1)
	if e.Win(6) || !e.Win(8) {
		t.Error("only a term above 7 may be won")
	}
}
