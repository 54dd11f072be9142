package e2e

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
)

// otlpSpan is a span as a collector got it. Its attributes include its resource's.
type otlpSpan struct {
	name, trace, id, parent string
	failed                  bool
	attributes              map[string]string
}

type collector struct {
	mu  sync.Mutex
	got []otlpSpan
}

// collect has the processes that start from now on export to a collector on loopback.
func collect(t *testing.T, r *rig.Rig) *collector {
	c := new(collector)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/v1/traces" || req.Header.Get("X-Key") != "a b" {
			t.Errorf("the collector got %s with %v", req.URL, req.Header)
		}
		unpacked, err := gzip.NewReader(req.Body)
		var body []byte
		if err == nil {
			body, err = io.ReadAll(unpacked)
		}
		if err != nil { // its sender was killed
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var data otlp.TracesData
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
		}
		c.add(&data)
	}))
	t.Cleanup(server.Close)
	r.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], r.Env["OTEL_EXPORTER_OTLP_HEADERS"] = server.URL, "x-key=a%20b"
	r.Env["OTEL_EXPORTER_OTLP_COMPRESSION"] = "gzip"
	return c
}

func (c *collector) add(data *otlp.TracesData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				span := otlpSpan{
					name: s.Name, trace: hex.EncodeToString(s.TraceId), id: hex.EncodeToString(s.SpanId), parent: hex.EncodeToString(s.ParentSpanId),
					failed: s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR, attributes: map[string]string{},
				}
				for _, a := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					span.attributes[a.Key] = a.Value.GetStringValue()
					if number, ok := a.Value.Value.(*common.AnyValue_IntValue); ok {
						span.attributes[a.Key] = fmt.Sprint(number.IntValue)
					}
				}
				c.got = append(c.got, span)
			}
		}
	}
}

func (c *collector) spans() []otlpSpan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.got)
}

func (c *collector) named(name string) (span otlpSpan) {
	for _, s := range c.spans() {
		if s.name == name {
			return s
		}
	}
	return span
}

// wantTree checks that there is one trace, and each span's path from its root, with its outcome and service.
func (c *collector) wantTree(t *testing.T, want ...string) {
	t.Helper()
	spans, byID := c.spans(), map[string]otlpSpan{}
	for _, s := range spans {
		byID[s.id] = s
	}
	var got []string
	for _, s := range spans {
		path := fmt.Sprintf("%s: %s in %s", s.name, s.attributes["rostrum.outcome"], s.attributes["service.name"])
		for up := s; up.parent != ""; {
			up = byID[up.parent]
			path = up.name + " > " + path
		}
		got = append(got, path)
		if s.trace != spans[0].trace {
			t.Errorf("%s is in another trace", path)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("spans:\n got %q\nwant %q", got, want)
	}
}

func TestOneTraceSpansProcessesRestartsAndChildren(t *testing.T) {
	r := parallelRig(t)
	c := collect(t, r)
	useModel(t, r, modeltest.Turns(modeltest.Call("ask", map[string]string{"question": "Hush?"}), modeltest.Say("Hush!")))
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
	r := parallelRig(t)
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
	r := parallelRig(t)
	c := collect(t, r)
	useModel(t, r, modeltest.Turns(modeltest.Say("Low.")))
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
