package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/sim/randplan"
	"example.com/rostrum/plan"
)

var planNames = []string{"one", "two"}

// managePlans applies, disables, enables and removes stored plans while the faults last, and delivers
// webhooks to them. Then it lets their schedules run on for a while, and stops them.
func (p *people) managePlans() {
	w, name := p.w, pick(p.w, "one", "one", "two")
	stored := w.witness.stored[name]
	switch {
	case w.healed && w.Elapsed < faultTime+lease:
	case w.healed:
		for _, name := range planNames {
			if w.witness.stored[name].takesTriggers() {
				p.enable(name, false)
			}
		}
	case stored == nil && w.oneIn(4), w.oneIn(12):
		p.apply(name)
	case stored == nil:
	case w.oneIn(12) || !stored.enabled && w.oneIn(2):
		p.enable(name, !stored.enabled)
	case w.oneIn(30):
		p.changePlan(name, func(o *orchestrator) error { return o.core.RemovePlan(w.now(), name, "ann") }, func(s *storedPlan) bool { return s == nil })
	case w.oneIn(8):
		p.deliver(name)
	}
}

// apply stores a plan whose runs say in their input what started them.
func (p *people) apply(name string) {
	w := p.w
	var schedules []string
	for _, timing := range slices.Sorted(maps.Keys(timings)) {
		if w.oneIn(2) {
			schedules = append(schedules, fmt.Sprintf("{%s, inputs: {from: %[1]q}, overlap: %s, catch_up: %s}",
				timing, pick(w, "skip", "skip", "allow"), pick(w, "last", "last", "none")))
		}
	}
	on := `webhook: {verify: github, secret_env: SECRET, inputs: {from: "${{ event.body }}"}}`
	if len(schedules) > 0 {
		on += ", schedule: [" + strings.Join(schedules, ", ") + "]"
	}
	source := []byte(randplan.Small(w.rand, "name: "+name, "inputs: {from: {type: string}}", "on: {"+on+"}"))
	w.log("to be applied: %s", source)
	parsed, err := plan.Parse("plan.yaml", source)
	var prepared *system.Prepared
	if err == nil {
		prepared, err = system.Prepare(w.now(), parsed, source)
	}
	if w.require(err == nil, "%v\n%s", err, source) {
		digest := digestOf(parsed)
		p.changePlan(name, func(o *orchestrator) error { return o.core.ApplyPlan(w.now(), prepared, "ann") },
			func(s *storedPlan) bool { return s != nil && s.digest == digest })
	}
}

func (p *people) enable(name string, enabled bool) {
	p.changePlan(name, func(o *orchestrator) error { return o.core.EnablePlan(p.w.now(), name, enabled, "ann") },
		func(s *storedPlan) bool { return s != nil && s.enabled == enabled })
}

// changePlan requires that the plan was as the answer says at some time during the request.
func (p *people) changePlan(name string, change func(*orchestrator) error, changed func(*storedPlan) bool) {
	w := p.w
	p.request(0, func(o *orchestrator, done func()) {
		states, err := w.witness.statesFromNow(name), change(o)
		o.answer(err, func() {
			w.require(err == nil && slices.ContainsFunc(states(), changed) || errors.Is(err, engine.ErrUnknown) && slices.Contains(states(), nil),
				"%s answers %v to a change of plan %s, which the ledger contradicts", o.name, err, name)
			done()
		})
	})
}
