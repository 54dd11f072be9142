package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// awaitSick waits until the only executor is sick, and returns its fault.
func awaitSick(t *testing.T, r *rig.Rig) string {
	t.Helper()
	c := r.Client()
	var fleet []runs.Executor
	r.Until("the executor is sick", func() bool {
		fleet = expect.Must(c.Executors(t.Context()))
		return len(fleet) == 1 && fleet[0].Sick != ""
	})
	return fleet[0].Sick
}

func awaitHeldUp(t *testing.T, r *rig.Rig, run string) {
	t.Helper()
	c := r.Client()
	r.Until("a step waits for the sick executor", func() bool {
		now := expect.Must(c.Run(t.Context(), run))
		if now.Status.Ended() {
			t.Fatalf("the run ended: %+v", now)
		}
		return slices.ContainsFunc(now.Steps, func(s runs.Step) bool { return s.Wait.Kind == runs.WaitUnserved })
	})
	r.Do(0, "status", run).Shows("only sick executors serve role")
}

func wantNoSetback(t *testing.T, r *rig.Rig, run string) {
	t.Helper()
	if got := r.Events(run, ledger.AttemptFailed, ledger.AttemptLost, ledger.QuestionAsked, ledger.ReviewRejected); len(got) > 0 {
		t.Errorf("the executor's fault cost the run %+v", got)
	}
}

func TestASickExecutorSaysWhyTakesNothingAndRecovers(t *testing.T) {
	t.Parallel()
	const roles = `
roles:
  cat: {command: [cat]}
  tool: {command: [./tool/run]}
  coder: {agent: {tools: [shell]}, sandbox: none}
  reader: {agent: {tools: [read]}}`
	for name, c := range map[string]struct{ role, step, folder, fault string }{
		"script, temporary folder":  {"shell", "run: 'true'", "tmp", "temporary folder"},
		"review, temporary folder":  {"shell", "plan: {steps: [{id: b, run: 'true', reviews: [{id: r, run: 'true'}]}]}", "tmp", "temporary folder"},
		"command, temporary folder": {"cat", "role: cat", "tmp", "temporary folder"},
		"agent, temporary folder":   {"coder", "role: coder, prompt: Work.", "tmp", "temporary folder"},
		"script, working folder":    {"shell", "run: 'touch made', on_lost: ask", "work", "working folder"},
		"agent, working folder":     {"reader", "role: reader, prompt: Work.", "work", "working folder"},
		"command, its program":      {"tool", "role: tool", "work/tool", "not found"},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			useModel(t, r, modeltest.Turns(modeltest.Say("done")))
			r.Serve()
			prepare := func() {
				expect.Script(t, r.Dir, `mkdir -p tmp work/tool; printf '#!/bin/sh\n' >work/tool/run; chmod +x work/tool/run`)
			}
			prepare()
			ex := r.Command("executor", "--name", "x", "--roles", filepath.Join(r.Dir, r.Write("roles.yaml", roles)), "--role", c.role, "--listen", "127.0.0.1:0")
			ex.Cmd.Dir, ex.Cmd.Env = filepath.Join(r.Dir, "work"), append(ex.Cmd.Env, "TMPDIR="+filepath.Join(r.Dir, "tmp"))
			ex.Start().Await("msg=serving")
			probe := func() int {
				resp, err := http.Get("http://" + ex.Address("msg=listening address=") + "/readyz")
				expect.NoError(t, err)
				defer resp.Body.Close()
				return resp.StatusCode
			}

			expect.NoError(t, os.RemoveAll(filepath.Join(r.Dir, c.folder)))
			id := r.Submit("steps: [{id: a, " + c.step + "}]")
			expect.Has(t, awaitSick(t, r), c.fault)
			awaitHeldUp(t, r, id)
			r.Do(0, "executors").Shows("sick: ", c.fault)
			ex.Says("this executor is sick", c.fault)
			expect.Equal(t, probe(), http.StatusServiceUnavailable)

			prepare()
			r.Do(0, "watch", id)
			wantNoSetback(t, r, id)
			ex.Await("well again")
			expect.Equal(t, probe(), http.StatusOK)
		})
	}
}

func TestALocalRunSaysThatItsExecutorIsSick(t *testing.T) {
	r := parallelRig(t)
	r.Env["TMPDIR"] = filepath.Join(r.Dir, "tmp")
	run := r.Start("run", r.Write("plan.yaml", "steps: [{id: a, run: 'true'}]")).Await("only sick executors serve role shell")
	run.Says("temporary folder", r.Env["TMPDIR"])
	expect.NoError(t, os.Mkdir(r.Env["TMPDIR"], 0o700))
	run.Exits(0)
}

func TestAStepsOwnFaultMakesNoExecutorSick(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	ex := r.Executor("x", "--role", "shell")
	for _, script := range []string{
		"cd /no/such/folder", "echo 'No space left on device' >&2; exit 1", "mkdir $ROSTRUM_RESULT",
		`d=$(dirname $ROSTRUM_RESULT); rm -r $d; touch $d`, "#!/no/such/program",
	} {
		id := r.Submit("steps:\n- id: a\n  run: |\n    " + script)
		r.Do(1, "watch", id)
		r.WantAttempts(id, "step.started a 1 x", "attempt.failed a 1")
	}
	if log := ex.Stderr(); strings.Contains(log, "sick") {
		t.Errorf("the executor logged %s", log)
	}
}

func TestAStepThatHadBegunOnASickExecutorIsNotRepeatedUnasked(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	r.Executor("x", "--role", "shell")
	id := r.Submit(`steps: [{id: a, on_lost: ask, retries: 3, run: 'echo x >>starts; rm -r "$TMPDIR"; touch "$TMPDIR"'}]`)
	expect.Has(t, r.AwaitQuestion(id).Text, "fell sick", "temporary folder")
	expect.Equal(t, r.Read("starts"), "x\n")
}

func TestAnAgentLeavesASickExecutorAtItsCheckpoint(t *testing.T) {
	r := parallelRig(t)
	model, release := heldWriter(t, r)
	roles := r.Write("roles.yaml", "roles: {coder: {agent: {tools: [write, shell]}, sandbox: none}}")
	r.Serve()
	r.Executor("first", "--roles", roles)
	id := r.Submit("steps: [{id: a, role: coder, prompt: Work., on_lost: fail}]")
	r.Until("the first call is in flight", func() bool { return len(model.Requests()) == 1 })
	expect.NoError(t, os.RemoveAll(r.Env["TMPDIR"]))
	awaitSick(t, r)
	release()
	r.Env["TMPDIR"] = t.TempDir()
	r.Executor("second", "--roles", roles)
	r.Do(0, "watch", id)
	r.WantAttempts(id, "step.started a 1 first", "attempt.released a 1", "step.started a 2 second", "step.succeeded a 2")
	expect.Equal(t, len(model.Requests()), 2)
}
