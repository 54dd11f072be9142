package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
	"example.com/rostrum/sdk/internal/sdktest"
)

type (
	list   = []any
	object = map[string]any
)

// op is a piece of a program for the worker. README.md lists the operations.
func op(name string, arguments ...any) list { return append(list{name}, arguments...) }

const (
	secretName = "CONFORMANCE_SECRET"
	secret     = "made-up-secret-value"
)

// fleet is a server, and an executor whose role is the worker under test.
type fleet struct {
	command []string
	role    string
	data    string
	server  *rig.Process
	client  *client.Client

	executor *rig.Process
}

func startFleet(t *testing.T, command []string) *fleet {
	r := rig.New(t)
	f := &fleet{command: command, data: r.Data, server: r.Serve(), client: r.Client()}
	r.Executor("echo", "--role", "echo", "--role", "shell")
	return f.apart(t, object{"slots": 64}, nil)
}

var names atomic.Int32

// newName returns one that no other case has.
func newName(prefix string) string { return fmt.Sprint(prefix, names.Add(1)) }

// apart starts another executor on the same server, for a case that needs a worker to itself, or other settings.
func (f fleet) apart(t *testing.T, settings, models object) *fleet {
	f.role = newName("own")
	r, roles := f.machine(t, settings, models)
	f.executor = r.Executor(f.role, "--roles", roles, "--slots", "64", "--drain", "1ms")
	return &f
}

// machine returns a rig that reaches the server, and a roles file in it.
func (f *fleet) machine(t *testing.T, settings, models object) (r *rig.Rig, roles string) {
	r = rig.New(t)
	maps.Copy(r.Env, map[string]string{"ROSTRUM_DATA": f.data, "PYTHONPATH": sdktest.Dir(t, "python"), secretName: secret})
	role := object{"worker": f.command, "secrets": list{secretName}}
	maps.Copy(role, settings)
	file := object{"roles": object{f.role: role}}
	if models != nil {
		file["models"] = models
	}
	return r, r.Write("roles.yaml", toJSON(file))
}

func toJSON(value any) string { return string(expect.Must(json.Marshal(value))) }

// run is a run whose step "a" is the worker's.
type run struct {
	t      *testing.T
	client *client.Client
	id     string
}

// step makes step "a", which runs a program. Any retry of it comes at once.
func (f *fleet) step(program any, fields ...object) object {
	step := object{"id": "a", "role": f.role, "input": program, "backoff": object{"initial": "1ms"}}
	for _, more := range fields {
		maps.Copy(step, more)
	}
	return step
}

func (f *fleet) start(t *testing.T, program any, fields ...object) run {
	t.Helper()
	return f.submit(t, object{"steps": list{f.step(program, fields...)}})
}

func (f *fleet) submit(t *testing.T, plan object) run {
	t.Helper()
	started, err := f.client.Submit(t.Context(), client.Submission{Plan: []byte(toJSON(plan))})
	expect.NoError(t, err)
	return run{t, f.client, started.ID}
}

// pid returns the id of the process that takes the role's next task.
func (f *fleet) pid(t *testing.T) (pid int) {
	t.Helper()
	f.start(t, op("pid")).decode(&pid)
	return pid
}

func lastStep(r *client.Run) runs.Step { return r.Steps[len(r.Steps)-1] }

// ends waits for the run to end with a status, and returns its last step.
func (r run) ends(status runs.Status) runs.Step {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), rig.Timeout)
	defer cancel()
	ended, err := r.client.Wait(ctx, r.id)
	if err != nil || ended.Status != status {
		r.t.Fatalf("the run should have %s: %v\n%+v\nlog: %.2000s", status, err, r.now(), r.log("a"))
	}
	return lastStep(ended)
}

func (r run) now() runs.Step {
	r.t.Helper()
	now, err := r.client.Run(r.t.Context(), r.id)
	expect.NoError(r.t, err)
	return lastStep(now)
}

func (r run) decode(output any) {
	r.t.Helper()
	r.ends(runs.Succeeded)
	raw, err := r.client.Output(r.t.Context(), r.id, "a")
	expect.NoError(r.t, err)
	expect.NoError(r.t, json.Unmarshal(raw, output))
}

// returns waits for the run to succeed, and checks the step's output.
func (r run) returns(want any) run {
	r.t.Helper()
	var got any
	r.decode(&got)
	if toJSON(got) != toJSON(want) {
		r.t.Errorf("\n got %.2000s\nwant %.2000s", toJSON(got), toJSON(want))
	}
	return r
}

// fails waits for the run to fail after so many attempts, and checks the step's error as expect.Has does.
func (r run) fails(attempts int, parts ...string) run {
	r.t.Helper()
	step := r.ends(runs.Failed)
	expect.Equal(r.t, step.Attempts, attempts)
	expect.Has(r.t, step.Error, parts...)
	return r
}

// log joins the logs of a step's attempts, running or not.
func (r run) log(step string) string {
	r.t.Helper()
	logs, err := r.client.Logs(r.t.Context(), r.id, step)
	expect.NoError(r.t, err)
	var all strings.Builder
	for _, log := range logs {
		all.WriteString(log.Text)
	}
	return all.String()
}

// question waits for the run to ask, which must be with text, and returns the question's id.
func (r run) question(text string) string {
	r.t.Helper()
	var open []runs.Question
	expect.Until(r.t, "the question "+text, func() bool {
		if step := r.now(); step.Status.Ended() {
			r.t.Fatalf("the step ended without asking %q: %+v", text, step)
		}
		open = expect.Must(r.client.Questions(r.t.Context(), r.id))
		return len(open) > 0
	})
	expect.Equal(r.t, open[0].Text, text)
	return open[0].ID
}

func (r run) answer(text string, value any) run {
	r.t.Helper()
	expect.NoError(r.t, r.client.Answer(r.t.Context(), r.question(text), value))
	return r
}

func (r run) cancel() {
	r.t.Helper()
	_, err := r.client.Cancel(r.t.Context(), r.id)
	expect.NoError(r.t, err)
}

// count returns how many events of a type the run's ledger has.
func (r run) count(kind ledger.Type) (n int) {
	r.t.Helper()
	for _, line := range expect.Must(r.client.Ledger(r.t.Context(), r.id)) {
		var event ledger.Event
		expect.NoError(r.t, json.Unmarshal(line, &event))
		if event.Type == kind {
			n++
		}
	}
	return n
}

// file is how a case and its handler tell each other how far they have come. It doesn't exist at first.
type file struct {
	t    *testing.T
	path string
}

func newFile(t *testing.T) file { return file{t, filepath.Join(t.TempDir(), "file")} }

// append is the operation that adds a line, and returns how many there are.
func (f file) append(line any) list { return op("append", f.path, line) }

// exists is the operation that waits for the file.
func (f file) exists() list { return op("await_file", f.path) }

func (f file) create() { expect.NoError(f.t, os.WriteFile(f.path, nil, 0o600)) }

func (f file) lines() []string {
	text, _ := os.ReadFile(f.path)
	return strings.Fields(string(text))
}

func (f file) await(lines int) {
	f.t.Helper()
	expect.Until(f.t, fmt.Sprint(lines, " lines from the handler"), func() bool { return len(f.lines()) >= lines })
}

func (f file) has(lines ...string) {
	f.t.Helper()
	expect.Equal(f.t, f.lines(), lines)
}
