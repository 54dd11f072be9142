package embedded

import (
	"crypto/sha256"
	"crypto/subtle"
	"math"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/streamfiles"
)

// The accounts, and the orchestrator's user in each. No token can have such a name.
const (
	storeAccount, storeUser = streamfiles.Account, "rostrum.store"
	workAccount, workUser   = "WORK", "rostrum.work"
)

// authenticator decides who connects to one NATS server, to which account, and with what rights.
type authenticator struct {
	*Server
	ns *server.Server
}

func (a *authenticator) Check(c server.ClientAuthentication) bool {
	name, password := c.GetOpts().Username, c.GetOpts().Password
	account, roles := workAccount, []string(nil)
	var ok bool
	switch name {
	case storeUser:
		account, ok = storeAccount, equal(password, a.secret)
	case workUser:
		ok = equal(password, a.secret)
	case home.ExecutorUser:
		roles = []string{"*"}
		for _, known := range a.cfg.ExecutorPasswords {
			ok = ok || known != "" && equal(password, known)
		}
	default:
		if a.cfg.Roles != nil && name != "" {
			roles = a.cfg.Roles(name, password)
		}
		ok = len(roles) > 0
	}
	found, err := a.ns.LookupAccount(account)
	if !ok || err != nil {
		return false
	}
	user := &server.User{Username: name, Account: found}
	if roles != nil {
		publish, subscribe := bus.Namespace("").ExecutorSubjects(roles...)
		user.Permissions = &server.Permissions{
			Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe},
		}
	}
	c.RegisterUser(user)
	return true
}

func equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

// Disconnect ends the connections of a user whose credentials have been revoked.
func (s *Server) Disconnect(user string) {
	ns := s.ns.Load()
	found, err := ns.Connz(&server.ConnzOptions{User: user, Username: true, Limit: math.MaxInt32})
	if err != nil {
		s.cfg.Log.Error("a revoked token's connections were not ended", "token", user, "error", err)
		return
	}
	for _, c := range found.Conns {
		_ = ns.DisconnectClientByID(c.Cid) // it has gone already
	}
}
