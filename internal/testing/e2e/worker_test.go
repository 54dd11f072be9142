package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// bareWorker speaks the protocol by hand, so it can also speak it badly. It runs each task's input as Python.
// What workers have in common with their packages is tested in sdk/conformance.
const bareWorker = `
import json, os, socket, sys, threading, urllib.request
if os.path.exists("broken"):
    sys.exit("no such module: " + os.environ.get("MY_TOKEN", ""))
def connect(key):
    channel = socket.create_connection(("127.0.0.1", int(os.environ["ROSTRUM_WORKER_PORT"]))).makefile("rw")
    print(json.dumps({"type": "hello", "protocol": int(os.environ.get("PROTOCOL", 1)), "key": key}), file=channel, flush=True)
    return channel
assert connect("a guess").read() == ""
channel = connect(os.environ["ROSTRUM_WORKER_KEY"])
def send(kind, **fields):
    print(json.dumps({"type": kind, "id": message["id"], **fields}), file=channel, flush=True)
    return json.loads(channel.readline()).get("value") if "call" in fields else None
def chat():
    url, key = task["openai"]["base_url"] + "/responses", task["openai"]["api_key"]
    with urllib.request.urlopen(urllib.request.Request(url, b'{"model":"m","input":"Hi"}', {"X-Api-Key": key})) as reply:
        return json.load(reply)["output"][0]["content"][0]["text"]
def once(call, function):
    return send("once", call=call, name="it") or send("save", call=call, value=function())
for line in channel:
    message = json.loads(line)
    task = message["task"]
    send("end", output=eval(task["input"]))
`

// withWorker writes a roles file that starts with more, and whose role own has the settings.
func withWorker(t *testing.T, r *rig.Rig, more, settings string) (roles string) {
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	optional.Need(t, "Python", err)
	r.Write("own.py", bareWorker)
	return r.Write("roles.yaml", fmt.Sprintf("%s\n  own: {worker: [%q, own.py], %s}", more, python, settings))
}

const oneModel = "models: {m: {api: openai, model: m, key_env: OPENAI_API_KEY}}\nroles:"

func evaluates(expression string) string {
	return fmt.Sprintf("steps: [{id: a, role: own, retries: 0, input: %q}]", expression)
}

func TestAWorkerThatCannotServeIsRefusedAtEveryStart(t *testing.T) {
	r := parallelRig(t)
	roles := withWorker(t, r, "roles:", "")
	r.Env["PROTOCOL"], r.Env["MY_TOKEN"] = "2", "hunter2-hunter2"
	r.Command("executor", "--roles", roles).Start().Exits(2).Says("role own: the worker speaks version 2")
	r.Write("broken", "")
	r.Do(2, "serve", "--roles", roles).Says("ended (exit status 1) before it called serve", "no such module: [secret]")
	r.Do(2, "run", "--roles", roles, r.Write("plan.yaml", evaluates("1"))).Says("no such module")
	r.Do(0, "list", "--json").Prints("[]\n")
}

func TestAWorkerThatBreaksTheProtocolLosesItsTasks(t *testing.T) {
	for fault, expression := range map[string]string{
		"can't be read":       `print("hello", file=channel, flush=True)`,
		`unknown type "sing"`: `send("sing")`,
		"over 65 MiB":         `send("log", text="x" * (66 << 20))`,
	} {
		t.Run(fault, func(t *testing.T) {
			r := parallelRig(t)
			r.Do(0, "run", "--roles", withWorker(t, r, "roles:", ""), r.Write("plan.yaml", evaluates(`task["attempt"] == 1 and `+expression)))
			r.WantAttempts("@latest", "step.started a 1 local", "attempt.lost a 1", "step.started a 2 local", "step.succeeded a 2")
			expect.Has(t, r.Events("@latest", ledger.AttemptLost)[0].Data.Reason, fault)
		})
	}
}

func TestAnExecutorIsSickWhileItsWorkerCannotStartAgain(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	executor := r.Executor("x", "--roles", withWorker(t, r, "roles:", ""))
	run := r.Submit(evaluates(`task["attempt"] == 1 and (open("broken", "w"), os._exit(9))`))
	executor.Await("this executor is sick").Says("no such module")
	expect.Script(t, r.Dir, "rm broken")
	r.AwaitStep(run, "a", runs.Succeeded)
	expect.Equal(t, []int{len(r.Events(run, ledger.AttemptLost)), len(r.Events(run, ledger.AttemptFailed))}, []int{1, 0})
}

func TestALocalRunServesWhateverItsWorkerDelegatesTo(t *testing.T) {
	r := parallelRig(t)
	roles := withWorker(t, r, "roles:\n  hello: {command: [echo, hello]}\n  unused: {worker: [touch, started]}\n  missing: {command: [no-such-program]}", "")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", evaluates(`send("delegate", call=1, tasks=[{"role": "hello"}, {"role": "missing"}])`)))
	r.Do(0, "output", "@latest", "a", "--json").Shows(`"hello"`, `role missing can't work here: command \"no-such-program\" not found`)
	expect.Equal(t, expect.Script(t, r.Dir, "ls started 2>/dev/null || true"), "")
	r.Do(1, "run", "--roles", roles, r.Write("plan.yaml", evaluates(`send("delegate", call=1, tasks=[{"role": "helo"}])`)))
	r.Do(0, "status", "@latest").Shows(`role "helo", which nothing here serves`)
}

