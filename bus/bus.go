// Package bus is what a handler gets and gives through the bus: its Task, the
// Subtasks that it delegates, the calls that it records and its Notes. It does no I/O.
package bus

import (
	"cmp"
	"strings"
)

// Config says where the bus is.
type Config struct {
	// URL is one or more NATS servers' addresses, separated by commas.
	URL       string
	Namespace Namespace
	// AllowCleartext permits a connection without TLS to a server beyond loopback.
	AllowCleartext bool
}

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

// ExecutorSubjects lists all that an executor of the given roles must be allowed
// to publish and subscribe to. The role "*" stands for any.
func (ns Namespace) ExecutorSubjects(roles ...string) (publish, subscribe []string) {
	work := ns.Stream("WORK")
	subscribe = []string{ns.Subject("hello")}
	for _, role := range roles {
		publish = append(publish,
			ns.Subject("call", role, "*", "*"),
			"$JS.API.CONSUMER.INFO."+work+"."+role,
			"$JS.API.CONSUMER.MSG.NEXT."+work+"."+role,
			// The short and long forms of an acknowledgement. It can ask for the next
			// message, so neither may be loose enough to fit another role's other form.
			"$JS.ACK."+work+"."+role+".*.*.*.*.*",
			"$JS.ACK.*.*."+work+"."+role+".*.*.*.*.>",
		)
		subscribe = append(subscribe, ns.Subject("inbox", role, ">"), ns.Subject("nudge", role, "*"))
	}
	return publish, subscribe
}
