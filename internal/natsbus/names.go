package natsbus

import (
	"cmp"
	"strings"
)

// Namespace keeps one installation's subjects and streams apart from others on
// the same cluster. The zero value is the namespace "default".
type Namespace string

func (ns Namespace) String() string { return cmp.Or(string(ns), "default") }

// Subject joins tokens under the namespace's prefix.
func (ns Namespace) Subject(tokens ...string) string {
	return "rostrum." + ns.String() + "." + strings.Join(tokens, ".")
}

// Stream is what the server calls the namespace's stream of that name.
func (ns Namespace) Stream(name string) string { return "ROSTRUM_" + ns.String() + "_" + name }

func (ns Namespace) owns(stream string) bool { return strings.HasPrefix(stream, ns.Stream("")) }

// OwnerInbox is where replies to orchestrators go, in either account.
func (ns Namespace) OwnerInbox() string { return ns.Subject("owner") }
