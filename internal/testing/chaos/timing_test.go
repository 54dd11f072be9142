//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const (
	samples       = 5
	takeoverLimit = 10 * time.Second
)

// TestTakeoverTime has one fault at a time and no load, so that it times nothing else.
func TestTakeoverTime(t *testing.T) {
	r := rig.New(t)
	var urls []string
	for _, n := range r.Cluster() {
		urls = append(urls, n.URL())
	}
	start := func() *rig.Process { return r.Replica(strings.Join(urls, ",")).AwaitReady() }
	owner := start()
	for _, signal := range []struct {
		action
		syscall.Signal
	}{{kill, syscall.SIGKILL}, {freeze, syscall.SIGSTOP}, {terminate, syscall.SIGTERM}} {
		var took []time.Duration
		for i := range samples {
			standby := start()
			if !owner.Owns() || standby.Owns() {
				t.Fatal("the ownership moved with no fault")
			}
			api := standby.Client(rig.AdminToken)
			began := time.Now()
			owner.Signal(signal.Signal)
			// Only now, or the write could be one that a stopping owner still took.
			r.Until("the standby to take over", standby.Owns)
			_, err := api.Submit(t.Context(), client.Submission{Plan: []byte("steps: [{id: a, role: echo}]"), Key: fmt.Sprint(signal.action, i)})
			expect.NoError(t, err)
			took = append(took, time.Since(began).Round(time.Millisecond))
			switch signal.action {
			case terminate:
				owner.Exits(0)
			case freeze:
				owner.Kill()
			}
			owner = standby
		}
		slices.Sort(took)
		t.Logf("from %s to the standby's first acknowledged write: median %s, of %v", signal.action, took[len(took)/2], took)
		if slowest := slices.Max(took); slowest > takeoverLimit {
			t.Errorf("a takeover after %s took %s, and may take %s", signal.action, slowest, takeoverLimit)
		}
	}
}

// shortestElection is the least time that NATS waits for a leader that has died.
const shortestElection = 4 * time.Second

// TestServerLossTime kills a server that leads every stream, or all but the journal, and times a new run.
func TestServerLossTime(t *testing.T) {
	r := rig.New(t)
	servers := r.Cluster()
	victim := servers[0]
	front := r.Proxy(victim.Addr)
	urls := strings.Join([]string{"nats://" + front.Addr(), servers[1].URL(), servers[2].URL()}, ",")
	owner := r.Replica(urls).AwaitReady()
	r.Executor("only", "--nats", urls, "--role", "echo")
	for _, loss := range []struct {
		what           string
		journal, owner bool
		limit          time.Duration // of the median
	}{
		{"a server that leads all but the journal", false, false, shortestElection},
		{"that and the owner", false, true, 2 * shortestElection},
		{"a server that leads the journal too", true, false, 3 * shortestElection},
	} {
		var took []time.Duration
		for range samples {
			standby := r.Replica(urls).AwaitReady()
			for _, kind := range []string{"JOURNAL", "HISTORY", "SUMMARIES", "CATALOG", "BLOBS", "NOTEBOOKS", "WORK"} {
				leader := victim
				if kind == "JOURNAL" && !loss.journal {
					leader = servers[1]
				}
				leader.AwaitLead(streamPrefix + kind)
			}
			api := standby.Client(rig.AdminToken)
			r.Until("a run to succeed", func() bool { return runOne(t, api) })
			began := time.Now()
			victim.Process().Kill()
			if loss.owner {
				owner.Kill()
			}
			r.Until("a run to succeed", func() bool { return runOne(t, api) })
			took = append(took, time.Since(began).Round(100*time.Millisecond))
			if standby.Owns() {
				owner, standby = standby, owner
			}
			if !loss.owner {
				standby.Kill()
			}
			victim.Start()
			r.Until("the server to be back", victim.Healthy)
		}
		slices.Sort(took)
		t.Logf("from SIGKILL of %s to the end of a new run: median %s, of %v", loss.what, took[samples/2], took)
		if took[samples/2] > loss.limit {
			t.Errorf("that may take %s", loss.limit)
		}
	}
}

func runOne(t *testing.T, api *client.Client) bool {
	// A call that was passed on through the dead server is not answered.
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	run, err := api.Submit(ctx, client.Submission{Plan: []byte("steps: [{id: a, role: echo}]")})
	if err == nil {
		run, err = api.Wait(t.Context(), run.ID)
	}
	return err == nil && run.Status == runs.Succeeded
}
