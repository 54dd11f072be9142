package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/api"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const (
	token = "test-token"
	// asking needs no executor, and runs until it is answered.
	asking = `{"plan": {"steps": [{"id": "a", "ask": "How many?", "output": {"type": "integer"}}]}}`
)

var quiet = slog.New(slog.DiscardHandler)

type server struct {
	*node.Node
	t       *testing.T
	dir     string
	handler http.Handler
}

// start lets the test run beside others, and starts a server for it.
func start(t *testing.T) *server {
	t.Parallel()
	return startOn(t, nil)
}

// startOn starts a server on an external bus or, if that is nil, on its own.
func startOn(t *testing.T, external *node.External) *server {
	t.Helper()
	dir := t.TempDir()
	n, err := node.Own(t.Context(), home.Folder(dir), node.Config{Token: token, Log: quiet, External: external})
	expect.NoError(t, err)
	t.Cleanup(n.Close)
	return &server{n, t, dir, api.NewFront(t.Context(), n.Replica, nil, token, "")}
}

// call serves a route such as "GET /v1/runs", with the token unless an edit changes that.
func (s *server) call(status int, route, body string, edits ...func(*http.Request)) *httptest.ResponseRecorder {
	s.t.Helper()
	method, target, _ := strings.Cut(route, " ")
	r, w := httptest.NewRequestWithContext(s.t.Context(), method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	for _, edit := range edits {
		edit(r)
	}
	s.handler.ServeHTTP(w, r)
	if w.Code != status {
		s.t.Errorf("%s %.100s: got %d %s, want %d", route, body, w.Code, w.Body, status)
	} else if status >= http.StatusBadRequest {
		p := decode[client.Error](s.t, w)
		if w.Header().Get("Content-Type") != "application/problem+json" || p.Status != status || p.Title == "" || p.Detail == "" {
			s.t.Errorf("%s: %s is not a problem", route, w.Body)
		}
	}
	return w
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

func decode[T any](t *testing.T, w *httptest.ResponseRecorder) (v T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &v); err != nil {
		t.Fatalf("%v in %s", err, w.Body)
	}
	return v
}

// ask submits the asking plan, and returns the paths of its run and its question.
func (s *server) ask() (run, question string) {
	s.t.Helper()
	run = s.call(201, "POST /v1/runs", asking).Header().Get("Location")
	open := decode[[]runs.Question](s.t, s.call(200, "GET /v1/questions?run=@latest", ""))
	if len(open) != 1 {
		s.t.Fatalf("questions = %+v", open)
	}
	return run, "/v1/questions/" + open[0].ID
}

func TestOnlyPublicRoutesNeedNoTokenOrOwner(t *testing.T) {
	s := start(t)
	run, question := s.ask()
	for _, wrong := range []string{"", "Bearer ", "Bearer wrong", "Basic " + token, token} {
		for _, route := range []string{"GET /v1/runs", "POST /v1/runs", "GET " + run + "/events", "POST " + run + "/cancel", "POST " + question + "/approve", "GET /v1/absent"} {
			if got := s.call(401, route, "", header("Authorization", wrong)).Header().Get("WWW-Authenticate"); got != "Bearer" {
				t.Errorf("%s: challenge = %q", route, got)
			}
		}
	}
	s.call(200, "GET /v1/runs", "", header("Authorization", "bearer "+token))
	anonymous := header("Authorization", "")
	s.call(200, "GET /readyz", "", anonymous)
	s.Replica.Close()
	s.call(503, "GET /readyz", "", anonymous)
	for _, route := range []string{"GET /healthz", "HEAD /healthz", "GET /openapi.json", "GET /metrics"} {
		s.call(200, route, "", anonymous)
	}
}

func TestRefusalsAreProblems(t *testing.T) {
	s := start(t)
	run, question := s.ask()
	for _, tc := range []struct {
		status              int
		route, body, detail string
	}{
		{400, "POST /v1/runs", "", `needs a "plan"`},
		{400, "POST /v1/runs", "{", "not the JSON object"},
		{400, "POST /v1/runs", "[]", "can't be a JSON array"},
		{400, "POST /v1/runs", asking + "{}", "more after"},
		{400, "POST /v1/runs", asking + "}", "more after"},
		{400, "POST /v1/runs", `{"plan": "steps: []", "input": {}}`, `"input"`},
		{400, "POST /v1/runs", `{"plan": "steps: []", "inputs": {"extra": 1}}`, "extra"},
		{400, "POST /v1/runs", `{"plan": "steps: []", "inputs": []}`, "inputs can't be a JSON array"},
		{400, "POST " + run + "/retry", `{"plan": ""}`, "empty"},
		{400, "POST /v1/runs", `{"plan": {"stepz": []}}`, "stepz"},
		{400, "GET /v1/runs?limit=1001", "", "1 to 1000"},
		{400, "GET " + run + "?wait=30", "", "unit"},
		{400, "GET " + run + "?steps=some", "", "true or false"},
		{400, "GET " + run + "/logs", "", "name the step"},
		{400, "GET " + run + "/events?after=-1", "", "seq"},
		{400, "POST " + question + "/answer", "{}", "either"},
		{400, "POST " + question + "/answer", `{"answer": "many"}`, "integer"},
		{404, "GET /v1/absent", "", "no route"},
		{404, "GET /v1/runs/0000", "", "0000"},
		{404, "GET " + run + "/output?step=absent", "", "absent"},
		{404, "POST " + run + "/cancel?step=absent", "", "absent"},
		{404, "GET " + run + "/blobs/" + strings.Repeat("0", 64), "", ""},
		{404, "POST /v1/questions/absent/approve", "", "absent"},
		{405, "GET " + run + "/cancel", "", "takes POST"},
		{405, "DELETE /v1/runs", "", "takes GET or POST"},
		{405, "GET /web/code", "", "takes POST"},
		{409, "GET " + run + "/output", "", ""},
	} {
		if p := decode[client.Error](t, s.call(tc.status, tc.route, tc.body)); !strings.Contains(p.Detail, tc.detail) {
			t.Errorf("%s %s: detail %q lacks %q", tc.route, tc.body, p.Detail, tc.detail)
		}
	}
	if got := s.call(405, "PUT /v1/runs", "").Header().Get("Allow"); got != "GET, POST" {
		t.Errorf("Allow = %q", got)
	}
	s.call(413, "POST /v1/runs", "", func(r *http.Request) { r.ContentLength = 1 << 30 })
	s.call(200, "POST "+question+"/answer", `{"answer": 1}`)
	s.call(409, "POST "+question+"/answer", `{"answer": 2}`)
}

func TestKeyReturnsTheSameRunOrAConflict(t *testing.T) {
	s := start(t)
	keyed := `{"key": "k", ` + asking[1:]
	first := decode[runs.Run](t, s.call(201, "POST /v1/runs", keyed))
	again := decode[runs.Run](t, s.call(200, "POST /v1/runs?steps=false", keyed))
	if again.ID != first.ID || len(first.Steps) != 1 || again.Steps != nil {
		t.Errorf("first = %+v, again = %+v", first, again)
	}
	s.call(409, "POST /v1/runs", `{"key": "k", "plan": "steps: []"}`)
}

func TestWaitEndsWithTheTimeOrTheRun(t *testing.T) {
	s := start(t)
	run, question := s.ask()
	if got := decode[runs.Run](t, s.call(200, "GET "+run+"?wait=10ms", "")); got.Status != runs.Running {
		t.Errorf("when the time was up: %+v", got)
	}
	waited := make(chan *httptest.ResponseRecorder)
	go func() { waited <- s.call(200, "GET "+run+"?wait=1h", "") }()
	s.call(200, "POST "+question+"/answer", `{"text": "3"}`)
	if got := decode[runs.Run](t, <-waited); got.Status != runs.Succeeded {
		t.Errorf("when the run ended: %+v", got)
	}
}

// stream opens a run's events over a real connection.
func (s *server) stream(run, secret string) (rest func() string) {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.Owner.API+run+"/events", nil)
	expect.NoError(s.t, err)
	as(secret)(r)
	resp, err := (&http.Client{Timeout: time.Minute}).Do(r)
	expect.NoError(s.t, err)
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return func() string {
		body, err := io.ReadAll(resp.Body)
		if kind := resp.Header.Get("Content-Type"); err != nil || resp.StatusCode != http.StatusOK || kind != "text/event-stream" {
			s.t.Errorf("a stream of %s with status %d ended with %v", kind, resp.StatusCode, err)
		}
		return string(body)
	}
}

