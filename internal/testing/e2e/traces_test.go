package e2e

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
)

func TestOneTraceSpansProcessesRestartsAndChildren(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	c := collect(t, r)
	maps.Copy(r.Env, modeltest.Start(t, modeltest.Turns(modeltest.Call("ask", map[string]string{"question": "Hush?"}), modeltest.Say("Hush!"))).Env())
	server := r.Serve()
	ex := r.Executor("one", "--role", "agent", "--role", "shell", "--log-level", "debug")
	id := r.Submit(`
name: outer
steps:
  - {id: think, role: agent, prompt: "Hush."}
  - {id: nest, needs: [think], plan: {name: inner, steps: [{id: tell, run: 'echo "$TRACEPARENT$OTEL_EXPORTER_OTLP_HEADERS" > parent'}]}}
`)
	question := r.AwaitQuestion(id)
	server.Kill()
	server = r.Serve()
	r.Do(0, "answer", question.ID, "Hush, yes")
	r.Do(0, "watch", id)
	ex.Signal(syscall.SIGTERM).Exits(0).Says("run=" + id + " step=think attempt=2 trace_id=")
	server.Signal(syscall.SIGTERM).Exits(0)

	c.wantTree(t,
		"run outer: succeeded in rostrum-orchestrator",
		"run outer > attempt agent: asked in rostrum-executor",
		"run outer > attempt agent: succeeded in rostrum-executor",
		"run outer > attempt agent > chat m: ok in rostrum-executor",
		"run outer > attempt agent > chat m: ok in rostrum-executor",
		"run outer > attempt agent > execute_tool ask: suspended in rostrum-executor",
		"run outer > attempt agent > execute_tool ask: ok in rostrum-executor",
		"run outer > run inner: succeeded in rostrum-orchestrator",
		"run outer > run inner > attempt shell: succeeded in rostrum-executor",
	)
	if script := c.named("attempt shell"); r.Read("parent") != "00-"+script.trace+"-"+script.id+"-01\n" {
		t.Errorf("the script of %+v got %q", script, r.Read("parent"))
	}
	for name, want := range map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "m",
		"gen_ai.usage.input_tokens": "900", "gen_ai.usage.output_tokens": "100",
	} {
		if got := c.named("chat m").attributes[name]; got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if all := fmt.Sprint(c.spans(), ex.Stderr(), server.Stderr()); strings.Contains(all, "Hush") || strings.Contains(all, modeltest.Key) {
		t.Errorf("a prompt or a key got out: %s", all)
	}
}

func TestLostAttemptHasASpanForItsCalls(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	c := collect(t, r)
	server := r.Serve("--lease", "1s") // the outcome is the same if the attempt is lost before the kill
	ex := r.Executor("one", "--role", "shell")
	id := r.Submit(`{name: p, steps: [{id: a, on_lost: fail, run: 'echo "$TRACEPARENT" > parent; sleep 600'}]}`)
	parent := r.AwaitLines("parent", 1)[0]
	ex.Kill()
	r.Do(1, "watch", id)
	server.Signal(syscall.SIGTERM).Exits(0).Says("run=" + id + " step=a attempt=1 role=shell executor=one outcome=lost")
	c.wantTree(t, "run p: failed in rostrum-orchestrator", "run p > attempt shell: lost in rostrum-orchestrator")
	if lost := c.named("attempt shell"); !lost.failed || !strings.Contains(parent, lost.id) {
		t.Errorf("the script was under %s, and the span is %+v", parent, lost)
	}
}

func TestLocalRunTracesAsTheVariablesSay(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	c := collect(t, r)
	maps.Copy(r.Env, modeltest.Start(t, modeltest.Turns(modeltest.Say("Low."))).Env())
	plan := r.Write("plan.yaml", `{name: p, steps: [{id: a, role: agent, prompt: "Tides, for `+modeltest.Key+`?"}]}`)
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_SAMPLER": "parentbased_always_off"} {
		r.Env[name] = value
		r.Do(0, "run", plan)
		if len(c.spans()) > 0 {
			t.Fatalf("with %s=%s: %+v", name, value, c.spans())
		}
		delete(r.Env, name)
	}
	r.Env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"], r.Env["OTEL_SERVICE_NAME"] = "true", "mine"
	r.Do(0, "run", plan)
	c.wantTree(t, "run p: succeeded in mine", "run p > attempt agent: succeeded in mine", "run p > attempt agent > chat m: ok in mine")
	chat := c.named("chat m").attributes
	if input := chat["gen_ai.input.messages"]; !strings.Contains(input, "Tides, for") || strings.Contains(input, modeltest.Key) ||
		chat["gen_ai.output.messages"] != `[{"role":"assistant","parts":[{"content":"Low.","type":"text"}],"finish_reason":"stop"}]` {
		t.Errorf("the call's span has %v", chat)
	}
}
