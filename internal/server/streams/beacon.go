package streams

import (
	"context"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/internal/base/pack"
)

// The first token of each plain subject in the storage account.
const (
	beaconToken = "beacon"
	tunnelToken = "tunnel" // tunnel.REPLICA
)

// Beacon is the owner's sign of life. It decides only when a standby tries to
// take over: the journal's fence decides who may write.
type Beacon struct {
	Owner string `json:"owner"`
	// Term is the journal's sequence at the owner's takeover, so a later owner's is higher.
	Term uint64 `json:"term"`
	// Leaving says that the owner has stopped, and nobody need wait to be sure.
	Leaving bool `json:"leaving,omitempty"`
}

// Up reports whether the connection is up.
func (s *Storage) Up() bool { return s.conn.NC.IsConnected() }

// Signal sends a beacon. One that is lost counts as silence.
func (s *Storage) Signal(b Beacon) {
	_ = s.conn.NC.Publish(s.conn.NS.Subject(beaconToken), pack.Marshal(b))
}

// Listen passes every beacon to receive, one at a time, until ctx ends.
func (s *Storage) Listen(ctx context.Context, receive func(Beacon)) error {
	return s.conn.Subscribe(ctx, s.conn.NS.Subject(beaconToken), func(m *nats.Msg) {
		var b Beacon
		if pack.Unmarshal(m.Data, &b) == nil {
			receive(b)
		}
	})
}
