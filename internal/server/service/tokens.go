package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

// Admin is the ledger's name for whoever holds an orchestrator's own token.
const Admin = "admin"

var scopes = []string{runs.ScopeRead, runs.ScopeSubmit, runs.ScopeAnswer, runs.ScopeApprove, runs.ScopeAdmin}

// CreateToken returns t with its secret, which can't be had again.
func (s *Service) CreateToken(ctx context.Context, t runs.Token, actor string) (runs.Token, error) {
	if err := s.checkToken(t); err != nil {
		return t, engine.Refuse(engine.ErrInvalid, "%v", err)
	}
	secret := "rostrum_" + rand.Text()
	digest := ledger.Digest([]byte(secret))
	t.Scopes, t.Roles = sortedSet(t.Scopes), sortedSet(t.Roles)
	err := s.try(ctx, func(now time.Time) error {
		err := s.core.System.CreateToken(now, t, digest, actor)
		t, _ = s.core.System.Token(digest)
		return err
	})
	t.Secret = secret
	return t, err
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (s *Service) checkToken(t runs.Token) error {
	const mostRoles = 100
	switch {
	case strings.EqualFold(t.Name, Admin) || t.Name == home.ExecutorUser:
		return fmt.Errorf("the name %s belongs to the orchestrator's own credentials: choose another", t.Name)
	case len(t.Scopes) == 0 && len(t.Roles) == 0:
		return fmt.Errorf("a token needs scopes (%s), or else the roles of an executor", strings.Join(scopes, ", "))
	case len(t.Scopes) > 0 && len(t.Roles) > 0:
		return errors.New("a token has scopes or roles, never both: an executor must not be able to call the API")
	case len(t.Roles) > 0 && s.cfg.External:
		return errors.New("an external bus checks executors' credentials itself: add a user to its configuration")
	case len(t.Roles) > mostRoles:
		return fmt.Errorf("a token has at most %d roles", mostRoles)
	}
	for _, scope := range t.Scopes {
		if !slices.Contains(scopes, scope) {
			return fmt.Errorf("there is no scope %.40q: use %s", scope, strings.Join(scopes, ", "))
		}
	}
	for _, role := range t.Roles {
		if err := roles.CheckName(role); err != nil {
			return err
		}
	}
	return wire.CheckName("token name", t.Name)
}

// RevokeToken ends a token, and any executor's connection that was made with it.
func (s *Service) RevokeToken(ctx context.Context, name, actor string) error {
	return s.try(ctx, func(now time.Time) error {
		err := s.core.System.RevokeToken(now, name, actor)
		if err == nil && s.cfg.Revoked != nil {
			go s.cfg.Revoked(name)
		}
		return err
	})
}

// Tokens lists the named tokens, without their secrets.
func (s *Service) Tokens(ctx context.Context) (tokens []runs.Token, err error) {
	err = s.do(ctx, func(time.Time) { tokens = s.core.System.Tokens() })
	return tokens, err
}

// Authenticate finds the token that has a secret. It waits for no commit: nobody
// knows a secret before its commit, and to refuse one early does no harm.
func (s *Service) Authenticate(secret string) (t runs.Token, ok bool) {
	digest := ledger.Digest([]byte(secret))
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.core.System.Token(digest)
}
