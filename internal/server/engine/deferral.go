package engine

import (
	"cmp"
	"fmt"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// deferral is why a task backs off, if that is not for a failure. It keeps its checkpoints and its retries.
type deferral struct {
	awaits   wire.Awaited
	reason   string
	shortage // if it waits for a budget
}

// forBudget and forProvider are false of a nil deferral.
func (d *deferral) forBudget() bool   { return d != nil && d.awaits == event.AwaitsBudget }
func (d *deferral) forProvider() bool { return d != nil && d.awaits != wire.Room && !d.forBudget() }

func (t *task) deferral() *deferral {
	if t.calls == nil {
		return nil
	}
	return t.calls.deferral
}

func (t *task) deferrals() int {
	if t.calls == nil {
		return 0
	}
	return t.calls.deferrals
}

// deferTask takes the report of an attempt that has to wait.
func (d *decision) deferTask(t *task, end event.Report, r Result) {
	reason := cmp.Or(r.Error, "it gave no reason")
	if d.askIfMidway(t, end, r, reason) || r.Awaits == wire.Room && d.deferForBudget(t, end, reason) {
		return
	}
	// However short a wait an executor asks for, a task can't fill the ledger with its tries.
	due := d.now.Add(min(max(r.Backoff, time.Second), longestWait)).Truncate(time.Microsecond)
	d.emit(event.Deferred(end, r.Awaits, reason, due))
}

func (t *task) applyDeferral(e *ledger.Event) {
	if e.Data.Kind == event.AwaitsBudget {
		t.park(backingOff, e)
	} else {
		t.setState(backingOff)
		t.due = e.Data.Due
	}
	c := t.ensureCalls()
	c.deferral = &deferral{wire.Awaited(e.Data.Kind), e.Data.Reason, shortage{e.Data.Name, e.Data.Amount()}}
	c.deferrals++
}

// tryNow ends the waits for providers that hold up a tree, in whichever runs they are. A
// person may know better than the provider's last word, having changed the key or the plan.
func (e *Engine) tryNow(now time.Time, top *Run, actor string) {
	var tree []string
	for _, member := range e.Tree(top) {
		tree = append(tree, member.id)
	}
	deferred := e.scheduler.DeferredAround(tree)
	if len(deferred) > 0 {
		e.gates.open()
	}
	for _, id := range deferred {
		e.act(e.runs[id.Run], now, func(d *decision) {
			if t := d.task(id); t.due.After(d.now) && !d.halted() {
				at := t.next(t.executor)
				at.Actor = actor
				d.emit(event.RetryScheduled(at, d.now))
			}
		})
	}
}

func (t *task) deferralWait() wait {
	why := t.deferral()
	if why.forBudget() {
		return t.budgetWait()
	}
	if why.forProvider() {
		return providerWait(t.role(), runs.Waiting, scheduler.Delay{Until: t.due, Reason: why.reason})
	}
	return wait{runs.Wait{Kind: runs.WaitSpending, Until: t.due}, runs.Waiting, nextTry(t.due, why.reason)}
}

func providerWait(queue string, status runs.Status, delay scheduler.Delay) wait {
	return wait{runs.Wait{Kind: runs.WaitProvider, Role: RoleOf(queue), Until: delay.Until}, status, nextTry(delay.Until, delay.Reason)}
}

func nextTry(at time.Time, reason string) string {
	return fmt.Sprintf("the next try, at %s: %s", at.Format(time.RFC3339), reason)
}
