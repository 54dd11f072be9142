package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// system is the fold of the @system ledger. Its JSON goes in the journal's
// marks, so that start-up doesn't replay every takeover that ever was.
type system struct {
	Tip    ledger.Tip `json:"tip"`
	Tokens []token    `json:"tokens,omitempty"`
	// Pruning are runs whose removal has been recorded, and may be unfinished.
	Pruning []ledger.Pruned `json:"pruning,omitempty"`
	// Signer is the public key of the latest owner.
	Signer string `json:"signer,omitempty"`
	// Notifications are those not yet settled, oldest first.
	Notifications []Notification `json:"notifications,omitempty"`
}

type token struct {
	runs.Token
	// Digest is all that is kept of the secret. That is random, so no slow hash is needed.
	Digest string `json:"digest"`
}

func (s *system) apply(e *ledger.Event, tip ledger.Tip) error {
	switch d := e.Data; e.Type {
	case ledger.SystemTakeover:
		s.Signer = d.PublicKey
	case ledger.TokenCreated:
		s.Tokens = append(s.Tokens, token{runs.Token{Name: d.Name, Scopes: d.Scopes, Roles: d.Roles, Created: e.Time}, d.Digest})
	case ledger.TokenRevoked:
		s.Tokens = slices.DeleteFunc(s.Tokens, func(t token) bool { return t.Name == d.Name })
	case ledger.SystemPruneStarted:
		s.Pruning = append(s.Pruning, d.Runs...)
	case ledger.SystemPruned:
		s.Pruning = nil
	case ledger.NotificationQueued, ledger.NotificationSettled:
		if err := s.applyNotification(e); err != nil {
			return err
		}
	case ledger.SystemRestored:
	default:
		return unknownEvent(e)
	}
	s.Tip = tip
	return nil
}

// restore skips ahead to a stored state, if that is newer.
func (s *system) restore(state []byte) error {
	var stored system
	if state == nil {
		return nil
	}
	if err := json.Unmarshal(state, &stored); err != nil {
		return fmt.Errorf("%w: %s: %w", ledger.ErrDamaged, ledger.System, err)
	}
	if stored.Tip.Seq > s.Tip.Seq {
		*s = stored
	}
	return nil
}

func (s *system) follow(lines [][]byte) error {
	chain := ledger.ChainAt(s.Tip)
	for _, line := range lines {
		e, err := chain.Accept(line)
		if err == nil {
			err = s.apply(e, chain.Tip())
		}
		if err != nil {
			return fmt.Errorf("%w: %s, line %d: %w", ledger.ErrDamaged, ledger.System, s.Tip.Seq+1, err)
		}
	}
	return nil
}

// Record adds an event to the @system ledger.
func (e *Engine) Record(now time.Time, event ledger.Event) {
	e.appendToSystem(now, event)
	e.batch.State = e.State()
}

func (e *Engine) appendToSystem(now time.Time, event ledger.Event) {
	event.Run, event.Time = ledger.System, now.UTC().Truncate(time.Microsecond)
	chain := ledger.ChainAt(e.system.Tip)
	entry := e.entry(ledger.System, &chain)
	entry.Lines = append(entry.Lines, chain.Append(&event))
	must(0, e.system.apply(&event, chain.Tip()))
}

// State is what a trim must keep of the @system ledger.
func (e *Engine) State() []byte { return jsonv.Must(e.system) }

// Signer is the public key, in hex, of the last owner that recorded its takeover.
func (e *Engine) Signer() string { return e.system.Signer }

// Pruning lists the runs whose removal was recorded as started, but not as done.
func (e *Engine) Pruning() []ledger.Pruned { return slices.Clone(e.system.Pruning) }

// Tokens lists the named tokens, in order of name.
func (e *Engine) Tokens() []runs.Token {
	tokens := make([]runs.Token, len(e.system.Tokens))
	for i, t := range e.system.Tokens {
		tokens[i] = t.Token
	}
	slices.SortFunc(tokens, func(a, b runs.Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens
}

// Token finds a token by the digest of its secret.
func (e *Engine) Token(digest string) (runs.Token, bool) {
	for _, t := range e.system.Tokens {
		if t.Digest == digest {
			return t.Token, true
		}
	}
	return runs.Token{}, false
}
