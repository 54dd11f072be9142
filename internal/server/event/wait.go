package event

import (
	"time"

	"example.com/rostrum/ledger"
)

// StepSleeping has the time at which the step ends.
func StepSleeping(step string, due time.Time) Event {
	return Task{Step: step}.event(ledger.StepSleeping, ledger.Data{Due: due})
}

// SignalAwaited has the digest of the schema that the value must fit, and a due time if the step has a timeout.
func SignalAwaited(step, name, schema string, due time.Time) Event {
	return Task{Step: step}.event(ledger.SignalAwaited, ledger.Data{Name: name, Digest: schema, Due: due})
}

// Signal is one that a run has been sent.
type Signal struct {
	Name   string
	Number int
	// Key is the digest of its key, if it has one, and Fits are those of the schemas that its value fits.
	Key   string
	Fits  []string
	Value *ledger.Value
}

// SignalReceived keeps a signal until a step takes it.
func SignalReceived(actor string, s Signal) Event {
	return by(actor, ledger.SignalReceived, ledger.Data{Name: s.Name, Signal: s.Number, Key: s.Key, Fits: s.Fits, Digest: s.Value.Digest(), Output: s.Value})
}

// SignalTaken names the step that a signal went to, with that step's run if it is one below.
func SignalTaken(s Signal, child, step string) Event {
	return by("", ledger.SignalTaken, ledger.Data{Name: s.Name, Signal: s.Number, Child: child, Note: step})
}

// KeyAwaited puts a step in line for a concurrency key, or with no step the run.
func KeyAwaited(step, name string, limit int) Event {
	return Task{Step: step}.event(ledger.KeyAwaited, ledger.Data{Name: name, Limit: limit})
}

// KeyTaken gives it the key, until its end.
func KeyTaken(step, name string) Event {
	return Task{Step: step}.event(ledger.KeyTaken, ledger.Data{Name: name})
}
