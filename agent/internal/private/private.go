// Package private gives Rostrum's own capabilities the parts of an agent.Session
// that are not in the public API.
package private

import (
	"encoding/json"

	"example.com/rostrum/executor"
)

// Attempt is those parts.
type Attempt struct {
	Task *executor.Task[json.RawMessage]
	// MaskResult hides all that is hidden in a tool's result. A capability needs it
	// only before it cuts a text, which could leave half of a secret.
	MaskResult func(text string) string
}

// Of returns the Attempt of an *agent.Session. Package agent sets it, and so can't be imported here.
var Of func(session any) Attempt
