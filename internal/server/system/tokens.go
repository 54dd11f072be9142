package system

import (
	"cmp"
	"slices"

	"example.com/rostrum/runs"
)

type token struct {
	runs.Token
	// Digest is all that is kept of the secret. That is random, so no slow hash is needed.
	Digest string `json:"digest"`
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
