package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const echoPlan = "steps: [{id: only, role: echo}]"

// ownerAndStandby starts two orchestrators, and points commands at the standby.
func ownerAndStandby(r *rig.Rig, url string, args ...string) (owner, standby *rig.Process) {
	owner = r.Replica(url, args...).AwaitReady()
	standby = r.Replica(url, args...).AwaitReady()
	callThrough(r, standby)
	return owner, standby
}

// callThrough sends the commands that follow to a replica.
func callThrough(r *rig.Rig, to *rig.Process) {
	r.Env["ROSTRUM_SERVER"], r.Env["ROSTRUM_TOKEN"] = to.API(), rig.AdminToken
}

// fetch makes a GET request, with headers as pairs of a name and a value.
func fetch(t *testing.T, url string, headers ...string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	expect.NoError(t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := (&http.Client{Timeout: rig.Timeout}).Do(req)
	expect.NoError(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	expect.NoError(t, err)
	return resp.StatusCode, string(data)
}

func TestStandbyAnswersTheWholeAPI(t *testing.T) {
	r := parallelRig(t)
	url := r.NATS(rig.SyncAlways).URL()
	owner, standby := ownerAndStandby(r, url)
	api, ctx := standby.Client(rig.AdminToken), t.Context()

	// Several times NATS's limit on a message, and with no two pieces alike.
	var large strings.Builder
	for i := 0; large.Len() < 3<<20; i++ {
		fmt.Fprintf(&large, "%d,", i)
	}
	run, err := api.Submit(ctx, client.Submission{Plan: fmt.Appendf(nil, `{"steps": [{"id": "only", "role": "echo", "input": %q}]}`, &large)})
	expect.NoError(t, err)

	for _, p := range []*rig.Process{owner, standby} {
		if _, metrics := fetch(t, p.API()+"/metrics"); !strings.Contains(metrics, "gauge\n"+`rostrum_tasks_ready{role="echo"} 1`+"\n") {
			t.Errorf("the metrics of %s:\n%s", p, metrics)
		}
	}
	wantAfterWait := func(wait string, want runs.Status) {
		t.Helper()
		var got runs.Run
		_, body := fetch(t, standby.API()+"/v1/runs/"+run.ID+"?wait="+wait, "Authorization", "Bearer "+rig.AdminToken)
		expect.NoError(t, json.Unmarshal([]byte(body), &got))
		if got.Status != want {
			t.Errorf("after ?wait=%s: %s", wait, body)
		}
	}
	wantAfterWait("50ms", runs.Running)

	// The run can't end before an event has come, so a standby that held them back would hang.
	var last ledger.Type
	for e, err := range api.Events(ctx, run.ID, 0) {
		expect.NoError(t, err)
		last = e.Type
		if last == ledger.RunSubmitted {
			r.Command("executor", "--nats", url, "--role", "echo").Start()
			wantAfterWait("30s", runs.Succeeded)
		}
	}
	if last != ledger.RunSealed {
		t.Errorf("the events ended with %s", last)
	}
	output, err := api.Output(ctx, run.ID, "only")
	expect.NoError(t, err)
	if string(output) != `"`+large.String()+`"` {
		t.Errorf("the output has %d bytes, and is not the input", len(output))
	}
	r.Do(0, "verify", run.ID)
	if standby.Owns() {
		t.Error("the standby took over")
	}
}

func TestStandbyGrantsNoMoreThanTheOwner(t *testing.T) {
	r := parallelRig(t)
	owner, standby := ownerAndStandby(r, r.NATS(rig.SyncAlways).URL())
	admin, ctx := standby.Client(rig.AdminToken), t.Context()
	token, err := admin.CreateToken(ctx, runs.Token{Name: "ci", Scopes: []string{runs.ScopeRead, runs.ScopeSubmit}})
	expect.NoError(t, err)

	want := func(status int, path, secret string) {
		t.Helper()
		for _, p := range []*rig.Process{owner, standby} {
			for _, forged := range [][]string{nil, {"Rostrum-Standing", "admin"}} {
				if got, body := fetch(t, p.API()+path, append(forged, "Authorization", "Bearer "+secret)...); got != status {
					t.Errorf("%s of %s with token %q and headers %q: %d %s, want %d", path, p, secret, forged, got, body, status)
				}
			}
		}
	}
	want(http.StatusUnauthorized, "/v1/runs", "")
	want(http.StatusUnauthorized, "/v1/runs", "wrong")
	want(http.StatusOK, "/v1/runs", token.Secret)
	want(http.StatusForbidden, "/v1/tokens", token.Secret)
	want(http.StatusOK, "/v1/tokens", rig.AdminToken)

	run, err := standby.Client(token.Secret).Submit(ctx, client.Submission{Plan: []byte(echoPlan)})
	expect.NoError(t, err)
	if actor := r.Events(run.ID, ledger.RunSubmitted)[0].Actor; actor != "ci" {
		t.Errorf("the actor is %q", actor)
	}
	expect.NoError(t, admin.RevokeToken(ctx, "ci"))
	want(http.StatusUnauthorized, "/v1/runs", token.Secret)
}

func TestTakeoverAdoptsLiveWork(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{syscall.SIGKILL: rig.Killed, syscall.SIGTERM: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			r := parallelRig(t)
			url := r.NATS(rig.SyncAlways).URL()
			const lease = 10 * time.Second
			owner, standby := ownerAndStandby(r, url, "--lease", lease.String())
			r.Executor("only", "--nats", url, "--role", "shell")
			id := r.Submit(gated)
			watch := r.Start("watch", id).Await("started")
			r.AwaitLines("starts", 1)
			// The standby hears no heartbeats, so only a fresh lease at the takeover saves an attempt of this age.
			started := time.Now()
			r.Until("the attempt to be older than its lease", func() bool { return time.Since(started) > lease })

			owner.Signal(signal).Exits(status)
			r.Until("the standby to take over", standby.Owns)
			r.Write("gate", "")
			if n := strings.Count(watch.Exits(0).Prints("attempt 1\n").Stderr(), "started"); n != 1 {
				t.Errorf("watch showed the start %d times", n)
			}
			r.WantAttempts(id, "step.started work 1 only", "step.succeeded work 1")
			r.Do(0, "verify", id)
		})
	}
}

