package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
)

// withAgent returns a rig whose model makes these calls in every conversation.
func withAgent(t *testing.T, calls ...modeltest.Reply) (*rig.Rig, *modeltest.Server) {
	t.Helper()
	optional.Need(t, "Landlock", sandbox.Check())
	r := rig.New(t)
	return r, useModel(t, r, modeltest.Turns(append(calls, modeltest.Say("done"))...))
}

func TestAScriptThatReviewsAnAgentsWorkIsConfined(t *testing.T) {
	t.Parallel()
	r, _ := withAgent(t)
	r.Env["KEY_FILE"] = filepath.Join(r.Data, "signing-key.pem")
	roles := r.Write("roles.yaml", "roles: {trusting: {shell: {}, sandbox: none}}")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", `
steps:
  - {id: agent, prompt: Work., reviews: [{id: r, run: '! cat "$KEY_FILE"'}, {id: free, role: trusting, run: 'test -s "$KEY_FILE" && cat "$KEY_FILE" >/dev/null'}]}
  - {id: items, for_each: [1], prompt: Work., reviews: [{id: r, run: '! cat "$KEY_FILE"'}]}
  - {id: child, plan: {steps: [{id: deeper, plan: {steps: [{id: a, prompt: Work.}]}}]}, reviews: [{id: r, run: '! cat "$KEY_FILE"'}]}
  - {id: scripts, plan: {steps: [{id: a, run: "true"}]}, reviews: [{id: r, run: 'cat "$KEY_FILE" >/dev/null'}]}
  - {id: later, needs: [agent], run: 'cat "$KEY_FILE" >/dev/null', reviews: [{id: r, run: 'cat "$KEY_FILE" >/dev/null'}]}
`))
}

func TestAnAgentsShellUsesGitInItsCloneAndIsToldOfRefusedHosts(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("curl")
	optional.Need(t, "curl", err)
	r, model := withAgent(t, modeltest.Call("shell", map[string]string{"command": "git show HEAD:note; curl -s https://unlisted.invalid"}))
	expect.NoError(t, os.WriteFile(filepath.Join(r.Env["HOME"], ".gitconfig"), []byte("[core]\npager = cat\n"), 0o600))
	r.Write("note", "from the store")
	roles := r.Write("roles.yaml", "roles: {coder: {agent: {tools: [shell], network: [listed.invalid]}}}")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", "{workspace: {path: .}, steps: [{id: a, role: coder, prompt: Work.}]}"))
	const refusal = "[the host unlisted.invalid is not allowed: the role must list it under network. The only hosts allowed: listed.invalid.]"
	r.Do(0, "logs", "@latest", "a").Shows(refusal)
	if shown := model.Requests()[1].Results()[0]; !strings.Contains(shown, "from the store") || !strings.Contains(shown, refusal) {
		t.Errorf("the model was shown %q", shown)
	}
}

func TestNoScriptOrCommandHasATerminal(t *testing.T) {
	t.Parallel()
	r, _ := withAgent(t, modeltest.Call("shell", map[string]string{"command": "head -n 1 /dev/tty || echo nobody >agent"}))
	roles := r.Write("roles.yaml", "roles: {coder: {agent: {tools: [shell]}, sandbox: none}}")
	onTerminal(t, r, true, "run", "--roles", roles, r.Write("plan.yaml", `
steps:
  - {id: a, run: "head -n 1 /dev/tty || echo nobody >script"}
  - {id: b, role: coder, prompt: Work.}
`)).Exits(0)
	if got := r.Read("script") + r.Read("agent"); got != "nobody\nnobody\n" {
		t.Errorf("got %q", got)
	}
}
