package handlers

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"example.com/rostrum/agent"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/roles"
)

// noClouds hides this machine's credentials, and keeps the search for them off the network.
func noClouds(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") {
			t.Setenv(name, "")
		}
	}
	none := filepath.Join(t.TempDir(), "none")
	for _, name := range []string{"HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		t.Setenv(name, none)
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	metadata := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the metadata server was asked for %s", r.URL) })
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(metadata, "http://"))
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// relay passes a cloud's request to a scripted server, with its path for the model's name, and returns the events.
func relay(t *testing.T, to *modeltest.Server, r *http.Request) []byte {
	var body map[string]any
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body["model"] != nil {
		t.Errorf("a cloud takes JSON with no model in it: got %v, %v", body, err)
	}
	body["model"] = r.URL.Path
	req := expect.Must(http.NewRequestWithContext(r.Context(), http.MethodPost, to.URL+"/messages", bytes.NewReader(expect.Must(json.Marshal(body)))))
	req.Header = r.Header
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return nil
	}
	defer func() { _ = res.Body.Close() }()
	return expect.Must(io.ReadAll(res.Body))
}

// sendFrame writes one message of AWS's binary event stream.
func sendFrame(w http.ResponseWriter, kind, name string, payload any) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	message := eventstream.Message{Payload: expect.Must(json.Marshal(payload))}
	message.Headers.Set(":message-type", eventstream.StringValue(kind))
	message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	_ = eventstream.NewEncoder().Encode(w, message)
}

func ask(t *testing.T, e agent.Endpoint) (agent.Reply, *agent.CallError) {
	t.Helper()
	reply, err := e.Model.Call(t.Context(), agent.Request{Messages: []agent.Message{{Text: "Go."}}, Tools: []agent.Tool{{Name: "list"}}})
	failure, ok := errors.AsType[*agent.CallError](err)
	if !ok {
		expect.NoError(t, err)
	}
	return reply, failure
}

// answered returns the request of a call that the server answered with a call of its own.
func answered(t *testing.T, e agent.Endpoint, server *modeltest.Server) modeltest.Request {
	t.Helper()
	reply, failure := ask(t, e)
	if failure != nil || len(reply.Calls) != 1 || reply.OutputTokens != modeltest.OutputTokens {
		t.Fatalf("got %+v, %v", reply, failure)
	}
	requests := server.Requests()
	return requests[len(requests)-1]
}

// passedOn returns the request of a stream that a script asked for through the gateway, and was given.
func passedOn(t *testing.T, model string, server *modeltest.Server) modeltest.Request {
	t.Helper()
	_, err := exec.LookPath("curl")
	optional.Need(t, "curl", err)
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		file := &roles.File{Models: map[string]roles.Model{"m": defined(t, model)}}
		expect.NoError(t, Register(ex, "shell", roles.Role{Kind: roles.Shell, Models: []string{"m"}}, file))
	})
	run := fleet.Run(`
output: ${{ steps.a.output }}
steps:
  - id: a
    run: >
      curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "X-Api-Key: $ANTHROPIC_API_KEY" -H "Anthropic-Version: 2023-06-01" -H "Anthropic-Beta: own"
      -d '{"model": "m", "max_tokens": 100, "stream": true, "messages": [{"role": "user", "content": "Go."}]}'`, nil)
	expect.Has(t, string(run.Output), "event: message_start", "event: message_stop")
	expect.Equal(t, run.Usage.OutputTokens, modeltest.OutputTokens)
	requests := server.Requests()
	return requests[len(requests)-1]
}

