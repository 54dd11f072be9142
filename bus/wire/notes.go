package wire

import "example.com/rostrum/bus"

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
