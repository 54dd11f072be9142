package e2e

import (
	"maps"
	"sync"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
)

// heldWriter is a model that answers nothing until it is released, and then writes x to the file note.
func heldWriter(t *testing.T) (model *modeltest.Server, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	turns := modeltest.Turns(modeltest.Call("write_file", map[string]string{"path": "note", "content": "x"}), modeltest.Say("done"))
	model = modeltest.Start(t, func(req modeltest.Request) modeltest.Reply {
		<-released
		return turns(req)
	})
	t.Cleanup(release)
	return model, release
}

func TestADrainedAgentStopsAtItsCheckpoint(t *testing.T) {
	t.Parallel()
	model, release := heldWriter(t)
	r := rig.New(t)
	maps.Copy(r.Env, model.Env())
	roles := r.Write("roles.yaml", "roles: {coder: {agent: {tools: [write]}}}")
	r.Serve()
	first := r.Executor("first", "--roles", roles, "--drain", "10m")
	id := r.Submit("steps: [{id: a, role: coder, prompt: Work., on_lost: fail}]")
	r.Until("the first call is in flight", func() bool { return len(model.Requests()) == 1 })
	first.Signal(syscall.SIGTERM).Await("msg=draining")
	release()
	first.Exits(0)
	if r.Read("note") != "" {
		t.Error("a tool was started during the drain")
	}

	r.Executor("second", "--roles", roles)
	r.Do(0, "watch", id)
	if calls := len(model.Requests()); calls != 2 || r.Read("note") != "x" {
		t.Errorf("got %d model calls and the note %q, want 2 and x", calls, r.Read("note"))
	}
}
