package roles_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/roles"
)

func TestParseAnAgent(t *testing.T) {
	got := parse(t, `
models:
  a: {api: anthropic, model: a, rate: 120/m, max_tokens: 100, usd_per_mtok: {input: 1, output: 2, cache_read: 3, cache_write: 4}}
  b: {api: openai-responses, model: b, rate: 5/10s}
roles:
  inside: {shell: {sandbox: landlock, writable: out, readable: ~/docs, network: a.example, secrets: PIN}, network: ["*.b.example"]}
  beside: {command: [make], sandbox: landlock, writable: [out], network: true, secrets: [PIN]}
  bare: {agent: {tools: [], approve: [shell, delegate]}}
  coder:
    sandbox: none
    agent:
      model: [a, b]
      tools: [write, shell]
      approve: [write, shell, delegate, mcp__docs, mcp__web__get]
      delegate: bare
      secrets: [TOKEN]
      limits: {turns: 5, tool_calls: 7}
      shell: {timeout: 1d, env: [TOKEN], allow: [go], deny: [rm]}
      mcp:
        docs: {command: [serve], env: {A: 1}, allow: [search]}
        web: {url: "http://127.0.0.1/mcp", headers: {Authorization: "Bearer ${TOKEN}"}, timeout: 5s}
`)
	want := &roles.File{
		Models: map[string]roles.Model{
			"a": {API: "anthropic", Model: "a", Interval: time.Second / 2, MaxTokens: 100, Price: &roles.Price{Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4}},
			"b": {API: "openai-responses", Model: "b", Interval: 2 * time.Second},
		},
		Roles: map[string]roles.Role{
			"inside": {Kind: roles.Shell, Sandbox: roles.Landlock, Writable: []string{"out"}, Readable: []string{"~/docs"},
				Secrets: []string{"PIN"}, Network: &roles.Network{Hosts: []string{"a.example", "*.b.example"}}},
			"beside": {Kind: roles.Command, Command: []string{"make"}, Sandbox: roles.Landlock, Writable: []string{"out"},
				Secrets: []string{"PIN"}, Network: &roles.Network{Open: true}},
			"bare": {Kind: roles.Agent, Agent: &roles.AgentSpec{}},
			"coder": {Kind: roles.Agent, Sandbox: roles.NoSandbox, Secrets: []string{"TOKEN"}, Agent: &roles.AgentSpec{
				Models: []string{"a", "b"}, Tools: []string{"write", "shell"}, Delegate: []string{"bare"},
				Approve:  []string{"write_file", "edit_file", "shell", "delegate", "mcp__docs__*", "mcp__web__get"},
				MaxTurns: 5, MaxToolCalls: 7,
				Shell: roles.ShellSpec{Timeout: 24 * time.Hour, Env: []string{"TOKEN"}, Allow: []string{"go"}, Deny: []string{"rm"}},
				MCP: map[string]roles.MCPServer{
					"docs": {Command: []string{"serve"}, Env: map[string]string{"A": "1"}, Allow: []string{"search"}},
					"web":  {URL: "http://127.0.0.1/mcp", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}, Timeout: 5 * time.Second},
				},
			}},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func agentFile(keys string) string { return "roles: {a: {agent: {" + keys + "}}}" }

func agentOf(t *testing.T, keys string) *roles.AgentSpec {
	t.Helper()
	return parse(t, agentFile(keys)).Roles["a"].Agent
}

func TestSettingsOfCodeAndMemory(t *testing.T) {
	spec := agentOf(t, "tools: [code, memory], approve: [memory_write], code: {timeout: 1m, steps: 9, memory_mib: 64}, memory: {notebook: team}")
	if spec.Code != (roles.CodeSpec{Timeout: time.Minute, Steps: 9, MemoryMiB: 64}) || spec.Memory.Notebook != "team" {
		t.Errorf("got %+v", spec)
	}
}

func TestAnAgentsFaults(t *testing.T) {
	for src, want := range map[string]string{
		"extends: codr":                                               `did you mean "coder"?`,
		"extends: [coder]":                                            "must be text",
		"extends: coder, without: [shel]":                             `did you mean "shell"?`,
		"extends: reviewer, instructions: [a]":                        "must be text",
		"extends: reviewer, with: [fetch]":                            "with lists groups",
		"without: [instructions]":                                     "has only read, ask",
		"web: {allow: [a.test]}":                                      "add web to tools",
		"skills: [folder]":                                            "add skills to tools",
		"tools: web, web: {allow: ['https://a.test']}":                "no scheme or path",
		"tools: web, web: [a.test]":                                   "as in web: {allow: [go.dev]}",
		"tools: memory, memory: team":                                 "as in memory: {notebook: team}",
		"tools: web, web: {hosts: [a.test]}":                          `did you mean "allow"?`,
		"guardrails: [{command: [x]}]":                                "and on:",
		"guardrails: [null]":                                          "needs command",
		"guardrails: [{command: [x], on: [toolcall]}]":                `did you mean "tool_call"?`,
		"guardrails: [{command: [x], on: tool_call, tools: [shell]}]": "which the role lacks",
		"guardrails: [{command: [x], on: tool_call, tools: [grpe]}]":  `did you mean "grep"?`,
		"guardrails: [{command: [x], on: tool_call, tools: []}]":      "is empty",
		"guardrails: [{command: [x], on: output, tools: [grep]}]":     "narrows nothing",
		"tools: [raed]":                                               `did you mean "read"?`,
		"tools: [grep]":                                               "in the group read",
		"tools: [delegate]":                                           "a key of its own",
		"tools: [[read]]":                                             "must be text",
		"approve: [shel]":                                             `did you mean "shell"?`,
		"approve: [mcp__docs__get]":                                   "not under mcp",
		"delegate: [Boss]":                                            "lower-case",
		"limits: {turns: 0}":                                          "1 or more",
		"limits: {usd: 5}":                                            "the plan's limits",
		"secrets: [sk-secret]":                                        "not their values",
		"shell: {timeout: 1m}":                                        "add shell to tools",
		"tools: shell, shell: {timeout: 30}":                          "with a unit",
		"tools: shell, shell: {allow: []}":                            "allow is empty",
		"mcp: {a: {}}":                                                "either command or url",
		"mcp: {a__b: {command: [x]}}":                                 "single _",
		"mcp: {a: {url: 'ftp://x'}}":                                  "http://",
		"mcp: {a: {command: [x], headers: {a: b}}}":                   "headers are for a url",

		"code: {steps: 9}":                         "add code to tools",
		"memory: {notebook: team}":                 "add memory to tools",
		"tools: code, code: {memory: 64}":          `did you mean "memory_mib"?`,
		"tools: code, code: {memory_mib: 1}":       "16 or more",
		"tools: memory, memory: {notebook: 'a.>'}": "a notebook is named as a role is",
	} {
		wantOneFault(t, agentFile(src), want)
	}
}

func TestThePrintedRolesAreThoseThatAreExtended(t *testing.T) {
	text, err := roles.ReadyMadeFile(append(roles.ReadyMadeNames(), "coder"))
	expect.NoError(t, err)
	file := parse(t, text)
	if len(file.Roles) != 3 {
		t.Fatalf("got %+v", file)
	}
	for name, role := range file.Roles {
		if got := agentOf(t, "extends: "+name); !reflect.DeepEqual(got, role.Agent) || got.Instructions == "" {
			t.Errorf("%s: got %+v, want %+v", name, got, role.Agent)
		}
	}
	if got := file.Roles["reviewer"].Agent.Tools; !slices.Equal(got, []string{"read", "skills"}) {
		t.Errorf("the reviewer must only read, and has %v", got)
	}
}

func TestTakingAReadyMadeRoleApart(t *testing.T) {
	orders := agentOf(t, "extends: reviewer").Instructions
	for keys, want := range map[string]string{
		"instructions: Mine.":                                "read skills|" + orders + "\nMine.",
		"instructions: Mine., without: [instructions, read]": "skills|Mine.",
		"without: instructions":                              "read skills|",
		"tools: [ask]":                                       "ask|" + orders,
		"tools: [], instructions: null":                      "|" + orders,
		"with: [web, read], web: {allow: a.test}":            "read skills web|" + orders,
	} {
		spec := agentOf(t, "extends: reviewer, "+keys)
		if got := strings.Join(spec.Tools, " ") + "|" + spec.Instructions; got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
	if got := agentOf(t, "extends: coder, without: [shell], approve: [shell, write]").Approve; !slices.Equal(got, []string{"write_file", "edit_file"}) {
		t.Errorf("got %v", got)
	}
}
