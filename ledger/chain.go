package ledger

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
)

const (
	sealVersion = 1
	sealPrefix  = "rostrum-seal-v1:"
)

// Chain is the end of one run's ledger. The zero value is an empty ledger.
type Chain struct {
	seq    uint64
	hash   string
	run    string
	time   time.Time
	sealed bool
}

// Seq is the number of lines so far.
func (c *Chain) Seq() uint64 { return c.seq }

// ChainAt carries on a ledger that ends at tip.
func ChainAt(tip Tip) Chain { return Chain{seq: tip.Seq, hash: tip.Hash, run: tip.Run} }

// Tip is where the ledger ends.
func (c *Chain) Tip() Tip { return Tip{c.run, c.seq, c.hash} }

// Append gives e the next place in the chain and returns its line.
func (c *Chain) Append(e *Event) []byte {
	e.Seq, e.Prev = c.seq+1, c.hash
	line := jsonv.Must(e)
	c.advance(e, line)
	return line
}

// Seal returns the last line of the ledger, which signs all before it.
func (c *Chain) Seal(key ed25519.PrivateKey) []byte {
	public, _ := key.Public().(ed25519.PublicKey)
	return c.Append(c.seal(public, ed25519.Sign(key, []byte(sealPrefix+c.hash))))
}

// seal builds the only seal that may follow c. The signature doesn't cover the
// seal's own line, so every other byte of it is fixed by the lines before.
func (c *Chain) seal(key ed25519.PublicKey, signature []byte) *Event {
	return &Event{
		Seq: c.seq + 1, Time: c.time, Run: c.run, Type: RunSealed, Prev: c.hash,
		Data: Data{PublicKey: hex.EncodeToString(key), Signature: hex.EncodeToString(signature)},
	}
}

var errUnlinked = errors.New("its prev is not the digest of the line before")

// Accept decodes a stored line, and checks that it is the next in the chain.
func (c *Chain) Accept(line []byte) (*Event, error) {
	e := new(Event)
	if err := json.Unmarshal(line, e); err != nil {
		return nil, fmt.Errorf("it is not an event: %w", err)
	}
	switch {
	case c.sealed:
		return nil, errors.New("it follows the seal")
	case e.Seq != c.seq+1:
		return nil, fmt.Errorf("event %d is missing or out of order: event %d stands in its place", c.seq+1, e.Seq)
	case e.Prev != c.hash:
		return nil, errUnlinked
	}
	c.advance(e, line)
	return e, nil
}

func (c *Chain) advance(e *Event, line []byte) {
	*c = Chain{seq: e.Seq, hash: Digest(line), run: e.Run, time: e.Time, sealed: e.Type == RunSealed}
}

// Tip is where a live run's ledger ends.
type Tip struct {
	Run  string `json:"run"`
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// ErrDamaged says that stored records have a hole in them, or can't be read by this build.
var ErrDamaged = errors.New("stored data is damaged (`orchestrator salvage --to DIR` copies all that is intact)")

// Unreadable returns an ErrDamaged for a record that can't be decoded. If a later release wrote it, that doesn't speak of damage.
func Unreadable(cause error) error {
	if errors.Is(cause, pack.ErrNewer) {
		return newerError{}
	}
	return ErrDamaged
}

type newerError struct{}

func (newerError) Error() string { return "stored data can't be read" }
func (newerError) Unwrap() error { return ErrDamaged }
