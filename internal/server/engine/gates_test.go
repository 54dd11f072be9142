package engine

import (
	"fmt"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/testing/expect"
)

func TestGatesHandOutTurns(t *testing.T) {
	const s = time.Second
	paced, free := bus.Gate{Key: "paced", Interval: s}, bus.Gate{Key: "free"}
	g := gates{}
	for _, c := range []struct {
		what string
		at   time.Duration
		call wire.Call
		wait time.Duration
	}{
		{"the first call", 0, wire.Permit{Gate: paced}, 0},
		{"the second", 0, wire.Permit{Gate: paced}, s},
		{"the third", 0, wire.Permit{Gate: paced}, 2 * s},
		{"another model", 0, wire.Permit{Gate: free}, 0},
		{"the second, at its turn", s, wire.Permit{Gate: paced, HasTurn: true}, 0},
		{"a Retry-After", s, wire.Throttle{Gate: paced, For: 9 * s}, 0},
		{"a shorter one", s, wire.Throttle{Gate: paced, For: s}, 0},
		{"the third, whose turn is now closed", 2 * s, wire.Permit{Gate: paced, HasTurn: true}, 8 * s},
		{"the fourth", 2 * s, wire.Permit{Gate: paced}, 9 * s},
		{"after a quiet time", 60 * s, wire.Permit{Gate: paced}, 0},
		{"which saved no turns up", 60 * s, wire.Permit{Gate: paced}, s},
		{"one that can't wait for its turn", 60 * s, wire.Permit{Gate: bus.Gate{Key: "paced", Interval: s, Patience: s}}, 2 * s},
		{"and so took none", 60 * s, wire.Permit{Gate: paced}, 2 * s},
		{"an absurd Retry-After", 60 * s, wire.Throttle{Gate: free, For: 1 << 62}, 0},
		{"which is cut", 60 * s, wire.Permit{Gate: free}, longestWait},
	} {
		now := time.Unix(0, 0).Add(c.at)
		if throttle, ok := c.call.(wire.Throttle); ok {
			g.throttle(now, throttle)
		} else if wait := g.admit(now, c.call.(wire.Permit)).Wait; wait != c.wait {
			t.Errorf("%s waits %s, want %s", c.what, wait, c.wait)
		}
	}
}

func TestOnlyIdleGatesAreForgotten(t *testing.T) {
	g := gates{}
	now, closed := time.Unix(0, 0), bus.Gate{Key: "closed"}
	g.throttle(now, wire.Throttle{Gate: closed, For: time.Minute})
	for i := range 2 * mostGates {
		g.admit(now.Add(time.Duration(i)), wire.Permit{Gate: bus.Gate{Key: fmt.Sprint(i)}})
	}
	if wait := g.admit(now, wire.Permit{Gate: closed}).Wait; len(g) > mostGates+1 || wait != time.Minute {
		t.Errorf("%d gates are kept, and the closed one has a wait of %s", len(g), wait)
	}
}

func TestAskingAtAClosedGateTakesNoTurn(t *testing.T) {
	g := gates{}
	now, ask := time.Unix(0, 0), wire.Permit{Gate: bus.Gate{Key: "m", Interval: time.Second}, IfOpen: true}
	g.throttle(now, wire.Throttle{Gate: ask.Gate, For: time.Minute, Why: "HTTP 429"})
	expect.Equal(t, g.admit(now, ask), wire.Permission{Closed: true, Wait: time.Minute, Why: "HTTP 429"})
	expect.Equal(t, g.admit(now.Add(time.Minute), ask), wire.Permission{})
	expect.Equal(t, g.admit(now.Add(time.Minute), ask), wire.Permission{Wait: time.Second})
}
