package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/internal/testing/proctest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// heldWriter is a model that answers nothing until it is released, and then writes x to the file note.
func heldWriter(t *testing.T, r *rig.Rig) (model *modeltest.Server, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	turns := modeltest.Turns(modeltest.Call("write_file", map[string]string{"path": "note", "content": "x"}), modeltest.Say("done"))
	model = useModel(t, r, func(req modeltest.Request) modeltest.Reply {
		<-released
		return turns(req)
	})
	t.Cleanup(release)
	return model, release
}

func TestADrainedAgentStopsAtItsCheckpoint(t *testing.T) {
	r := parallelRig(t)
	model, release := heldWriter(t, r)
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
			r := parallelRig(t)
			model, release := heldWriter(t, r)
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
	r := parallelRig(t)
	model := useModel(t, r, modeltest.Replies(modeltest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}}))
	r.Serve("--roles", r.Write("roles.yaml", "roles: {coder: {agent: {tools: [read]}}}"))
	id := r.Submit("steps: [{id: a, role: coder, prompt: Work.}]")
	r.Until("the first call is made", func() bool { return len(model.Requests()) == 1 })
	r.Do(0, "pause", id)
	r.AwaitEvent(id, ledger.AttemptReleased)
}

func TestCapabilitiesFollowAnAgentToAnotherExecutor(t *testing.T) {
	r := parallelRig(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>PAGE</h1>") }))
	t.Cleanup(site.Close)
	watched := make(chan struct{})
	release := sync.OnceFunc(func() { close(watched) })
	turns := modeltest.Turns(
		modeltest.Call("todo", `{"items":[{"text":"Look","status":"done"},{"text":"Mend it","status":"in_progress"}]}`),
		modeltest.Say("early"), modeltest.Call("fetch", map[string]string{"url": site.URL}), modeltest.Say("again"), modeltest.Say("last"))
	model := useModel(t, r, func(req modeltest.Request) modeltest.Reply {
		if req.Number == 2 {
			<-watched
		}
		return turns(req)
	})
	t.Cleanup(release)
	r.Write("AGENTS.md", "FIRST RULES")
	r.Write("guard.sh", `if grep -q FORBIDDEN; then echo '{"action":"block"}'; else echo '{"action":"allow"}'; fi`)
	roles := r.Write("roles.yaml", `roles: {mine: {agent: {extends: coder, with: [web], without: [shell], approve: [web],
  web: {allow: "`+site.Listener.Addr().String()+`"}, guardrails: [{command: [sh, guard.sh], on: input}]}}}`)
	r.Serve()
	first := r.Executor("first", "--roles", roles)
	id := r.Submit("steps: [{id: a, role: mine, prompt: Work.}]")
	r.Until("people see the list", func() bool {
		return strings.Contains(r.Do(0, "status", id).Stdout(), "1/2 done: Mend it") && strings.Contains(r.Do(0, "logs", id, "a").Stdout(), "[>] Mend it")
	})
	release()
	approval := r.AwaitQuestion(id)
	first.Signal(syscall.SIGTERM).Exits(0)

	r.Write("AGENTS.md", "LATER RULES")
	r.Do(0, "tell", id, "a", "FORBIDDEN")
	r.Do(0, "approve", approval.ID)
	r.Executor("second", "--roles", roles)
	r.Do(0, "watch", id)
	r.Do(0, "output", id, "a").Shows("last")
	requests := model.Requests()
	text := requests[len(requests)-1].Text()
	for part, want := range map[string]int{
		"software engineer": 1, "FIRST RULES": 1, "LATER RULES": 0, "open items": 2, "# PAGE": 1, "message is withheld": 1, "FORBIDDEN": 0,
	} {
		if got := strings.Count(text, part); got != want {
			t.Errorf("the model saw %q %d times, want %d:\n%s", part, got, want, text)
		}
	}
}

func TestReadyMadeRolesCanBePrintedAndUsed(t *testing.T) {
	r := parallelRig(t)
	useModel(t, r, modeltest.Turns(modeltest.Call("write_file", `{"path":"note","content":"x"}`), modeltest.Say("fine")))
	plan := r.Write("plan.yaml", "steps: [{id: a, role: reviewer, prompt: Look.}]")
	r.Do(2, "run", plan).Says("{extends: reviewer}")
	r.Command("executor", "roles", "critic").Start().Exits(2).Says("coder, researcher, reviewer")

	roles := r.Write("roles.yaml", r.Command("executor", "roles").Start().Exits(0).Stdout())
	r.Command("executor", "check", "--roles", roles, "--role", "researcher").Start().Exits(0).Shows("web.allow lists no host")
	run := rig.JSON[runs.Run](r.Do(0, "run", plan, "--roles", roles, "--json"))
	r.Do(0, "logs", run.ID, "a").Shows(`there is no tool "write_file"`)
}

const (
	codingPlan  = "steps: [{id: a, role: coder, prompt: Work.}]"
	codingRoles = "roles: {coder: {agent: {tools: [shell, code], sandbox: none, %s}}}"
)

// scripting returns a rig whose model runs each script in turn, with roles.yaml.
func scripting(t *testing.T, settings string, scripts ...string) (*rig.Rig, *modeltest.Server) {
	var replies []modeltest.Reply
	for _, script := range scripts {
		replies = append(replies, modeltest.Call("run_code", map[string]string{"code": script}))
	}
	r := rig.New(t)
	r.Write("roles.yaml", fmt.Sprintf(codingRoles, settings))
	return r, useModel(t, r, modeltest.Turns(append(replies, modeltest.Say("done"))...))
}

// wantResults checks each result of the model's last request for a part.
func wantResults(t *testing.T, model *modeltest.Server, want ...string) {
	t.Helper()
	requests := model.Requests()
	got := requests[len(requests)-1].Results()
	for i, part := range want {
		if len(got) != len(want) || !strings.Contains(got[i], part) {
			t.Fatalf("results:\n got %q\nwant %q", got, want)
		}
	}
}

func TestAnInterruptedScriptCarriesOnElsewhere(t *testing.T) {
	t.Parallel()
	const script = `
for i in range(3):
    shell(command="echo %d >>calls" % i)
r = try_call("shell", command="echo gate >>calls; until [ -e gate ]; do sleep 0.02; done; echo passed")
shell(command="echo last >>calls")
print(r.ok, r.text)`
	for name, want := range map[string]string{"killed": "False The outcome of this call is unknown", "drained": "True passed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, model := scripting(t, "", script)
			server := r.Serve()
			first := r.Executor("first", "--roles", "roles.yaml", "--drain", "10m")
			id := r.Submit(codingPlan)
			r.AwaitLines("calls", 4)
			if name == "killed" {
				first.Kill()
				r.LoseAttempt(server, id)
			} else {
				first.Signal(syscall.SIGTERM).Await("msg=draining")
				r.Write("gate", "")
				first.Exits(0)
			}
			if strings.Contains(r.Read("calls"), "last") {
				t.Error("the first executor finished the script")
			}
			r.Executor("second", "--roles", "roles.yaml")
			r.Do(0, "watch", id)
			if got := r.Read("calls"); got != "0\n1\n2\ngate\nlast\n" || len(model.Requests()) != 2 {
				t.Errorf("got the calls %q, and %d to the model", got, len(model.Requests()))
			}
			wantResults(t, model, want)
		})
	}
}

