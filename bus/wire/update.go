package wire

import (
	"encoding/json"
	"time"

	"example.com/rostrum/bus"
)

// Update is a call that an attempt makes while it runs.
type Update struct {
	Claim Claim `json:"claim"`

	// Seq numbers the attempt's records from 1, so that one sent twice is taken once.
	Seq        int             `json:"seq,omitempty"`
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	Model      *bus.ModelCall  `json:"model,omitempty"`
	Tool       *bus.ToolCall   `json:"tool,omitempty"`
	// Files goes with the checkpoint.
	Files Files `json:"files"`

	// Each of these goes in an update of its own. Pin proposes the base of a
	// workspace's URL; Store keeps a commit; Fetch asks for the bundle of one.
	Pin   string  `json:"pin,omitempty"`
	Store *Bundle `json:"store,omitempty"`
	Fetch string  `json:"fetch,omitempty"`

	// Gate asks leave for a model call or, with Throttle, closes the gate for that long.
	Gate     *bus.Gate     `json:"gate,omitempty"`
	Throttle time.Duration `json:"throttle,omitempty"`
	// Reserved says that the attempt has waited for the turn that it was given.
	Reserved bool `json:"reserved,omitempty"`
	// IfOpen asks for no turn at a gate that is closed, only to be told of it.
	IfOpen bool `json:"if_open,omitempty"`

	// Listen asks for the step's messages, less the first Heard.
	Listen bool `json:"listen,omitempty"`
	Heard  int  `json:"heard,omitempty"`
}

// UpdateReply answers an Update.
type UpdateReply struct {
	// Revoked says that the claim is no longer valid, and nothing was done.
	Revoked bool `json:"revoked,omitempty"`
	// Refusal is why the update can never be taken.
	Refusal string `json:"refusal,omitempty"`
	// Paused refuses a model call: the run is paused, or has reached a limit on spending.
	Paused bool `json:"paused,omitempty"`
	// Yield says that the run is paused, so the attempt should stop at its next checkpoint.
	Yield bool `json:"yield,omitempty"`
	// Closed answers IfOpen: the attempt has no turn, and Wait is until the gate opens.
	Closed bool `json:"closed,omitempty"`
	// Wait is how long it is until the attempt's turn at the gate.
	Wait       time.Duration `json:"wait,omitempty"`
	TokensLeft int64         `json:"tokens_left,omitempty"`
	USDLeft    float64       `json:"usd_left,omitempty"`
	Messages   []string      `json:"messages,omitempty"`
	// Base is the first that any attempt proposed.
	Base string `json:"base,omitempty"`
	// Bundle is nil if the run has no such commit.
	Bundle []byte `json:"bundle,omitempty"`
}
