package handlers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/handlers/prices"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/roles"
)

// setenv replaces every variable that chooses a model.
func setenv(t *testing.T, env map[string]string) {
	for _, name := range []string{"ROSTRUM_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "MY_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_WORKSPACE_ID"} {
		t.Setenv(name, env[name])
	}
}

func handlerFor(role roles.Role, file *roles.File, hidden ...string) (handler, error) {
	return kindOf(role).build(newSetup("", role, file, hidden))
}

func withModel(m roles.Model) (roles.Role, *roles.File) {
	return roles.Role{Kind: roles.Agent, Agent: &roles.AgentSpec{Models: []string{"mine"}, Instructions: "Be brief."}},
		&roles.File{Models: map[string]roles.Model{"mine": m}}
}

// returns checks the output of a role's handler for a task.
func returns(t *testing.T, role roles.Role, file *roles.File, task bus.Task, want string) {
	t.Helper()
	handle, err := handlerFor(role, file)
	expect.NoError(t, err)
	if got, err := handle(t.Context(), &executor.Task[json.RawMessage]{Task: task}); err != nil || string(got) != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func TestEcho(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returns(t, roles.Builtin()["echo"], nil, bus.Task{}, "null")
		for input, want := range map[string]time.Duration{
			`9007199254740993`: 0, `"sleep"`: 0, `{"sleep":5}`: 0, `{"sleep":"well"}`: 0, `{"a":{"sleep":"1s"}}`: 0,
			`{"sleep":"1m30s","n":1}`: 90 * time.Second, `{"sleep":"1 s"}`: time.Second,
		} {
			start := time.Now()
			got, err := echo(t.Context(), &executor.Task[json.RawMessage]{Input: json.RawMessage(input)})
			if err != nil || string(got) != input || time.Since(start) != want {
				t.Errorf("%s: got %s, %v after %s", input, got, err, time.Since(start))
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := echo(ctx, &executor.Task[json.RawMessage]{Input: json.RawMessage(`{"sleep":"1h"}`)}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestProcessesDoNotSeeTheFilesKeys(t *testing.T) {
	t.Setenv("MY_KEY", "PRIVATE")
	_, file := withModel(roles.Model{KeyEnv: "MY_KEY"})
	const script = `echo "${MY_KEY-unset}"`
	returns(t, roles.Builtin()["shell"], file, bus.Task{Script: script}, `"unset"`)
	returns(t, roles.Role{Kind: roles.Command, Command: []string{"sh", "-c", script}}, file, bus.Task{}, `"unset"`)
	returns(t, roles.Builtin()["shell"], nil, bus.Task{Script: script}, `"PRIVATE"`)
}

func TestTheBuiltInAgent(t *testing.T) {
	server := modeltest.Start(t, modeltest.Replies(modeltest.Cut("half"), modeltest.Say("whole")))
	setenv(t, map[string]string{
		"ROSTRUM_MODEL": "openai/org/name", "OPENAI_BASE_URL": server.URL, "OPENAI_API_KEY": modeltest.Key + "\n", "OPENAI_ORG_ID": "org",
	})
	returns(t, roles.Builtin()["agent"], nil, bus.Task{Prompt: "Go."}, `"whole"`)
	r := server.Requests()[1]
	if r.Model != "org/name" || r.Header.Get("Authorization") != "Bearer "+modeltest.Key || r.Header.Get("OpenAI-Organization") != "org" {
		t.Errorf("got model %q, headers %v", r.Model, r.Header)
	}
}

func TestAModelGetsOnlyItsOwnKey(t *testing.T) {
	setenv(t, map[string]string{"OPENAI_API_KEY": "ambient", "OPENAI_ORG_ID": "ambient", "MY_KEY": "my-own-key"})
	for keyEnv, want := range map[string]string{"MY_KEY": "Bearer my-own-key", "": "", "OPENAI_PROJECT_ID": ""} {
		server := modeltest.Start(t, modeltest.Replies(modeltest.Say("ok")))
		role, file := withModel(roles.Model{API: "openai", BaseURL: server.URL, Model: "m", KeyEnv: keyEnv})
		returns(t, role, file, bus.Task{Prompt: "Go."}, `"ok"`)
		r := server.Requests()[0]
		if r.Header.Get("Authorization") != want || r.Header.Get("OpenAI-Organization") != "" || !strings.Contains(r.Text(), "Be brief.") {
			t.Errorf("key_env %q: headers %v, text %q", keyEnv, r.Header, r.Text())
		}
	}
}

func TestARaisedContextBringsTheHigherPrices(t *testing.T) {
	def := roles.Model{API: "openai", BaseURL: "http://127.0.0.1/v1", Model: "gpt-5.4", ContextTokens: 900_000}
	own := def
	own.Price = &roles.Price{Input: 1, Output: 2}
	list, err := endpoints([]string{"listed", "own"}, map[string]roles.Model{"listed": def, "own": own})
	expect.NoError(t, err)
	if e := list[0]; e.LongTokens != 272_000 || e.LongPrice == nil || e.LongPrice.Input <= e.Price.Input || list[1].LongPrice != nil {
		t.Errorf("got %+v", list)
	}
}

func TestAModelsTermsReachTheAgent(t *testing.T) {
	const name = "gpt-4o"
	known, ok := prices.Lookup(name)
	list, err := endpoints([]string{"plain", "tuned", "other"}, map[string]roles.Model{
		"plain": {API: "openai", BaseURL: "http://127.0.0.1/v1", Model: name},
		"tuned": {
			API: "openai-responses", BaseURL: "http://127.0.0.1/v1/", Model: name,
			Price: &roles.Price{Input: 1, Output: 10}, Interval: time.Second, ContextTokens: 9000, MaxTokens: 6000,
		},
		"other": {API: "anthropic", BaseURL: "http://127.0.0.1", Model: "unheard-of"},
	})
	if err != nil || !ok {
		t.Fatal(err, ok)
	}
	plain, tuned, other := list[0], list[1], list[2]
	if plain.Price.Output != known.Output || plain.ContextTokens != known.Context || other.Price != nil {
		t.Errorf("built-in prices: got %+v and %+v", plain, other)
	}
	if *tuned.Price != (agent.Price{Input: 1, Output: 10}) || tuned.Interval != time.Second || tuned.ContextTokens != 4000 {
		t.Errorf("got %+v", tuned)
	}
	if plain.Gate != tuned.Gate || plain.Gate == other.Gate {
		t.Errorf("gates %s, %s and %s", plain.Gate, tuned.Gate, other.Gate)
	}
}

func TestEachAPIIsCalledWithItsOwnKey(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.URL.Path + " " + cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	for api, want := range map[string]string{
		"openai": "/v1/chat/completions o", "openai-responses": "/v1/responses o", "anthropic": "/v1/messages a",
	} {
		setenv(t, map[string]string{
			"ROSTRUM_MODEL": api + "/m", "OPENAI_BASE_URL": server.URL + "/v1", "OPENAI_API_KEY": "o",
			"ANTHROPIC_BASE_URL": server.URL, "ANTHROPIC_API_KEY": "a",
		})
		handle, err := handlerFor(roles.Builtin()["agent"], nil)
		expect.NoError(t, err)
		if _, err := handle(t.Context(), new(executor.Task[json.RawMessage])); !errors.Is(err, agent.ErrModelCall) {
			t.Fatalf("%s: got %v", api, err)
		}
		expect.Equal(t, <-seen, want)
	}
}

func TestWhatIsMasked(t *testing.T) {
	setenv(t, map[string]string{"OPENAI_API_KEY": "none", "MY_KEY": "model-key"})
	for name, value := range map[string]string{
		"AUTH": "header-key", "A_TOKEN": "server-key", "FOLDER": "/some/folder",
		"GH_PAT": "personal-key", "HOME": "/home/someone",
		"ROSTRUM_TOKEN": "", "NATS_PASSWORD": "", "NATS_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	spec := &roles.AgentSpec{MCP: map[string]roles.MCPServer{
		"far":  {Headers: map[string]string{"Authorization": "Bearer ${AUTH}"}},
		"near": {Env: map[string]string{"A": "${A_TOKEN}", "B": "${FOLDER}/b", "GITHUB_TOKEN": "${GH_PAT}", "KEY_FILE": "${HOME}/key"}},
	}}
	got := secrets(spec.MCP, map[string]roles.Model{"m": {KeyEnv: "MY_KEY"}})
	slices.Sort(got)
	expect.Equal(t, got, []string{"header-key", "model-key", "personal-key", "server-key"})
	if cfg, err := serverConfig("near", spec.MCP["near"]); err != nil || cfg.Env["B"] != "/some/folder/b" {
		t.Errorf("got %+v, %v", cfg, err)
	}
	t.Setenv("AUTH", "")
	_, err := serverConfig("far", spec.MCP["far"])
	expect.Error(t, err, "AUTH is empty")
}

func TestHiddenPathsReachToolsAndConfinedRoles(t *testing.T) {
	optional.Need(t, "Landlock", sandbox.Check())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	data, out := t.TempDir(), t.TempDir()
	t.Chdir(t.TempDir())
	expect.NoError(t, os.WriteFile(data+"/key", []byte("PRIVATE"), 0o600))
	script := "cat " + data + "/key; echo written >" + out + "/f; cat " + out + "/f"
	server := modeltest.Start(t, modeltest.Turns(modeltest.Call("shell", map[string]string{"command": script}), modeltest.Say("ok")))
	coder, file := withModel(roles.Model{API: "openai", BaseURL: server.URL, Model: "m"})
	coder.Agent.Tools = []string{"shell"}
	for _, role := range []roles.Role{coder, {Kind: roles.Command, Command: []string{"sh", "-c", script}, Sandbox: roles.Landlock}} {
		role.Writable = []string{out}
		handle, err := handlerFor(role, file, data)
		expect.NoError(t, err)
		output, err := handle(t.Context(), new(executor.Task[json.RawMessage]))
		seen := string(output)
		if role.Agent != nil && err == nil {
			seen = strings.ReplaceAll(server.Requests()[1].Text(), "echo written", "")
		}
		if err != nil || strings.Contains(seen, "PRIVATE") || !strings.Contains(seen, "written") {
			t.Errorf("%s: got %s, %v", role.Kind, seen, err)
		}
	}
}

// No handler is ever called here, so none of these hosts is contacted. The nil
// executor shows that nothing is registered.
func TestARoleThatCannotWorkIsRefused(t *testing.T) {
	refused := func(role roles.Role, file *roles.File, want string) {
		t.Helper()
		if err := Register(nil, "r", role, file); err == nil || !strings.HasPrefix(err.Error(), "role r: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for setting, want := range map[string]string{
		"":            "ROSTRUM_MODEL is not set",
		"gpt":         "write it as openai/NAME",
		"openai/":     "write it as openai/NAME",
		"org/name":    "write it as openai/NAME",
		"anthropic/m": "ANTHROPIC_API_KEY is empty",
		"openai/m":    "OPENAI_API_KEY is empty",
	} {
		setenv(t, map[string]string{"ROSTRUM_MODEL": setting})
		refused(roles.Builtin()["agent"], nil, want)
	}
	for want, m := range map[string]roles.Model{
		"MY_KEY is empty": {API: "openai", Model: "m", BaseURL: "https://models.invalid/v1", KeyEnv: "MY_KEY"},
		"needs a key":     {API: "openai", Model: "m"},
		"must look like":  {API: "openai", Model: "m", BaseURL: "127.0.0.1:8080"},
	} {
		role, file := withModel(m)
		refused(role, file, want)
		refused(role, nil, `no model "mine"`)
	}
	refused(roles.Role{Kind: roles.Command, Command: []string{"rostrum-no-such-program"}}, nil, "not found")

	setenv(t, map[string]string{"ROSTRUM_MODEL": "openai/m", "OPENAI_BASE_URL": "http://models.invalid/v1"})
	if _, err := handlerFor(roles.Builtin()["agent"], nil); err != nil {
		t.Errorf("a compatible server may need no key: %v", err)
	}
}
