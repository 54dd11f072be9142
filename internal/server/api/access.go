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

// standing is what the replica that took a request made of its token. Only that
// replica knows its own admin tokens, and only the owner the named ones.
type standing string

const (
	stranger  standing = "" // it may have a named token
	asSession standing = "session"
	asAdmin   standing = "admin"
)

// standingHeader carries a standing through the tunnel, and is believed only from
// there. It is one header that grants, and never a second that restricts: a caller
// can have a proxy drop any header, by naming it in Connection.
const standingHeader = "Rostrum-Standing"

// Scopes of routes that no token has.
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

func (f *Front) standingOf(r *http.Request) standing {
	given, matches := sha256.Sum256([]byte(bearer(r))), 0
	for _, known := range f.tokens {
		matches |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	switch {
	case matches == 1:
		return asAdmin
	case f.validSession(time.Now(), bearer(r)):
		return asSession
	}
	return stranger
}

// token has no scopes if the caller is unknown.
func (r request) token() runs.Token {
	switch r.standing {
	case asAdmin:
		return runs.Token{Name: service.Admin, Scopes: []string{runs.ScopeAdmin}}
	case asSession:
		return runs.Token{Name: service.Admin, Scopes: sessionScopes}
	}
	token, _ := r.svc.Authenticate(bearer(r.Request))
	return token
}

// admit returns r with its actor, if its token has the scope.
func (r request) admit(scope string) (request, error) {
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
	r.actor, r.reads = token.Name, may(runs.ScopeRead)
	return r, nil
}

// revoked is for a request that has waited since it was admitted.
func (r request) revoked() bool { return len(r.token().Scopes) == 0 }
