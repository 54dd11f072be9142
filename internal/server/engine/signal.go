package engine

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// What a run may keep of signals that no step has taken yet. A blob counts for nothing, since it is not in memory.
const (
	maxKeptSignals = 10_000
	maxKeptBytes   = 64 << 20
)

// signals is what a run has been sent. They serve the wait steps of its plan and of its inline children.
type signals struct {
	received     int
	kept         map[string][]keptSignal // by name, oldest first
	count, bytes int                     // of those
	keyed        map[signalKey]string    // the digest of the value that came with each key

	awaited map[string][]*awaitedType // by name. It follows from the plan, and is nil until it is needed
}

type keptSignal struct {
	event.Signal
	at time.Time
}

type signalKey struct{ name, key string }

// awaitedType is a schema with which some steps wait for a name.
type awaitedType struct {
	schema *plan.Schema
	digest string
	steps  []int // that wait with it, or have a child that does; less some that have ended
}

func schemaDigest(s *plan.Schema) string { return ledger.Digest(s.JSON())[:16] }

func (r *Run) ensureSignals() *signals {
	if r.signals == nil {
		r.signals = &signals{kept: map[string][]keptSignal{}, keyed: map[signalKey]string{}}
	}
	return r.signals
}

func (r *Run) awaitedTypes() map[string][]*awaitedType {
	s := r.ensureSignals()
	if s.awaited != nil {
		return s.awaited
	}
	s.awaited = map[string][]*awaitedType{}
	types, digests := map[signalKey]*awaitedType{}, map[*plan.Schema]string{}
	var add func(def *plan.Step, step int)
	add = func(def *plan.Step, step int) {
		for i := 0; def.Kind == plan.KindPlan && i < len(def.Plan.Steps); i++ {
			add(def.Plan.Steps[i], step)
		}
		if def.Kind != plan.KindWait {
			return
		}
		if digests[def.Output] == "" {
			digests[def.Output] = schemaDigest(def.Output)
		}
		id := signalKey{def.Wait, digests[def.Output]}
		if types[id] == nil {
			types[id] = &awaitedType{schema: def.Output, digest: id.key}
			s.awaited[def.Wait] = append(s.awaited[def.Wait], types[id])
		}
		types[id].steps = append(types[id].steps, step)
	}
	for i, def := range r.plan.Steps {
		add(def, i)
	}
	return s.awaited
}

// awaits reports whether a step that waits with the type has yet to end.
func (r *Run) awaits(a *awaitedType) bool {
	for len(a.steps) > 0 && r.steps[a.steps[0]].stage == ended {
		a.steps = a.steps[1:]
	}
	return len(a.steps) > 0
}

// SignalSchemas returns the schemas with which steps wait for a name, first those of steps that have not ended.
func (r *Run) SignalSchemas(name string) (schemas []*plan.Schema, err error) {
	err = r.guard(func() error {
		all := r.awaitedTypes()
		if all[name] == nil {
			return r.noSuchSignal(name, slices.Sorted(maps.Keys(all)))
		}
		var over []*plan.Schema
		for _, a := range all[name] {
			if r.awaits(a) {
				schemas = append(schemas, a.schema)
			} else {
				over = append(over, a.schema)
			}
		}
		schemas = append(schemas, over...)
		return nil
	})
	return schemas, err
}

func (r *Run) noSuchSignal(name string, known []string) error {
	advice := "its plan has no wait step"
	if len(known) > 0 {
		advice = "its steps wait for " + clip(strings.Join(known, ", "))
	}
	if slices.ContainsFunc(r.plan.Steps, func(s *plan.Step) bool { return s.Kind == plan.KindGenerated }) {
		advice += "; a generated child takes signals by its own id"
	}
	return Refuse(ErrInvalid, "no step of run %s can wait for the signal %.200q: %s", r.id, name, advice)
}

// Signal is one on its way to a run.
type Signal struct {
	Name, Actor string
	runs.Signal

	read   bool // Value is the value, unless there is a misfit
	value  *ledger.Value
	fits   []string
	misfit error
	// readings are the digests of all that it may stand for. How a text is read depends on which steps have yet to end.
	readings []string
}

