package mcpserver_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestMain(m *testing.M) { rig.Main(m) }

type object = map[string]any

// assistant is an MCP client of a real `orchestrator mcp`. Anything but protocol on its output ends the session.
type assistant struct {
	*mcp.ClientSession
	t       *testing.T
	process *rig.Process
}

func connect(t *testing.T, r *rig.Rig) *assistant {
	t.Helper()
	p := r.Command("orchestrator", "mcp")
	stdin, requests, err := os.Pipe()
	expect.NoError(t, err)
	replies, stdout, err := os.Pipe()
	expect.NoError(t, err)
	defer stdin.Close()
	defer stdout.Close()
	p.Cmd.Stdin, p.Cmd.Stdout = stdin, stdout
	p.Start()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: replies, Writer: requests}, nil)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return &assistant{session, t, p}
}

func (a *assistant) text(failure bool, tool string, arguments any, parts ...string) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		a.t.Fatalf("%s: %v", tool, err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != failure || len(text) > 64<<10 || (result.StructuredContent == nil) != (failure || tool == "plan_format") {
		a.t.Fatalf("%s: isError = %v, with %d bytes: %.2000s", tool, result.IsError, len(text), text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			a.t.Errorf("%s: no %q in %.2000s", tool, part, text)
		}
	}
	return text
}

type reply struct {
	runs.Run
	Because    string         `json:"returned_because"`
	Counts     map[string]int `json:"step_counts"`
	NextOffset int            `json:"next_offset"`
	Questions  []runs.Question
	Text       string
}

func (a *assistant) call(tool string, arguments any, parts ...string) (r reply) {
	a.t.Helper()
	expect.NoError(a.t, json.Unmarshal([]byte(a.text(false, tool, arguments, parts...)), &r))
	return r
}

func (a *assistant) wait(run, reason string, ignore ...string) reply {
	a.t.Helper()
	r := a.call("wait_run", object{"run": run, "seconds": 60, "ignore_questions": append([]string{}, ignore...)})
	if r.Because != reason {
		a.t.Fatalf("the wait ended for %q, want %q: %+v", r.Because, reason, r)
	}
	return r
}

func TestAnAssistantAnswersButCannotApprove(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "echo")
	a := connect(t, r)
	run := a.call("submit_plan", json.RawMessage(`{"inputs": {"n": 9007199254740993}, "plan": {"inputs": {"n": {"type": "integer"}}, "steps": [
		{"id": "count", "plan": {"steps": [{"id": "q", "ask": "How many?", "output": {"type": "integer"}}], "output": "${{ steps.q.output }}"}},
		{"id": "sum", "role": "echo", "input": "${{ inputs.n + steps.count.output }}"},
		{"id": "ship", "needs": "sum", "ask": "Ship it?", "approval": true}], "output": "${{ steps.sum.output }}"}}`)).ID

	question := a.wait(run, "question").Questions[0].ID
	a.text(true, "answer_question", object{"id": question, "answer": "many"}, "stays open")
	a.call("answer_question", object{"id": question, "answer": "2"})
	a.text(true, "answer_question", object{"id": question, "answer": 3})

	approval := a.wait(run, "question").Questions[0].ID
	for _, answer := range []any{true, false, "approve"} {
		a.text(true, "answer_question", object{"id": approval, "answer": answer}, "Only a person")
	}
	a.text(true, "answer_question", object{"id": approval + "/approve?", "answer": true}, "no question")
	a.text(true, "answer_question", object{"id": approval, "answer": true, "approve": true}, "arguments")
	a.call("list_questions", nil, approval, "Ship it?", "Only a person")
	a.call("wait_run", object{"run": run, "seconds": 0.05, "ignore_questions": []string{approval}}, `"returned_because":"timeout"`)

	r.Do(0, "approve", approval)
	if end := a.wait(run, "ended", approval); end.Status != runs.Succeeded || string(end.Output) != "9007199254740995" {
		t.Errorf("the run = %+v", end)
	}
	a.call("get_output", object{"run": "@latest", "step": "count"}, `{"output":2}`)
	a.call("list_executors", nil, `"roles":{"echo":`)

	stuck := a.call("submit_plan", object{"plan": "steps: [{id: a, role: absent}, {id: b, role: absent}]", "key": "k"}, "No executor serves these roles").ID
	a.call("submit_plan", object{"plan": "steps: [{id: a, role: absent}, {id: b, role: absent}]", "key": "k"}, stuck)
	a.text(true, "cancel_run", object{"run": stuck, "step": ""}, "arguments")
	a.call("cancel_run", object{"run": stuck, "step": "a"}, `"status":"running"`)
	r.Do(0, "pause", stuck)
	a.wait(stuck, "paused")
	a.call("get_run", object{"run": stuck}, `"cause":"person"`, `"wait":{"kind":`)
	a.call("cancel_run", object{"run": stuck})
	if got := a.wait(stuck, "ended").Status; got != runs.Cancelled {
		t.Errorf("status = %s", got)
	}
	_ = a.Close()
	a.process.Exits(0)
}

