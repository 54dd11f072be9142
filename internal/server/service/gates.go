package service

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
type gates map[string]gate

type gate struct {
	turn   time.Time // the next that is free
	closed time.Time // until
}

// pass returns how long an attempt must wait. Turns are handed out in order of
// asking, evenly spaced, so no window of time holds more calls than the rate.
func (g *gates) pass(now time.Time, u wire.Update) time.Duration {
	if *g == nil {
		*g = gates{}
	}
	if len(*g) > mostGates {
		maps.DeleteFunc(*g, func(_ string, old gate) bool { return old.turn.Before(now) && old.closed.Before(now) })
	}
	at := (*g)[u.Gate.Key]
	defer func() { (*g)[u.Gate.Key] = at }()
	if u.Throttle > 0 {
		at.closed = later(at.closed, now.Add(min(u.Throttle, longestGateWait)))
		return 0
	}
	if u.Reserved && !at.closed.After(now) {
		return 0
	}
	turn := later(now, later(at.turn, at.closed))
	at.turn = turn.Add(min(max(0, u.Gate.Interval), longestGateWait))
	return turn.Sub(now)
}

// admit is pass for an attempt that may prefer no turn to one behind a closed gate.
func (g *gates) admit(now time.Time, u wire.Update) (wait time.Duration, closed bool) {
	if until := (*g)[u.Gate.Key].closed; u.IfOpen && u.Throttle <= 0 && until.After(now) {
		return until.Sub(now), true
	}
	return g.pass(now, u), false
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
