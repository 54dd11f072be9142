package audit

import (
	"errors"
	"fmt"
	"time"

	"example.com/rostrum/ledger"
)

// Hold is a run's or a step's place at a concurrency key.
type Hold struct {
	// Step is empty for the run's own.
	Run, Step, Name string
	Limit           int
	// Taken and Ended are zero until then.
	Awaited, Taken, Ended time.Time
}

// Waiting reports whether it is in line for the key. A nil Hold is not.
func (h *Hold) Waiting() bool { return h != nil && h.Taken.IsZero() && h.Ended.IsZero() }

// Holding reports whether it has the key. A nil Hold has not.
func (h *Hold) Holding() bool { return h != nil && !h.Taken.IsZero() && h.Ended.IsZero() }

func (h *Hold) String() string { return fmt.Sprintf("run %s %s", h.Run, h.Step) }

func (h *Hold) end(e ledger.Event) {
	if h != nil {
		h.Ended = e.Time
	}
}

// readKey reads key.awaited or key.taken.
func (a *Run) readKey(e ledger.Event) error {
	h, rule := a.Holds[e.Step], a.Plan.Concurrency
	if e.Type == ledger.KeyTaken {
		if !h.Waiting() || h.Name != e.Data.Name {
			return errors.New("it doesn't wait for that key")
		}
		h.Taken = e.Time
		return nil
	}
	if w := a.Rows[e.Step]; w != nil {
		if rule = w.Def.Concurrency; w.Def.ForEach != nil && e.Step == w.Def.ID {
			return errors.New("a step takes the key, and not its items")
		}
	}
	a.Holds[e.Step] = &Hold{Run: e.Run, Step: e.Step, Name: e.Data.Name, Limit: e.Data.Limit, Awaited: e.Time}
	return unless(h == nil && rule != nil && rule.Limit == e.Data.Limit, "not the one wait for the plan's key")
}

// checkKeyed requires that no work begins while its step or its run is in line for a key. It notes
// work that begins with no place at a key that its plan names.
func (a *Run) checkKeyed(w *Row, e ledger.Event) error {
	switch e.Type {
	case ledger.StepAssigned, ledger.ChildStarted, ledger.StepSleeping, ledger.SignalAwaited, ledger.QuestionAsked:
	default:
		return unless(!a.Holds[""].Waiting() || e.Type == ledger.StepCancelled, "its run is in line for a key")
	}
	if e.Data.Reason == "restored" {
		return nil
	}
	if a.Plan.Concurrency != nil && a.Holds[""] == nil {
		a.reentered[""] = true
	}
	if w.Def.Concurrency != nil && a.Holds[e.Step] == nil {
		a.reentered[e.Step] = true
	}
	return unless(!a.Holds[""].Waiting() && !a.Holds[e.Step].Waiting(), "it begins while in line for a key")
}

// Above returns the holds that a step, or with none its run, is under, the nearest first.
func (f Forest) Above(id, step string) (holds []*Hold) {
	for a := range f.upFrom(id) {
		if step != "" && a.Holds[""] != nil {
			holds = append(holds, a.Holds[""])
		}
		if a.Parent != nil {
			if step = a.Parent.Step; f[a.Parent.Run].Holds[step] != nil {
				holds = append(holds, f[a.Parent.Run].Holds[step])
			}
		}
	}
	return holds
}

// checkKeys requires that a key which the run holds has no more holders than any of them allows, and that
// a key is entered freely if and only if a holder is above.
func (f Forest) checkKeys(id string) error {
	for step := range f[id].reentered {
		if len(f.Above(id, step)) == 0 {
			return fmt.Errorf("run %s %s has begun without its key, and is under no holder", id, step)
		}
	}
	for step, h := range f[id].Holds {
		for _, above := range f.Above(id, step) {
			if above.Name == h.Name {
				return fmt.Errorf("%s waits for key %s, which %s holds above it", h, h.Name, above)
			}
		}
		if !h.Holding() {
			continue
		}
		holders, limit := 0, h.Limit
		for _, a := range f {
			for _, other := range a.Holds {
				if other.Holding() && other.Name == h.Name {
					holders, limit = holders+1, min(limit, other.Limit)
				}
			}
		}
		if holders > limit {
			return fmt.Errorf("key %s has %d holders, and its limit is %d", h.Name, holders, limit)
		}
	}
	return nil
}
