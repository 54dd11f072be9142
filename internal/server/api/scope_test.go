package api_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func (s *server) newToken(body string) (secret string) {
	s.t.Helper()
	return decode[runs.Token](s.t, s.call(201, "POST /v1/tokens", body)).Secret
}

func as(secret string) func(*http.Request) { return header("Authorization", "Bearer "+secret) }

func TestEachRouteNeedsItsScope(t *testing.T) {
	s := start(t)
	secrets := map[string]string{}
	for _, scope := range []string{"read", "submit", "answer", "approve", "admin"} {
		secrets[scope] = s.newToken(fmt.Sprintf(`{"name": "only-%s", "scopes": [%[1]q]}`, scope))
	}
	executor := s.newToken(`{"name": "box", "roles": ["shell"]}`)
	described := document(s)
	untried := described.unseen
	for _, own := range []string{"GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.json", "POST /web/code", "POST /web/session", "POST /hooks/{name}"} {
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
		{"read", "POST /v1/times", "{}", 400},
		{"read", "GET /v1/questions", "", 200},
		{"read", "GET /v1/questions/none", "", 404},
		{"read", "GET /v1/executors", "", 200},
		{"submit", "POST /v1/runs", "{}", 400},
		{"submit", "POST /v1/runs/none/cancel", "", 404},
		{"submit", "POST /v1/runs/none/pause", "", 404},
		{"submit", "POST /v1/runs/none/resume", "", 404},
		{"submit", "POST /v1/runs/none/retry", "", 404},
		{"submit", "POST /v1/runs/none/tell", "", 404},
		{"submit", "POST /v1/preview", "{}", 400},
		{"answer", "POST /v1/questions/none/answer", `{"answer": 1}`, 404},
		{"answer", "POST /v1/runs/aaaaaaaaaaaaaaaa/signals/none", "", 404},
		{"approve", "POST /v1/questions/none/approve", "", 404},
		{"approve", "POST /v1/questions/none/reject", "", 404},
		{"admin", "GET /v1/tokens", "", 200},
		{"admin", "POST /v1/tokens", "{}", 400},
		{"admin", "POST /v1/tokens/none/revoke", "", 404},
		{"admin", "POST /v1/plans", "{}", 400},
		{"read", "GET /v1/plans", "", 200},
		{"read", "GET /v1/plans/none", "", 404},
		{"submit", "POST /v1/plans/none/start", "", 404},
		{"admin", "POST /v1/plans/none/enable", "", 404},
		{"admin", "POST /v1/plans/none/disable", "", 404},
		{"admin", "POST /v1/plans/none/remove", "", 404},
		{"read", "GET /v1/budgets", "", 200},
		{"admin", "POST /v1/budgets/none", "{}", 400},
		{"admin", "POST /v1/budgets/none/remove", "", 404},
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
	s := start(t)
	run, _ := s.ask()
	secret := s.newToken(`{"name": "viewer", "scopes": ["read"]}`)
	waiting := s.raw("GET " + run + "?wait=1m HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + secret + "\r\n\r\n")
	rest := s.stream(run, secret)
	expect.NoError(t, s.Client.RevokeToken(t.Context(), "viewer"))
	s.call(401, "GET "+run, "", as(secret))
	s.call(200, "POST "+run+"/cancel", "")
	if seen := rest(); strings.Contains(seen, string(ledger.RunCancelled)) {
		t.Errorf("the stream outlived its token: %s", seen)
	}
	s.wantResponse(waiting, 401, "token")
}

// startStandby is start, for a replica that passes requests on to another.
func startStandby(t *testing.T) *server {
	t.Parallel()
	var url string
	shared := bustest.Start(t, 1).Config()
	for range 2 {
		n := startOn(t, &node.External{Storage: shared, Work: shared})
		route, err := n.Replica.Route(t.Context())
		expect.NoError(t, err)
		if route.Service == nil {
			url = n.Owner.API
		}
	}
	if url == "" {
		t.Fatal("both replicas became the owner")
	}
	return &server{t: t, handler: remote(url)}
}

// remote sends each request to a server, headers and all.
type remote string

func (url remote) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, _ := http.NewRequestWithContext(r.Context(), r.Method, string(url)+r.RequestURI, r.Body)
	out.Header, out.ContentLength = r.Header, r.ContentLength
	resp, err := http.DefaultClient.Do(out)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body)
}

func TestAStandbyPassesOnNoMoreRightsThanATokenHas(t *testing.T) {
	s := startStandby(t)
	code := decode[struct{ Code string }](t, s.call(200, "POST /web/code", "")).Code
	session := decode[struct{ Token string }](t, s.call(200, "POST /web/session", "", as(code))).Token
	reader := s.newToken(`{"name": "reader", "scopes": ["read"]}`)
	claim, drop := header("Rostrum-Standing", "admin"), header("Connection", "Rostrum-Standing, Rostrum-Session")
	for _, secret := range []string{session, reader} {
		s.call(200, "GET /v1/runs", "", as(secret))
		s.call(403, "GET /v1/tokens", "", as(secret), claim)
		s.call(403, "GET /v1/tokens", "", as(secret), drop)
	}
	s.call(401, "GET /v1/runs", "", as("wrong"), claim)
	if got := decode[[]runs.Token](t, s.call(200, "GET /v1/tokens", "")); len(got) != 1 {
		t.Errorf("the admin sees the tokens %+v", got)
	}
}

// The owner refuses and hangs up without reading the body, which is then still on its way.
func TestAStandbyPassesOnARefusalThatOvertakesTheBody(t *testing.T) {
	s := startStandby(t)
	reader := s.newToken(`{"name": "reader", "scopes": ["read"]}`)
	for _, size := range []int{0, 200 << 10} {
		body := `{"plan": "steps: []"}` + strings.Repeat(" ", size)
		for range 500 {
			s.call(403, "POST /v1/runs", body, as(reader))
		}
	}
}
