package config

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/testing/expect"
)

func loadRoles(t *testing.T, source string) *Roles {
	t.Helper()
	path := filepath.Join(t.TempDir(), "roles.yaml")
	expect.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	r, err := LoadRoles(path)
	expect.NoError(t, err)
	return r
}

func TestCheckTellsEveryFaultAndCallsNoModel(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mcp" {
			t.Errorf("%s was called", r.URL.Path)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	t.Setenv("MY_KEY", "")
	r := loadRoles(t, strings.ReplaceAll(`
models:
  open: {api: openai, base_url: "URL/v1", model: m}
  keyed: {api: openai, base_url: "URL/v1", model: m, key_env: MY_KEY}
roles:
  fine: {agent: {model: open}}
  script: {command: [rostrum-no-such-program]}
  needy: {agent: {model: keyed, mcp: {gone: {command: [rostrum-no-such-server]}, down: {url: "URL/mcp"}}}}
`, "URL", server.URL))
	var out strings.Builder
	err := r.Check(t.Context(), &out, t.TempDir(), nil)
	if exit, _ := errors.AsType[cli.Exit](err); exit.Status != cli.ExitRefused || !strings.HasPrefix(out.String(), "role fine: ok\n") {
		t.Fatalf("got %v, and %q", err, &out)
	}
	for _, want := range []string{"2 of 3", "role script: command", "role needy: model keyed: MY_KEY is empty", "rostrum-no-such-server", "server down"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in %v", want, err)
		}
	}
	if err := r.Check(t.Context(), &out, t.TempDir(), []string{"fine", "echo"}); err != nil {
		t.Error(err)
	}
}

func TestOnlyALocalRunServesDelegates(t *testing.T) {
	r := loadRoles(t, `
models: {m: {api: openai, base_url: "http://127.0.0.1/v1", model: m}}
roles:
  lead: {agent: {model: m, delegate: [middle]}}
  middle: {agent: {model: m, delegate: [lead, far]}}
`)
	cfg := executor.Config{DataDir: t.TempDir()}
	_, err := r.LocalExecutor(cfg, []string{"lead"})
	expect.Error(t, err, "role middle may delegate to role far")
	if _, err := r.newExecutor(cfg, []string{"lead"}, nil, nil); err != nil {
		t.Error(err)
	}
}

func TestHiddenPaths(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "/state")
	t.Setenv("NATS_NKEY", "/keys/seed")
	var f ExecutorFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.Add(flags)
	new(BusFlags).Add(flags)
	expect.NoError(t, flags.Parse([]string{"--creds", "/keys/creds", "--tlskey", "/keys/tls"}))
	got := hiddenPaths("/data", f.credentials())
	for _, want := range []string{"/data", "/keys/creds", "/keys/seed", "/keys/tls", "/state/rostrum"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %s in %v", want, got)
		}
	}
}