func TestBedrock(t *testing.T) {
	noClouds(t)
	server := modeltest.Start(t, modeltest.Replies(modeltest.Call("list", "{}")))
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Case") {
		case "busy":
			sendFrame(w, "exception", "throttlingException", map[string]string{"message": "Too many tokens, please wait before trying again."})
		case "signature":
			http.Error(w, `{"message":"The Canonical String should have been x-amz-security-token:`+r.Header.Get("X-Amz-Security-Token")+`"}`, http.StatusForbidden)
		default:
			for lines := bufio.NewScanner(bytes.NewReader(relay(t, server, r))); lines.Scan(); {
				if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
					sendFrame(w, "event", "chunk", map[string][]byte{"bytes": []byte(data)})
				}
			}
		}
	})
	model := "api: bedrock, model: 'us.anthropic.claude-haiku-4-5-20251001-v1:0', base_url: '" + url + "'"
	for fields, want := range map[string]string{"": "set AWS_REGION", ", region: a.invalid/": "no AWS region", ", key_env: NOT_THERE": "NOT_THERE is empty"} {
		_, err := endpoint("m", defined(t, model+fields), true)
		expect.Error(t, err, want)
	}

	t.Setenv("AWS_REGION", "us-east-1")
	_, failure := ask(t, prepared(t, model))
	expect.Error(t, failure, "no credentials for AWS", "aws sso login")
	expect.Equal(t, failure.Transient, false)

	profile := filepath.Join(t.TempDir(), "config")
	expect.NoError(t, os.WriteFile(profile, []byte("[default]\ncredential_process = echo PRIVATE\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", profile)
	_, failure = ask(t, prepared(t, model))
	expect.Error(t, failure, "credential_process failed", "!PRIVATE")

	t.Setenv("AWS_ACCESS_KEY_ID", "ID")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_SESSION_TOKEN", "PRIVATE-token")
	r := answered(t, prepared(t, model+", region: eu-west-1, temperature: 0, headers: {anthropic-beta: 'a,b'}"), server)
	expect.Has(t, r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=ID/", "/eu-west-1/bedrock/aws4_request")
	expect.Equal(t, []string{r.Model, string(r.Fields["anthropic_version"]), string(r.Fields["anthropic_beta"]), string(r.Fields["stream"])},
		[]string{"/model/us.anthropic.claude-haiku-4-5-20251001-v1:0/invoke-with-response-stream", `"bedrock-2023-05-31"`, `["a","b"]`, ""})
	_, failure = ask(t, prepared(t, model+", headers: {X-Case: busy}"))
	expect.Equal(t, []any{failure.Status, failure.Transient, failure.TooLong}, []any{429, true, false})
	_, failure = ask(t, prepared(t, model+", headers: {X-Case: signature}"))
	expect.Error(t, failure, "Canonical String", "!PRIVATE")

	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "ambient")
	t.Setenv("MY_KEY", "own")
	for fields, want := range map[string]string{"": "Bearer ambient", ", key_env: MY_KEY": "Bearer own"} {
		r := answered(t, prepared(t, model+fields), server)
		expect.Equal(t, []string{r.Header.Get("Authorization"), r.Header.Get("X-Api-Key")}, []string{want, ""})
	}
	r = passedOn(t, model, server)
	expect.Equal(t, []string{string(r.Fields["anthropic_version"]), string(r.Fields["anthropic_beta"])}, []string{`"bedrock-2023-05-31"`, `["own"]`})
}

func TestVertex(t *testing.T) {
	noClouds(t)
	server := modeltest.Start(t, modeltest.Replies(modeltest.Call("list", "{}")))
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(relay(t, server, r))
	})
	var valid atomic.Value
	valid.Store("first")
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("refresh_token") != valid.Load() {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"error":"invalid_grant"}`)
			return
		}
		// So short a life that every call renews it.
		_, _ = fmt.Fprintf(w, `{"access_token":"from-%s","expires_in":1}`, valid.Load())
	})
	signIn := func(token string) {
		path := filepath.Join(filepath.Dir(os.Getenv("HOME")), "credentials.json")
		expect.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
			`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":%q,"token_uri":%q}`, token, issuer), 0o600))
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
	}
	model := "api: vertex, model: claude-haiku-4-5@20251001, base_url: '" + url + "'"
	refused := func(fields, want string) {
		t.Helper()
		_, err := endpoint("m", defined(t, fields), true)
		expect.Error(t, err, want)
	}
	refused(model, "gcloud auth application-default login")
	signIn("stale")
	refused(model, "set GOOGLE_CLOUD_PROJECT")
	refused(model+", region: a.invalid/", "no Google Cloud region")
	refused("api: vertex, model: m, base_url: '"+url+"/v1/projects/p'", "ends at its host")

	t.Setenv("GOOGLE_CLOUD_PROJECT", "ambient")
	e := prepared(t, model+", project: p, region: us-east5")
	_, failure := ask(t, e)
	expect.Error(t, failure, "no credentials for Google Cloud", "invalid_grant")
	expect.Equal(t, failure.Transient, false)

	signIn("first")
	r := answered(t, e, server)
	expect.Equal(t, []string{r.Model, r.Header.Get("Authorization"), string(r.Fields["anthropic_version"])}, []string{
		"/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict", "Bearer from-first", `"vertex-2023-10-16"`,
	})

	// A sign-in that runs out in mid-run is waited for.
	valid.Store("second")
	_, failure = ask(t, e)
	expect.Equal(t, []bool{failure.Down, failure.Transient}, []bool{true, true})
	signIn("second")
	expect.Equal(t, answered(t, e, server).Header.Get("Authorization"), "Bearer from-second")

	t.Setenv("MY_KEY", "own")
	r = answered(t, prepared(t, model+", key_env: MY_KEY"), server)
	expect.Has(t, r.Model, "/projects/ambient/locations/global/")
	expect.Equal(t, []string{r.Header.Get("Authorization"), r.Header.Get("X-Api-Key")}, []string{"Bearer own", ""})
	expect.Equal(t, string(passedOn(t, model, server).Fields["anthropic_version"]), `"vertex-2023-10-16"`)
}
