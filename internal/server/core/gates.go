package core

import (
	"maps"
	"time"

	"example.com/rostrum/bus/wire"
)

// Bounds on what one executor can make the others wait for, and on the gates that are remembered.
const (
	longestGateWait = time.Hour
	mostGates       = 4096
)

// gates pace the whole fleet's calls to each model. They live only in memory:
// after a takeover, a provider that still wants a pause says so again.
type gates map[string]*gate

type gate struct {
	turn   time.Time // the next that is free
	closed time.Time // until
}

// find returns the gate that has the key, and forgets idle ones if there are too many.
func (g gates) find(now time.Time, key string) *gate {
	if len(g) > mostGates {
		maps.DeleteFunc(g, func(_ string, old *gate) bool { return old.turn.Before(now) && old.closed.Before(now) })
	}
	if g[key] == nil {
		g[key] = new(gate)
	}
	return g[key]
}

func (g gates) throttle(now time.Time, t wire.Throttle) {
	at := g.find(now, t.Gate.Key)
	at.closed = later(at.closed, now.Add(min(t.For, longestGateWait)))
}

// admit returns how long an attempt must wait. Turns are handed out in order of
// asking, evenly spaced, so no window of time holds more calls than the rate.
func (g gates) admit(now time.Time, p wire.Permit) (wait time.Duration, closed bool) {
	at := g.find(now, p.Gate.Key)
	switch closed := at.closed.After(now); {
	case closed && p.IfOpen:
		return at.closed.Sub(now), true
	case !closed && p.Reserved:
		return 0, false
	}
	turn := later(now, later(at.turn, at.closed))
	at.turn = turn.Add(min(max(0, p.Gate.Interval), longestGateWait))
	return turn.Sub(now), false
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
