package runs

import (
	"encoding/json"
	"fmt"

	"example.com/rostrum/internal/base/jsonv"
)

// Submission asks for a run, or for a retry of one.
type Submission struct {
	// Plan may be left out of a retry, which then has the old run's.
	Plan Source `json:"plan,omitzero"`
	// Inputs of a retry are laid over the old run's.
	Inputs Inputs `json:"inputs"`
	// Key makes a submission safe to repeat: the same key, plan and inputs return the
	// same run, and the key with anything else is refused.
	Key string `json:"key"`
	// Labels are laid over the plan's, and Priority replaces its own. A retry takes neither: it has the old run's.
	Labels   map[string]string `json:"labels,omitempty"`
	Priority *int              `json:"priority,omitempty"`
	// Snapshot is the folder of a workspace that is a path. A retry uses it only if
	// its plan names another workspace.
	Snapshot *Bundle `json:"snapshot"`
}

// Source is a plan in YAML or JSON, as it would be in a file.
type Source []byte

// MarshalText makes a JSON string of the plan.
func (s Source) MarshalText() ([]byte, error) { return s, nil }

// UnmarshalJSON takes a plan as a string, or as an object.
func (s *Source) UnmarshalJSON(data []byte) error {
	*s = Source(jsonv.Text(data))
	return nil
}

// Inputs are the values of a plan's inputs, each of which is encoded as JSON.
type Inputs map[string]any

// InputsOf takes values that are already JSON.
func InputsOf(values map[string]json.RawMessage) Inputs {
	in := make(Inputs, len(values))
	for name, value := range values {
		in[name] = value
	}
	return in
}

// UnmarshalJSON leaves each value as a json.RawMessage, so that numbers keep their spelling.
func (in *Inputs) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	err := json.Unmarshal(data, &values)
	*in = InputsOf(values)
	return err
}

// JSON encodes each value that is not JSON already.
func (in Inputs) JSON() (values map[string]json.RawMessage, err error) {
	values = make(map[string]json.RawMessage, len(in))
	for name, value := range in {
		if raw, ok := value.(json.RawMessage); ok {
			values[name] = raw
			continue
		}
		values[name], err = jsonv.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return values, nil
}
