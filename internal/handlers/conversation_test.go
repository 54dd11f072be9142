package handlers

import (
	"strings"
	"testing"

	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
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
	expect.Script(t, ".", script)
}

func agentRole(t *testing.T, keys string) roles.Role {
	t.Helper()
	file, err := roles.Parse("roles.yaml", []byte("roles: {a: {agent: {"+keys+"}}}"))
	expect.NoError(t, err)
	return file.Roles["a"]
}

// converse gives a role with these keys the prompt PROMPT, and one retry.
func converse(t *testing.T, keys string, replies ...modeltest.Reply) conversation {
	t.Helper()
	model := modeltest.Start(t, modeltest.Turns(replies...))
	setenv(t, model.Env())
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		expect.NoError(t, Register(ex, "a", agentRole(t, keys), nil, "private"))
	})
	run := fleet.Run(`{steps: [{id: a, role: a, prompt: PROMPT, retries: 1, backoff: {initial: 1ms}}], output: "${{ steps.a.output }}"}`, nil)
	logs, err := fleet.Client.Logs(t.Context(), run.ID, "a")
	expect.NoError(t, err)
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

// results checks each tool result for the part that is wanted in it.
func (c conversation) results(want ...string) {
	c.Helper()
	expect.EachHas(c.T, c.last().Results(), want...)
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
	expect.Has(t, c.log, `  -> read_file {"path":"a>b"}`, "  <- error: a>b does not exist")
}
