package engine

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/tidwall/btree"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/runs"
)

// keys says who gets each concurrency key next. Like the scheduler it stores nothing: it is
// filled from the holds that decisions and the takeover touch.
type keys struct {
	byName map[string]*key // while it has a holder or a waiter
	// These are in order of key and then of arrival. The last has the waiters that will cancel older ones.
	holders, waiters, cancelling *btree.BTreeG[*hold]
	// line has the waiters that could start, in order of key, priority and arrival.
	line *btree.BTreeG[*hold]
	// blocked has, by their key, the holders under which something waits for another.
	blocked map[string]map[*hold]bool

	changes   uint64   // to who holds what
	moves     int      // in this batch
	postponed []string // the keys that have more to do in later ones
}

// key counts its holders and its waiters by their limits.
type key struct {
	holders, waiters limits
	held             int
	due              bool // a call of handOn is to come
}

type limits map[int]int

func (l limits) add(limit, n int) {
	if l[limit] += n; l[limit] == 0 {
		delete(l, limit)
	}
}

func (l limits) smallest() int {
	smallest := math.MaxInt
	for limit := range l {
		smallest = min(smallest, limit)
	}
	return smallest
}

// standing is what keys counts a hold as.
type standing uint8

const (
	absent standing = iota
	waiting
	holding
)

func ordered[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func newKeys() keys {
	arrivedBefore := func(a, b *hold) bool { return cmp.Or(cmp.Compare(a.name, b.name), a.compare(b.arrival)) < 0 }
	goesBefore := func(a, b *hold) bool {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(b.priority, a.priority), a.compare(b.arrival)) < 0
	}
	return keys{
		byName: map[string]*key{}, blocked: map[string]map[*hold]bool{},
		holders: ordered(arrivedBefore), waiters: ordered(arrivedBefore), cancelling: ordered(arrivedBefore), line: ordered(goesBefore),
	}
}

// firstOf returns the first of a key's holds in a tree that passes a test, or nil.
func firstOf(tree *btree.BTreeG[*hold], name string, passes func(*hold) bool) (found *hold) {
	tree.Ascend(&hold{name: name, priority: math.MaxInt}, func(h *hold) bool {
		if h.name == name && passes(h) {
			found = h
		}
		return h.name == name && found == nil
	})
	return found
}

func anyHold(*hold) bool { return true }

// trackHolds brings the keys up to date with a run. One that is paused or dormant keeps its places, and is passed over.
func (e *Engine) trackHolds(now time.Time, r *Run) {
	if mayTake := r.status == runs.Running && r.broken == nil && e.cfg.Drives(r.Root()); mayTake != r.mayTakeKeys {
		r.mayTakeKeys = mayTake
		e.keys.changes++ // those that wait say if their holder is paused
		r.hold.touch()
		for place := r.parked.Front(); place != nil; place = place.Next() {
			place.Value.(*task).row.hold.touch()
		}
	}
	touched := r.touchedHolds
	r.touchedHolds = nil
	for _, h := range touched {
		e.trackHold(now, h)
	}
}

func (e *Engine) trackHold(now time.Time, h *hold) {
	ks, was, is := &e.keys, h.standing, absent
	switch broken := h.owner.broken != nil; {
	case h.taken && (!h.ended() || h.stopping > 0), broken && was == holding: // its attempts may be running
		is = holding
	case !h.taken && !h.ended() && !broken:
		is = waiting
	}
	if was == absent && is == absent {
		return
	}
	ks.changes++
	ks.set(h, is)
	if was == absent && is == waiting && ks.mayCloseCycle(h) {
		if cycle := ks.cycleThrough(h.name); cycle != nil {
			ks.set(h, absent)
			e.afterDecision(func() { e.act(h.owner, now, func(d *decision) { d.failForCycle(h, cycle) }) })
		}
	}
	if k := ks.byName[h.name]; !k.due {
		k.due = true
		e.afterDecision(func() { e.handOn(now, h.name) })
	}
}

