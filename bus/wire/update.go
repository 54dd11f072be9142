package wire

import (
	"encoding/json"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/runs"
)

// Update is a call that an attempt makes while it runs.
type Update struct {
	Claim Claim
	Call  Call
}

// Call is a Record, Permit, Throttle, Listen, Pin, Store or Fetch.
type Call interface{ isCall() }

// Record puts its parts in the ledger together.
type Record struct {
	// Seq numbers the attempt's records from 1, so that one sent twice is taken once.
	Seq        int
	Checkpoint json.RawMessage
	Model      *bus.ModelCall
	Tool       *bus.ToolCall
	// Settles is the number of the reservation that Model, or else nothing, takes the place of.
	Settles int
	// Files goes with the checkpoint.
	Files Files
}

// Permit asks whether a model call may start.
type Permit struct {
	Gate bus.Gate
	// Reservation, unless zero, is the number of the one to make for Estimate. It stays
	// the same until that is granted, so a permit that is sent twice reserves once.
	Reservation int
	Estimate    bus.Estimate
	// HasTurn says that the attempt has waited for the turn that it was given.
	HasTurn bool
	// IfOpen asks for no turn at a gate that is closed, only to be told of it.
	IfOpen bool
}

// Throttle closes a gate for a time, which must be above zero.
type Throttle struct {
	Gate bus.Gate
	For  time.Duration
	// Why is for those who find it closed.
	Why string
}

// Listen asks for the step's messages, less the first Heard.
type Listen struct{ Heard int }

// Pin proposes the base of a workspace that is a URL.
type Pin struct{ Commit string }

// Store keeps a commit.
type Store struct{ Bundle runs.Bundle }

// Fetch asks for the bundle of a commit.
type Fetch struct{ Commit string }

func (Record) isCall()   {}
func (Permit) isCall()   {}
func (Throttle) isCall() {}
func (Listen) isCall()   {}
func (Pin) isCall()      {}
func (Store) isCall()    {}
func (Fetch) isCall()    {}

// UpdateReply answers an Update.
type UpdateReply struct {
	// Revoked says that the claim is no longer valid. Nothing was done, but to count what a Record had spent.
	Revoked bool `json:"revoked,omitempty"`
	// Refusal is why the update can never be taken.
	Refusal string `json:"refusal,omitempty"`
	Permission
	// Yield says that the run is paused, so the attempt should stop at its next checkpoint.
	Yield bool `json:"yield,omitempty"`

	// Messages answers Listen.
	Messages []string `json:"messages,omitempty"`
	// Base answers Pin. It is the first that any attempt proposed.
	Base string `json:"base,omitempty"`
	// Bundle answers Fetch. It is nil if the run has no such commit.
	Bundle []byte `json:"bundle,omitempty"`
}

// GivePrice is in the refusal of a Permit whose model has no price. Whoever can't be given one leaves it out.
const GivePrice = "give it usd_per_mtok in the roles file, or "

// Permission answers Permit.
type Permission struct {
	// Paused refuses the call: the run is paused, or has reached a limit on spending.
	Paused bool `json:"paused,omitempty"`
	// Closed answers IfOpen: the attempt has no turn, and Wait is until the gate opens.
	Closed bool `json:"closed,omitempty"`
	// Crowded says that what is left is reserved for other calls. The attempt has no turn, and should ask again.
	Crowded bool `json:"crowded,omitempty"`
	// Spent goes with Crowded: a budget has too little left for the call, whatever the others come to. The
	// attempt should leave its slot at once, deferred for Room. Its task then waits until the call would fit.
	Spent bool `json:"spent,omitempty"`
	// Why goes with Closed or Crowded.
	Why string `json:"why,omitempty"`
	// Wait is how long it is until the attempt's turn at the gate.
	Wait time.Duration `json:"wait,omitempty"`
	// TokensLeft and USDLeft are what the call may spend, or zero where it has no limit.
	TokensLeft int64   `json:"tokens_left,omitempty"`
	USDLeft    float64 `json:"usd_left,omitempty"`
	// Reserved says that those have been set aside.
	Reserved bool `json:"reserved,omitempty"`
}

// NoteCall reads a notebook, or changes it, under a claim. The notebook's name
// stands in the call's subject where a role's does, so credentials that are
// limited to roles reach only the notebooks of those names.
type NoteCall struct {
	Claim Claim `json:"claim"`
	// Role is the claim's.
	Role   string          `json:"role"`
	Change *bus.NoteChange `json:"change,omitempty"`
}

// NoteReply answers a NoteCall.
type NoteReply struct {
	// Revoked says that the claim is no longer valid, and nothing was done.
	Revoked bool `json:"revoked,omitempty"`
	// Refusal is why sending the call again would not help.
	Refusal string `json:"refusal,omitempty"`
	// Notes are all of them for a read, and for a change any that it replaced or removed.
	Notes []bus.Note `json:"notes,omitempty"`
}
