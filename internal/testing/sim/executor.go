package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
)

// executor models a worker of one role.
type executor struct {
	*process
	from      wire.Sender
	slots     int
	attempts  []*attempt
	draining  bool
	closed    bool // by the last pulse or grant
	sick      string
	reporting bool
}

// attempt holds a slot from its delivery to the acknowledgement of its report.
type attempt struct {
	claim   wire.Claim
	granted bool
	report  *wire.Report
	next    *attempt // that its report claims

	records, reservations int
	unconfirmed           []wire.Paid
	paid                  int64 // tokens
	asked                 bool  // for a permit
	stopping, reportsStop bool
}

func (w *world) startExecutor(name, role string) *executor {
	x := &executor{process: w.newProcess(w.name(name + ".")), from: wire.Sender{Role: role, Executor: name}, slots: pick(w, 1, 2, 4)}
	if w.bulky {
		x.slots = 8
	}
	x.after(w.upTo(time.Second), func() {
		x.every(lease/4, func() {
			x.heartbeat()
			x.pull()
		})
	})
	return x
}

// end has the executor start again under the same name, as a pod would.
func (x *executor) end() {
	w := x.w
	x.kill()
	w.schedule(nil, w.upTo(lease), func() {
		w.executors[slices.Index(w.executors, x)] = w.startExecutor(x.from.Executor, x.from.Role)
	})
}

func (x *executor) pull() {
	if !x.takesNothing() && !x.closed && !x.cutOff() {
		x.w.queue.deliver(x, x.slots-len(x.attempts))
	}
}

func (x *executor) takesNothing() bool { return x.draining || x.sick != "" }

func (x *executor) admit(delivery *queued) {
	w := x.w
	giveBack := func() { x.send(w.queue.process, func() { delivery.hiddenUntil = 0 }) }
	if x.takesNothing() || x.closed || len(x.attempts) == x.slots {
		giveBack()
		return
	}
	x.claim(delivery.Assignment, func(g wire.Grant) {
		if g.Closed {
			x.closed = true
			giveBack()
		} else {
			x.send(w.queue.process, func() { w.queue.acknowledge(delivery) })
		}
	})
}

func (x *executor) claim(on wire.Assignment, answered func(wire.Grant)) {
	a := &attempt{claim: wire.Claim{Assignment: on, Nonce: x.w.name("n")}}
	x.attempts = append(x.attempts, a)
	serve := func(o *orchestrator, reply func(wire.Grant)) { o.claim(x.from, a.claim, reply) }
	untilAnswered(x.process, broadcast, serve, func(g wire.Grant) {
		answered(g)
		x.begin(a, g)
	})
}

// fallSick hands back some of the attempts that have begun, and all that are granted meanwhile.
func (x *executor) fallSick(length time.Duration) {
	x.sick = "its disk is full"
	for _, a := range x.attempts {
		if a.granted && x.w.oneIn(2) {
			x.endAttempt(a, wire.Report{Outcome: wire.Sick, Error: x.sick, Log: a.claim.Nonce})
		}
	}
	x.after(length, func() { x.sick = "" })
}

func (x *executor) begin(a *attempt, g wire.Grant) {
	w := x.w
	a.granted = g.Task != nil
	if !a.granted {
		x.finish(a)
		return
	}
	a.claim.Assignment, a.reportsStop = wire.Assignment{Task: g.ID, Attempt: g.Task.Attempt}, g.ReportStop
	if x.sick != "" || w.strikes(ExecutorUnfit, 40) {
		x.endAttempt(a, wire.Report{Outcome: wire.Sick, Unstarted: true, Error: "its folder is gone", Log: a.claim.Nonce})
		return
	}
	if killer, known := w.killers[g.ID]; killer || !known && w.strikes(TaskKills, 60) {
		w.killers[g.ID] = true
		x.after(w.upTo(time.Second), x.end)
		return
	}
	w.killers[g.ID] = false
	takes := w.upTo(pick(w, 50*time.Millisecond, time.Second, 2*lease))
	if w.bulky { // in step with the others, so that their reports share a commit
		takes = lease - w.Elapsed%lease
	}
	if !w.bulky && w.oneIn(2) {
		x.turn(a, takes)
	} else {
		x.after(takes, func() { x.endAttempt(a, x.outcome(a)) })
	}
}

func (x *executor) update(a *attempt, call wire.Call, next func(wire.UpdateReply)) {
	if a.report != nil || a.stopping || !slices.Contains(x.attempts, a) {
		return
	}
	u := wire.Update{Claim: a.claim, Call: call}
	a.asked = true
	serve := func(o *orchestrator, reply func(wire.UpdateReply)) { o.update(x.from, u, reply) }
	untilAnswered(x.process, broadcast, serve, func(r wire.UpdateReply) {
		if _, recorded := call.(wire.Record); recorded && a.report == nil {
			x.w.witness.checkCounted(a, a.paid)
			a.unconfirmed = nil
		}
		switch {
		case a.report != nil:
		case r.Revoked:
			x.revoke(a)
		case r.Paused:
			x.endAttempt(a, wire.Report{Outcome: wire.Suspended, Log: a.claim.Nonce})
		default:
			next(r)
		}
	})
}

// revoke stops an attempt, which may take longer than a lease to end.
func (x *executor) revoke(a *attempt) {
	if !a.stopping {
		a.stopping = true
		x.after(x.w.upTo(pick(x.w, time.Millisecond, time.Second, 2*lease)), func() { x.stopped(a) })
	}
}

// stopped reports only for an attempt that may have spent something, or whose grant asked for that.
func (x *executor) stopped(a *attempt) {
	if a.asked || a.reportsStop {
		x.endAttempt(a, wire.Report{Outcome: wire.Released})
	} else if a.report == nil {
		x.finish(a)
	}
}

