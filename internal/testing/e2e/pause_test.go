package e2e

import (
	"maps"
	"net/http"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
)

func TestAPausedAgentStopsBeforeItsNextCall(t *testing.T) {
	t.Parallel()
	const step = "steps: [{id: a, role: coder, prompt: Work., on_lost: fail}]"
	for name, c := range map[string]struct {
		plan string
		// brief is a pause that is over before the model has replied.
		brief bool
	}{
		"in the run": {plan: step},
		"in a child": {plan: "steps: [{id: outer, plan: {" + step + "}}]"},
		"briefly":    {plan: step, brief: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, release := heldWriter(t)
			r := rig.New(t)
			maps.Copy(r.Env, model.Env())
			r.Serve("--roles", r.Write("roles.yaml", "roles: {coder: {agent: {tools: [write]}}}"))
			id := r.Submit(c.plan)
			r.Until("the first call is in flight", func() bool { return len(model.Requests()) == 1 })
			agents := id
			for _, e := range r.Events(id, ledger.ChildStarted) {
				agents = e.Data.Child
			}
			r.Do(0, "pause", id)
			stops := 0
			if !c.brief {
				stops = 1
				release()
				r.AwaitEvent(agents, ledger.AttemptReleased)
				if calls := len(model.Requests()); calls != 1 || r.Read("note") != "" {
					t.Errorf("during the pause, got %d model calls and the note %q", calls, r.Read("note"))
				}
			}
			r.Do(0, "resume", id)
			release()
			r.Do(0, "watch", id)
			got := [...]int{len(model.Requests()), len(r.Events(agents, ledger.ToolCalled)), len(r.Events(agents, ledger.AttemptReleased))}
			if want := [...]int{2, 1, stops}; got != want || r.Read("note") != "x" {
				t.Errorf("got %v model calls, tool calls and stops, want %v; the note is %q", got, want, r.Read("note"))
			}
		})
	}
}

func TestAPauseEndsAnAgentsWaitForItsProvider(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Replies(modeltest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}}))
	r := rig.New(t)
	maps.Copy(r.Env, model.Env())
	r.Serve("--roles", r.Write("roles.yaml", "roles: {coder: {agent: {tools: [read]}}}"))
	id := r.Submit("steps: [{id: a, role: coder, prompt: Work.}]")
	r.Until("the first call is made", func() bool { return len(model.Requests()) == 1 })
	r.Do(0, "pause", id)
	r.AwaitEvent(id, ledger.AttemptReleased)
}
