package code_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/code"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
)

const secret = "sk-0123456789"

// fixture runs scripts in the test's own binary, as a user's executor would.
type fixture struct {
	*executortest.Fleet
	t *testing.T

	mu    sync.Mutex
	calls []string
}

// scriptModel is a model that runs one script, and replies with the result.
type scriptModel string

func (s scriptModel) Call(_ context.Context, req agent.Request) (agent.Reply, error) {
	if results := req.Messages[len(req.Messages)-1].Results; len(results) > 0 {
		return agent.Reply{Text: "=" + results[0].Text}, nil
	}
	arguments := jsonv.Must(map[string]string{"code": string(s)})
	return agent.Reply{Stop: agent.CalledTool, Calls: []agent.ToolCall{{ID: "1", Name: "run_code", Arguments: string(arguments)}}}, nil
}

func runCode(t *testing.T, c code.Config) agent.Capability {
	t.Helper()
	capability, err := code.New(c)
	expect.NoError(t, err)
	return capability
}

func start(t *testing.T, capabilities ...agent.Capability) *fixture {
	f := &fixture{t: t}
	f.Fleet = executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "coder", func(ctx context.Context, task *executor.Task[json.RawMessage]) (json.RawMessage, error) {
			a := agent.Agent{
				Models: []agent.Endpoint{{Name: "m", Model: scriptModel(jsonv.Text(task.Input))}}, Secrets: []string{secret}, MaxToolCalls: 50,
				Capabilities: append([]agent.Capability{f.tools}, capabilities...),
			}
			return a.Handle(ctx, task)
		})
	})
	return f
}

func (f *fixture) tools(context.Context, *agent.Session) (agent.Kit, error) {
	note := func(_ context.Context, arguments json.RawMessage) (string, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.calls = append(f.calls, string(arguments))
		return fmt.Sprint(len(f.calls)), nil
	}
	returning := func(name, text string, err error) agent.Tool {
		return agent.Tool{Name: name, Run: func(context.Context, json.RawMessage) (string, error) { return text, err }}
	}
	return agent.Kit{Tools: []agent.Tool{
		{Name: "note", Run: note, Schema: json.RawMessage(`{"type":"object","required":["v"]}`)},
		{Name: "deploy", Run: note},
		returning("mcp__my-docs__get", `{"n": [1, 2]}`, nil),
		returning("print", "not the builtin", nil),
		returning("leak", secret, nil),
		returning("broken", "", errors.New("the disk is on fire")),
	}}, nil
}

func (f *fixture) submit(script string) string {
	f.t.Helper()
	run, err := f.Client.Submit(f.t.Context(), client.Submission{Plan: fmt.Appendf(nil,
		`{"steps": [{"id": "a", "role": "coder", "prompt": "Go.", "input": %s}], "output": "${{ steps.a.output }}"}`, jsonv.Must(script))})
	expect.NoError(f.t, err)
	return run.ID
}

// result is what the model was told, or else the step's error.
func (f *fixture) result(id string) string {
	f.t.Helper()
	run, err := f.Client.Wait(f.t.Context(), id)
	expect.NoError(f.t, err)
	return strings.TrimPrefix(jsonv.Text(run.Output), "=") + run.Steps[0].Error
}

func (f *fixture) gives(script string, want ...string) {
	f.t.Helper()
	expect.Has(f.t, f.result(f.submit(script)), want...)
}

func (f *fixture) called(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	expect.Equal(f.t, f.calls, want)
}

func (f *fixture) question(run, text string) (id string) {
	f.t.Helper()
	expect.Until(f.t, "a question with "+text, func() bool {
		open, err := f.Client.Questions(f.t.Context(), run)
		expect.NoError(f.t, err)
		if len(open) == 1 && strings.Contains(open[0].Text, text) {
			id = open[0].ID
		}
		return id != ""
	})
	return id
}

func TestOnlyWhatIsPrintedReturns(t *testing.T) {
	t.Parallel()
	f := start(t, runCode(t, code.Config{}))
	run := f.submit(`
total = 0
for v in ["é\n", "é\n", {"deep": [1 << 62, 0.5, None, True]}]:
    total += int(note(v=v))
print("total", total, sum(json.decode(mcp__my_docs__get())["n"]))
print(leak(), try_call("print").text)`)
	expect.Equal(t, strings.TrimSpace(f.result(run)), "total 6 3\n[secret] not the builtin")
	f.called(`{"v":"é\n"}`, `{"v":"é\n"}`, `{"v":{"deep":[4611686018427387904,0.5,null,true]}}`)
	lines, err := f.Client.Ledger(t.Context(), run)
	expect.NoError(t, err)
	expect.Equal(t, strings.Count(fmt.Sprintf("%s", lines), `"type":"tool.called"`), 7) // the script and its six
}

func TestAScriptsMistakes(t *testing.T) {
	t.Parallel()
	f := start(t, runCode(t, code.Config{}))
	f.gives("note(v=1)\nshell(command='ls')", "none of the script was run", "script:2:1: undefined: shell", "note, deploy, mcp__my_docs__get")
	f.gives("run_code(code='')", "undefined: run_code")
	f.gives("try_call('run_code', code='')", `no tool "run_code"`)
	f.gives("import os", "script:1:", "lacks Python's import")
	f.gives("load('os', 'x')", "no modules to load")
	f.gives("note(1)", "only keyword arguments")
	f.gives("note(v=note)", "can't be JSON")
	f.gives("note(w=1)", "note failed: Refused: invalid arguments")
	f.gives("print('before')\nbroken()\nnote(v=1)", "before\n", "the disk is on fire", "at line 2", "had made (1)")
	f.gives("r = try_call('broken')\nprint(r.ok, r.text)", "False Error: the disk is on fire")
	f.called()
}

