package e2e

import (
	"maps"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
)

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
