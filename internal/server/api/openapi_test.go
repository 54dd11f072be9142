package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// documented is a server whose every exchange is checked against its own /openapi.json.
type documented struct {
	*server
	doc      any
	compiler *jsonschema.Compiler
	routes   *http.ServeMux
	unseen   map[string]bool
}

func document(s *server) *documented {
	d := &documented{server: s, compiler: jsonschema.NewCompiler(), routes: http.NewServeMux(), unseen: map[string]bool{}}
	d.doc = decode[any](s.t, s.call(200, "GET /openapi.json", "", header("Authorization", "")))
	closeObjects(d.doc)
	d.compiler.AssertFormat()
	expect.NoError(s.t, d.compiler.AddResource("urn:api", d.doc))
	for path := range d.at("paths").(map[string]any) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if d.at("paths", path, strings.ToLower(method)) != nil {
				d.routes.Handle(method+" "+path, http.NotFoundHandler())
				d.unseen[method+" "+path] = true
			}
		}
	}
	return d
}

// closeObjects makes a field that is not described a misfit, which for clients it must not be.
func closeObjects(v any) {
	object, _ := v.(map[string]any)
	for _, child := range object {
		closeObjects(child)
	}
	if object["properties"] != nil {
		object["additionalProperties"] = false
	}
}

func (d *documented) at(keys ...string) any {
	v := d.doc
	for _, key := range keys {
		object, _ := v.(map[string]any)
		v = object[key]
	}
	return v
}

func (d *documented) fits(text string, keys ...string) {
	d.t.Helper()
	pointer := "urn:api#"
	for _, key := range keys {
		pointer += "/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(key)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = d.compiler.Compile(pointer)
	}
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		d.t.Errorf("%v: %v in %.300s", keys, err, text)
	}
}

// pattern is the document's name for a route such as "GET /v1/runs/abc?wait=1s".
func (d *documented) pattern(route string) string {
	method, target, _ := strings.Cut(route, " ")
	_, pattern := d.routes.Handler(httptest.NewRequest(method, target, nil))
	return pattern
}

func (d *documented) describesQuery(target, path, method string) {
	d.t.Helper()
	parameters, _ := d.at("paths", path, method, "parameters").([]any)
	for name := range httptest.NewRequest(http.MethodGet, target, nil).URL.Query() {
		if !slices.ContainsFunc(parameters, func(p any) bool { return p.(map[string]any)["name"] == name }) {
			d.t.Errorf("%s %s: the parameter %s is not described", method, path, name)
		}
	}
}

func (d *documented) call(status int, route, body string, edits ...func(*http.Request)) *httptest.ResponseRecorder {
	d.t.Helper()
	w := d.server.call(status, route, body, edits...)
	method, target, _ := strings.Cut(route, " ")
	pattern := d.pattern(route)
	delete(d.unseen, pattern)
	_, path, _ := strings.Cut(pattern, " ")
	method = strings.ToLower(method)
	d.describesQuery(target, path, method)
	if body != "" {
		d.fits(body, "paths", path, method, "requestBody", "content", "application/json", "schema")
	}
	media, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	content := []string{"paths", path, method, "responses", strconv.Itoa(status), "content", media}
	if status >= http.StatusBadRequest {
		content = []string{"components", "responses", "Problem", "content", media}
	}
	switch {
	case d.at(content...) == nil:
		d.t.Errorf("%s: %v is not described", route, content)
	case media == "application/x-ndjson":
		for line := range strings.Lines(w.Body.String()) {
			d.fits(line, append(content, "x-itemSchema")...)
		}
	case strings.HasSuffix(media, "json"):
		d.fits(w.Body.String(), append(content, "schema")...)
	}
	return w
}

