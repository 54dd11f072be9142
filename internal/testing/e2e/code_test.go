package e2e

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
)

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
	r, model := rig.New(t), modeltest.Start(t, modeltest.Turns(append(replies, modeltest.Say("done"))...))
	maps.Copy(r.Env, model.Env())
	r.Write("roles.yaml", fmt.Sprintf(codingRoles, settings))
	return r, model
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
		r.Until("the script's process to end", func() bool { return !rig.Alive(pid) })
	}
}
