package sim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/sim/randplan"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

const (
	bulkyName = "bulky"
	// Its last step is there so that the run doesn't end in the same commit as its items.
	bulkyPlan = `{name: bulky, steps: [{id: wide, role: red, for_each: "${{ [1, 2, 3, 4, 5, 6] }}", tolerate: 6}, {id: last, ask: Done, needs: wide}]}`
)

// people models the users of the API. They repeat a request until it is
// answered, and every answer is checked against the journal as it is given.
type people struct {
	*process
	// unanswered counts requests, from when they are thought of.
	unanswered int
}

func (w *world) startPeople() *people {
	p := &people{process: w.newProcess("people")}
	for range 2 + w.rand.IntN(3) {
		if w.theme == keyed {
			p.submit(randplan.Keyed(w.rand), w.upTo(faultTime/4))
			p.submit(randplan.Keyed(w.rand), w.upTo(faultTime/2))
		} else if w.theme != triggered || w.oneIn(4) {
			p.submit(randplan.New(w.rand, w.theme != attended), w.upTo(faultTime/2))
		}
	}
	if w.theme != attended {
		p.every(time.Second, p.sendSignals)
		p.every(time.Second, p.manageBudgets)
	}
	if w.theme == triggered {
		p.every(time.Second, p.managePlans)
	}
	if w.bulky {
		p.submit(bulkyPlan, 0) // early, so that its large group comes while faults still strike
	}
	p.every(time.Second, p.giveOrders)
	return p
}

func (p *people) request(delay time.Duration, serve func(o *orchestrator, done func())) {
	p.unanswered++
	p.after(delay, func() {
		untilAnswered(p.process, askOne,
			func(o *orchestrator, reply func(struct{})) { serve(o, func() { reply(struct{}{}) }) },
			func(struct{}) { p.unanswered-- })
	})
}

// submit sends a plan twice under one key, the second time perhaps long after its run has ended.
func (p *people) submit(source string, first time.Duration) {
	w := p.w
	parsed, err := plan.Parse("plan.yaml", []byte(source))
	if !w.require(err == nil, "%v\n%s", err, source) {
		return
	}
	s := engine.Submission{Parsed: parsed, KeyDigest: w.name("key"), Actor: "ann"}
	err = s.Bind(nil)
	w.require(err == nil, "%v\n%s", err, source)
	w.witness.plans[s.KeyDigest] = parsed
	w.log("%s is for %s", s.KeyDigest, source)
	for _, delay := range []time.Duration{first, first + w.upTo(faultTime)} {
		p.request(delay, func(o *orchestrator, done func()) {
			o.submit(s, func(run string) {
				w.require(w.witness.keys[s.KeyDigest] == run, "%s answers %s with run %s, and the ledger with %q", o.name, s.KeyDigest, run, w.witness.keys[s.KeyDigest])
				done()
			})
		})
	}
}

// notice has one person reply to a new question, or two race to.
func (p *people) notice(q ledger.Event) {
	w, id := p.w, q.Data.Question
	for range pick(w, 1, 1, 2) {
		reply := engine.Reply{Question: id, Actor: w.name("person"), Text: "this"}
		if q.Data.Kind == string(runs.KindApproval) {
			reply.Approve = new(!w.oneIn(4))
		}
		p.request(w.upTo(pick(w, time.Second, lease)), func(o *orchestrator, done func()) {
			o.withRun(q.Run, func(r *engine.Run) error { return o.core.Engine.Reply(w.now(), r, reply) }, func(err error) {
				if err == nil {
					w.require(w.witness.answered[id] == reply.Actor, "%s acknowledges a reply to %s that is not in the ledger", o.name, id)
				} else {
					w.note(ReplyRefused, id)
					_, open := w.witness.runs[q.Run].Questions[id]
					expired := !q.Data.Due.IsZero() && w.now().After(q.Data.Due)
					w.require(errors.Is(err, engine.ErrConflict) && (!open || expired), "%s refuses a reply to %s: %v", o.name, id, err)
				}
				done()
			})
		})
	}
}

// giveOrders gives orders at random while the faults last, and from then on only resumes.
func (p *people) giveOrders() {
	w := p.w
	for _, run := range w.witness.order {
		switch {
		case run.Paused && !run.Sealed && (w.healed || w.oneIn(3)):
			p.setPaused(run, false)
		case w.healed || run.Sealed && !w.oneIn(4):
		case run.Holds[""].Waiting() && w.oneIn(8):
			p.setPaused(run, true)
		case run.Holds[""].Holding() && w.oneIn(20):
			p.cancel(run, "")
		case w.oneIn(20):
			p.setPaused(run, !w.oneIn(4))
		case w.oneIn(80):
			p.cancel(run, "")
		case w.oneIn(50) && len(run.Rows) > 0:
			p.cancel(run, pick(w, slices.Sorted(maps.Keys(run.Rows))...))
		}
	}
	if !w.healed && w.oneIn(40) {
		p.request(0, func(o *orchestrator, done func()) {
			o.order("none", core.Pause{}, func(error) {
				w.note(ConfirmedUnknown, o.name)
				done()
			})
		})
	}
}

func (p *people) setPaused(run *witnessed, paused bool) {
	w := p.w
	p.request(0, func(o *orchestrator, done func()) {
		was, toggles := run.Paused, run.toggles
		var raise runs.Limits
		if (run.short || w.witness.forest.Reached(run.id).Run == run.id) && !paused {
			used, limits := w.witness.forest.Usage(run.id).Amount(), run.Limits()
			if limits.Tokens > 0 {
				raise.Tokens = 2 * max(limits.Tokens, used.Tokens)
			}
			if limits.USD > 0 {
				raise.USD = 2 * max(limits.USD, used.USD)
			}
		}
		var order core.Order = core.Resume{Raise: raise, Actor: "ann"}
		if paused {
			order = core.Pause{Actor: "ann"}
		}
		o.order(run.id, order, func(err error) {
			// It is enough that the run was as ordered at some time during the request.
			obeyed := err == nil && (was == paused || run.toggles > toggles)
			atLimit := !paused && (w.witness.forest.Reached(run.id).Run != "" || run.awaitsCall || run.toggles > toggles)
			w.require(obeyed || errors.Is(err, engine.ErrConflict) && (run.Sealed || atLimit),
				"%s answers %v to an order that run %s be paused=%t, which the ledger contradicts", o.name, err, run.id, paused)
			done()
		})
	})
}

func (p *people) cancel(run *witnessed, step string) {
	w := p.w
	p.request(0, func(o *orchestrator, done func()) {
		o.order(run.id, core.Cancel{Step: step, Actor: "ann"}, func(err error) {
			ended, cancelled := run.Sealed, run.cancelled
			if row := run.Rows[step]; row != nil {
				ended, cancelled = row.Ending != "", row.Ending == ledger.StepCancelled
			}
			w.require(ended && (err == nil) == cancelled && !errors.Is(err, engine.ErrUnknown),
				"%s answers %v to a cancel of %s %s, which the ledger contradicts", o.name, err, run.id, step)
			done()
		})
	})
}
