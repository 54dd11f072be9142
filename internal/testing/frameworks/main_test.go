//go:build interop

package frameworks

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const (
	root     = "../../.."
	examples = root + "/examples/own-agents"
)

type framework struct {
	// name is its folder in examples.
	name string
	// variants is the command, in YAML, of its worker in testdata.
	variants string
	// api is the one of OpenAI's that it chooses, and byID is set if it names reasoning that the provider keeps.
	api  modeltest.API
	byID bool
	// anthropic is set if its variants include Anthropic's API.
	anthropic bool
}

var vercel = framework{name: "vercel-ai", variants: "[node, --import, tsx, variants.ts]", api: modeltest.Responses, byID: true, anthropic: true}

var frameworks = []framework{
	{name: "pydantic-ai", variants: "[python3, pydantic_variants.py]", api: modeltest.Responses, anthropic: true},
	{name: "openai-agents", variants: "[python3, openai_variants.py]", api: modeltest.Responses, byID: true},
	{name: "langgraph", variants: "[python3, langgraph_variants.py]", api: modeltest.Chat},
	vercel,
}

func each(t *testing.T, test func(*testing.T, framework)) {
	t.Parallel()
	for _, f := range frameworks {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func installed(t *testing.T, variable string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) {
		t.Fatalf("set %s to an absolute path, as scripts/interop does", variable)
	}
	return dir
}

// machine is a rig with a copy of folder, the frameworks, the checkout's SDKs, and model in place of both providers.
func machine(t *testing.T, folder string, model *modeltest.Server) *rig.Rig {
	t.Helper()
	r, sdk := rig.New(t), expect.Must(filepath.Abs(root+"/sdk"))
	// Only its files, since a developer may have installed packages there.
	for _, entry := range expect.Must(os.ReadDir(folder)) {
		if entry.Type().IsRegular() {
			r.Write(entry.Name(), read(t, filepath.Join(folder, entry.Name())))
		}
	}
	from, to := installed(t, "FRAMEWORKS_NODE_MODULES"), filepath.Join(r.Dir, "node_modules")
	expect.NoError(t, os.Mkdir(to, 0o700))
	expect.NoError(t, os.Symlink(filepath.Join(sdk, "typescript"), filepath.Join(to, "rostrum")))
	for _, entry := range expect.Must(os.ReadDir(from)) {
		expect.NoError(t, os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
	}
	r.Env["PATH"] = filepath.Join(installed(t, "FRAMEWORKS_VENV"), "bin") + string(os.PathListSeparator) + r.Env["PATH"]
	r.Env["PYTHONPATH"], r.Env["PYTHONDONTWRITEBYTECODE"] = filepath.Join(sdk, "python"), "1"
	r.Env["OPENAI_AGENTS_DISABLE_TRACING"], r.Env["LANGSMITH_TRACING"] = "1", "false"
	for _, provider := range []string{"OPENAI", "ANTHROPIC"} {
		r.Env[provider+"_BASE_URL"], r.Env[provider+"_API_KEY"] = model.URL, modeltest.Key
	}
	return r
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(data)
}

// finished waits for a run to succeed with no failure on the way, which a retry would hide.
func finished(t *testing.T, r *rig.Rig, id string) runs.Run {
	t.Helper()
	run := rig.JSON[runs.Run](r.Do(0, "watch", id, "--json"))
	if failures := r.Events(id, ledger.AttemptFailed); len(failures) > 0 {
		t.Errorf("attempts failed: %+v", failures)
	}
	return run
}
