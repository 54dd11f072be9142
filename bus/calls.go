package bus

import (
	"time"

	"example.com/rostrum/ledger"
)

// ModelCall is a call to a model, as the ledger has it.
type ModelCall struct {
	Name  string       `json:"name"`
	Usage ledger.Usage `json:"usage"`
}

// ToolCall is a call to a tool, as the ledger has it.
type ToolCall struct {
	Name    string      `json:"name"`
	Outcome ToolOutcome `json:"outcome"`
	// Digest is the hex SHA-256 of its arguments and result.
	Digest string `json:"digest"`
}

// ToolOutcome is how a call to a tool ended.
type ToolOutcome string

// The outcomes of a call to a tool.
const (
	ToolOK       ToolOutcome = "ok"
	ToolError    ToolOutcome = "error"
	ToolRefused  ToolOutcome = "refused"  // by the role's policy
	ToolRejected ToolOutcome = "rejected" // by a person
	ToolUnknown  ToolOutcome = "unknown"  // it started, and was interrupted
)

// Gate is a model, as far as the fleet must agree on it.
type Gate struct {
	// Key is the same wherever the same provider's limits apply. It must hold no secret.
	Key string `json:"key"`
	// Name is what people call the model.
	Name string `json:"name"`
	// Interval is the least time between the starts of two calls, if there is one.
	Interval time.Duration `json:"interval,omitempty"`
	// Priced says that the call's cost will be known. If not, it is refused under a cap in dollars.
	Priced bool `json:"priced,omitempty"`
	// Patience, if set, is the longest that the call can wait for its turn and for room under a limit.
	// For a call whose turn would come later, the gate is closed.
	Patience time.Duration `json:"patience,omitempty"`
}

// Estimate is what a call may cost, for its reservation. Figures in a unit in which the run has no limit or budget are ignored.
type Estimate struct {
	// Least is the smallest amount with which the call is of any use. If less is left, the run pauses or, at a budget, the task waits.
	Least ledger.Amount `json:"least"`
	// Enough is what the call would rather wait for than go without. It gets less
	// only if no other call is under way, and then it gets all that is left.
	Enough ledger.Amount `json:"enough"`
	// Most is all that the call could spend. Between Enough and this, it gets an even share of what is left.
	// In a unit where this is zero the call costs nothing.
	Most ledger.Amount `json:"most"`
}

// Unbounded is the Most of a call that spends whatever it is given.
var Unbounded = ledger.Amount{Tokens: 1e12, USD: 1e12}

// Note is a named text in a notebook, which outlives runs.
type Note struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	// Run is the last to have written it, at Time.
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

// NoteChange replaces a note or, if Content is empty, removes it.
type NoteChange struct {
	// ID lets a change be sent again and still be made once.
	ID      string `json:"id"`
	Name    string `json:"name"`
	Content string `json:"content,omitempty"`
	// Append adds Content on a new line, after whatever the note has by then.
	Append bool `json:"append,omitempty"`
}
