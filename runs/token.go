package runs

import "time"

// The scopes of a token. None includes another, but ScopeAdmin includes all.
const (
	ScopeRead    = "read"    // runs, outputs, logs, ledgers, questions and executors
	ScopeSubmit  = "submit"  // submit, retry, cancel, pause and resume runs, and tell agents
	ScopeAnswer  = "answer"  // answer questions, and send signals
	ScopeApprove = "approve" // approve and reject
	ScopeAdmin   = "admin"   // tokens, pruning and backups
)

// Token is a named credential: for the API if it has Scopes, or for an executor
// on the embedded bus if it has Roles. Its name is the actor in the ledger.
type Token struct {
	Name    string    `json:"name"`
	Scopes  []string  `json:"scopes,omitempty"`
	Roles   []string  `json:"roles,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Secret is given once, by CreateToken. Only its digest is stored.
	Secret string `json:"secret,omitempty"`
}
