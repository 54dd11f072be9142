package core

import (
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/scheduler"
)

// fullReply is the size of a reply past which no further task is granted.
const fullReply = 4 << 20

// Claim answers the claims in order. It leaves out those that its reply has no
// room for, which the executor sends again.
func (c *Core) Claim(now time.Time, from wire.Sender, claims []wire.Claim) []wire.Grant {
	grants := make([]wire.Grant, 0, len(claims))
	for size := 0; size < fullReply && len(grants) < len(claims); {
		g := c.Engine.Claim(now, from, claims[len(grants)])
		// A refusal is final, and a later owner may have granted this very claim.
		c.confirmOwnershipIf(g.Task == nil)
		grants = append(grants, g)
		size += taskSize(g.Task)
	}
	return grants
}

// Report ends attempts, and returns for each the task that its slot takes next,
// if any. Unless mayStart, it only repeats grants that were made before.
func (c *Core) Report(now time.Time, from wire.Sender, results []engine.Result, mayStart bool) []wire.Grant {
	held := make([]bool, len(results))
	for i, result := range results {
		held[i] = c.Engine.Holds(from, result.Claim)
		known := c.Engine.Report(now, from, result)
		c.confirmOwnershipIf(!known)
	}
	// Grants come after all the reports, so that every slot can take what any of them made ready.
	grants, size := make([]wire.Grant, len(results)), 0
	for i, result := range results {
		grants[i] = c.Engine.Relay(now, from, result.Report, held[i] && mayStart && size < fullReply)
		size += taskSize(grants[i].Task)
	}
	return grants
}

// Heartbeat renews leases. Unless it revokes a claim or names a task to run alone, its answer need
// not wait for a commit, so executors keep their attempts however slow the journal is.
func (c *Core) Heartbeat(now time.Time, from wire.Sender, h wire.Heartbeat) (pulse wire.Pulse, mustWait bool) {
	pulse.Interval = min(c.cfg.Lease/4, time.Second)
	queued := c.Engine.Queued(from)
	if queued != from {
		pulse.Queue = queued.Role
	}
	for _, b := range h.Beats {
		valid, known, paused := c.Engine.Beat(now, from, b)
		switch {
		case !valid && !b.Pending:
			pulse.Revoked = append(pulse.Revoked, b.Claim.Nonce)
			c.confirmOwnershipIf(!known)
		case paused:
			pulse.Yield = append(pulse.Yield, b.Claim.Nonce)
		}
	}
	pulse.Closed, pulse.Alone = c.Engine.Scheduler().Closed(from.Executor), c.Engine.Scheduler().OfferAlone(queued)
	if !h.Draining && !h.Gone && h.Sick == "" {
		pulse.Overdue = c.Engine.Scheduler().Overdue(now, queued, h.Slots) // which were published, and so are committed
	}
	return pulse, len(pulse.Revoked) > 0 || pulse.Alone != nil
}

// Register counts the slots that a heartbeat offers. The driver should first open the queue that Heartbeat names, or else that of its role.
func (c *Core) Register(now time.Time, from wire.Sender, h wire.Heartbeat) {
	const mostSlots = 1 << 20
	r := scheduler.Registration{Role: c.Engine.Queued(from).Role, Name: from.Executor, Instance: h.Instance, Slots: h.Slots, Deaf: h.Deaf, Expires: now.Add(c.cfg.Lease)}
	if h.Gone {
		c.Engine.Scheduler().Withdraw(r)
		return
	}
	r.Sick = fmt.Sprintf("%.500s", strings.ToValidUTF8(h.Sick, "\uFFFD"))
	if !h.Draining && r.Sick == "" {
		r.RoleSlots = min(max(0, h.RoleSlots), mostSlots)
	}
	for _, b := range h.Beats {
		if !b.Pending {
			r.Busy++
		}
	}
	c.Engine.Scheduler().Register(r)
}

// Update takes a running attempt's call, which has been through engine.CheckUpdate.
func (c *Core) Update(now time.Time, from wire.Sender, u wire.Update) wire.UpdateReply {
	reply := c.Engine.Update(now, from, u)
	if reply.Revoked {
		c.ConfirmOwnership()
		return reply
	}
	switch u.Call.(type) {
	case wire.Throttle, wire.Permit:
		// Only the owner's gates count, and a deposed owner doesn't know what has been spent or paused since.
		c.confirmOwnershipIf(c.cfg.Replicated)
	}
	return reply
}

// MayUseNotes reports whether an attempt holds its claim. The driver touches
// the notebook only after the commit that this answer waits for.
func (c *Core) MayUseNotes(from wire.Sender, call wire.NoteCall) bool {
	holds := c.Engine.Holds(from, call.Claim)
	// A later owner may have granted this claim, or revoked it.
	c.confirmOwnershipIf(!holds || call.Change != nil && c.cfg.Replicated)
	return holds
}

// taskSize adds up every part of a task whose size users or models decide. That is about
// its size on the wire, without encoding it while every other call waits. A bound on the
// number of tasks would not do, because one may hold a few bytes or many megabytes.
func taskSize(t *bus.Task) int {
	if t == nil {
		return 0
	}
	size := len(t.Goal) + len(t.Prompt) + len(t.Input) + len(t.Item) + len(t.Schema) + len(t.Previous) + len(t.Script) +
		sum(t.Acceptance) + sum(t.Checkpoints)
	for id, output := range t.Needs {
		size += len(id) + len(output)
	}
	for name, value := range t.Env {
		size += len(name) + len(value)
	}
	for _, feedback := range t.Feedback {
		for _, f := range feedback.Findings {
			size += len(f.Text) + len(f.Fix)
		}
	}
	for _, a := range t.Answers {
		size += len(a.Question) + len(a.Asked) + len(a.Answer) + len(a.Note)
	}
	for _, results := range t.Delegations {
		for _, r := range results {
			size += len(r.Output) + len(r.Error)
		}
	}
	if t.Consult != nil {
		size += len(t.Consult.Brief)
	}
	if r := t.Review; r != nil {
		size += len(r.Brief) + len(r.Candidate) + sum(r.Checklist)
	}
	return size
}

func sum[T ~string | ~[]byte](parts []T) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}
