package api_test

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/runs"
)

// startStandby returns the URL of a replica that passes requests on to another.
func startStandby(t *testing.T) (url string) {
	t.Helper()
	shared := bustest.Start(t, 1).Config()
	for range 2 {
		n, err := node.Own(t.Context(), home.Folder(t.TempDir()), node.Config{
			Token: token, Log: slog.New(slog.DiscardHandler), External: &node.External{Storage: shared, Work: shared},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(n.Close)
		route, err := n.Replica.Route(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if route.Service == nil {
			url = n.Owner.API
		}
	}
	if url == "" {
		t.Fatal("both replicas became the owner")
	}
	return url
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
	t.Parallel()
	s := &server{t: t, handler: remote(startStandby(t))}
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
	t.Parallel()
	s := &server{t: t, handler: remote(startStandby(t))}
	reader := s.newToken(`{"name": "reader", "scopes": ["read"]}`)
	for _, size := range []int{0, 200 << 10} {
		body := `{"plan": "steps: []"}` + strings.Repeat(" ", size)
		for range 500 {
			s.call(403, "POST /v1/runs", body, as(reader))
		}
	}
}
