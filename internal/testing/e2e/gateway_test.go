package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/ledger"
)

const (
	twoModels = `models:
  gpt: {api: openai-responses, model: m, key_env: OPENAI_API_KEY, temperature: 1}
  claude: {api: anthropic, model: c, key_env: OPENAI_API_KEY, base_url: "%s"}
`
	chatByCurl = `curl -sf "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" ` +
		`-d '{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_tokens":100}' >/dev/null`
	messageByCurl = `curl -sf "$ANTHROPIC_BASE_URL/v1/messages" -H "X-Api-Key: $ANTHROPIC_API_KEY" ` +
		`-d '{"model":"c","messages":[{"role":"user","content":"Hi"}],"max_tokens":100}' >/dev/null`
)

// withGateway writes a roles file whose role own has these settings.
func withGateway(t *testing.T, r *rig.Rig, settings string) (*modeltest.Server, string) {
	_, err := exec.LookPath("curl")
	optional.Need(t, "curl", err)
	model := useModel(t, r, modeltest.Replies(modeltest.Say("Hello")))
	return model, r.Write("roles.yaml", fmt.Sprintf(twoModels, model.URL)+"roles: {own: {"+settings+"}}")
}

func TestAScriptReachesItsModelsAndNothingLeadsPastThem(t *testing.T) {
	for _, confinement := range []string{"none", "landlock"} {
		t.Run(confinement, func(t *testing.T) {
			r := parallelRig(t)
			if confinement != "none" {
				optional.Need(t, "Landlock", sandbox.Check())
			}
			model, roles := withGateway(t, r, "shell: {}, models: [gpt, claude], sandbox: "+confinement)
			r.Env["OPENAI_API_BASE"], r.Env["http_proxy"] = model.URL, model.URL
			r.Write("script", chatByCurl+"\n"+messageByCurl+"\nenv")
			r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", "steps: [{id: a, role: own, run: . ./script, env: {OPENAI_API_KEY: mine}}]"))
			r.Do(0, "output", "@latest", "a").Shows("OPENAI_AGENTS_DISABLE_TRACING=1")
			expect.Has(t, r.Do(0, "output", "@latest", "a").Stdout(), "!"+modeltest.Key, "!OPENAI_API_BASE")
			expect.Equal(t, len(r.Events("@latest", ledger.ModelCalled)), 2)
			expect.Equal(t, string(model.Requests()[0].Fields["temperature"]), "")
		})
	}
}

func TestAProgramsCallHasASpanUnderItsAttempt(t *testing.T) {
	r := parallelRig(t)
	c := collect(t, r)
	_, roles := withGateway(t, r, "shell: {}, models: [gpt]")
	r.Write("script", chatByCurl)
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", "steps: [{id: a, role: own, run: . ./script}]"))
	call := c.named("chat m")
	expect.Equal(t, []string{call.parent, call.attributes["gen_ai.usage.output_tokens"]}, []string{c.named("attempt own").id, "100"})
}

func TestAProgramThatLacksAKeyIsToldOfModels(t *testing.T) {
	r := parallelRig(t)
	const script = `echo "set the OPENAI_API_KEY environment variable" >&2; false`
	r.Do(1, "run", r.Write("plan.yaml", "steps: [{id: a, run: '"+script+"'}]")).Says("list the model under the role's `models`")
}

func TestCheckSaysWhatAProgramsModelsLack(t *testing.T) {
	r := parallelRig(t)
	_, roles := withGateway(t, r, "command: [cat], models: gpt")
	r.Command("executor", "check", "--roles", roles).Start().Exits(0).Shows("model gpt has no price", "only agents send")
	r.Env["OPENAI_API_KEY"] = ""
	r.Command("executor", "check", "--roles", roles).Start().Exits(2).Says("OPENAI_API_KEY is empty")
}

func TestAProgramThatIsStoppedAtTheCapStartsAgainOnItsFirstFiles(t *testing.T) {
	p := newProject(t)
	model, roles := withGateway(t, p.Rig, "shell: {}, models: [gpt]")
	p.Write("script", "for turn in 1 2; do echo $turn >>turns; "+chatByCurl+"; done; cat turns | xargs")
	p.Do(4, "run", "--roles", roles, p.Write("plan.yaml", inRepo+"limits: {tokens: 1100}\nsteps: [{id: a, role: own, run: . $T/script}]"))
	p.Do(0, "resume", "@latest", "--tokens", "9000", "--roles", roles)
	p.Do(0, "output", "@latest", "a").Prints("1 2\n")
	expect.Equal(t, len(model.Requests()), 2)
}

func TestAProgramThatMustNotRunTwiceStartsAgainOnlyWithApproval(t *testing.T) {
	r := parallelRig(t)
	_, roles := withGateway(t, r, "shell: {}, models: [gpt]")
	r.Write("script", "echo started >>starts; "+chatByCurl+"; "+chatByCurl)
	r.Serve("--roles", roles)
	run := r.Submit("{limits: {tokens: 1100}, steps: [{id: a, role: own, run: . ./script, on_lost: ask}]}")
	question := r.AwaitQuestion(run)
	r.Do(0, "resume", run, "--tokens", "9000")
	expect.Equal(t, r.Read("starts"), "started\n")
	r.Do(0, "approve", question.ID)
	r.AwaitEvent(run, ledger.RunSucceeded)
	expect.Equal(t, r.Read("starts"), "started\nstarted\n")
}
