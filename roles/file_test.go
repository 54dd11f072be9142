package roles_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/roles"
)

func parse(t *testing.T, src string) *roles.File {
	t.Helper()
	file, err := roles.Parse("roles.yaml", []byte(src))
	expect.NoError(t, err)
	return file
}

// wantOneFault also checks that the fault doesn't quote a secret back.
func wantOneFault(t *testing.T, src, want string) {
	t.Helper()
	_, err := roles.Parse("roles.yaml", []byte(src))
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "sk-secret") {
		t.Errorf("%s: got %v, want only %s", src, err, want)
	}
}

func TestParse(t *testing.T) {
	got := parse(t, `
models:
  local: {api: openai, base_url: "http://127.0.0.1:8080/v1", model: qwen, key_env: MY_KEY,
          context: 128000, usd_per_mtok: {input: 0.15, output: 1}}
roles:
  builder: {shell: {}, slots: 2}
  nap: {command: [sleep, 0.10]}
  coder: {agent: {model: local, instructions: Be brief.}}
  plain:
    agent:
`)
	want := &roles.File{
		Models: map[string]roles.Model{"local": {
			API: "openai", BaseURL: "http://127.0.0.1:8080/v1", Model: "qwen", KeyEnv: "MY_KEY",
			ContextTokens: 128000, Price: &roles.Price{Input: 0.15, Output: 1},
		}},
		Roles: map[string]roles.Role{
			"builder": {Kind: roles.Shell, Slots: 2},
			"nap":     {Kind: roles.Command, Command: []string{"sleep", "0.10"}},
			"coder":   {Kind: roles.Agent, Agent: &roles.AgentSpec{Models: []string{"local"}, Instructions: "Be brief.", Tools: []string{"read", "ask"}}},
			"plain":   roles.Builtin()["agent"],
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestParseFaults(t *testing.T) {
	const model = "models: {local: {api: openai, model: m"
	for src, want := range map[string]string{
		"":                                         "roles.yaml:1:1: the file is empty",
		"role: {}":                                 `did you mean "roles"?`,
		"roles: {A.b: {shell: {}}}":                `roles.yaml:1:9: the role name "A.b"`,
		"roles: {a: {}}":                           "the kind is missing",
		"roles: {a: {shell: {}, command: [x]}}":    "both shell and command",
		"roles: {a: {shell: bash}}":                "takes no settings",
		"roles: {a: {command: python3 x.py}}":      "must be a list",
		"roles: {a: {command: []}}":                "the program to run",
		"roles: {a: {worker: w.py}}":               "worker must be a list",
		"roles: {a: {worker: [w], writable: [x]}}": "limits nothing without a sandbox",
		model + "}}\nroles: {a: {worker: [w], models: [locl]}}":    `did you mean "local"?`,
		model + "}}\nroles: {a: {agent: {}, models: local}}":       "models is for a shell, command or worker role",
		"roles: {a: {shell: {}, slots: 0}}":                        "1 or more",
		"roles: {a: {cli: {}}}":                                    "needs a preset",
		"roles: {a: {cli: {preset: claud}}}":                       `did you mean "claude"`,
		"roles: {a: {cli: {preset: codex, args: -m x}}}":           "args must be a list",
		"models: {m: {api: other, model: m}}":                      "anthropic, bedrock or vertex",
		"models: {m: {api: anthropic, model: m, reasoning: none}}": "an effort (low, medium, high, xhigh, max)",
		model + ", reasoning: true}}":                              "must be an effort (none, ",
		model + ", reasoning: {effort: low}}}":                     "goes under body",
		model + ", temperature: -1}}":                              "0 or more",
		model + ", top_p: 1}}":                                     "put it under body",
		model + ", body: [a]}}":                                    "body must be a map",
		model + ", headers: {A: 'sk-secret ${B:-c}'}}}":            "write ${NAME}",
		model + ", idle_timeout: 30}}":                             "idle_timeout must be a time",
		model + ", region: eu}}":                                   "bedrock or vertex",
		"models: {m: {api: bedrock, model: m, project: p}}":        "project is for api: vertex",
		model + ", rate: 60}}":                                     "such as 60/m",
		model + ", rate: 0/m}}":                                    "such as 60/m",
		model + ", context: 10, max_tokens: 10}}":                  "less than context",
		"roles: {a: {shell: {}, sandbox: docker}}":                 "landlock or none",
		"roles: {a: {command: [x], writable: [out]}}":              "add sandbox: landlock",
		"roles: {a: {command: [x], network: [h]}}":                 "add sandbox: landlock",
		"roles: {a: {agent: {}, network: [localhost]}}":            "localhost:PORT",
		"roles: {a: {agent: {}, network: none}}":                   "is no host",
		"roles: {a: {agent: {}, network: ['https://h']}}":          "no scheme or path",
		"roles: {a: {agent: {network: true}, network: [h]}}":       "limited in another",
		"roles: {a: {agent: {}, network: false, sandbox: none}}":   "limits nothing",
		"roles: {a: {echo: {}, sandbox: landlock}}":                "starts no process",
		"models: {m: {api: openai}}":                               "model is missing",
		model + ", base_url: 'localhost:80'}}":                     "http://",
		model + ", key_env: sk-secret}}":                           "not the key itself",
		model + ", api_key: sk-secret}}":                           "name that in key_env",
		model + ", usd_per_mtok: {input: 1}}}":                     "both input and output",
		model + "}}\nroles: {a: {agent: {model: locl}}}":           `did you mean "local"?`,

		"roles: {a: shell}":                                                 "write {shell: {}}",
		"roles: {Builder: {shell: {}}}":                                     "such as builder",
		"roles:\n- a: {shell: {}}":                                          `remove the "- "`,
		"roles:\n  a:\n    shell:\n    clone: a, b":                         "put [ ] around them",
		"roles: {a: {agent: {tools: shell, shell: {timeout: 1w}}}}":         "ms, s, m, h and d",
		"roles: {a: {agent: {mcp: {s: {command: [s], env: {NAME: “b”}}}}}}": "curly quotes",
		"models: {m: {api: openai, model: x, context: 128k}}":               "write only digits",
	} {
		wantOneFault(t, src, want)
	}
}

func TestAnchorsHaveAPlace(t *testing.T) {
	if f := parse(t, "x-small: &small {slots: 2}\nroles: {a: {<<: *small, shell: {}}}"); f.Roles["a"].Slots != 2 {
		t.Errorf("got %+v", f)
	}
}

func TestCheckName(t *testing.T) {
	for name, ok := range map[string]bool{
		"gpu_2-a": true, strings.Repeat("a", 64): true, strings.Repeat("a", 65): false, "": false, "*": false, "a.b": false, "A": false, "é": false,
	} {
		if err := roles.CheckName(name); (err == nil) != ok {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
}

// FuzzParse checks that a file is either refused with faults, or holds only
// roles that an executor can rely on.
func FuzzParse(f *testing.F) {
	f.Add(`
models:
  m: {api: openai, base_url: "http://127.0.0.1:1/v1", model: x, key_env: K, context: 9, rate: 5/10s, usd_per_mtok: {input: 1, output: 2}}
roles:
  a: &a {shell: {}, slots: 2, sandbox: landlock, writable: [out]}
  b: {<<: *a, slots: 1}
  c: {command: [python3, c.py], clone: "https://*"}
  d: {agent: {model: m, tools: [read, shell], approve: [shell], delegate: c, shell: {timeout: 1m}, mcp: {s: {command: [s]}}}}
  e: {cli: {preset: codex, args: [-v]}}`)
	f.Add(`{"roles": {"a": {"echo": null, "Slots": "2"}}}`)
	f.Fuzz(func(t *testing.T, src string) {
		file, err := roles.Parse("roles", []byte(src))
		if err != nil {
			if faults, _ := errors.AsType[document.Faults](err); len(faults) == 0 || file != nil {
				t.Fatalf("got %v, %#v", file, err)
			}
			return
		}
		if again, err := roles.Parse("roles", []byte(src)); err != nil || !reflect.DeepEqual(again, file) {
			t.Fatalf("got %+v, and then %+v, %v", file, again, err)
		}
		for name, m := range file.Models {
			if m.API == "" || m.Model == "" || m.Interval < 0 || m.Price != nil && min(m.Price.Input, m.Price.Output) < 0 {
				t.Fatalf("model %s is %+v", name, m)
			}
		}
		for name, r := range file.Roles {
			if roles.CheckName(name) != nil || r.Kind == "" || r.Slots < 0 || (r.Kind == roles.Agent) != (r.Agent != nil) ||
				(r.Kind == roles.CLI) != (r.CLI != nil) || (r.Kind == roles.Command) != (len(r.Command) > 0) {
				t.Fatalf("role %s is %+v", name, r)
			}
			if r.Agent == nil {
				continue
			}
			for _, model := range r.Agent.Models {
				if _, defined := file.Models[model]; !defined {
					t.Fatalf("role %s uses the undefined model %q", name, model)
				}
			}
		}
	})
}
