package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// waitSteps returns those that a plan's signals serve.
func waitSteps(p *plan.Plan) (steps []*plan.Step) {
	for _, s := range p.Steps {
		if s.Kind == plan.KindWait {
			steps = append(steps, s)
		}
		if s.Kind == plan.KindPlan {
			steps = append(steps, waitSteps(s.Plan)...)
		}
	}
	return steps
}

// listeners returns the rows of a run that are waiting for a signal, in a fixed order.
func (run *witnessed) listeners() (rows []*audit.Row) {
	if run.Sealed || len(run.waitSteps) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(run.Rows)) {
		if w := run.Rows[id]; w.Def.Wait != "" && w.Wait != nil && w.Ending == "" {
			rows = append(rows, w)
		}
	}
	return rows
}

func mayTake(row *audit.Row, s *audit.Signal) bool {
	return s.Data.Name == row.Def.Wait && row.Def.Output.Check(s.Data.Output.JSON) == nil
}

// addressees returns the runs whose signals serve a run's steps: itself, and those that its plan is written out in.
func (v *witness) addressees(run *witnessed) []*witnessed {
	if parent := v.parent(run); parent != nil && run.inline {
		return append(v.addressees(parent), run)
	}
	return []*witnessed{run}
}

// sendSignals sends some that a step is waiting for and, while the faults last, some that are early or late.
func (p *people) sendSignals() {
	w := p.w
	for _, run := range w.witness.order {
		for _, row := range run.listeners() {
			if w.healed || w.oneIn(5) {
				p.signal(pick(w, w.witness.addressees(run)...), row.Def, row)
			}
		}
		if !w.healed && len(run.waitSteps) > 0 && w.oneIn(pick(w, 4, 12)) && (!run.Sealed || w.oneIn(8)) {
			p.signal(run, pick(w, run.waitSteps...), nil)
		}
	}
}

// newValue returns one that fits a step's schema, and that no other signal has.
func (w *world) newValue(step *plan.Step) json.RawMessage {
	number := w.name("")
	if step.Output != nil && step.Output.Check([]byte(number)) != nil {
		return []byte(strconv.Quote(number))
	}
	return []byte(number)
}

// signal sends one that fits a step, which is waiting for it if row is not nil.
func (p *people) signal(to *witnessed, step *plan.Step, row *audit.Row) {
	w := p.w
	if w.oneIn(4) { // with no key, each copy of the request is a signal of its own
		p.request(0, func(o *orchestrator, done func()) {
			o.signal(to, step.Wait, runs.Signal{Value: w.newValue(step)}, row, done)
		})
		return
	}
	first := runs.Signal{Key: w.name("once"), Value: w.newValue(step)}
	send := func(delay time.Duration, s runs.Signal) {
		p.request(delay, func(o *orchestrator, done func()) { o.signal(to, step.Wait, s, row, done) })
	}
	send(0, first)
	if !w.healed && w.oneIn(2) {
		send(w.upTo(2*lease), pick(w, first, first, runs.Signal{Key: first.Key, Value: w.newValue(step)}))
	}
}

// signal requires that one which is acknowledged is in the ledger once, and that a refusal has a cause.
func (o *orchestrator) signal(to *witnessed, name string, s runs.Signal, row *audit.Row, done func()) {
	w := o.w
	received := func() (same, other int) {
		for _, had := range to.Signals {
			if had.Data.Name == name && string(had.Data.Output.JSON) == string(s.Value) {
				same++
			} else if had.Data.Name == name && had.Data.Key == ledger.Digest([]byte(s.Key)) {
				other++
			}
		}
		return same, other
	}
	earlier, _ := received()
	if earlier > 0 {
		w.note(SignalRepeated, s.Key)
	}
	o.order(to.id, core.Signal{Signal: engine.Signal{Name: name, Actor: "ann", Signal: s}}, func(err error) {
		switch same, other := received(); {
		case err == nil:
			w.require(same == 1 && other == 0, "%s acknowledges signal %s to run %s, whose ledger has it %d times, and its key with %d other values",
				o.name, s.Value, to.id, same, other)
		case other > 0:
			w.note(SignalKeyMisused, s.Key)
			w.require(errors.Is(err, engine.ErrConflict), "%s answers %v to a signal whose key was used for another", o.name, err)
		default:
			refusal := errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrInvalid)
			w.require(refusal && same == 0 && (row == nil || row.Ending != ""), "%s refuses signal %s to run %s: %v", o.name, s.Value, to.id, err)
		}
		done()
	})
}

// readSignals follows an event once the audit has taken all of its commit.
func (v *witness) readSignals(e *committed) {
	w, row := v.w, e.run.Rows[e.Step]
	switch {
	case e.Type == ledger.SignalTaken:
		s := e.run.Signals[e.Data.Signal-1]
		taker := v.runs[s.Run]
		step := taker.Rows[s.Step]
		w.require(slices.Contains(v.addressees(taker), e.run), "a signal to run %s is taken by run %s, which is not written out in it", e.Run, s.Run)
		w.require(mayTake(step, s), "%s of run %s takes a signal that doesn't fit it", s.Step, s.Run)
		w.require(!v.overtaken[step], "%s of run %s has seen a signal go to a step that had waited less long", s.Step, s.Run)
		for _, run := range v.order {
			for _, other := range run.listeners() {
				if other.Wait.Began.Before(step.Wait.Began) && mayTake(other, s) && slices.Contains(v.addressees(run), e.run) {
					v.overtaken[other] = true
				}
			}
		}
		if s.Time.Before(step.Wait.Began) {
			w.note(SignalEarly, s.Step)
		}
		if s.Time.Before(v.writers[v.owner].tookOver) {
			w.note(SignalAfterTakeover, s.Step)
		}
		if taker != e.run {
			w.note(SignalToChild, s.Step)
		}
	case row == nil || row.Wait == nil:
	case e.Type == ledger.StepFailed:
		w.note(WaitTimedOut, e.Step)
	case e.Type == ledger.StepSucceeded && row.Def.Wait == "" && row.Wait.Began.Before(v.writers[v.owner].tookOver):
		w.note(SleptThroughTakeover, e.Step)
	}
}

// checkKept requires, when the owner has nothing more to decide, that no step waits while a signal that it could take is kept.
func (v *witness) checkKept() {
	for _, run := range v.order {
		for _, row := range run.listeners() {
			for _, to := range v.addressees(run) {
				for _, s := range to.Signals {
					v.w.require(s.Step != "" || !mayTake(row, s), "run %s keeps signal %d, while %s of run %s waits for it", to.id, s.Data.Signal, row.Def.ID, run.id)
				}
			}
		}
	}
}
