package sim

import (
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
)

func (o *orchestrator) submit(s engine.Submission, reply func(run string)) {
	w, key := o.w, s.KeyDigest
	resubmitted := func(use core.KeyUse, where Kind) {
		w.note(where, key)
		err := use.Check(s)
		w.require(err == nil, "%s refuses a plan that is sent again: %v", o.name, err)
		o.answer(err, func() { reply(use.Run) })
	}
	if use := o.core.KeyUse(key); use.Run != "" {
		resubmitted(use, KeyFoundLive)
		return
	}
	if o.submitting[key] {
		return // the service would wait its turn; here the resend does
	}
	o.submitting[key] = true
	o.spawn(func() {
		summary, err := o.store.SummaryByKey(ctx, key)
		delete(o.submitting, key)
		switch use := core.ArchivedKeyUse(summary); {
		case err != nil:
		case use.Run != "":
			resubmitted(use, KeyFoundArchived)
		default:
			s.ID = w.name("r")
			_, err := o.core.Engine.Submit(w.now(), s)
			w.require(err == nil, "%s refuses a plan: %v", o.name, err)
			o.answer(err, func() { reply(s.ID) })
		}
	})
}

func (o *orchestrator) order(id string, order core.Order, reply func(error)) {
	o.withRun(id, func(r *engine.Run) error { return o.core.Order(o.w.now(), r, order) }, reply)
}

// withRun gives a person's input to a run, which it reads back from HISTORY if need be.
func (o *orchestrator) withRun(id string, input func(*engine.Run) error, reply func(error)) {
	answer := func(err error) { o.answer(err, func() { reply(err) }) }
	if r := o.core.Run(id); r != nil {
		answer(input(r))
		return
	}
	o.spawn(func() {
		summary, err := o.store.Summary(ctx, id)
		if err != nil {
			return
		}
		if summary == nil {
			answer(engine.ErrUnknown)
			return
		}
		var lines [][]byte
		if !o.keepTrying(func() (err error) { lines, err = o.store.Lines(ctx, id, 0); return err }) {
			return
		}
		r, err := core.ReplayArchived(id, lines, o.w.blobs)
		if o.w.require(err == nil, "%s can't read archived run %s back: %v", o.name, id, err) {
			o.core.Remember(r)
			answer(input(r))
		}
	})
}