// outcome signs the output and the log with the nonce, so that the witness can
// tell whose report the ledger took.
func (x *executor) outcome(a *attempt) wire.Report {
	w, id, text := x.w, a.claim.Assignment.Task, a.claim.Nonce
	if run := w.witness.runs[id.Run]; run.Plan.Name == bulkyName {
		text += strings.Repeat("x", ledger.MaxInline-100)
	}
	r := wire.Report{Outcome: wire.Succeeded, Output: fmt.Appendf(nil, `"%s"`, text), Log: text, Backoff: w.upTo(3 * time.Second)}
	if !w.reserving && a.report == nil && w.oneIn(4) {
		r.Usage = w.bill(a, 1)
	}
	switch {
	case w.oneIn(20):
		r.Outcome, r.Awaits, r.Midway, r.Error = wire.Deferred, pick(w, wire.Outage, wire.Reset), w.oneIn(3), "HTTP 429"
	case w.oneIn(7):
		r.Outcome, r.Permanent, r.Question = pick(w, wire.Failed, wire.Failed, wire.Asked), w.oneIn(8), "Why?"
	case w.oneIn(16):
		r.Outcome, r.Subtasks = wire.Delegated, []bus.Subtask{{Role: "red", Prompt: "Help"}, {Role: "blue"}}[:1+w.rand.IntN(2)]
	case w.oneIn(30):
		r.Outcome, r.Approval, r.Question = wire.Asked, w.oneIn(2), "May I?"
	case w.oneIn(60):
		r.Outcome, r.Error = wire.Lost, "its worker ended"
	case id.Review > 0:
		r.Output = fmt.Appendf(nil, `{"approved":%t,"findings":[{"text":%s}]}`, !w.oneIn(3), r.Output)
	case w.oneIn(200):
		r.Output = fmt.Appendf(nil, `"%s%*s"`, text, ledger.MaxInline, "")
	}
	return r
}

func (x *executor) endAttempt(a *attempt, r wire.Report) {
	if a.report == nil && slices.Contains(x.attempts, a) {
		r.Claim, r.Unconfirmed = a.claim, a.unconfirmed
		if !x.takesNothing() && x.w.oneIn(2) {
			r.Next = x.w.name("n")
			a.next = &attempt{claim: wire.Claim{Assignment: wire.Assignment{Task: wire.TaskID{Run: a.claim.Assignment.Task.Run}}, Nonce: r.Next}}
		}
		a.report = &r
		x.w.witness.claims[a.claim.Nonce].report = &r
		x.after(0, x.report)
	}
}

// report sends all that gathered while the call before was in flight.
func (x *executor) report() {
	var batch []*attempt
	var reports []wire.Report
	for _, a := range x.attempts {
		if a.report != nil {
			batch, reports = append(batch, a), append(reports, *a.report)
		}
	}
	if x.reporting || len(batch) == 0 {
		return
	}
	x.reporting = true
	serve := func(o *orchestrator, reply func([]wire.Grant)) {
		o.report(x.from, wire.ReportBatch{Reports: reports, Draining: x.takesNothing()}, reply)
	}
	untilAnswered(x.process, broadcast, serve, func(grants []wire.Grant) {
		x.reporting = false
		for i, a := range batch {
			x.w.witness.checkCounted(a, a.paid)
			if grants[i].Task != nil {
				x.attempts[slices.Index(x.attempts, a)] = a.next
				x.begin(a.next, grants[i])
			}
		}
		x.finish(batch...)
		x.report()
	})
}

func (x *executor) finish(done ...*attempt) {
	x.attempts = slices.DeleteFunc(x.attempts, func(a *attempt) bool { return slices.Contains(done, a) })
	x.pull()
}

func (x *executor) heartbeat() {
	h := wire.Heartbeat{Instance: x.name, Slots: x.slots, RoleSlots: x.slots, Draining: x.draining, Sick: x.sick}
	for _, a := range x.attempts {
		h.Beats = append(h.Beats, wire.Beat{Claim: a.claim, Pending: !a.granted})
		if a.next != nil {
			h.Beats = append(h.Beats, wire.Beat{Claim: a.next.claim, Pending: true})
		}
	}
	x.sendHeartbeat(h)
}

func (x *executor) sendHeartbeat(h wire.Heartbeat) {
	serve := func(o *orchestrator, reply func(wire.Pulse)) { o.heartbeat(x.from, h, reply) }
	broadcast(x.process, serve, func(pulse wire.Pulse) {
		// An attempt whose handler has returned can no longer be stopped.
		for _, a := range slices.Clone(x.attempts) {
			if slices.Contains(pulse.Revoked, a.claim.Nonce) {
				x.revoke(a)
			}
		}
		x.closed = pulse.Closed
		if pulse.Alone != nil && len(x.attempts) == 0 && !x.takesNothing() {
			x.claim(*pulse.Alone, func(wire.Grant) {})
		}
		for _, on := range pulse.Overdue {
			if len(x.attempts) < x.slots && !x.closed && !x.takesNothing() {
				x.w.note(ClaimedOverdue, x.name)
				x.claim(on, func(wire.Grant) {})
			}
		}
	})
}

// drain gives attempts a while to end, hands back the rest, and leaves.
func (x *executor) drain() {
	x.draining = true
	x.after(500*time.Millisecond, func() {
		for _, a := range x.attempts {
			if a.granted {
				x.endAttempt(a, wire.Report{Outcome: wire.Released, Log: a.claim.Nonce})
			}
		}
	})
	x.after(2*time.Second, func() {
		x.sendHeartbeat(wire.Heartbeat{Instance: x.name, Gone: true})
		x.end()
	})
}
