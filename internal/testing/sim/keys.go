package sim

import (
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
)

// keyHolds is what the witness knows of concurrency keys. A commit doesn't say in what order the runs in it
// were decided, so these checks go by the times of events, and give the benefit of the doubt where two are equal.
type keyHolds struct {
	holds []*audit.Hold
	// passedOver were first in line when another took the key. That is right only for one that was being stopped.
	passedOver map[*audit.Hold]*audit.Hold
}

func before(t, moment time.Time) bool { return !t.IsZero() && t.Before(moment) }

func by(t, moment time.Time) bool { return !t.IsZero() && !t.After(moment) }

// readKeys follows an event once the audit has taken all of its commit.
func (v *witness) readKeys(e *committed) {
	w, h := v.w, e.run.Holds[e.Step]
	switch newcomer, displaced := strings.CutPrefix(e.Actor, "run:"); {
	case e.Type == ledger.KeyAwaited:
		v.holds = append(v.holds, h)
	case e.Type == ledger.KeyTaken:
		v.checkHandover(h)
	case e.Type == ledger.StepFailed && h != nil && h.Taken.IsZero(), e.Type == ledger.RunFailed && strings.HasPrefix(e.Data.Error, "it would wait"):
		w.note(KeyCycle, h.String())
		w.require(v.leadsBack(h, h.Name, map[string]bool{}), "%s fails in line for key %s, and closes no cycle: %s", h, h.Name, e.Data.Error)
	case e.Type == ledger.RunCancelRequested && displaced:
		w.note(KeyDisplaced, e.Run)
		n := v.runs[newcomer]
		cancels := n != nil && n.Holds[""] != nil && n.Plan.Concurrency.Cancel && h != nil && n.Holds[""].Name == h.Name
		w.require(cancels && !n.Holds[""].Awaited.Before(h.Awaited), "run %s is cancelled by %s, which is no newcomer to its key", e.Run, newcomer)
	case e.Type == ledger.StepAssigned && h == nil && e.run.Rows[e.Step].Def.Concurrency != nil:
		w.note(KeyReentered, e.Step)
	}
}

// checkHandover judges a key.taken by how things stood at its time.
func (v *witness) checkHandover(h *audit.Hold) {
	w, now, run := v.w, h.Taken, v.runs[h.Run]
	if now.After(h.Awaited) {
		w.note(KeyHandedOn, h.String())
	}
	if h.Awaited.Before(v.writers[v.owner].tookOver) {
		w.note(KeyAfterTakeover, h.String())
	}
	w.require(v.passedOver[h] == nil, "%s took key %s out of turn, before %s", v.passedOver[h], h.Name, h)
	cancels := h.Step == "" && run.Plan.Concurrency.Cancel
	if v.followsStop(h) {
		w.note(KeyAfterStop, h.String())
	}
	holders, limit, running := 1, h.Limit, ""
	for _, other := range v.holds {
		switch {
		case other == h || other.Name != h.Name:
		case by(other.Ended, now):
			if claim := v.stillRunning(other, now); claim != "" {
				holders, running = holders+1, running+", with "+claim+" of "+other.String()+" still running"
			}
		case before(other.Taken, now):
			holders, limit = holders+1, min(limit, other.Limit)
		case other.Awaited.Before(now) && !by(other.Taken, now):
			limit = min(limit, other.Limit)
			v.checkOrder(h, other, cancels)
		}
	}
	w.require(holders <= limit, "%s makes %d holders of key %s, whose limit is %d%s", h, holders, h.Name, limit, running)
	if holders > 1 {
		w.note(KeyShared, h.Name)
	}
}

// followsStop reports whether a key was taken some time after the last holder had ended, by one that was in line all along.
func (v *witness) followsStop(h *audit.Hold) bool {
	var freed time.Time
	for _, other := range v.holds {
		if other.Name == h.Name && before(other.Taken, h.Taken) && by(other.Ended, h.Taken) && other.Ended.After(freed) {
			freed = other.Ended
		}
	}
	return h.Awaited.Before(freed) && h.Taken.Sub(freed) > lease/8 && len(v.runs[h.Run].pauses) == 0
}

// checkOrder takes a waiter that was left in line when the key went to taker.
func (v *witness) checkOrder(taker, waiter *audit.Hold, cancels bool) {
	run, priority, older := v.runs[waiter.Run], v.runs[taker.Run].Priority, waiter.Awaited.Before(taker.Awaited)
	switch first := run.Priority > priority || run.Priority == priority && older; {
	case cancels && older:
		v.passedOver[waiter] = taker
	case first && run.pausedAt(taker.Taken):
		v.w.note(KeyPassedPaused, waiter.String())
	case first:
		v.passedOver[waiter] = taker
	case older:
		v.w.note(KeyByPriority, taker.String())
	}
}