// startWorking is start with an executor, whose role "work" logs and returns a blob.
func startWorking(t *testing.T) *server {
	s := start(t)
	ex, err := executor.New(executor.Config{DataDir: s.dir, Drain: -1, Logger: quiet})
	expect.NoError(t, err)
	executor.Handle(ex, "work", func(_ context.Context, task *executor.Task[json.RawMessage]) (string, error) {
		task.Logf("working")
		task.AddUsage(ledger.Usage{InputTokens: 3, Unpriced: true})
		return strings.Repeat("x", ledger.MaxInline), nil
	})
	stopped := make(chan error)
	go func() { stopped <- ex.Run(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	return s
}

func TestRealExchangesFitOpenAPI(t *testing.T) {
	d := document(startWorking(t))
	const reviewed = `{"key": "k", "plan": {"limits": {"tokens": 100}, "steps": [{"id": "a", "role": "work", "retries": 1,
		"acceptance": ["Long"], "reviews": [{"id": "r", "ask": "Good?", "timeout": "1h"}]}]}}`
	created := d.call(201, "POST /v1/runs", reviewed)
	id, run := decode[runs.Run](t, created).ID, created.Header().Get("Location")
	d.call(200, "POST /v1/runs?steps=false", reviewed)
	d.call(400, "POST /v1/runs", `{"plan": "steps: [{id: a}]"}`)
	d.call(401, "GET /v1/runs", "", header("Authorization", ""))
	verdicts := []string{"reject", "approve"}
	for e, err := range d.Client.Events(t.Context(), id, 0) {
		expect.NoError(t, err)
		if e.Type == ledger.QuestionAsked {
			d.call(200, "GET /v1/questions", "")
			d.call(200, "GET /v1/questions/"+e.Data.Question, "")
			d.call(200, "GET /v1/overview", "")
			d.call(200, "GET "+run, "")
			d.call(200, "POST /v1/questions/"+e.Data.Question+"/"+verdicts[0], `{"note": "So"}`)
			verdicts = verdicts[1:]
		}
	}
	output := d.call(200, "GET "+run+"/output?step=a", "").Body.String()
	for _, path := range []string{
		run + "?wait=1s", run + "/candidate?step=a", run + "/logs?step=a", run + "/blobs/" + ledger.Digest([]byte(strings.TrimSpace(output))),
		run + "/rows", run + "/graph", run + "/definition?step=a", run + "/history", run + "/verify",
		run + "/rows?have=a", run + "/history?step=a&type=step&actor=admin&before=9", run + "/ledger?after=1", run + "/events?after=1",
		"/v1/runs?limit=1&status=failed&search=a&before=" + id, "/v1/questions?run=" + id,
		"/v1/runs", "/v1/executors", "/v1/backup", "/metrics", "/healthz", "/readyz", "/openapi.json",
	} {
		d.call(200, "GET "+path, "")
	}

	var stream strings.Builder
	for i, line := range strings.Split(strings.TrimSpace(d.call(200, "GET "+run+"/ledger", "").Body.String()), "\n")[2:] {
		fmt.Fprintf(&stream, "id: %d\ndata: %s\n\n", i+3, line)
	}
	if got := d.call(200, "GET "+run+"/events", "", header("Last-Event-ID", "2")).Body.String(); got != stream.String() {
		t.Errorf("the stream is not the rest of the ledger:\n%s", got)
	}
	d.call(201, "POST "+run+"/retry", `{"key": "again"}`)

	const keyed = `{"labels": {"a": "b"}, "priority": 1, "plan": "{title: T, concurrency: {key: k}, steps: [{id: a, wait: go, timeout: 1h}, {id: b, sleep: 1h}]}"}`
	waiting := d.call(201, "POST /v1/runs", keyed).Header().Get("Location")
	d.call(201, "POST /v1/runs", keyed)
	d.call(200, "GET /v1/runs?status=queued&label=a%3Db&plan=", "")
	d.call(400, "GET /v1/runs?label=a", "")
	d.call(200, "GET "+waiting+"/graph", "")
	d.call(200, "POST "+waiting+"/signals/go", `{"value": [1], "key": "k"}`)

	other, question := d.ask()
	d.call(200, "POST "+other+"/pause", "")
	d.call(200, "POST "+other+"/resume", `{"tokens": 5}`)
	d.call(200, "POST "+question+"/answer", `{"answer": 3}`)
	cloning := d.call(201, "POST /v1/runs", `{"plan": "{workspace: {url: unused}, steps: [{id: a, prompt: Wait}]}"}`).Header().Get("Location")
	d.call(200, "POST "+cloning+"/tell", `{"step": "a", "text": "Hurry"}`)
	d.call(200, "GET "+cloning+"/commits", "")
	d.call(200, "GET "+cloning+"/diff", "")
	d.call(404, "GET "+cloning+"/commits/"+strings.Repeat("0", 40), "")
	d.call(200, "POST "+cloning+"/cancel", `{"step": "a"}`)

	d.call(200, "POST /v1/times", `{"plan": {"on": {"schedule": {"every": "1h"}}, "steps": []}, "from": "2030-01-01T00:00:00Z", "count": 2}`)
	d.call(200, "POST /v1/preview", `{"plan": {"inputs": {"n": {"type": "integer"}}, "steps": []}, "texts": {"n": "1"}}`)
	code := decode[struct{ Code string }](t, d.call(200, "POST /web/code", "")).Code
	d.call(200, "POST /web/session", "", header("Authorization", "Bearer "+code))
	d.call(201, "POST /v1/tokens", `{"name": "ci", "scopes": ["read"]}`)
	d.call(200, "GET /v1/tokens", "")
	d.call(200, "POST /v1/tokens/ci/revoke", "")
	d.call(200, "POST /v1/plans", `{"plan": {"name": "job", "inputs": {"n": {"type": "integer", "default": 1}}, "on": {"schedule": {"cron": "@yearly"}}, "steps": []}}`)
	d.call(201, "POST /v1/plans/job/start", `{"texts": {"n": "2"}, "key": "job", "labels": {"by": "hand"}, "priority": 1}`)
	d.call(200, "GET /v1/plans?triggers=true&search=J&after=a&limit=1", "")
	d.call(200, "GET /v1/plans/job", "")
	d.call(200, "POST /v1/plans/job/disable", "")
	d.call(200, "POST /v1/plans/job/enable", "")
	d.call(200, "POST /v1/plans/job/remove", "")
	d.call(200, "POST /v1/plans", hooked("hooked", "github", "true"))
	for _, status := range []int{202, 200} {
		d.call(status, "POST /hooks/hooked", `{"text": "a"}`, fromGitHub("1", `{"text": "a"}`))
	}
	d.call(200, "POST /v1/budgets/web", `{"usd": 2.5, "per": "week", "zone": "Asia/Tokyo", "labels": {"team": "web"}}`)
	d.call(200, "GET /v1/budgets", "")
	d.call(200, "POST /v1/budgets/web/remove", "")
	d.call(200, "POST /v1/prune", `{"older_than": "30d", "dry_run": true}`)
	for route := range d.unseen {
		t.Errorf("%s was not tried", route)
	}
}