func TestLargeResultsComeInPages(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--role", "shell")
	a := connect(t, r)
	plan := "output: ${{ steps.big.output }}\nsteps:\n- {id: big, run: 'yes € | head -n 20000; seq 30000 >&2'}\n"
	for i := range 400 {
		plan += fmt.Sprintf("- {id: s%d, if: false, run: x}\n", i)
	}
	run := a.call("submit_plan", object{"plan": plan + "- {id: bad, needs: big, run: exit 1}"}).ID
	if end := a.wait(run, "ended"); end.Steps[0].ID != "bad" || len(end.Steps) > 300 || end.Counts["skipped"] != 400 {
		t.Errorf("%d steps from %s, with counts %v", len(end.Steps), end.Steps[0].ID, end.Counts)
	}
	all := func(tool string, arguments object) (text string, steps []runs.Step) {
		for arguments["offset"] = 0; ; {
			page := a.call(tool, arguments)
			text, steps = text+page.Text, append(steps, page.Steps...)
			arguments["offset"] = page.NextOffset
			if page.NextOffset == 0 {
				return text, steps
			}
		}
	}
	if _, steps := all("get_run", object{"run": run}); len(steps) != 402 || steps[401].ID != "bad" {
		t.Errorf("got %d steps", len(steps))
	}
	if text, _ := all("get_output", object{"run": run, "step": "big"}); text+"\n" != strings.Repeat("€\n", 20000) {
		t.Errorf("the output has %d bytes", len(text))
	}
	a.call("get_logs", object{"run": run, "step": "big"}, `\n30000\n`)
	a.call("get_logs", object{"run": run, "step": "big", "offset": 0}, `--- big, attempt 1\n1\n2\n`)
	a.text(true, "get_output", object{"run": run, "step": "big", "offset": 1 << 30}, "past the end")

	list := a.call("submit_plan", object{"plan": `steps: [{id: each, for_each: [1, 2], run: 'yes € | head -n 9000 | tr -d "\n"'}]`}).ID
	a.wait(list, "ended")
	item := `"` + strings.Repeat("€", 9000) + `"`
	if text, _ := all("get_output", object{"run": list, "step": "each"}); text != "["+item+","+item+"]" {
		t.Errorf("the list has %d bytes", len(text))
	}
	a.text(true, "get_output", object{"run": list, "step": "each", "offset": 1 << 30}, "past the end")
}

func TestApprovalsHideNoLaterQuestion(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	a := connect(t, r)
	const total = 12
	plan := "steps:\n"
	for i := range total {
		plan += fmt.Sprintf("- {id: s%d, approval: true, ask: %s}\n", i, strings.Repeat("x", 3000))
	}
	run := a.call("submit_plan", object{"plan": plan}).ID
	var told []string
	for len(told) < total {
		before := len(told)
		for _, q := range a.wait(run, "question", told...).Questions {
			if !slices.Contains(told, q.ID) {
				told = append(told, q.ID)
			}
		}
		if len(told) == before {
			t.Fatalf("after %d questions, the wait ended for one that it didn't show", before)
		}
	}
	var listed []string
	for offset := 0; offset > 0 || listed == nil; {
		page := a.call("list_questions", object{"offset": offset}, `"kind":"approval"`)
		for _, q := range page.Questions {
			listed = append(listed, q.ID)
		}
		offset = page.NextOffset
	}
	if !slices.Equal(listed, told) {
		t.Errorf("the pages have %v, want %v", listed, told)
	}
}

func TestServersComeAndGo(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := connect(t, r)
	asking := object{"plan": "steps: [{id: a, ask: Well}]"}
	a.text(true, "submit_plan", asking, "No Rostrum server is running", "nothing was submitted")
	a.text(true, "start_plan", object{"name": "job"}, "nothing was submitted")
	a.call("list_runs", nil, `"runs":[]`, "No Rostrum server is running")

	server := r.Serve()
	run := a.call("submit_plan", asking).ID
	server.Signal(syscall.SIGTERM).Exits(0)
	a.wait(run, "no_server")
	r.Serve()
	a.wait(run, "question")
	a.process.Signal(syscall.SIGINT).Exits(130)
}

