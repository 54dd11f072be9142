package conformance

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
	"example.com/rostrum/sdk/internal/sdktest"
)

// caller runs the package's client.
type caller struct {
	t             *testing.T
	command       []string
	server, token string
	ca            string
}

func (f *fleet) caller(t *testing.T) caller { return newCaller(t, f.command, f.server.API(), f.client) }

func newCaller(t *testing.T, command []string, server string, admin *client.Client) caller {
	token, err := admin.CreateToken(t.Context(), runs.Token{Name: newName("caller"), Scopes: []string{runs.ScopeAdmin}})
	expect.NoError(t, err)
	return caller{t: t, command: command, server: server, token: token.Secret}
}

// outcome is a call's value, or its refusal.
type outcome[T any] struct {
	Value T
	runs.Problem
}

// begin starts a call, and returns a function that waits for it.
func begin[T any](c caller, method string, options object, arguments ...any) func() outcome[T] {
	ctx, cancel := context.WithCancel(c.t.Context())
	c.t.Cleanup(cancel)
	args := slices.Concat(c.command[1:], []string{"client", method, toJSON(append(list{}, arguments...)), toJSON(options)})
	cmd := exec.CommandContext(ctx, c.command[0], args...)
	cmd.Env = append(cmd.Environ(), "ROSTRUM_SERVER="+c.server, "ROSTRUM_TOKEN="+c.token, "ROSTRUM_CA="+c.ca)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+sdktest.Dir(c.t, "python"))
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	expect.NoError(c.t, cmd.Start())
	return func() (got outcome[T]) {
		// Only from here, since the call may be waiting for all that the test does meanwhile.
		defer time.AfterFunc(rig.Timeout, cancel).Stop()
		if err := cmd.Wait(); err != nil {
			c.t.Fatalf("%s: %v: %s", method, err, &stderr)
		}
		expect.NoError(c.t, json.Unmarshal([]byte(stdout.String()), &got))
		return got
	}
}

func call[T any](c caller, method string, arguments ...any) T {
	c.t.Helper()
	got := begin[T](c, method, object{}, arguments...)()
	expect.Equal(c.t, got.Detail, "")
	return got.Value
}

func refusal(c caller, method string, arguments ...any) runs.Problem {
	return begin[any](c, method, object{}, arguments...)().Problem
}

