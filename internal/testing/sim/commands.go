package sim

import (
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger/store"
)

// submit looks for the key in memory first: a run leaves that only once its key is stored.
func (o *orchestrator) submit(s engine.Submission, reply func(run string)) {
	w := o.w
	if r := o.engine.RunByKey(s.KeyDigest); r != nil {
		w.note(KeyFoundLive, s.KeyDigest)
		o.answer(func() { reply(r.ID()) })
		return
	}
	if o.submitting[s.KeyDigest] {
		return // the service would wait its turn; here the resend does
	}
	o.submitting[s.KeyDigest] = true
	o.spawn(func() {
		summary, err := o.store.SummaryByKey(ctx, s.KeyDigest)
		delete(o.submitting, s.KeyDigest)
		switch {
		case err != nil:
		case summary != nil:
			w.note(KeyFoundArchived, s.KeyDigest)
			reply(summary.Run)
		default:
			s.ID = w.name("r")
			_, err := o.engine.Submit(w.now(), s)
			w.require(err == nil, "%s refuses a plan: %v", o.name, err)
			o.answer(func() { reply(s.ID) })
		}
	})
}

// command gives a person's input to a run, which it reads back from HISTORY if need be.
func (o *orchestrator) command(id string, input func(*engine.Run) error, reply func(error)) {
	conclude := func(err error) {
		// An input that changed nothing would otherwise be answered from memory
		// alone, and a deposed owner's is out of date.
		o.prove = true
		o.answer(func() { reply(err) })
	}
	if r := o.engine.Run(id); r != nil {
		conclude(input(r))
		return
	}
	o.spawn(func() {
		summary, err := o.store.Summary(ctx, id)
		if err == nil && summary == nil {
			conclude(engine.ErrUnknown)
		} else if r := o.readBack(summary); r != nil {
			conclude(input(r))
		}
	})
}

// readBack returns nil if the storage did not answer.
func (o *orchestrator) readBack(summary *store.Summary) *engine.Run {
	if summary == nil {
		return nil
	}
	var lines [][]byte
	if !o.persist(func() (err error) { lines, err = o.store.Lines(ctx, summary.Run, 0); return err }) {
		return nil
	}
	r, err := engine.Replay(summary.Run, lines, o.w.blobs)
	if !o.w.require(err == nil && r.Outline().Status.Ended(), "%s reads archived run %s back unfinished: %v", o.name, summary.Run, err) {
		return nil
	}
	return r
}
