package system

import (
	"cmp"
	"slices"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/runs"
)

// maxTokens keeps the snapshot that every mark carries small.
const maxTokens = 1000

type token struct {
	runs.Token
	// Digest is all that is kept of the secret. That is random, so no slow hash is needed.
	Digest string `json:"digest"`
}

// CreateToken records a token, with the digest of its secret.
func (s *System) CreateToken(now time.Time, t runs.Token, digest, actor string) error {
	switch {
	case s.hasToken(t.Name):
		return engine.Refuse(engine.ErrConflict, "there is a token named %s: revoke it first, or choose another name", t.Name)
	case len(s.state.Tokens) >= maxTokens:
		return engine.Refuse(engine.ErrConflict, "there are %d tokens, which is the limit: revoke some", maxTokens)
	}
	s.record(now, event.TokenCreated(actor, t, digest))
	return nil
}

// RevokeToken ends a token.
func (s *System) RevokeToken(now time.Time, name, actor string) error {
	if !s.hasToken(name) {
		return engine.Refuse(engine.ErrUnknown, "there is no token %.80q; `orchestrator token list` shows them", name)
	}
	s.record(now, event.TokenRevoked(actor, name))
	return nil
}

func (s *System) hasToken(name string) bool {
	return slices.ContainsFunc(s.state.Tokens, func(t token) bool { return t.Name == name })
}

// Tokens lists the named tokens, in order of name.
func (s *System) Tokens() []runs.Token {
	tokens := make([]runs.Token, len(s.state.Tokens))
	for i, t := range s.state.Tokens {
		tokens[i] = t.Token
	}
	slices.SortFunc(tokens, func(a, b runs.Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens
}

// Token finds a token by the digest of its secret.
func (s *System) Token(digest string) (runs.Token, bool) {
	for _, t := range s.state.Tokens {
		if t.Digest == digest {
			return t.Token, true
		}
	}
	return runs.Token{}, false
}