var clientCases = group{
	"submits and waits": func(t *testing.T, f *fleet) {
		c := f.caller(t)
		const plan = `{inputs: {n: {type: integer}}, steps: [{id: a, role: echo, for_each: ["${{ inputs.n }}"], input: "${{ item }}"}], output: done}`
		submit := func(n int) outcome[runs.Run] {
			return begin[runs.Run](c, "submit", object{"key": "k"}, plan, object{"n": n})()
		}
		id := submit(7).Value.ID
		expect.Equal(t, submit(7).Value.ID, id)
		expect.Equal(t, submit(8).Status, 409)
		ended := call[runs.Run](c, "wait", id)
		expect.Equal(t, list{ended.Status, len(ended.Steps)}, list{runs.Succeeded, 2})
		expect.Equal(t, call[string](c, "output", id), "done")
		expect.Equal(t, call[int](c, "output", id, "a[0]"), 7)
	},

	"answers questions": func(t *testing.T, f *fleet) {
		c := f.caller(t)
		plan := object{"steps": list{f.step(op("each", op("ask", "Which?"), op("approve", "Build?"), op("approve", "Ship?")))}}
		r := run{t, f.client, call[runs.Run](c, "submit", plan).ID}
		id := r.question("Which?")
		expect.Equal(t, toJSON(call[[]struct{ ID, Text string }](c, "questions", r.id)), toJSON(list{object{"ID": id, "Text": "Which?"}}))
		call[runs.Run](c, "answer", id, "north")
		call[runs.Run](c, "approve", r.question("Build?"))
		call[runs.Run](c, "reject", r.question("Ship?"), "not today")
		r.returns(list{"north", true, false})
	},

	"resumes and cancels": func(t *testing.T, f *fleet) {
		c, r := f.caller(t), f.submit(t, object{"steps": list{object{"id": "a", "ask": "Ever?"}}})
		expect.Must(f.client.Pause(t.Context(), r.id))
		expect.Equal(t, call[runs.Run](c, "get", r.id).Status, runs.Paused)
		resumed := begin[runs.Run](c, "resume", object{"tokens": 500}, r.id)().Value
		expect.Equal(t, list{resumed.Status, resumed.Limits.Tokens}, list{runs.Running, int64(500)})
		call[runs.Run](c, "cancel", r.id)
		r.ends(runs.Cancelled)
	},

	"labels, queues and signals": func(t *testing.T, f *fleet) {
		c, name := f.caller(t), newName("job")
		plan := object{
			"name": name, "priority": 3, "concurrency": object{"key": name}, "output": "${{ steps.a.output }}",
			"steps": list{object{"id": "a", "wait": "ci.done", "output": object{"type": list{"integer", "null"}}}},
		}
		first := call[runs.Run](c, "submit", plan)
		labels := map[string]string{"team": "a&b=c, ü", "of": name}
		second := begin[runs.Run](c, "submit", object{"labels": labels, "priority": 0}, plan, object{})().Value
		expect.Equal(t, list{first.Priority, second.Priority, second.Status, second.Labels}, list{3, 0, runs.Queued, labels})
		for _, filters := range []object{{"labels": labels}, {"plan": name, "status": "queued"}, {"search": name, "limit": 1}} {
			listed := begin[[]struct{ ID string }](c, "runs", filters)().Value
			expect.Equal(t, listed, []struct{ ID string }{{second.ID}})
		}
		expect.Equal(t, begin[[]runs.Run](c, "runs", object{"plan": name, "before": second.ID})().Value[0].ID, first.ID)

		wait := begin[runs.Run](c, "wait", object{}, second.ID)
		expect.Equal(t, list{refusal(c, "signal", first.ID, "other").Status, refusal(c, "signal", first.ID, "ci.done", "1").Status}, list{400, 400})
		keyed := func(value int) int {
			return begin[any](c, "signal", object{"key": "k"}, second.ID, "ci.done", value)().Status
		}
		expect.Equal(t, list{keyed(-7), keyed(-7), keyed(8)}, list{0, 0, 409})
		call[any](c, "signal", first.ID, "ci.done")
		expect.Equal(t, string(wait().Value.Output), "-7")
	},

	"starts stored plans and reads budgets": func(t *testing.T, f *fleet) {
		c, name := f.caller(t), newName("job")
		source := toJSON(object{"name": name, "title": "For ${{ inputs.who }}", "inputs": object{"who": object{}}, "steps": list{}})
		expect.Must(f.client.ApplyPlan(t.Context(), []byte(source)))
		expect.Has(t, toJSON(call[[]runs.StoredPlan](c, "plans")), name)
		expect.Equal(t, call[runs.StoredPlan](c, "plan", name).Source, source)
		start := begin[runs.Run](c, "start", object{"key": name, "labels": object{"of": name}, "priority": -1}, name, object{"who": "me"})().Value
		expect.Equal(t, list{start.Title, start.Labels["of"], start.Priority, start.Trigger.Revision}, list{"For me", name, -1, 1})
		expect.Equal(t, refusal(c, "start", "absent").Status, 404)
		expect.Must(f.client.SetBudget(t.Context(), ledger.PeriodBudget{Name: name, Per: ledger.Day, Tokens: 900, Labels: start.Labels}))
		expect.Has(t, toJSON(call[[]runs.Budget](c, "budgets")), name, `"tokens":900`)
	},

	"reports refusals": func(t *testing.T, f *fleet) {
		c := f.caller(t)
		bad := refusal(c, "submit", "steps:\n- {id: a, role: echo, needs: nothing}")
		expect.Equal(t, bad.Status, 400)
		expect.Has(t, bad.Detail+toJSON(bad.Faults), "nothing", `"line":2`)
		expect.Equal(t, refusal(c, "wait", "../tokens").Status, 404)
		c.token = "wrong"
		expect.Equal(t, refusal(c, "questions").Status, 401)
	},

	"trusts only the authority that it is given": func(t *testing.T, f *fleet) {
		front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(expect.Must(url.Parse(f.server.API()))))
		front.Config.ErrorLog = log.New(io.Discard, "", 0)
		front.StartTLS()
		defer front.Close()
		c, r := newCaller(t, f.command, front.URL, f.client), f.start(t, "over TLS")
		expect.Has(t, refusal(c, "get", r.id).Detail, "certificate")
		c.ca = filepath.Join(t.TempDir(), "ca.pem")
		expect.NoError(t, os.WriteFile(c.ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
		expect.Equal(t, call[runs.Run](c, "wait", r.id).Status, runs.Succeeded)
	},

	"waits through a restart": func(t *testing.T, f *fleet) {
		machine := rig.New(t)
		var server atomic.Pointer[rig.Process]
		var requests atomic.Int32
		server.Store(machine.Serve())
		proxy := machine.Proxy(func() string {
			requests.Add(1)
			return server.Load().APIAddr()
		})
		id := machine.Submit("steps: [{id: a, ask: 'Go on?'}]")
		wait := begin[runs.Run](newCaller(t, f.command, "http://"+proxy.Addr(), machine.Client()), "wait", object{}, id)
		machine.Until("the client to call", func() bool { return requests.Load() > 0 })
		server.Load().Signal(syscall.SIGTERM).Exits(0)
		before := requests.Load()
		machine.Until("the client to find the server away", func() bool { return requests.Load() > before })
		server.Store(machine.Serve())
		run{t, machine.Client(), id}.answer("Go on?", "yes")
		expect.Equal(t, wait().Value.Status, runs.Succeeded)
	},
}
