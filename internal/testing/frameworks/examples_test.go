//go:build interop

package frameworks

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func submit(t *testing.T, r *rig.Rig, tickets ...string) string {
	t.Helper()
	return r.Submit(read(t, examples+"/plan.yaml"), "-i", "tickets="+string(expect.Must(json.Marshal(tickets))))
}

func wantAnswers(t *testing.T, run runs.Run, results string, tickets ...string) {
	t.Helper()
	var got, want []string
	expect.NoError(t, json.Unmarshal(run.Output, &got))
	for _, ticket := range tickets {
		want = append(want, ticket+": "+results)
	}
	expect.Equal(t, got, want)
}

func TestAFanOfAgentsStopsWithinItsCapAndIsResumed(t *testing.T) {
	each(t, func(t *testing.T, f framework) {
		// The first calls are held until there are several, so that agents are sure to share the cap.
		const together = 4
		var bill modeltest.Bill
		gathered := make(chan struct{})
		model := modeltest.Start(t, bill.Meter(func(req modeltest.Request) modeltest.Reply {
			if req.Number == together {
				close(gathered)
			}
			select {
			case <-gathered:
			case <-t.Context().Done():
			}
			return support(req)
		}))
		r := machine(t, filepath.Join(examples, f.name), model)
		r.Serve()
		r.Executor("only", "--roles", "roles.yaml")
		var tickets []string
		for i := range 12 {
			tickets = append(tickets, fmt.Sprint("ticket ", i))
		}
		id := submit(t, r, tickets...)

		var run *runs.Run
		client := r.Client()
		r.Until("the run to pause, and its agents to stop", func() bool {
			run = expect.Must(client.Run(t.Context(), id))
			working := slices.ContainsFunc(run.Steps, func(s runs.Step) bool { return s.Status == runs.Running && s.ID != "answer" })
			return run.Status != runs.Running && !working
		})
		if spent := int64(bill.Tokens()); run.Status != runs.Paused || spent > run.Limits.Tokens || spent < run.Limits.Tokens*3/4 {
			t.Fatalf("the run is %s after a bill of %d tokens, want it paused a little under %d: %+v", run.Status, spent, run.Limits.Tokens, run.Steps)
		}
		wantBilled(t, run.Usage, &bill, tickets...)

		r.Do(0, "resume", id, "--tokens", "2000000")
		ended := finished(t, r, id)
		wantAnswers(t, ended, statuses, tickets...)
		wantBilled(t, ended.Usage, &bill, tickets...)
		wantPaidOnce(t, &bill, tickets...)
		for _, req := range model.Requests() {
			if byID := f.byID && callOf(req).turn > 0; req.API != f.api || byID != (len(req.Named) > 0) {
				t.Fatalf("%+v came by %s, naming %q: the test no longer covers what it says of %+v", callOf(req), req.API, req.Named, f)
			}
		}
	})
}

// killMidConversation kills the executor of an example during its agent's last call, and has another finish the run.
// The agent must print each of once, and only before the kill.
func killMidConversation(t *testing.T, example, roles string, once ...string) {
	const ticket = "ticket"
	var held atomic.Bool
	model := modeltest.Start(t, func(req modeltest.Request) modeltest.Reply {
		if callOf(req).turn == turns-1 && !held.Swap(true) {
			return modeltest.Reply{Hang: true}
		}
		return support(req)
	})
	r := machine(t, filepath.Join(examples, example), model)
	server := r.Serve()
	first := r.Executor("first", "--roles", roles)
	id := submit(t, r, ticket)
	r.Until("the last call to be in flight", held.Load)
	log := func() string { return r.Do(0, "logs", id, "answer[0]").Stdout() }
	for _, text := range once {
		r.Until(text+" to reach the log", func() bool { return strings.Contains(log(), text) })
	}
	first.Kill()
	r.LoseAttempt(server, id)

	r.Executor("second", "--roles", roles)
	wantAnswers(t, finished(t, r, id), statuses, ticket)
	r.WantAttempts(id, "step.started answer[0] 1 first", "attempt.lost answer[0] 1",
		"step.started answer[0] 2 second", "step.succeeded answer[0] 2", "step.succeeded answer 0")
	var asked []call
	for _, req := range model.Requests() {
		asked = append(asked, callOf(req))
	}
	expect.Equal(t, asked, append(callsOf(ticket), call{ticket, turns - 1}))
	_, second, found := strings.Cut(log(), "attempt 2 on second")
	if !found || slices.ContainsFunc(once, func(text string) bool { return strings.Contains(second, text) }) {
		t.Errorf("want the second attempt's log without %q, got:\n%s", once, log())
	}
}

func TestAKilledAgentRepeatsOnlyTheCallInFlight(t *testing.T) {
	onceOnly := map[string][]string{"langgraph": {"looking up A1", "looking up B2", "looking up C3"}}
	each(t, func(t *testing.T, f framework) {
		killMidConversation(t, f.name, "roles.yaml", onceOnly[f.name]...)
	})
}

func TestAKilledCommandRepeatsOnlyTheCallInFlight(t *testing.T) {
	t.Parallel()
	killMidConversation(t, "pydantic-ai", "command.yaml")
}

func TestTheExamplesRefundFollowsAPersonsVerdict(t *testing.T) {
	t.Parallel()
	var bill modeltest.Bill
	r := machine(t, examples+"/openai-agents", modeltest.Start(t, bill.Meter(support)))
	r.Serve("--roles", "roles.yaml")
	for verdict, result := range map[string]string{"approve": "refunded", "reject": "refused"} {
		ticket := "a refund to " + verdict
		id := submit(t, r, ticket)
		question := r.AwaitQuestion(id)
		expect.Equal(t, question.Text, "Refund order C3?")
		r.Do(0, verdict, question.ID)
		wantAnswers(t, finished(t, r, id), statuses+", "+result, ticket)
		expect.Equal(t, len(r.Events(id, ledger.ModelCalled)), turns)
	}
	wantPaidOnce(t, &bill, "a refund to approve", "a refund to reject")
}
