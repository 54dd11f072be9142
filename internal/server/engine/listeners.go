package engine

import (
	"cmp"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// listening is a task's wait for a signal.
type listening struct {
	arrival
	schema string // its digest
	task   *task
	// to are the runs whose signals it may take, once it is among the engine's listeners.
	to []*Run
}

// listener is a task that waits for the signals that are sent to one run: its own, or one above.
type listener struct {
	to, name string
	*listening
}

func listensBefore(a, b listener) bool {
	return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.name, b.name), cmp.Compare(a.schema, b.schema), a.compare(b.arrival)) < 0
}

func (t *task) listen(e *ledger.Event) {
	t.park(awaitingSignal, e)
	t.row.listening = &listening{arrival: t.row.run.arrive(e, t.row), schema: e.Data.Digest, task: t}
}

// trackListener brings the listeners up to date with a task.
func (e *Engine) trackListener(now time.Time, t *task) {
	l, name := t.row.listening, t.row.def.Wait
	if l == nil {
		return
	}
	if listed := l.to != nil; t.state != awaitingSignal {
		for _, r := range l.to {
			e.listeners.Delete(listener{r.id, name, l})
		}
		l.to = nil
	} else if !listed {
		for r := t.row.run; r != nil; r = r.inlineParent() {
			l.to = append(l.to, r)
			e.listeners.Set(listener{r.id, name, l})
			if r.signals != nil && len(r.signals.kept[name]) > 0 {
				e.afterDecision(func() { e.deliver(now, r, name) })
			}
		}
	}
}

// inlineParent is nil unless the run's plan is written out in its parent's.
func (r *Run) inlineParent() *Run {
	if t := r.parentTask; t == nil || t.kind() != plan.KindPlan {
		return nil
	}
	return r.parent()
}

// deliver gives the oldest signal that some step can take to the step that has waited longest. Each new
// signal and each new listener leads to one call, so no other such pair is left.
func (e *Engine) deliver(now time.Time, to *Run, name string) {
	if to.broken != nil {
		return
	}
	first := map[string]*listening{} // by schema
	for _, s := range to.signals.kept[name] {
		var taker *listening
		for _, schema := range s.Fits {
			l, known := first[schema]
			if !known {
				l = e.firstListener(to, name, schema)
				first[schema] = l
			}
			if l != nil && (taker == nil || l.compare(taker.arrival) < 0) {
				taker = l
			}
		}
		if taker != nil {
			e.give(calendar.Later(now, s.at), to, s.Signal, taker.task)
			return
		}
	}
}

func (e *Engine) firstListener(to *Run, name, schema string) (found *listening) {
	e.listeners.Ascend(listener{to.id, name, &listening{schema: schema}}, func(l listener) bool {
		if l.to != to.id || l.name != name || l.schema != schema {
			return false
		}
		if w := l.task.row; w.run.broken == nil && !w.beingStopped() {
			found = l.listening
		}
		return found == nil
	})
	return found
}

// give puts the signal's taking and the step's output in one batch, so neither is committed without the other.
func (e *Engine) give(now time.Time, to *Run, s event.Signal, t *task) {
	w := t.row
	if w.run == to {
		e.act(to, now, func(d *decision) {
			d.emit(event.SignalTaken(s, "", w.id))
			d.acceptOutput(w, t.noReport(), s.Value)
		})
	} else if e.act(w.run, now, func(d *decision) { d.acceptOutput(w, t.noReport(), s.Value) }) {
		e.act(to, now, func(d *decision) { d.emit(event.SignalTaken(s, w.run.id, w.id)) })
	}
}
