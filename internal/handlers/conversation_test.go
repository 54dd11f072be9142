package handlers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/roles"
	"example.com/rostrum/runs"
)

// conversation is a step that an agent role has carried out on a real fleet.
type conversation struct {
	*testing.T
	runs.Step
	output, log string
	requests    []modeltest.Request
}

// inFolder moves the test to a new folder, and runs a script there.
func inFolder(t *testing.T, script string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if out, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func agentRole(t *testing.T, keys string) roles.Role {
	t.Helper()
	file, err := roles.Parse("roles.yaml", []byte("roles: {a: {agent: {"+keys+"}}}"))
	if err != nil {
		t.Fatal(err)
	}
	return file.Roles["a"]
}

// converse gives a role with these keys the prompt PROMPT, and one retry.
func converse(t *testing.T, keys string, replies ...modeltest.Reply) conversation {
	t.Helper()
	model := modeltest.Start(t, modeltest.Turns(replies...))
	setenv(t, model.Env())
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		if err := Register(ex, "a", agentRole(t, keys), nil, "private"); err != nil {
			t.Fatal(err)
		}
	})
	run := fleet.Run(`{steps: [{id: a, role: a, prompt: PROMPT, retries: 1, backoff: {initial: 1ms}}], output: "${{ steps.a.output }}"}`, nil)
	logs, err := fleet.Client.Logs(t.Context(), run.ID, "a")
	if err != nil {
		t.Fatal(err)
	}
	c := conversation{T: t, Step: run.Steps[0], output: string(run.Output), requests: model.Requests()}
	for _, log := range logs {
		c.log += log.Text
	}
	return c
}

func (c conversation) last() modeltest.Request {
	c.Helper()
	if len(c.requests) == 0 {
		c.Fatalf("the model was never called: %s", c.Error)
	}
	return c.requests[len(c.requests)-1]
}

// has checks that text has each part, or lacks it if the part starts with !.
func (c conversation) has(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if part, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, part) == unwanted {
			c.Errorf("got %.3000q; that it has %q should be %t", text, part, !unwanted)
		}
	}
}

// results checks each tool result for the part that is wanted in it.
func (c conversation) results(want ...string) {
	c.Helper()
	if got := c.last().Results(); !slices.EqualFunc(got, want, strings.Contains) {
		c.Errorf("got  %q\nwant %q", got, want)
	}
}

// calls is a reply that calls tools, each given as its name, a space and its arguments.
func calls(each ...string) modeltest.Reply {
	var list []modeltest.ToolCall
	for _, call := range each {
		name, arguments, _ := strings.Cut(call, " ")
		list = append(list, modeltest.Tool(name, arguments))
	}
	return modeltest.Calls("", list...)
}

var done = modeltest.Say("done")

func TestTheLogShowsAScriptsCallsAsWritten(t *testing.T) {
	inFolder(t, "true")
	c := converse(t, "tools: [read, code]", calls(`run_code {"code":"read_file(path='a>b')"}`), done)
	c.has(c.log, `  -> read_file {"path":"a>b"}`, "  <- error: a>b does not exist")
}