// Read checks the value against the run's SignalSchemas, which needs no lock. Otherwise Engine.Signal does that.
// Text is read by the first schema that it fits.
func (s *Signal) Read(schemas []*plan.Schema) {
	if s.read {
		return
	}
	s.read = true
	if s.Value != nil && s.Text != nil {
		s.misfit = errors.New("it has both a value and a text")
		return
	}
	given := Reply{Value: s.Value}
	if s.Text != nil {
		given.Text = *s.Text
	} else if s.Value == nil {
		given.Value = json.RawMessage("null")
	}
	for _, schema := range schemas {
		if s.Text != nil && s.Key != "" && len(s.fits) > 0 {
			if other, err := readTyped(schema, *s.Text); err == nil {
				s.readings = append(s.readings, ledger.NewValue(other).Digest())
			}
		}
		one := given
		if one.Read(schema); one.misfit == nil {
			given, s.fits = Reply{Value: one.Value}, append(s.fits, schemaDigest(schema))
		} else if s.misfit == nil {
			s.misfit = one.misfit
		}
	}
	if len(s.fits) > 0 {
		s.Value, s.value, s.misfit = given.Value, ledger.NewValue(given.Value), nil
		s.readings = append(s.readings, s.value.Digest())
	}
}

// Stored returns what Read made of the value, or nil if it doesn't fit.
func (s *Signal) Stored() *ledger.Value { return s.value }

// Signal gives a run a value for the step that waits for it, now or later.
func (e *Engine) Signal(now time.Time, r *Run, s Signal) error {
	schemas, err := r.SignalSchemas(s.Name)
	if err != nil {
		return err
	}
	if s.Read(schemas); s.misfit != nil {
		return Refuse(ErrInvalid, "the value doesn't fit the signal %s, which was not sent: %v", s.Name, s.misfit)
	}
	sent, kept := event.Signal{Name: s.Name, Fits: s.fits}, r.signals
	if s.Key != "" {
		sent.Key = ledger.Digest([]byte(s.Key))
	}
	if before, repeated := kept.keyed[signalKey{s.Name, sent.Key}]; repeated && slices.Contains(s.readings, before) {
		return nil
	} else if repeated {
		return Refuse(ErrConflict, "the signal %s was sent with this key before, and another value: use a new key", s.Name)
	}
	return e.command(now, r, func(d *decision) error {
		open := slices.DeleteFunc(slices.Clone(kept.awaited[s.Name]), func(a *awaitedType) bool { return !r.awaits(a) })
		switch {
		case len(open) == 0:
			return Refuse(ErrConflict, "every step that waits for the signal %s has ended", s.Name)
		case !slices.ContainsFunc(open, func(a *awaitedType) bool { return slices.Contains(s.fits, a.digest) }):
			return Refuse(ErrInvalid, "the value fits only steps that have ended, so the signal %s was not sent", s.Name)
		case kept.count >= maxKeptSignals || kept.bytes+len(s.value.JSON) > maxKeptBytes:
			return Refuse(ErrConflict, "run %s keeps %d signals that no step has taken, and the limit is 10,000 or 64 MiB", r.id, kept.count)
		}
		sent.Number, sent.Value = kept.received+1, d.hold(s.value, s.Value)
		d.emit(event.SignalReceived(s.Actor, sent))
		e.afterDecision(func() { e.deliver(now, r, s.Name) })
		return nil
	})
}

func (r *Run) keepSignal(e *ledger.Event) {
	s, d := r.ensureSignals(), &e.Data
	s.received, s.count, s.bytes = d.Signal, s.count+1, s.bytes+len(d.Output.JSON)
	s.kept[d.Name] = append(s.kept[d.Name], keptSignal{event.Signal{Name: d.Name, Number: d.Signal, Fits: d.Fits, Value: d.Output}, e.Time})
	if d.Key != "" {
		s.keyed[signalKey{d.Name, d.Key}] = d.Digest
	}
}

func (r *Run) dropSignal(e *ledger.Event) {
	s := r.signals
	kept := s.kept[e.Data.Name]
	i := slices.IndexFunc(kept, func(k keptSignal) bool { return k.Number == e.Data.Signal })
	s.count, s.bytes = s.count-1, s.bytes-len(kept[i].Value.JSON)
	// It is nearly always the oldest, so close the gap from that side.
	copy(kept[1:], kept[:i])
	kept[0], s.kept[e.Data.Name] = keptSignal{}, kept[1:]
}

func (d *decision) awaitSignal(t *task) {
	def := t.row.def
	d.spend(cost.Scan(len(def.Output.JSON())))
	d.emit(event.SignalAwaited(t.row.id, def.Wait, schemaDigest(def.Output), d.after(time.Duration(def.Timeout))))
}
