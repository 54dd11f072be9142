// Package bus is what a handler gets and gives through the bus: its Task, the
// Subtasks that it delegates, the calls that it records and its Notes. It does no I/O.
package bus

// Config says where the bus is.
type Config struct {
	// URL is one or more NATS servers' addresses, separated by commas.
	URL       string
	Namespace Namespace
	// AllowCleartext permits a connection without TLS to a server beyond loopback.
	AllowCleartext bool
}
