package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A browser signs in by trading a link's code for a session, which the page
// keeps and sends as a bearer token. A cookie would go to every other port of
// the same host, and along with requests that other sites cause.
const (
	codeLife    = 10 * time.Minute
	sessionLife = 24 * time.Hour
)

// codes holds the expiry of each unused sign-in code, by its digest.
type codes struct {
	mu      sync.Mutex
	expires map[[sha256.Size]byte]time.Time
}

func (c *codes) issue(now time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expires == nil {
		c.expires = map[[sha256.Size]byte]time.Time{}
	}
	maps.DeleteFunc(c.expires, func(_ [sha256.Size]byte, at time.Time) bool { return now.After(at) })
	code := rand.Text()
	c.expires[sha256.Sum256([]byte(code))] = now.Add(codeLife)
	return code
}

func (c *codes) redeem(now time.Time, code string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	digest := sha256.Sum256([]byte(code))
	defer delete(c.expires, digest)
	return now.Before(c.expires[digest])
}

// signSession makes a session that needs no storage. It survives a restart, works
// on every replica that has the same admin token, and ends when that changes.
func signSession(key [sha256.Size]byte, expires int64) string {
	claim := "session." + strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(claim))
	return claim + "." + hex.EncodeToString(mac.Sum(nil))
}

func (f *Front) validSession(now time.Time, token string) bool {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 {
		return false
	}
	expires, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || now.Unix() >= expires {
		return false
	}
	return slices.ContainsFunc(f.tokens, func(key [sha256.Size]byte) bool {
		return hmac.Equal([]byte(token), []byte(signSession(key, expires)))
	})
}

// issueCode refuses named tokens, because revoking one would not end its sessions.
func (f *Front) issueCode(r request) error {
	if r.login != adminLogin {
		return problem(http.StatusForbidden, "only the orchestrator's own admin token can make a link: paste any other into the page")
	}
	return r.respond(map[string]string{"code": f.codes.issue(time.Now())}, nil)
}

func (f *Front) openSession(r request) error {
	now := time.Now()
	if !f.codes.redeem(now, bearer(r.Request)) {
		return problem(http.StatusUnauthorized, "this link has been used, has expired, or is another replica's")
	}
	// The last token is the one that replicas share, if they share any.
	session := signSession(f.tokens[len(f.tokens)-1], now.Add(sessionLife).Unix())
	return r.respond(map[string]string{"token": session}, nil)
}