func TestPlansAreTaughtAndChecked(t *testing.T) {
	t.Parallel()
	a := connect(t, rig.New(t))
	list, err := a.ListTools(t.Context(), nil)
	expect.NoError(t, err)
	var changing []string
	for _, tool := range list.Tools {
		if !tool.Annotations.ReadOnlyHint {
			changing = append(changing, tool.Name)
		}
		if tool.Name == "submit_plan" {
			example := strings.Split(tool.Description, "\n\n")[1]
			a.call("validate_plan", object{"plan": example}, `"roles":["agent","shell"]`, `"step_count":3`)
			a.text(true, "submit_plan", object{"plan": example}, "dir")
		}
	}
	slices.Sort(changing)
	if !slices.Equal(changing, []string{"answer_question", "cancel_run", "send_signal", "start_plan", "submit_plan"}) {
		t.Errorf("the tools that change something are %v", changing)
	}
	a.text(false, "plan_format", nil, "for_each")
	for _, tool := range []string{"validate_plan", "submit_plan"} {
		a.text(true, tool, object{"plan": "steps:\n  - id: a\n    run: x\n    depends_on: b\n    timeout: 5"}, "plan:4:5: ", "| depends_on: b", "plan:5:14: ")
		a.text(true, tool, json.RawMessage(`{"plan":{"steps":[{"id":"a","cmd":"x"}]}}`), "plan:5:4: ", `| "cmd": "x"`)
		a.text(true, tool, object{"plan": "steps:\n" + strings.Repeat("- {id: a, cmd: x}\n", 1000)}, "and more, from line")
		a.text(true, tool, nil, "plan")
	}
}

func TestNumbersKeepTheirSpellingToAndFromAnAssistant(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	a := connect(t, r)
	run := a.call("submit_plan", json.RawMessage(`{"inputs": {"v": [10.0, 1e400]}, "plan": {"inputs": {"v": {}},
		"steps": [{"id": "q", "ask": "Which?", "output": {"type": "number"}}], "output": [3.10, "${{ inputs.v }}", "${{ steps.q.output }}"]}}`)).ID
	a.call("answer_question", object{"id": a.wait(run, "question").Questions[0].ID, "answer": json.RawMessage("1.50")})
	a.wait(run, "ended")
	a.call("get_output", object{"run": run}, `{"output":[3.10,[10.0,1e400],1.50]}`)
}

func TestAnAssistantStartsAndSignalsAStoredPlan(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	r.Do(0, "plan", "apply", r.Write("job.yaml", `
name: job
title: Job for ${{ inputs.who }}
inputs: {who: {type: string}}
concurrency: {key: jobs}
steps: [{id: ci, wait: done, output: {type: integer}}]
output: ${{ steps.ci.output }}`))
	a := connect(t, r)
	a.call("list_plans", nil, `"name":"job"`, `"enabled":true`)
	a.call("get_plan", object{"name": "job"}, `"inputs":{"who":`, `wait: done`)
	a.text(true, "start_plan", object{"name": "job"}, "who")
	start := func(who string, parts ...string) string {
		return a.call("start_plan", object{"name": "job", "inputs": object{"who": who}, "labels": object{"for": who}, "priority": 2}, parts...).ID
	}
	first, second := start("web", `"title":"Job for web"`, `"priority":2`), start("data", `"status":"queued"`)
	a.call("wait_run", object{"run": second, "seconds": 0.05}, `"returned_because":"timeout"`, "concurrency key")
	a.call("get_run", object{"run": first}, "send_signal")
	for _, filter := range []object{{"labels": object{"for": "data"}}, {"status": "queued", "plan": "job"}, {"search": "FOR DATA"}} {
		if listed := a.text(false, "list_runs", filter, second); strings.Contains(listed, `"id":"`+first) {
			t.Errorf("%v lists %s", filter, listed)
		}
	}
	a.text(true, "send_signal", object{"run": first, "name": "done", "value": "many"}, "doesn't fit")
	a.text(true, "send_signal", object{"run": first, "name": "dnoe"}, "wait for done")
	a.call("send_signal", object{"run": "@latest", "name": "done", "value": 2})
	a.call("send_signal", object{"run": first, "name": "done", "value": "1"})
	expect.Equal(t, string(a.wait(first, "ended").Output)+string(a.wait(second, "ended").Output), "12")

	long := object{}
	for i := range 64 {
		long[fmt.Sprint("k", i)] = strings.Repeat("潮", 500)
	}
	a.call("submit_plan", object{"plan": "steps: []", "labels": long}, `"k63":"潮`)
	a.call("list_runs", nil, `"k63":"潮`)
	r.Do(0, "budget", "set", "web", "--tokens", "900", "--per", "day")
	a.call("list_budgets", nil, `"name":"web"`, `"tokens":900`)
}