func TestAConfinedWorkerHasItsModelsAndOnlyItsOwnWorkspace(t *testing.T) {
	optional.Need(t, "Landlock", sandbox.Check())
	p := newProject(t)
	model := useModel(t, p.Rig, modeltest.Replies(modeltest.Say("Hello")))
	roles := withWorker(t, p.Rig, oneModel, "sandbox: landlock, models: [m]")
	writes := func(path string) string { return `os.system("echo >" + ` + path + `) == 0` }
	home := fmt.Sprintf("%q", filepath.Join(p.Env["HOME"], "file"))

	p.Do(0, "run", "--roles", roles, p.Write("plan.yaml", evaluates("[chat(), "+writes(`"file"`)+", "+writes(home)+"]")))
	expect.Equal(t, rig.JSON[[]any](p.Do(0, "output", "@latest", "a", "--json")), []any{"Hello", true, false})
	p.Do(0, "run", "--roles", roles, p.Write("plan.yaml", inRepo+evaluates("[chat(), "+writes(`task["dir"] + "/made"`)+", "+writes(`"file"`)+"]")))
	expect.Equal(t, rig.JSON[[]any](p.Do(0, "output", "@latest", "a", "--json")), []any{"Hello", true, false})
	p.Do(0, "diff", "@latest").Shows("made")
	expect.Equal(t, len(model.Requests()), 2)
}

func TestAnAnswerReachesTheCallThatAskedThoughARoleHasAddedToIt(t *testing.T) {
	r := parallelRig(t)
	r.Write("pass.sh", `echo '{"ask": "I can not tell."}' >"$ROSTRUM_RESULT"`)
	r.Serve("--roles", withWorker(t, r, "roles:\n  lead: {command: [sh, pass.sh]}", ""))
	run := r.Submit(`steps: [{id: a, role: own, questions: {role: lead}, input: 'send("ask", call=1, text="Where?")'}]`)
	question := r.AwaitQuestion(run)
	expect.Has(t, question.Text, "Where?", "I can not tell.")
	r.Do(0, "answer", question.ID, "north")
	r.AwaitStep(run, "a", runs.Succeeded)
	r.Do(0, "output", run, "a").Prints("north\n")
}

func TestAnApprovalHoldsThroughARetryButNotForARework(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--roles", withWorker(t, r, "roles:\n  shell: {shell: {}}", ""))
	run := r.Submit(`steps:
  - id: a
    role: own
    input: 'send("approve", call=1, text="Ship?") and (send("end", error="not yet") if task["attempt"] == 2 else task["round"])'
    retries: 1
    backoff: {initial: 1ms}
    reviews: [{id: second, run: test $ROSTRUM_ROUND = 2}]`)
	for range 2 {
		r.Do(0, "approve", r.AwaitQuestion(run).ID)
	}
	r.AwaitStep(run, "a", runs.Succeeded)
	var asked []int
	for _, e := range r.Events(run, ledger.QuestionAsked) {
		asked = append(asked, e.Attempt)
	}
	expect.Equal(t, asked, []int{1, 4})
}

func TestANewOnceIsNotGivenTheReplyThatASavedOneUsed(t *testing.T) {
	r := parallelRig(t)
	useModel(t, r, modeltest.Replies(modeltest.Say("first"), modeltest.Say("second")))
	r.Serve("--roles", withWorker(t, r, oneModel, "models: [m]"))
	run := r.Submit(evaluates(`[once(1, chat), send("ask", call=2, text="Again?") and once(3, chat)]`))
	r.Do(0, "answer", r.AwaitQuestion(run).ID, "yes")
	r.AwaitStep(run, "a", runs.Succeeded)
	r.Do(0, "output", run, "a", "--json").Prints(`["first","second"]` + "\n")
}

func TestAWorkersDeathStaysALossWhileItsCallOutlastsTheTimeout(t *testing.T) {
	r := parallelRig(t)
	const timeout = 5 * time.Second
	useModel(t, r, func(modeltest.Request) modeltest.Reply {
		r.Write("called", "")
		<-time.After(timeout) // the subject: the timeout passes meanwhile
		return modeltest.Say("late")
	})
	roles := withWorker(t, r, oneModel, "models: [m]")
	input := `(threading.Thread(target=chat).start(), os.system("until [ -e called ]; do sleep 0.01; done"), os._exit(9))`
	r.Do(1, "run", "--roles", roles, r.Write("plan.yaml", fmt.Sprintf("steps: [{id: a, role: own, timeout: %s, on_lost: fail, input: %q}]", timeout, input)))
	r.WantAttempts("@latest", "step.started a 1 local", "attempt.lost a 1")
	expect.Equal(t, len(r.Events("@latest", ledger.ModelCalled)), 1)
}
