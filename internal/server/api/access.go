package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

// login is the kind of token that a request has, as judged by the replica that received it.
// Only that replica knows its own admin tokens and sessions, and only the owner knows named tokens.
type login string

const (
	noLogin      login = "" // it may have a named token
	sessionLogin login = "session"
	adminLogin   login = "admin"
)

// loginHeader carries a login through the tunnel, and is believed only from
// there. Its absence must grant the least, because a caller can have a proxy
// drop any header by naming it in Connection.
const loginHeader = "Rostrum-Standing"

// These stand in for the scope of a route that needs no token, or takes any.
const (
	public   = "public"
	anyToken = "any"
)

// sessionScopes leave out admin, so that a session can't make a credential that outlives it.
var sessionScopes = []string{runs.ScopeRead, runs.ScopeSubmit, runs.ScopeAnswer, runs.ScopeApprove}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

func (f *Front) loginOf(r *http.Request) login {
	given, matches := sha256.Sum256([]byte(bearer(r))), 0
	for _, known := range f.tokens {
		matches |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	switch {
	case matches == 1:
		return adminLogin
	case f.validSession(time.Now(), bearer(r)):
		return sessionLogin
	}
	return noLogin
}

// token has no scopes if the caller is unknown.
func (r request) token() runs.Token {
	switch r.login {
	case adminLogin:
		return runs.Token{Name: service.Admin, Scopes: []string{runs.ScopeAdmin}}
	case sessionLogin:
		return runs.Token{Name: service.Admin, Scopes: sessionScopes}
	}
	token, _ := r.svc.Authenticate(bearer(r.Request))
	return token
}

// authorize returns r with its actor, if its token has the scope.
func (r request) authorize(scope string) (request, error) {
	if scope == public {
		return r, nil
	}
	token := r.token()
	may := func(scope string) bool {
		return slices.Contains(token.Scopes, scope) || slices.Contains(token.Scopes, runs.ScopeAdmin)
	}
	switch {
	case len(token.Scopes) == 0:
		r.w.Header().Set("WWW-Authenticate", "Bearer")
		return r, problem(http.StatusUnauthorized,
			"the token is missing or wrong: send `Authorization: Bearer TOKEN`, or set ROSTRUM_TOKEN for commands")
	case scope != anyToken && !may(scope):
		return r, problem(http.StatusForbidden, "token %s lacks the scope %s, which this needs", token.Name, scope)
	}
	r.actor, r.mayRead = token.Name, may(runs.ScopeRead)
	return r, nil
}

// revoked checks the token again, for a request that has been waiting.
func (r request) revoked() bool { return len(r.token().Scopes) == 0 }
