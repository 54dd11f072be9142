package engine

import (
	"fmt"
	"maps"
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

// cycleThrough returns the keys, sorted, that keep one from ever being handed on, or nil if it will be.
// A key with a limit above 1 has several holders, and it is enough that some of them can end. So this starts
// from all the keys that might be stuck, and crosses out each that has room once its other holders have gone.
func (ks *keys) cycleThrough(name string) []string {
	if ks.blocked[name] == nil {
		return nil
	}
	stuck := ks.reach(name, func(other string) bool { return ks.blocked[other] != nil })
	for shrunk := true; shrunk && stuck[name]; {
		shrunk = false
		for other := range stuck {
			if ks.hasWayOut(other, stuck) {
				delete(stuck, other)
				shrunk = true
			}
		}
	}
	if !stuck[name] {
		return nil
	}
	return slices.Sorted(maps.Keys(ks.reach(name, func(other string) bool { return stuck[other] })))
}

// reach returns a key with those that its holders wait for, and theirs in turn, as far as they pass a test.
func (ks *keys) reach(name string, passes func(string) bool) map[string]bool {
	found := map[string]bool{name: true}
	for next := []string{name}; len(next) > 0; next = next[1:] {
		for h := range ks.blocked[next[0]] {
			for other := range h.blockers {
				if !found[other] && passes(other) {
					found[other], next = true, append(next, other)
				}
			}
		}
	}
	return found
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
	for i, name := range cycle {
		cycle[i] = fmt.Sprintf("%q", name)
	}
	cause := fmt.Sprintf("it would wait for ever for the key %q: the holders of %s wait for each other; take keys in one order everywhere",
		h.name, strings.Join(cycle, " and "))
	switch {
	case h.ending():
	case h.row != nil:
		d.fail(h.row, cause)
	default:
		d.abort("", "its run can't have its key", event.RunFailed(cause))
	}
}
