package engine

import (
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/internal/server/event"
)

// block counts a waiter for, or against, the holders that can't end before it.
func (ks *keys) block(waiter *hold, n int) {
	for _, h := range waiter.above {
		if h.blockers == nil {
			h.blockers = map[string]int{}
		}
		if ks.blocked[h.name] == nil {
			ks.blocked[h.name] = map[*hold]bool{}
		}
		ks.blocked[h.name][h] = true
		if h.blockers[waiter.name] += n; h.blockers[waiter.name] == 0 {
			delete(h.blockers, waiter.name)
		}
		if len(h.blockers) == 0 {
			delete(ks.blocked[h.name], h)
		}
		if len(ks.blocked[h.name]) == 0 {
			delete(ks.blocked, h.name)
		}
	}
}

// mayCloseCycle takes a new waiter. There was no cycle before it, so there is none unless it lowers
// the limit for other waiters, or holds up a key that is itself awaited. One that cancels clears its own way.
func (ks *keys) mayCloseCycle(h *hold) bool {
	waiters := ks.byName[h.name].waiters
	lowers := len(waiters) > 1 && waiters[h.limit] == 1 && waiters.smallest() == h.limit
	awaited := func(holder *hold) bool { return firstOf(ks.waiters, holder.name, anyHold) != nil }
	return !h.cancels && (lowers || slices.ContainsFunc(h.above, awaited))
}

// cycleThrough returns the keys, sorted, that keep one from ever being handed on, or nil if it will be.
// A key with a limit above 1 has several holders, and it is enough that some of them can end. So this starts
// from all the keys that might be stuck, and crosses out each that has room once its other holders have gone.
func (ks *keys) cycleThrough(name string) []string {
	if ks.blocked[name] == nil {
		return nil
	}
	reached, stuck := ks.reach(name, func(other string) bool { return ks.blocked[other] != nil })
	for shrunk := true; shrunk && stuck[name]; {
		shrunk = false
		for _, other := range slices.Backward(reached) { // so that a chain takes one pass
			if stuck[other] && ks.hasWayOut(other, stuck) {
				delete(stuck, other)
				shrunk = true
			}
		}
	}
	if !stuck[name] {
		return nil
	}
	cycle, _ := ks.reach(name, func(other string) bool { return stuck[other] })
	slices.Sort(cycle)
	return cycle
}

// reach returns a key with those that its holders wait for, and theirs in turn, as far as they pass
// a test: nearest first, and as a set.
func (ks *keys) reach(name string, passes func(string) bool) (names []string, found map[string]bool) {
	names, found = []string{name}, map[string]bool{name: true}
	for i := 0; i < len(names); i++ {
		for h := range ks.blocked[names[i]] {
			for other := range h.blockers {
				if !found[other] && passes(other) {
					found[other], names = true, append(names, other)
				}
			}
		}
	}
	return names, found
}

func (ks *keys) hasWayOut(name string, stuck map[string]bool) bool {
	staying, limit := 0, ks.byName[name].waiters.smallest()
	for h := range ks.blocked[name] {
		for other := range h.blockers {
			if stuck[other] && !h.ending() {
				staying, limit = staying+1, min(limit, h.limit)
				break
			}
		}
	}
	return staying < limit
}

func (d *decision) failForCycle(h *hold, cycle []string) {
	const mostNamed = 10
	var names []string
	for _, name := range cycle[:min(len(cycle), mostNamed)] {
		names = append(names, fmt.Sprintf("%q", name))
	}
	if len(cycle) > mostNamed {
		names = append(names, fmt.Sprintf("%d more", len(cycle)-mostNamed))
	}
	cause := fmt.Sprintf("it would wait for ever for the key %q: the holders of %s wait for each other; take keys in one order everywhere",
		h.name, strings.Join(names, " and "))
	switch {
	case h.ending():
	case h.row != nil:
		d.fail(h.row, cause)
	default:
		d.abort("", "its run can't have its key", event.RunFailed(cause))
	}
}
