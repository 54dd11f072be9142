package api_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func (s *server) newToken(body string) (secret string) {
	s.t.Helper()
	return decode[runs.Token](s.t, s.call(201, "POST /v1/tokens", body)).Secret
}

func as(secret string) func(*http.Request) { return header("Authorization", "Bearer "+secret) }

func TestEachRouteNeedsItsScope(t *testing.T) {
	t.Parallel()
	s := start(t)
	secrets := map[string]string{}
	for _, scope := range []string{"read", "submit", "answer", "approve", "admin"} {
		secrets[scope] = s.newToken(fmt.Sprintf(`{"name": "only-%s", "scopes": [%[1]q]}`, scope))
	}
	executor := s.newToken(`{"name": "box", "roles": ["shell"]}`)
	described := document(s)
	untried := described.unseen
	for _, own := range []string{"GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.json", "POST /web/code", "POST /web/session"} {
		delete(untried, own)
	}
	// No request changes anything, so its status is the same for every token that gets past the check.
	for _, route := range []struct {
		scope, route, body string
		status             int
	}{
		{"read", "GET /v1/runs", "", 200},
		{"read", "GET /v1/runs/none", "", 404},
		{"read", "GET /v1/runs/none/output", "", 404},
		{"read", "GET /v1/runs/none/candidate", "", 404},
		{"read", "GET /v1/runs/none/logs", "", 404},
		{"read", "GET /v1/runs/none/ledger", "", 404},
		{"read", "GET /v1/runs/none/events", "", 404},
		{"read", "GET /v1/runs/none/blobs/00", "", 404},
		{"read", "GET /v1/runs/none/commits", "", 404},
		{"read", "GET /v1/runs/none/commits/00", "", 404},
		{"read", "GET /v1/runs/none/diff", "", 404},
		{"read", "GET /v1/runs/none/rows", "", 404},
		{"read", "GET /v1/runs/none/graph", "", 404},
		{"read", "GET /v1/runs/none/definition", "", 404},
		{"read", "GET /v1/runs/none/history", "", 404},
		{"read", "GET /v1/runs/none/verify", "", 404},
		{"read", "GET /v1/overview", "", 200},
		{"read", "GET /v1/questions", "", 200},
		{"read", "GET /v1/executors", "", 200},
		{"submit", "POST /v1/runs", "{}", 400},
		{"submit", "POST /v1/runs/none/cancel", "", 404},
		{"submit", "POST /v1/runs/none/pause", "", 404},
		{"submit", "POST /v1/runs/none/resume", "", 404},
		{"submit", "POST /v1/runs/none/retry", "", 404},
		{"submit", "POST /v1/runs/none/tell", "", 404},
		{"submit", "POST /v1/preview", "{}", 400},
		{"answer", "POST /v1/questions/none/answer", `{"answer": 1}`, 404},
		{"approve", "POST /v1/questions/none/approve", "", 404},
		{"approve", "POST /v1/questions/none/reject", "", 404},
		{"admin", "GET /v1/tokens", "", 200},
		{"admin", "POST /v1/tokens", "{}", 400},
		{"admin", "POST /v1/tokens/none/revoke", "", 404},
		{"admin", "POST /v1/prune", `{"older_than": "1d"}`, 200},
		{"admin", "GET /v1/backup", "", 200},
	} {
		delete(untried, described.pattern(route.route))
		for scope, secret := range secrets {
			if scope == route.scope || scope == "admin" {
				s.call(route.status, route.route, route.body, as(secret))
			} else if w := s.call(403, route.route, route.body, as(secret)); !strings.Contains(w.Body.String(), "lacks the scope "+route.scope) {
				t.Errorf("%s with %s: %s doesn't name the scope", route.route, scope, w.Body)
			}
		}
		// What @system shows of a token must not stand in for it.
		for _, wrong := range []string{executor, "", ledger.Digest([]byte(secrets["admin"]))} {
			s.call(401, route.route, route.body, as(wrong))
		}
	}
	for route := range untried {
		t.Errorf("the scope of %s was not tried", route)
	}
}

func TestBadTokensAreNotMade(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.newToken(`{"name": "ci", "scopes": ["read"]}`)
	s.call(409, "POST /v1/tokens", `{"name": "ci", "scopes": ["submit"]}`)
	for _, body := range []string{
		`{"name": "a"}`, `{"name": "a", "scopes": ["write"]}`, `{"name": "a", "scopes": ["read"], "roles": ["shell"]}`,
		`{"name": "a", "roles": ["*"]}`, `{"name": "Admin", "scopes": ["read"]}`, `{"name": "executor", "roles": ["shell"]}`,
		`{"name": "rostrum.store", "roles": ["shell"]}`, `{"scopes": ["read"]}`,
	} {
		s.call(400, "POST /v1/tokens", body)
	}
	if got := decode[[]runs.Token](t, s.call(200, "GET /v1/tokens", "")); len(got) != 1 || got[0].Secret != "" || !slices.Equal(got[0].Scopes, []string{"read"}) {
		t.Errorf("tokens: %+v", got)
	}
}

func TestAnswerScopeNeitherApprovesNorReads(t *testing.T) {
	t.Parallel()
	s := start(t)
	clerk := as(s.newToken(`{"name": "clerk", "scopes": ["answer"]}`))
	s.call(201, "POST /v1/runs", `{"plan": {"steps": [{"id": "a", "ask": "Ship?", "approval": true}]}}`)
	approval := decode[[]runs.Question](t, s.call(200, "GET /v1/questions", ""))[0]
	s.call(400, "POST /v1/questions/"+approval.ID+"/answer", `{"answer": true}`, clerk)

	s.call(201, "POST /v1/runs", `{"plan": {"output": "private", "steps": [{"id": "a", "ask": "How many?"}]}}`)
	question := decode[[]runs.Question](t, s.call(200, "GET /v1/questions?run=@latest", ""))[0]
	if got := s.call(200, "POST /v1/questions/"+question.ID+"/answer", `{"text": "1"}`, clerk).Body.String(); strings.Contains(got, "private") {
		t.Errorf("a token that can't read was shown %s", got)
	}
}

func TestRevocationEndsStreamsAndWaits(t *testing.T) {
	t.Parallel()
	s := start(t)
	run, _ := s.ask()
	secret := s.newToken(`{"name": "viewer", "scopes": ["read"]}`)
	waiting := s.raw("GET " + run + "?wait=1m HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + secret + "\r\n\r\n")
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Owner.API+run+"/events", nil)
	as(secret)(req)
	resp, err := (&http.Client{Timeout: 20 * time.Second}).Do(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatal(resp, err)
	}
	defer resp.Body.Close()
	if err := s.Client.RevokeToken(t.Context(), "viewer"); err != nil {
		t.Fatal(err)
	}
	s.call(401, "GET "+run, "", as(secret))
	s.call(200, "POST "+run+"/cancel", "")
	if seen, err := io.ReadAll(resp.Body); err != nil || strings.Contains(string(seen), string(ledger.RunCancelled)) {
		t.Errorf("the stream outlived its token (%v): %s", err, seen)
	}
	s.wantResponse(waiting, 401, "token")
}
