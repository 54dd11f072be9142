package runs

import "encoding/json"

// Signal is a value for a step that waits for one. With neither Value nor Text, that is null.
type Signal struct {
	Value json.RawMessage `json:"value,omitempty"`
	// Text is the value as a person typed it, to be read by the step's schema.
	Text *string `json:"text,omitempty"`
	// Key makes it safe to repeat: the same key, name and value change nothing, and the key with another value is refused.
	Key string `json:"key,omitempty"`
}