func TestFrozenOwnerThawsIntoAStandby(t *testing.T) {
	r := parallelRig(t)
	first, second := ownerAndStandby(r, r.NATS(rig.SyncAlways).URL())
	first.Signal(syscall.SIGSTOP)
	r.Until("the standby to take over", second.Owns)
	missed := r.Submit(echoPlan)

	// At once, while it may still take itself for the owner.
	callThrough(r, first.Signal(syscall.SIGCONT))
	_, err := first.Client(rig.AdminToken).Run(t.Context(), missed)
	expect.NoError(t, err)
	later := r.Submit(echoPlan)
	if first.AwaitReady().Owns() || !second.Owns() {
		t.Fatal("the ownership moved back")
	}

	second.Signal(syscall.SIGTERM).Exits(0)
	r.Do(0, "list").Shows(missed, later)
	if n := len(r.Events(ledger.System, ledger.SystemTakeover)); n != 3 {
		t.Errorf("%d takeovers, want 3", n)
	}
}

func TestNamespacesDontSeeEachOther(t *testing.T) {
	r := parallelRig(t)
	url := r.NATS(rig.SyncAlways).URL()
	red, blue := r.Replica(url, "--namespace", "red").AwaitReady(), r.Replica(url, "--namespace", "blue").AwaitReady()
	r.Executor("reds", "--nats", url, "--namespace", "red", "--role", "echo")
	callThrough(r, blue)
	waiting := r.Submit(echoPlan, "--key", "same")
	callThrough(r, red)
	done := r.Submit(echoPlan, "--key", "same")
	r.Do(0, "watch", done)

	for p, want := range map[*rig.Process]string{red: done, blue: waiting} {
		runs, err := p.Client(rig.AdminToken).List(t.Context(), client.ListOptions{})
		expect.NoError(t, err)
		if len(runs) != 1 || runs[0].ID != want || !p.Owns() {
			t.Errorf("%s has the runs %+v, and should own only %s", p, runs, want)
		}
	}
	callThrough(r, blue)
	r.Do(0, "status", waiting).Shows("no executor serves role echo")
	r.Do(2, "status", done)
}

