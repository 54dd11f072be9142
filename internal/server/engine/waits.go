package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// wait says what must happen next for a row or a task, in words and for programs.
type wait struct {
	runs.Wait
	status runs.Status
	text   string
}

func waitFor(kind runs.WaitKind, status runs.Status, text string) wait {
	return wait{runs.Wait{Kind: kind}, status, text}
}

func unserved(role string, status runs.Status) wait {
	return wait{runs.Wait{Kind: runs.WaitUnserved, Role: role}, status, "no executor serves role " + role}
}

// noSlots is for a queue that has none, and says so if that is because its executors are sick.
func (e *Engine) noSlots(queue string, status runs.Status) wait {
	role := RoleOf(queue)
	w := unserved(role, status)
	if executor, fault := e.scheduler.Sick(queue); fault != "" {
		w.text = fmt.Sprintf("only sick executors serve role %s; %s: %s", role, executor, fault)
	}
	return w
}

// rowWait is for a row that has not ended.
func (e *Engine) rowWait(w *row) wait {
	switch {
	case w.run.ending():
		return stopWait
	case w.run.awaitsKey() && w.stage == ready:
		return w.run.hold.wait(runs.Pending)
	case w.work.state == awaitingKey:
		return e.withHolder(e.taskWait(&w.work))
	case w.stage == unready && w.parent != nil:
		return waitFor(runs.WaitTurn, runs.Pending, fmt.Sprintf("its turn: parallel is %d", w.def.Parallel))
	case w.stage == unready:
		return waitFor(runs.WaitNeeds, runs.Pending, w.awaitedNeeds())
	case w.stage == expanded:
		return waitFor(runs.WaitItems, runs.Running, e.awaitedItems(w))
	case w.stage == reviewing:
		return e.roundWait(w)
	}
	return e.taskWait(&w.work)
}

