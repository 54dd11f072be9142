package handlers

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/runs"
)

// scripted is a guardrail that runs a script.
func scripted(keys, script string) string {
	quoted, _ := json.Marshal(script)
	return "{command: [sh, -c, " + string(quoted) + "], " + keys + "}"
}

func guarded(guardrails ...string) string {
	return "tools: [read, write], guardrails: [" + strings.Join(guardrails, ", ") + "]"
}

func TestGuardrailsSeeAndReplaceEverything(t *testing.T) {
	inFolder(t, "echo 'RAW "+modeltest.Key+"' >other")
	t.Setenv("GIVEN", "given")
	t.Setenv("UNLISTED", "unlisted")
	c := converse(t, guarded(
		scripted("on: input", `echo '{"action":"replace","text":"NEW TASK"}'`),
		scripted("on: tool_call, tools: read_file", `echo '{"action":"replace","arguments":{"path":"other"}}'`),
		scripted("on: [input, tool_call, tool_result, output], env: GIVEN", `cat >>seen; echo "$GIVEN$UNLISTED." >&2; echo '{"action":"allow"}'`),
		scripted("on: [tool_result, output], tools: read_file", `echo '{"action":"replace","text":"CLEAN"}'`),
	), calls(`read_file {"path":"asked"}`, `list_files {"pattern":"o*"}`), done)
	c.results("CLEAN", "other")
	expect.Has(t, c.last().Text(), "NEW TASK", "!PROMPT", "!RAW")
	expect.Has(t, c.output, "CLEAN")
	expect.Has(t, c.log, "[guardrail 3 says: given.]", "[guardrail 4 replaced the tool result]", "!RAW")
	seen, _ := os.ReadFile("seen")
	expect.Has(t, string(seen), `{"on":"input","run":"`, `"step":"a","role":"a","dir":"/`, `"text":"NEW TASK"}`,
		`"tool":"read_file","arguments":{"path":"other"}}`, `"arguments":{"path":"other"},"text":"RAW [secret]\n"}`, `"text":"done"}`)
}

func TestAGuardrailBlocksUnlessItClearlyAllows(t *testing.T) {
	const nonsense = `failed, which blocks the tool call: it must print {"action":"allow"}`
	cases := [][2]string{
		{`echo '{"action":"block","reason":"not there"}'`, "blocked the tool call: not there"},
		{`echo '{"action":"allow"}'; exit 3`, "failed, which blocks the tool call: exit status 3"},
		{`kill -KILL $$`, "signal: killed"},
		{`yes`, "printed more than 64 MiB"},
		{`true`, nonsense},
		{`cat`, nonsense},
		{`echo allow`, nonsense},
		{`echo null`, nonsense},
		{`echo '{"action":"allow"}{"action":"block"}'`, nonsense},
		{`echo '{"action":"allow","arguments":{}}'`, nonsense},
		{`echo '{"action":"replace","text":"x"}'`, nonsense},
		{`echo '{"action":"replace","arguments":null}'`, nonsense},
		{`echo '{"action":"replace","arguments":{"path":1}}'`, "invalid arguments for write_file"},
	}
	script, made, want := "case $(cat) in ", []string{}, []string{}
	for i, c := range cases {
		name := "file" + string(rune('A'+i))
		script += "*" + name + "*) " + c[0] + ";; "
		made, want = append(made, `write_file {"path":"`+name+`","content":"x"}`), append(want, c[1])
	}
	inFolder(t, "")
	converse(t, guarded(scripted("on: tool_call", script+"esac")), calls(made...), done).results(want...)
	converse(t, guarded(scripted("on: tool_call, timeout: 50ms", `echo '{"action":"allow"}'; sleep 600`)), calls(made[0]), done).results("no decision in 50ms")
	if written, _ := os.ReadDir("."); len(written) > 0 {
		t.Errorf("a blocked call wrote %v", written)
	}
}

func TestABlockedResultIsNeverShown(t *testing.T) {
	inFolder(t, "echo RAW >file")
	c := converse(t, guarded(scripted("on: tool_result", "cat")), calls(`read_file {"path":"file"}`), done)
	c.results("withheld: guardrail 1 failed")
	expect.Has(t, c.last().Text()+c.log, "!RAW")
}

func TestBlockedInputAndOutputFailTheStep(t *testing.T) {
	const block = `echo '{"action":"block","reason":"no"}'`
	for _, want := range []struct {
		on, script, err    string
		attempts, requests int
	}{
		{"input", block, "guardrail 1 blocked the input: no", 1, 0},
		{"input", "exit 1", "guardrail 1 failed, which blocks the input: exit status 1", 2, 0},
		{"output", block, "guardrail 1 blocked the output: no", 2, 2},
	} {
		c := converse(t, guarded(scripted("on: "+want.on, want.script)), done)
		if c.Status != runs.Failed || c.Error != want.err || c.Attempts != want.attempts || len(c.requests) != want.requests {
			t.Errorf("got %+v after %d requests, want %+v", c.Step, len(c.requests), want)
		}
	}
}

func TestAGuardrailsProgramMustExist(t *testing.T) {
	_, err := handlerFor(agentRole(t, "guardrails: [{command: [./absent], on: input}]"), nil)
	expect.Error(t, err, `guardrail 1: command "./absent" not found`)
}