func TestEventsAreTheLedgersLinesAndEndWithTheRun(t *testing.T) {
	s := start(t)
	run, question := s.ask()
	rest := s.stream(run, token)
	s.call(200, "POST "+question+"/answer", `{"answer": 3}`)
	live := rest()

	var events []string
	for line := range strings.Lines(s.call(200, "GET "+run+"/ledger", "").Body.String()) {
		events = append(events, fmt.Sprintf("id: %d\ndata: %s\n", len(events)+1, line))
	}
	if want := strings.Join(events, ""); live != want || !strings.Contains(live, "run.sealed") {
		t.Errorf("the stream:\n%s\nwant:\n%s", live, want)
	}
	for _, seen := range []int{2, len(events)} {
		got := s.call(200, "GET "+run+"/events?after=1", "", header("Last-Event-ID", fmt.Sprint(seen))).Body.String()
		if got != strings.Join(events[seen:], "") {
			t.Errorf("after event %d:\n%s", seen, got)
		}
	}
	s.call(400, "GET "+run+"/events", "", header("Last-Event-ID", "last"))
}

func TestClosingEndsStreamsCleanly(t *testing.T) {
	s := start(t)
	run, _ := s.ask()
	rest := s.stream(run, token)
	s.Close()
	if got := rest(); !strings.Contains(got, "question.asked") || strings.Contains(got, "run.sealed") {
		t.Errorf("the stream:\n%s", got)
	}
}

func TestHeadOfAStreamFreesItsConnection(t *testing.T) {
	s := start(t)
	run, _ := s.ask()
	conn := s.raw("HEAD " + run + "/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token + "\r\n\r\n" +
		"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
	if got, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(got), "ok\n") {
		t.Errorf("the next request got no answer (%v):\n%s", err, got)
	}
}
