package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/runs"
)

func TestCapabilitiesFollowAnAgentToAnotherExecutor(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>PAGE</h1>") }))
	t.Cleanup(site.Close)
	watched := make(chan struct{})
	release := sync.OnceFunc(func() { close(watched) })
	turns := modeltest.Turns(
		modeltest.Call("todo", `{"items":[{"text":"Look","status":"done"},{"text":"Mend it","status":"in_progress"}]}`),
		modeltest.Say("early"), modeltest.Call("fetch", map[string]string{"url": site.URL}), modeltest.Say("again"), modeltest.Say("last"))
	model := modeltest.Start(t, func(req modeltest.Request) modeltest.Reply {
		if req.Number == 2 {
			<-watched
		}
		return turns(req)
	})
	t.Cleanup(release)
	r := rig.New(t)
	maps.Copy(r.Env, model.Env())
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
	t.Parallel()
	model := modeltest.Start(t, modeltest.Turns(modeltest.Call("write_file", `{"path":"note","content":"x"}`), modeltest.Say("fine")))
	r := rig.New(t)
	maps.Copy(r.Env, model.Env())
	plan := r.Write("plan.yaml", "steps: [{id: a, role: reviewer, prompt: Look.}]")
	r.Do(2, "run", plan).Says("{extends: reviewer}")
	r.Command("executor", "roles", "critic").Start().Exits(2).Says("coder, researcher, reviewer")

	roles := r.Write("roles.yaml", r.Command("executor", "roles").Start().Exits(0).Stdout())
	r.Command("executor", "check", "--roles", roles, "--role", "researcher").Start().Exits(0).Shows("web.allow lists no host")
	run := rig.JSON[runs.Run](r.Do(0, "run", plan, "--roles", roles, "--json"))
	r.Do(0, "logs", run.ID, "a").Shows(`there is no tool "write_file"`)
}
