package sim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
)

// deliver sends a webhook twice, the second time perhaps long after its run has ended, and with only its id or its body the same.
func (p *people) deliver(name string) {
	w := p.w
	id, body := w.name("delivery"), w.name("body")
	send := func(delay time.Duration, id, body string) {
		p.request(delay, func(o *orchestrator, done func()) { o.takeDelivery(name, id, body, done) })
	}
	send(0, id, body)
	again := pick(w, [2]string{id, body}, [2]string{id, w.name("body")}, [2]string{w.name("delivery"), body})
	send(w.upTo(pick(w, 10*time.Millisecond, lease, faultTime)), again[0], again[1])
}

// takeDelivery requires that the answer names the one run that the ledger has for it, or that the plan took none.
func (o *orchestrator) takeDelivery(name, id, body string, done func()) {
	w, v := o.w, o.w.witness
	states := v.statesFromNow(name)
	answer := func(run string, err error) {
		o.answer(err, func() {
			if err == nil {
				has := v.deliveries[[2]string{name, id}] == run || v.deliveries[[2]string{name, body}] == run
				w.require(has, "%s answers %s with run %s, which the ledger doesn't have for it", o.name, id, run)
			} else {
				w.note(DeliveryRefused, id)
				closed := slices.ContainsFunc(states(), func(s *storedPlan) bool { return !s.takesTriggers() })
				w.require(closed && errors.Is(err, engine.ErrUnknown), "%s refuses %s: %v", o.name, id, err)
			}
			done()
		})
	}
	stored := o.core.System.Plan(name)
	if stored == nil || !stored.Enabled {
		answer("", engine.ErrUnknown)
		return
	}
	d := core.Delivery{Revision: stored.Revision, ID: id, Body: ledger.Digest([]byte(body)), Read: func() (plan.Event, bool, error) {
		return plan.Event{Body: []byte(strconv.Quote(body))}, false, nil
	}}
	repeated := func(earlier *store.Summary, archived bool) {
		w.note(map[bool]Kind{false: DeliveryRepeated, true: DeliveryFoundArchived}[archived], id)
		answer(earlier.Run, nil)
	}
	o.unlessRepeated(d.Keys(), repeated, func() {
		s, declined, err := d.Submission(w.blobs)
		if w.require(declined == nil && err == nil, "%s can make no run of %s: %v %v", o.name, id, declined, err) {
			s.ID = w.name("r")
			_, err = o.core.Start(w.now(), s.Trigger, func(now time.Time) (*engine.Run, error) { return o.core.Engine.Submit(now, s) })
			answer(s.ID, err)
		}
	})
}