func TestRunawayScriptsAreFailedCalls(t *testing.T) {
	t.Parallel()
	f := start(t, runCode(t, code.Config{Steps: 5_000_000, MemoryMiB: 32}))
	const memory = "memory limit of 32 MiB"
	f.gives("print('began')\nwhile True: pass", "began\n", "limit of 5000000 steps")
	f.gives("def f(): f()\nf()", "Error: ")
	f.gives("print('began')\nl = []\nwhile True: l.append('x' * 1000000)", "began\n", memory)
	f.gives("s = 'x'\nwhile True: s += s", memory)
	if runtime.GOOS == "linux" {
		f.gives("l = [0] * 1000000000", memory)
	}
	f.gives("while True: print('x' * 100000)", "1 MiB of output")
	f.gives("for i in range(200): s = 'x' * 2000000\nprint('garbage is free')", "garbage is free")
}

func TestLimitsOnWhatCrossesToTheExecutor(t *testing.T) {
	t.Parallel()
	f := start(t, code.WithTraffic(1<<20))
	f.gives("note(v='x' * 9000000)", "limit of 8 MiB")
	f.gives("while True: try_call('broken', v='x' * 400000)", "1 MiB of arguments and results", "had made (3)")
	f.called()
}

func TestOnlyTheScriptsOwnTimeCounts(t *testing.T) {
	t.Parallel()
	// A busy machine may use up a timeout just to start the script, and then gets a longer one.
	for timeout := 250 * time.Millisecond; timeout < 20*time.Second; timeout *= 2 {
		slow := func(context.Context, *agent.Session) (agent.Kit, error) {
			return agent.Kit{Tools: []agent.Tool{{Name: "slow", Run: func(context.Context, json.RawMessage) (string, error) {
				<-time.After(timeout)
				return "outlasted", nil
			}}}}, nil
		}
		f := start(t, runCode(t, code.Config{Timeout: timeout}), slow)
		// One instruction does all the work, so no count of steps could end it.
		got := f.result(f.submit("print(slow())\nall(range(1, 1 << 60))"))
		if !strings.Contains(got, "time limit of "+timeout.String()) {
			t.Fatalf("got %q", got)
		}
		if strings.Contains(got, "outlasted\n") {
			return
		}
	}
	t.Error("the time that a call took counted against the script")
}

func TestCallsSpendTheRolesBudget(t *testing.T) {
	t.Parallel()
	f := start(t, runCode(t, code.Config{}))
	f.gives("while True: note(v=0)", "out of tool calls")
	f.called(slices.Repeat([]string{`{"v":0}`}, 49)...)
}

func TestHooksSeeEachCall(t *testing.T) {
	t.Parallel()
	f := start(t, runCode(t, code.Config{}), func(context.Context, *agent.Session) (agent.Kit, error) {
		return agent.Kit{
			BeforeTool: func(_ context.Context, call *agent.ToolCall) error {
				if call.Name == "deploy" {
					return errors.New("not on a Friday")
				}
				return nil
			},
			AfterTool: func(_ context.Context, call agent.ToolCall, result *agent.ToolResult) error {
				if call.Name == "note" {
					result.Text = "replaced"
				}
				return nil
			},
		}, nil
	})
	f.gives("print(note(v=1))\ndeploy()", "replaced\n", "not on a Friday")
	f.called(`{"v":1}`)
}

func TestAScriptThatWaitsForPeopleRepeatsNoCall(t *testing.T) {
	t.Parallel()
	f, ctx := start(t, runCode(t, code.Config{}), agent.Ask(), agent.RequireApproval("deploy", "run_code")), t.Context()
	run := f.submit(`
print(note(v=0), note(v=0))
region = ask(question="Where?")
for i in range(2):
    r = try_call("deploy", to=region)
    print(r.ok, r.text, note(v=0))`)
	expect.NoError(t, f.Client.Approve(ctx, f.question(run, "run_code"), ""))
	expect.NoError(t, f.Client.AnswerText(ctx, f.question(run, "Where?"), "eu"))
	expect.NoError(t, f.Client.Approve(ctx, f.question(run, `{"to":"eu"}`), ""))
	expect.NoError(t, f.Client.Reject(ctx, f.question(run, `{"to":"eu"}`), "once is enough"))
	want := "1 2\nTrue 3 4\nFalse A person rejected this call, and it was not made. Their note: once is enough 5"
	expect.Equal(t, strings.TrimSpace(f.result(run)), want)
	f.called(`{"v":0}`, `{"v":0}`, `{"to":"eu"}`, `{"v":0}`, `{"v":0}`)
}

func TestNewNamesALimitThatCannotHold(t *testing.T) {
	for want, c := range map[string]code.Config{"Timeout": {Timeout: -1}, "Steps": {Steps: -1}, "MemoryMiB must be at least 16": {MemoryMiB: 15}} {
		_, err := code.New(c)
		expect.Error(t, err, want)
	}
}