func (w *row) awaitedNeeds() string {
	const named = 3
	var ids []string
	for _, i := range w.run.plan.Graph().Needs(w.step) {
		if need := &w.run.steps[i]; need.stage != ended {
			ids = append(ids, need.id)
		}
		if len(ids) == named {
			break
		}
	}
	text := "needs " + strings.Join(ids, ", ")
	if more := w.run.frontier.Waiting(w.step) - len(ids); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// awaitedItems counts the items. While none is running, a count alone would pass
// for progress, so it adds what the first that has not ended waits for.
func (e *Engine) awaitedItems(w *row) string {
	f := w.fan
	text := fmt.Sprintf("its items: %d of %d have ended", f.settled, len(f.rows))
	for t := range w.attempts {
		if t.own() {
			return text
		}
	}
	if f.firstOpen >= f.next { // none that has not ended has had its turn
		return text
	}
	first := &f.rows[f.firstOpen]
	return text + "; " + first.id + ": " + e.rowWait(first).text
}

// roundWait names the wait of each review. Its kind is that of the review which
// most needs a person's attention.
func (e *Engine) roundWait(w *row) wait {
	byUrgency := []runs.WaitKind{runs.WaitProvider, runs.WaitUnserved, runs.WaitPerson}
	round := wait{status: runs.Reviewing}
	var texts []string
	for _, t := range w.tasks() {
		if t.asker != nil || t.state == idle {
			continue
		}
		one := e.taskWait(t)
		if len(texts) == 0 || slices.Index(byUrgency, one.Kind) > slices.Index(byUrgency, round.Kind) {
			round.Wait = one.Wait
		}
		if t.review > 0 {
			one.text = "review " + t.reviewID() + ": " + one.text
		}
		texts = append(texts, one.text)
	}
	round.text = strings.Join(texts, "; ")
	return round
}

func (e *Engine) taskWait(t *task) wait {
	r, status := t.row.run, runs.Waiting
	switch t.state {
	case running:
		return waitFor(runs.WaitAttempt, runs.Running, "executor "+t.executor)
	case backingOff:
		if t.deferral() != nil {
			return t.deferralWait()
		}
		return waitFor(runs.WaitRetry, status, "a retry at "+t.due.Format(time.RFC3339))
	case delegating:
		return e.childWait(t)
	case sleeping:
		return wait{runs.Wait{Kind: runs.WaitSleep, Until: t.due}, status, "the end of its sleep, at " + t.due.Format(time.RFC3339)}
	case awaitingSignal:
		return t.signalWait()
	case awaitingKey:
		return t.row.hold.wait(status)
	case asking:
		if !t.question.withRole {
			return waitFor(runs.WaitPerson, status, string(t.question.kind)+" "+t.question.id())
		}
		consult := e.taskWait(t.consult)
		return wait{consult.Wait, status, fmt.Sprintf("role %s to answer question %s: %s", t.consult.role(), t.question.id(), consult.text)}
	case queued:
		status = runs.Queued
	default:
		if t.attempts == 0 {
			status = runs.Pending
		}
	}
	switch {
	case t.state == onAgenda:
		return waitFor(runs.WaitTurn, status, "its turn to be evaluated: the run has more to work out than fits in one commit")
	case r.status == runs.Paused:
		return waitFor(runs.WaitResume, status, "a resume: the run is paused")
	case t.state != queued && r.admits():
		return waitFor(runs.WaitTurn, status, "its assignment, in one of the next commits")
	case t.state != queued:
		return waitFor(runs.WaitTurn, status, fmt.Sprintf("its turn: limits.parallel is %d", r.parallel()))
	case !e.cfg.Drives(r.Root()):
		dormant := unserved(t.role(), status)
		dormant.text += ": no server is driving this run"
		return dormant
	case e.scheduler.Slots(e.queue(t)) == 0:
		return e.noSlots(e.queue(t), status)
	case e.scheduler.Waits(e.queue(t)):
		return providerWait(e.queue(t), status, e.scheduler.Delay(e.queue(t)))
	case t.mustRunAlone():
		text := fmt.Sprintf("an executor of role %s to itself, since it has lost %d", t.role(), t.losses.Spent)
		return wait{runs.Wait{Kind: runs.WaitSlot, Role: t.role()}, status, text}
	}
	return wait{runs.Wait{Kind: runs.WaitSlot, Role: t.role()}, status, "a free slot for role " + t.role()}
}

func (t *task) signalWait() wait {
	name := t.row.def.Wait
	text := "the signal " + name
	if !t.due.IsZero() {
		text += ", until " + t.due.Format(time.RFC3339)
	}
	return wait{runs.Wait{Kind: runs.WaitSignal, Name: name, Until: t.due}, runs.Waiting, text}
}

func (e *Engine) childWait(t *task) wait {
	child := waitFor(runs.WaitChild, runs.Waiting, "child run "+t.child)
	if t.kind().HasChild() {
		child.status = runs.Running
	}
	if holdup := e.holdup(e.runs[t.child]); holdup.Kind != "" {
		child.Wait, child.text = holdup.Wait, child.text+": "+holdup.text
	}
	return child
}

// holdup says what, if anything, would have to happen outside a child for it to go on.
func (e *Engine) holdup(child *Run) wait {
	if child == nil {
		return wait{}
	}
	var provider, parked wait
	var active int
	for _, r := range e.oldestOfTree(child) {
		switch {
		case r.broken != nil:
			return waitFor(runs.WaitResume, "", r.broken.Error())
		case r.status == runs.Paused:
			return waitFor(runs.WaitResume, "", "run "+r.id+" is paused")
		}
		if r.inbox.Len() > 0 {
			return waitFor(runs.WaitPerson, "", "a person's reply to "+r.inbox.At(1).ID())
		}
		if queue := e.scheduler.Unserved(r.id); queue != "" {
			return e.noSlots(queue, "")
		}
		if queue, delay := e.scheduler.DelayOf(r.id); queue != "" && provider.Kind == "" {
			provider = providerWait(queue, "", delay)
		}
		active += r.active
		switch first := r.parked.Front(); {
		case parked.Kind != "":
		case r.awaitsKey():
			parked = r.hold.wait("")
		case first != nil:
			parked = e.taskWait(first.Value.(*task))
		}
	}
	if provider.Kind == "" && active == 0 {
		return parked
	}
	return provider
}

// oldestOfTree is Tree cut short, so that a view costs the same for a tree of any size.
// If none of these is held up the tree is moving, and the others come into view as they end.
func (e *Engine) oldestOfTree(r *Run) []*Run {
	const most = 256
	tree := []*Run{r}
	for i := 0; i < len(tree); i++ {
		for place := tree[i].awaiting.Front(); place != nil && len(tree) < most; place = place.Next() {
			if child := e.runs[place.Value.(*task).child]; child != nil {
				tree = append(tree, child)
			}
		}
	}
	return tree
}

// causeOf reads why a run was paused. The stored line has only a sentence, which this
// package wrote unless there is an actor, so no client has to match words.
func causeOf(paused *ledger.Event) runs.Cause {
	reason := paused.Data.Reason
	_, command, _ := strings.Cut(reason, "`orchestrator resume ")
	run, _, _ := strings.Cut(command, " ") // the one whose limit it is, which may be an ancestor
	switch {
	case reason == Interrupted:
		return runs.CauseInterrupted
	case paused.Actor != "":
		return runs.CausePerson
	case strings.HasSuffix(reason, runs.CauseTokens.Remedy(run)):
		return runs.CauseTokens
	case strings.HasSuffix(reason, runs.CauseUSD.Remedy(run)): // a coding CLI that used up its share ends its pause the same way
		return runs.CauseUSD
	case strings.HasPrefix(reason, "step "):
		return runs.CauseHandler
	}
	return runs.CausePerson // a child that began under a person's pause has no actor of its own
}