func TestARolesLimitsEndScriptsUnderALocalRun(t *testing.T) {
	t.Parallel()
	r, model := scripting(t, "code: {steps: 1000, memory_mib: 16}", "while True: pass", "s = 'x'\nwhile True: s += s", "print(6 * 7)")
	r.Do(0, "run", r.Write("plan.yaml", codingPlan), "--roles", "roles.yaml")
	wantResults(t, model, "limit of 1000 steps", "limit of 16 MiB", "42")
}

func TestAScriptsProcessEndsWithItsAttempt(t *testing.T) {
	t.Parallel()
	_, lack := os.Stat("/proc/self")
	optional.Need(t, "/proc", lack)
	// The shell finds the script's process among its siblings.
	const find = `for p in $(grep -ls "^PPid:.$PPID$" /proc/[0-9]*/status); do p=${p%/status}; grep -qsa '^rostrum-script' $p/cmdline && echo ${p#/proc/} >>pids; done; true`
	r, _ := scripting(t, "code: {timeout: 1h}", fmt.Sprintf("shell(command=%q)\nall(range(1, 1 << 60))", find))
	r.Serve()
	executor := r.Executor("only", "--roles", "roles.yaml")
	for i, end := range []func(run string){func(run string) { r.Do(0, "cancel", run) }, func(string) { executor.Kill() }} {
		run := r.Submit(codingPlan)
		pid := r.AwaitLines("pids", i+1)[i]
		if env, err := os.ReadFile("/proc/" + pid + "/environ"); err != nil || strings.Contains(string(env), modeltest.Key) {
			t.Errorf("the script's environment: %q, %v", env, err)
		}
		end(run)
		proctest.AwaitEnd(t, expect.Must(strconv.Atoi(pid)))
	}
}

func TestDraftPlansForTheRolesOnHandAndRunsNothing(t *testing.T) {
	t.Parallel()
	const script, echo = "steps: [{id: a, role: builder, run: echo x >ran}]", "steps: [{id: a, role: echo}]"
	model := modeltest.Start(t, modeltest.Turns(modeltest.Say(script), modeltest.Say(echo)))
	r := rig.New(t)
	r.Do(2, "draft", "Build it").Says("ROSTRUM_MODEL is not set")
	r.Do(2, "draft", "Build", "it").Says("put quotes around it")
	file := r.Write("roles.yaml", "{roles: {builder: {shell: {}}}, models: {local: {api: openai, model: m, base_url: '"+model.URL+"'}}}")
	r.Do(2, "draft", "Build it", "--roles", file, "--model", "other").Says(`no model "other"`)
	r.Do(0, "draft", "Build it", "--roles", file, "--model", "local").Shows(script).Says("Nothing was run")

	maps.Copy(r.Env, model.Env())
	r.Serve()
	r.Executor("one", "--role", "echo")
	r.Do(0, "draft", "Build it", "--roles", file, "--json").Shows(`{"steps":[{"id":"a","role":"echo"}]}`).Says("role builder, which is not on hand")
	if runs := rig.JSON[[]any](r.Do(0, "list", "--json")); len(runs) > 0 || r.Read("ran") != "" {
		t.Errorf("something ran: %v", runs)
	}
	if schema := rig.JSON[map[string]any](r.Do(0, "schema")); schema["title"] != "Rostrum plan" {
		t.Errorf("schema = %v", schema)
	}
}
