package engine

import (
	"maps"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/calendar"
)

// Bounds on what one executor can make the others wait for, and on the gates that are remembered.
const (
	longestTurn = time.Hour
	longestWait = 32 * 24 * time.Hour // some subscriptions reset once a month
	mostGates   = 4096
)

// gates pace the whole fleet's calls to each model. They live only in memory:
// after a takeover, a provider that still wants a pause says so again.
type gates map[string]*gate

type gate struct {
	turn   time.Time // the next that is free
	closed time.Time // until
	why    string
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
	if at, until := g.find(now, t.Gate.Key), now.Add(min(t.For, longestWait)); until.After(at.closed) {
		at.closed, at.why = until, clip(t.Why)
	}
}

// open forgets what providers have asked for.
func (g gates) open() {
	for _, at := range g {
		at.closed = time.Time{}
	}
}

// admit returns how long an attempt must wait. Turns are handed out in order of
// asking, evenly spaced, so no window of time holds more calls than the rate.
func (g gates) admit(now time.Time, p wire.Permit) wire.Permission {
	at := g.find(now, p.Gate.Key)
	switch closed := at.closed.After(now); {
	case closed && p.IfOpen:
		return wire.Permission{Closed: true, Wait: at.closed.Sub(now), Why: at.why}
	case !closed && p.HasTurn:
		return wire.Permission{}
	}
	turn := calendar.Later(now, calendar.Later(at.turn, at.closed))
	if p.Gate.Patience > 0 && turn.Sub(now) > p.Gate.Patience {
		return wire.Permission{Closed: true, Wait: turn.Sub(now)} // a turn that nobody waits for would be wasted
	}
	at.turn = turn.Add(min(max(0, p.Gate.Interval), longestTurn))
	return wire.Permission{Wait: turn.Sub(now)}
}
