package api

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the description
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/server/web"
	"example.com/rostrum/runs"
)

// Front is the API as any replica serves it: it answers if this replica is the
// owner, and otherwise passes the request on to the one that is.
type Front struct {
	replica *service.Replica
	tunnel  *streams.Tunnel
	tokens  [][sha256.Size]byte
	api     *api
	codes   codes
	intake  *intake
	own     map[string]replicaRoute // by path
}

// replicaRoute needs no owner. Its handler checks any token itself: the scope is
// there for comparison with the OpenAPI document.
type replicaRoute struct {
	method, scope string
	handle        func(request) error
}

// NewFront takes this replica's own admin tokens. tunnel is nil if there are no
// other replicas. Requests that wait or stream end with closing.
func NewFront(closing context.Context, replica *service.Replica, tunnel *streams.Tunnel, tokens ...string) *Front {
	f := &Front{replica: replica, tunnel: tunnel, api: newAPI(closing), intake: newIntake()}
	f.own = map[string]replicaRoute{
		"/healthz":      {http.MethodGet, public, healthy},
		"/readyz":       {http.MethodGet, public, f.ready},
		"/metrics":      {http.MethodGet, public, f.metrics},
		"/openapi.json": {http.MethodGet, public, serveOpenAPI},
		"/web/code":     {http.MethodPost, runs.ScopeAdmin, f.issueCode},
		"/web/session":  {http.MethodPost, anyToken, f.openSession},
	}
	for _, token := range tokens {
		if token != "" {
			f.tokens = append(f.tokens, sha256.Sum256([]byte(token)))
		}
	}
	return f
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := f.serve(w, r); err != nil {
		writeProblem(w, err)
	}
}

// sameOrigin passes programs, which send neither Origin nor Sec-Fetch-Site.
var sameOrigin = http.NewCrossOriginProtection()

func (f *Front) serve(w http.ResponseWriter, r *http.Request) error {
	// A delivery carries its own proof, so where it comes from doesn't matter, and no token of the API's helps it.
	if strings.HasPrefix(r.URL.Path, hookPath) {
		return f.receive(w, r, func(r *http.Request) error { return f.route(w, r, noLogin) })
	}
	if sameOrigin.Check(r) != nil {
		return problem(http.StatusForbidden, "pages of other sites may not call this API")
	}
	if web.Serve(w, r) {
		return nil
	}
	who := f.loginOf(r)
	own, ok := f.own[r.URL.Path]
	if !ok {
		return f.route(w, r, who)
	}
	setPrivateHeaders(w)
	req := request{Request: r, w: w, login: who}
	if r.Method != own.method && (r.Method != http.MethodHead || own.method != http.MethodGet) {
		return req.wrongMethod(own.method)
	}
	return own.handle(req)
}

func healthy(r request) error {
	r.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = r.w.Write([]byte("ok\n"))
	return nil
}

func (f *Front) ready(r request) error {
	if err := f.replica.Err(); err != nil {
		return err
	}
	return healthy(r)
}

var (
	//go:embed openapi.yaml
	openAPIPaths string
	//go:embed openapi.components.yaml
	openAPIComponents string
)

// openAPI is kept as YAML, whose anchors say each repeated part once.
var openAPI = sync.OnceValues(func() (json.RawMessage, error) {
	r, root := document.Read("openapi.yaml", []byte(openAPIPaths+openAPIComponents))
	if root == nil {
		return nil, r.Err()
	}
	return r.JSON(root), r.Err()
})

func serveOpenAPI(r request) error { return r.respond(openAPI()) }
