package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const anyPort = "127.0.0.1:0"

// Serve starts a server, and waits until it is ready.
func (r *Rig) Serve(args ...string) *Process {
	r.t.Helper()
	return r.Start(append([]string{"serve", "--listen", anyPort, "--bus-listen", anyPort}, args...)...).Await("msg=ready")
}

// Executor starts an executor, and waits until the orchestrator knows of it.
func (r *Rig) Executor(name string, args ...string) *Process {
	r.t.Helper()
	return r.Command("executor", append([]string{"--name", name}, args...)...).Start().Await("msg=serving")
}

// Submit hands in the text of a plan, and returns its run's id.
func (r *Rig) Submit(plan string, args ...string) string {
	r.t.Helper()
	p := r.Command("orchestrator", append([]string{"submit", "-"}, args...)...)
	p.Cmd.Stdin = strings.NewReader(plan)
	return strings.TrimSpace(p.Start().Exits(0).Stdout())
}

// Client calls whoever owns the data folder now. Waits use it, because polling
// with commands would take the processor from what is being waited for.
func (r *Rig) Client() *client.Client {
	r.t.Helper()
	c, err := client.New(client.Config{DataDir: r.Data})
	expect.NoError(r.t, err)
	return c
}

// AwaitStep waits until a step has a status. The data folder must have an owner.
func (r *Rig) AwaitStep(run, step string, status runs.Status) (found runs.Step) {
	r.t.Helper()
	c := r.Client()
	r.Until(fmt.Sprintf("step %s to be %s", step, status), func() bool {
		now, err := c.Run(r.t.Context(), run)
		expect.NoError(r.t, err)
		i := slices.IndexFunc(now.Steps, func(s runs.Step) bool { return s.ID == step && s.Status == status })
		if i >= 0 {
			found = now.Steps[i]
		} else if now.Status.Ended() {
			r.t.Fatalf("the run ended before step %s was %s: %+v", step, status, now.Steps)
		}
		return i >= 0
	})
	return found
}

// AwaitEvent waits until a run's ledger has an event of a type. The data folder must have an owner.
func (r *Rig) AwaitEvent(run string, kind ledger.Type) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), Timeout)
	defer cancel()
	for e, err := range r.Client().Events(ctx, run, 0) {
		if err != nil {
			r.t.Fatalf("waiting for %s: %v", kind, err)
		}
		if e.Type == kind {
			return
		}
	}
	r.t.Fatalf("the run ended without %s", kind)
}

// LoseAttempt has the attempt of a dead executor recorded as lost, without the wait of a whole lease.
// It stops server, runs one with the shortest lease until the loss, and starts an ordinary one.
// No executor may be alive meanwhile: on a busy machine, a live one can miss so short a lease.
func (r *Rig) LoseAttempt(server *Process, run string) {
	r.t.Helper()
	server.Signal(syscall.SIGTERM).Exits(0)
	server = r.Serve("--lease", "1s")
	r.AwaitEvent(run, ledger.AttemptLost)
	server.Signal(syscall.SIGTERM).Exits(0)
	r.Serve()
}

// AwaitQuestion returns a run's oldest open question, once it has one. The data
// folder must have an owner.
func (r *Rig) AwaitQuestion(run string) runs.Question {
	r.t.Helper()
	c := r.Client()
	var open []runs.Question
	r.Until("a question", func() bool {
		var err error
		open, err = c.Questions(r.t.Context(), run)
		expect.NoError(r.t, err)
		return len(open) > 0
	})
	return open[0]
}

// Events returns a run's ledger so far; if types are given, only the events of those.
func (r *Rig) Events(run string, types ...ledger.Type) (events []ledger.Event) {
	r.t.Helper()
	for line := range strings.Lines(r.Do(0, "ledger", run, "--json").Stdout()) {
		var e ledger.Event
		expect.NoError(r.t, json.Unmarshal([]byte(line), &e))
		if len(types) == 0 || slices.Contains(types, e.Type) {
			events = append(events, e)
		}
	}
	return events
}

// WantAttempts checks how a run's attempts began and ended, each event as
// "TYPE STEP ATTEMPT", followed for a start by the executor.
func (r *Rig) WantAttempts(run string, want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.Events(run, ledger.StepStarted, ledger.StepSucceeded, ledger.AttemptFailed, ledger.AttemptLost, ledger.AttemptReleased) {
		text := fmt.Sprintf("%s %s %d", e.Type, e.Step, e.Attempt)
		if e.Type == ledger.StepStarted {
			text += " " + e.Executor
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("attempts:\n got %q\nwant %q", got, want)
	}
}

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

// APIAddr is the HOST:PORT of a server's API, or "" while there is none.
func (p *Process) APIAddr() string { return p.Address("msg=ready api=http://") }

// API is the URL of a server's API.
func (p *Process) API() string { return "http://" + p.APIAddr() }

// Ready reports whether a server passes its readiness probe.
func (p *Process) Ready() bool { return p.APIAddr() != "" && answersOK(p.API()+"/readyz", nil) }

// answersOK reports whether url answers 200, and decodes its JSON unless into is nil.
func answersOK(url string, into any) bool {
	resp, err := (&http.Client{Timeout: time.Second}).Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK && (into == nil || json.NewDecoder(resp.Body).Decode(into) == nil)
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
	expect.NoError(p.rig.t, err)
	return c
}