// checkLines requires, when the owner has nothing more to decide, that nothing waits for a key which
// has room, and that no newcomer has yet to cancel what came before it.
func (v *witness) checkLines(o *orchestrator) {
	for _, h := range v.holds {
		run := v.runs[h.Run]
		if !h.Waiting() || run.Paused {
			continue
		}
		holders, limit := 0, h.Limit
		for _, other := range v.holds {
			if other.Name != h.Name {
				continue
			}
			if other.Holding() || !other.Taken.IsZero() && v.mayAwaitStop(o, other) {
				holders, limit = holders+1, min(limit, other.Limit)
			} else if other.Waiting() {
				limit = min(limit, other.Limit)
			}
			spared := h.Step == "" && run.Plan.Concurrency.Cancel && other.Awaited.Before(h.Awaited) && other.Ended.IsZero()
			v.w.require(!spared, "%s has not cancelled %s, which came before it to key %s", h, other, h.Name)
		}
		v.w.require(holders >= limit, "%s waits for key %s, which has %d holders and a limit of %d", h, h.Name, holders, limit)
	}
}

// mayAwaitStop reports whether an owner may still be waiting for an attempt that was cancelled under a holder.
func (v *witness) mayAwaitStop(o *orchestrator, h *audit.Hold) bool {
	recent := func(t time.Time) bool { return v.w.now().Sub(t) < lease+time.Second }
	busy := recent(h.Ended) || recent(o.stalled) || slices.ContainsFunc(o.outages, func(out outage) bool { return recent(out.to) })
	for _, c := range v.claims {
		if !c.taken && c.lost.IsZero() && (busy || slices.ContainsFunc(o.heartbeats[c.nonce], recent)) && slices.Contains(v.over(c), h) {
			return true
		}
	}
	return false
}

// pausedAt is true at both ends of a pause.
func (run *witnessed) pausedAt(moment time.Time) bool {
	return slices.ContainsFunc(run.pauses, func(p outage) bool { return by(p.from, moment) && !before(p.to, moment) })
}

// stillRunning names an attempt under a holder that its executor has not stopped, and that no owner has had cause to give up.
func (v *witness) stillRunning(h *audit.Hold, moment time.Time) (nonce string) {
	for _, x := range v.w.executors {
		for _, a := range x.attempts {
			if a.report != nil {
				a = a.next
			}
			if a == nil || x.dead {
				continue
			}
			c := v.claims[a.claim.Nonce]
			if c != nil && slices.Contains(v.over(c), h) && !v.wasSilent(c, moment) {
				return c.nonce
			}
		}
	}
	return ""
}

// over returns the holds that an attempt is under.
func (v *witness) over(c *claimed) []*audit.Hold {
	holds := v.forest.Above(c.run.id, c.step)
	if own := c.run.Holds[c.step]; own != nil {
		holds = append(holds, own)
	}
	return holds
}

// wasSilent reports whether, by the given moment, some owner had listened for a whole lease and heard nothing of an attempt.
func (v *witness) wasSilent(c *claimed, moment time.Time) bool {
	for _, o := range v.writers {
		if !o.serving {
			continue
		}
		busy := append(slices.Clone(o.outages), outage{to: o.tookOver}, outage{to: c.started})
		for _, at := range o.heartbeats[c.nonce] {
			busy = append(busy, outage{at, at})
		}
		for _, b := range busy {
			end := b.to.Add(lease - time.Microsecond)
			broken := slices.ContainsFunc(busy, func(next outage) bool { return next.to.After(b.to) && next.from.Before(end) })
			if !broken && !end.After(moment) && !end.After(o.ticked) {
				return true
			}
		}
	}
	return false
}

// leadsBack reports whether, when waiter failed, the holders of a key were waiting for one that is held above it.
func (v *witness) leadsBack(waiter *audit.Hold, name string, seen map[string]bool) bool {
	named := func(h *audit.Hold) bool { return h.Name == name }
	if slices.ContainsFunc(v.forest.Above(waiter.Run, waiter.Step), named) {
		return true
	}
	seen[name] = true
	return slices.ContainsFunc(v.holds, func(h *audit.Hold) bool {
		inLine := !before(h.Taken, waiter.Awaited) && !before(h.Ended, waiter.Awaited)
		return inLine && !seen[h.Name] && slices.ContainsFunc(v.forest.Above(h.Run, h.Step), named) && v.leadsBack(waiter, h.Name, seen)
	})
}
