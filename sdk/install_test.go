//go:build slow

package sdk

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/runs"
	"example.com/rostrum/sdk/internal/sdktest"
)

// These build each package, install it outside the checkout, and check and run the programs in its README.

func TestInstalledPython(t *testing.T) {
	t.Parallel()
	python, mypy, source := sdktest.Python(t), need(t, "mypy"), sdktest.Dir(t, "python")
	r := rig.New(t)
	run(t, r.Dir, python, "-m", "venv", "env")
	python = filepath.Join(r.Dir, "env/bin/python")
	install := func(what string) { run(t, r.Dir, python, "-m", "pip", "install", "--disable-pip-version-check", what) }
	install("build==1.6.1")
	run(t, r.Dir, python, "-m", "build", "--outdir", "dist", source) // the wheel is built from the sdist
	install(only(t, r.Dir, "dist/rostrum-*.whl"))
	only(t, r.Dir, "env/lib/*/site-packages/rostrum-*/licenses/LICENSE")

	writeExamples(t, r, source, "python", "deploy.py", "submit.py")
	run(t, r.Dir, mypy, "--strict", "--python-executable", python, "deploy.py", "submit.py")
	tryExamples(t, r, []string{python, "deploy.py"}, []string{python, "submit.py"})
}

func TestInstalledTypeScript(t *testing.T) {
	t.Parallel()
	sdktest.Node(t)
	npm, tsc, tsx, source := need(t, "npm"), need(t, "tsc"), need(t, "tsx"), sdktest.Dir(t, "typescript")
	r := rig.New(t)
	r.Write("package.json", `{"type": "module"}`)
	run(t, r.Dir, npm, "pack", "--offline", "--no-update-notifier", source)
	run(t, r.Dir, npm, "install", "--offline", "--no-update-notifier", "--no-audit", only(t, r.Dir, "rostrum-*.tgz"))
	only(t, r.Dir, "node_modules/rostrum/LICENSE")

	writeExamples(t, r, source, "ts", "deploy.ts", "submit.ts")
	run(t, r.Dir, tsc, "--strict", "--noEmit", "--module", "nodenext", "deploy.ts", "submit.ts")
	tryExamples(t, r, []string{tsx, "deploy.ts"}, []string{tsx, "submit.ts"})
}

func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	optional.Need(t, program, err)
	return path
}

// only returns the one file that matches a pattern.
func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	files := expect.Must(filepath.Glob(filepath.Join(dir, pattern)))
	if len(files) != 1 {
		t.Fatalf("%s matches %q, want one file", pattern, files)
	}
	return files[0]
}

func writeExamples(t *testing.T, r *rig.Rig, source, language string, names ...string) {
	t.Helper()
	readme := string(expect.Must(os.ReadFile(filepath.Join(source, "README.md"))))
	blocks := regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readme, -1)
	if len(blocks) != len(names) {
		t.Fatalf("the README has %d programs, want %q", len(blocks), names)
	}
	for i, name := range names {
		r.Write(name, blocks[i][1])
	}
}

func tryExamples(t *testing.T, r *rig.Rig, worker, submitter []string) {
	t.Helper()
	server := r.Serve()
	roles := r.Write("roles.yaml", "roles: {deploy: {worker: "+string(expect.Must(json.Marshal(worker)))+"}}")
	r.Executor("one", "--roles", roles, "--role", "deploy", "--role", "echo")
	id := r.Submit("steps: [{id: a, role: deploy, input: v2}]")
	r.Do(0, "approve", r.AwaitQuestion(id).ID)
	r.AwaitStep(id, "a", client.Succeeded)
	r.Do(0, "output", id, "a").Shows(`"deployed"`, `"V2"`)
	r.Do(0, "logs", id, "a").Shows("deploying V2")

	token := expect.Must(r.Client().CreateToken(t.Context(), runs.Token{Name: "user", Scopes: []string{runs.ScopeAdmin}}))
	env := []string{"ROSTRUM_SERVER=" + server.API(), "ROSTRUM_TOKEN=" + token.Secret}
	expect.Equal(t, run(t, r.Dir, "env", append(env, submitter...)...), "succeeded hello\n")
}