func TestDeletedWorkQueueIsRebuilt(t *testing.T) {
	const queue = "ROSTRUM_default_WORK"
	r := parallelRig(t)
	url := r.NATS(rig.SyncAlways).URL()
	callThrough(r, r.Replica(url).AwaitReady())
	r.Executor("only", "--nats", url, "--role", "shell", "--slots", "1")
	running := submitToGate(r, gated+"  - {id: next, needs: work, run: 'true'}\n")
	queued := r.Submit("steps: [{id: behind, run: 'true'}]")

	nc, err := nats.Connect(url)
	expect.NoError(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	expect.NoError(t, err)
	r.Until("an assignment in the queue", func() bool {
		work, err := js.Stream(t.Context(), queue)
		expect.NoError(t, err)
		return work.CachedInfo().State.LastSeq >= 2 && work.CachedInfo().State.Msgs > 0
	})
	expect.NoError(t, js.DeleteStream(t.Context(), queue))
	r.Until("the assignment to be in a new queue", func() bool {
		work, err := js.Stream(t.Context(), queue)
		return err == nil && work.CachedInfo().State.Msgs > 0
	})

	r.Write("gate", "")
	r.Do(0, "watch", running)
	r.Do(0, "watch", queued)
	r.WantAttempts(running, "step.started work 1 only", "step.succeeded work 1", "step.started next 1 only", "step.succeeded next 1")
	r.WantAttempts(queued, "step.started behind 1 only", "step.succeeded behind 1")
}

func TestWorkGoesOnWhileTheQueueHasNoLeader(t *testing.T) {
	r := parallelRig(t)
	servers := r.Cluster()
	url := servers[0].URL() + "," + servers[1].URL() + "," + servers[2].URL()
	r.Replica(url).AwaitReady().Signal(syscall.SIGTERM).Exits(0)

	// With one copy, the queue can't elect another leader.
	nc := expect.Must(nats.Connect(url))
	defer nc.Close()
	work := expect.Must(expect.Must(jetstream.New(nc)).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "ROSTRUM_default_WORK", Subjects: []string{"rostrum.default.work.>"}, Retention: jetstream.WorkQueuePolicy,
	}))
	leader := slices.IndexFunc(servers, func(n *rig.NATS) bool { return n.Name == work.CachedInfo().Cluster.Leader })
	servers[leader].Process().Signal(syscall.SIGTERM).Exits(0)

	callThrough(r, r.Replica(url).AwaitReady())
	r.Executor("only", "--nats", url, "--role", "shell")
	run := r.Submit("steps: [{id: a, run: 'true'}, {id: b, needs: a, run: 'true'}]")
	r.Do(0, "watch", run)
	r.WantAttempts(run, "step.started a 1 only", "step.succeeded a 1", "step.started b 1 only", "step.succeeded b 1")
}

func TestStoppingOwnerTellsAWaitingCallToTryAgain(t *testing.T) {
	r := parallelRig(t)
	link := r.Proxy(r.NATS(rig.SyncAlways).Addr)
	owner := r.Replica("nats://" + link.Addr()).AwaitReady()
	api := owner.Client(rig.AdminToken)
	run, err := api.Submit(t.Context(), client.Submission{Plan: []byte(echoPlan)})
	expect.NoError(t, err)

	// A change that can't be committed holds up every read behind it.
	link.Break(rig.Held)
	go func() { _, _ = api.Pause(t.Context(), run.ID) }()
	owner.Await("the journal is not taking commits")
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		// The probe's round trip gives the server time to take the request in.
		WroteRequest: func(httptrace.WroteRequestInfo) {
			go func() { owner.Ready(); _ = owner.Cmd.Process.Signal(syscall.SIGTERM) }()
		},
	})
	for _, err := range api.Events(ctx, run.ID, 0) {
		// If the signal came first after all, the connection is just closed, which is as good.
		if refusal, ok := errors.AsType[*client.Error](err); err == nil || ok && refusal.Status != http.StatusServiceUnavailable {
			t.Errorf("the watch ended with %#v, want a 503", err)
		}
	}
}
