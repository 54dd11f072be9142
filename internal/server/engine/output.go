package engine

import (
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Output names an output without reading it. It is final, so it may be used without the engine's lock.
type Output struct {
	// Value is nil for null.
	*ledger.Value
	BlobOwner string
	// Items is for a ledger.Source.
	Items func(step string) []*ledger.Value
}

// Output returns the output of a step or item, or of the run if step is empty.
func (r *Run) Output(step string) (output Output, err error) {
	err = r.guard(func() error {
		what, status, value, hint := "run "+r.id, r.status, r.output, ""
		if step != "" {
			w, err := r.find(step)
			if err != nil {
				return err
			}
			what, status, value = "step "+step, w.status, w.output
			if w.rounds != nil {
				hint = "; `orchestrator output --candidate` prints what its reviews were given"
			}
		}
		if !status.Ended() {
			return Refuse(ErrConflict, "%s has no output yet: it has not ended%s", what, hint)
		}
		if status != runs.Succeeded && status != runs.Skipped {
			return Refuse(ErrConflict, "%s has no output: it %s%s", what, pastTense[status], hint)
		}
		output = r.named(value)
		return nil
	})
	return output, err
}

func (r *Run) named(v *ledger.Value) Output { return Output{v, r.BlobOwner(), r.itemOutputs} }

// itemOutputs is for a for_each step that has ended.
func (r *Run) itemOutputs(step string) []*ledger.Value {
	items := r.row(step).items()
	outputs := make([]*ledger.Value, len(items))
	for i := range items {
		outputs[i] = items[i].output
	}
	return outputs
}

// Candidate returns the latest output that a step put up for review, whatever became of it.
func (r *Run) Candidate(step string) (output Output, err error) {
	err = r.guard(func() error {
		w, err := r.find(step)
		if err != nil {
			return err
		}
		if w.rounds == nil {
			return Refuse(ErrConflict, "step %s has put nothing up for review", step)
		}
		output = r.named(w.rounds.Candidate.Output)
		return nil
	})
	return output, err
}