// set leaves the key in byName, for handOn to drop.
func (ks *keys) set(h *hold, is standing) {
	k := ks.byName[h.name]
	if k == nil {
		k = &key{holders: limits{}, waiters: limits{}}
		ks.byName[h.name] = k
	}
	switch h.standing {
	case holding:
		ks.holders.Delete(h)
		k.holders.add(h.limit, -1)
		k.held--
	case waiting:
		ks.waiters.Delete(h)
		ks.leaveLine(h)
		k.waiters.add(h.limit, -1)
		ks.block(h, -1)
	case absent:
	}
	switch h.standing, h.above = is, nil; is {
	case holding:
		ks.holders.Set(h)
		k.holders.add(h.limit, 1)
		k.held++
	case waiting:
		ks.waiters.Set(h)
		k.waiters.add(h.limit, 1)
		h.above = h.owner.holdsOver(nil)
		ks.block(h, 1)
		if h.owner.mayTakeKeys {
			ks.line.Set(h)
		}
		if h.owner.mayTakeKeys && h.cancels {
			ks.cancelling.Set(h)
		}
	case absent:
	}
}

func (ks *keys) leaveLine(h *hold) {
	ks.line.Delete(h)
	ks.cancelling.Delete(h)
}

// handOn cancels what a newcomer displaces, and gives a key to those in line while it has room. One run's
// end can lead straight to the next one's, so the moves of a batch are bounded, and the rest postponed.
func (e *Engine) handOn(now time.Time, name string) {
	ks := &e.keys
	k := ks.byName[name]
	for {
		next, newcomer := firstOf(ks.line, name, anyHold), ks.newestCancelling(name)
		displaced := ks.displacedBy(newcomer)
		if displaced == nil && (next == nil || k.held >= min(k.holders.smallest(), k.waiters.smallest())) {
			break
		}
		if !e.mayMoveKeys() {
			ks.postponed = append(ks.postponed, name)
			return
		}
		ks.moves++
		switch {
		case newcomer != nil && newcomer.ending():
			ks.leaveLine(newcomer)
		case displaced != nil:
			e.act(displaced.owner, calendar.Later(now, newcomer.since), func(d *decision) {
				d.cancelFor("run:"+newcomer.owner.id, fmt.Sprintf("replaced by run %s, which has the same key, %q", newcomer.owner.id, name), displaced.row)
			})
		case next.ending():
			ks.leaveLine(next)
		default:
			e.act(next.owner, calendar.Later(now, next.since), func(d *decision) { d.emit(event.KeyTaken(next.stepID(), name)) })
		}
	}
	if k.due = false; k.held == 0 && len(k.waiters) == 0 {
		delete(ks.byName, name)
	}
}

func (ks *keys) newestCancelling(name string) (found *hold) {
	ks.cancelling.Descend(&hold{name: name + "\x00"}, func(h *hold) bool {
		if h.name == name {
			found = h
		}
		return false
	})
	return found
}

// displacedBy returns something older that a newcomer has yet to cancel: first the waiters, so that none of them starts.
func (ks *keys) displacedBy(newcomer *hold) *hold {
	if newcomer == nil {
		return nil
	}
	for _, tree := range []*btree.BTreeG[*hold]{ks.waiters, ks.holders} {
		h := firstOf(tree, newcomer.name, func(h *hold) bool { return !h.ending() })
		if h != nil && h.compare(newcomer.arrival) < 0 {
			return h
		}
	}
	return nil
}

func (e *Engine) mayMoveKeys() bool { return e.keys.moves*childCost < e.batchShare() }

// resumeKeys starts a batch with moves that earlier ones had no room for. The keys take
// turns, and have a share of their own, so that no other key waits behind them.
func (e *Engine) resumeKeys() {
	ks := &e.keys
	for ks.moves = 0; len(ks.postponed) > 0 && e.mayMoveKeys(); {
		name := ks.postponed[0]
		ks.postponed[0], ks.postponed = "", ks.postponed[1:]
		e.together(e.now, func() { e.handOn(e.now, name) })
	}
	ks.moves = 0
}

// withHolder adds to the words of a wait for a key the oldest of those that have it.
func (e *Engine) withHolder(w wait) wait {
	h := firstOf(e.keys.holders, w.Name, func(h *hold) bool { return !h.ended() })
	if h == nil { // no ledger says which attempts have stopped, so none is named
		w.text += ", which is handed on once any attempts that were cancelled under it have stopped"
		return w
	}
	holder := "run " + h.owner.id
	if h.row != nil {
		holder = "step " + h.row.id + " of " + holder
	}
	w.text += ", which " + holder + " holds"
	if h.owner.status == runs.Paused {
		w.text += "; that run is paused, so resume or cancel it"
	}
	return w
}
