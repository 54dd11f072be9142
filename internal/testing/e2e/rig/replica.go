package rig

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/client"
)

// AdminToken is accepted by every Replica.
const AdminToken = "the-rig's-admin-token"

const signingKey = "signing-key.pem"

// Replica starts an orchestrator on an external bus, and doesn't wait for it.
// It has a new data folder, and the signing key of the rig's other replicas. Unless it is
// given monitors, it assumes that the servers sync: behind a proxy they may be on any port.
func (r *Rig) Replica(nats string, args ...string) *Process {
	r.t.Helper()
	if r.Read(signingKey) == "" {
		r.Do(0, "keygen", signingKey)
	}
	if !slices.Contains(args, "--nats-monitor") {
		args = append([]string{"--assume-sync"}, args...)
	}
	p := r.Command("orchestrator", append([]string{
		"serve", "--nats", nats, "--listen", anyPort, "--signing-key", signingKey, "--data", r.t.TempDir(),
	}, args...)...)
	p.Cmd.Env = append(p.Cmd.Env, "ROSTRUM_TOKEN="+AdminToken)
	return p.Start()
}

// Ended reports whether the process has ended, and if so with what status.
func (p *Process) Ended() (status int, ended bool) {
	select {
	case <-p.exited:
		return p.Cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Address returns the word that follows label in standard error. It is "" until
// then, and once the process has ended, when its port may be a stranger's.
func (p *Process) Address(label string) string {
	if p == nil {
		return ""
	}
	_, rest, _ := strings.Cut(p.Stderr(), label)
	end := strings.IndexAny(rest, " \n")
	if _, ended := p.Ended(); ended || end < 0 {
		return ""
	}
	return rest[:end]
}

// APIAddr is the HOST:PORT of a server's API, or "" while there is none.
func (p *Process) APIAddr() string { return p.Address("msg=ready api=http://") }

// API is the URL of a server's API.
func (p *Process) API() string { return "http://" + p.APIAddr() }

// Ready reports whether a server passes its readiness probe.
func (p *Process) Ready() bool {
	if p.APIAddr() == "" {
		return false
	}
	resp, err := (&http.Client{Timeout: time.Second}).Get(p.API() + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// AwaitReady waits until a server passes its readiness probe.
func (p *Process) AwaitReady() *Process {
	p.rig.t.Helper()
	p.Await("msg=ready").rig.Until(p.String()+" to be ready", p.Ready)
	return p
}

// Owns reports whether a replica last said that it is the owner.
func (p *Process) Owns() bool {
	log := p.Stderr()
	return strings.LastIndex(log, "is now the owner") > strings.LastIndex(log, "is no longer the owner")
}

// Client calls a server with a token.
func (p *Process) Client(token string) *client.Client {
	p.rig.t.Helper()
	c, err := client.New(client.Config{Server: p.API(), Token: token})
	p.rig.check(err)
	return c
}
