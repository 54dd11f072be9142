// Package api is the HTTP API of the service.
package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

// api has the routes that only the owner can answer.
type api struct {
	mux *http.ServeMux
	// scopes has each route's scope, for comparison with the OpenAPI document.
	scopes map[string]string
	// closing ends the requests that would otherwise stay open.
	closing context.Context
	large   chan struct{} // holds a place for each large body being handled
	diffs   chan struct{} // and for each diff, which runs git
}

// request has all that a handler needs.
type request struct {
	*http.Request
	w     http.ResponseWriter
	svc   *service.Service // nil in the routes that a Front answers itself
	login login
	actor string
	// mayRead says that its token may see runs, and not only change them.
	mayRead bool
}

// route is a handler with the scope that it needs.
type route struct {
	scope  string
	handle func(request) error
}

func newAPI(closing context.Context) *api {
	a := &api{
		mux: http.NewServeMux(), scopes: map[string]string{}, closing: closing,
		large: make(chan struct{}, largeBodies), diffs: make(chan struct{}, diffsAtOnce),
	}
	for pattern, r := range map[string]route{
		"POST /v1/runs":                       {runs.ScopeSubmit, a.submit},
		"GET /v1/runs":                        {runs.ScopeRead, a.list},
		"GET /v1/runs/{run}":                  {runs.ScopeRead, a.onRun(a.run)},
		"GET /v1/runs/{run}/output":           {runs.ScopeRead, a.onRun(a.output)},
		"GET /v1/runs/{run}/candidate":        {runs.ScopeRead, a.onRun(a.candidate)},
		"GET /v1/runs/{run}/logs":             {runs.ScopeRead, a.onRun(a.logs)},
		"GET /v1/runs/{run}/ledger":           {runs.ScopeRead, a.onRun(a.ledger)},
		"GET /v1/runs/{run}/events":           {runs.ScopeRead, a.onRun(a.events)},
		"GET /v1/runs/{run}/blobs/{digest}":   {runs.ScopeRead, a.onRun(a.blob)},
		"POST /v1/runs/{run}/cancel":          {runs.ScopeSubmit, a.onRun(a.cancel)},
		"POST /v1/runs/{run}/pause":           {runs.ScopeSubmit, a.onRun(a.pause)},
		"POST /v1/runs/{run}/resume":          {runs.ScopeSubmit, a.onRun(a.resume)},
		"POST /v1/runs/{run}/retry":           {runs.ScopeSubmit, a.onRun(a.retry)},
		"GET /v1/runs/{run}/commits":          {runs.ScopeRead, a.onRun(onStep((*engine.Run).Commits))},
		"GET /v1/runs/{run}/commits/{commit}": {runs.ScopeRead, a.onRun(a.bundle)},
		"POST /v1/runs/{run}/tell":            {runs.ScopeSubmit, a.onRun(a.tell)},
		"POST /v1/runs/{run}/signals/{name}":  {runs.ScopeAnswer, a.signal},
		"GET /v1/runs/{run}/rows":             {runs.ScopeRead, a.onRun(a.rows)},
		"GET /v1/runs/{run}/graph":            {runs.ScopeRead, a.onRun(a.graph)},
		"GET /v1/runs/{run}/definition":       {runs.ScopeRead, a.onRun(a.definition)},
		"GET /v1/runs/{run}/history":          {runs.ScopeRead, a.onRun(a.history)},
		"GET /v1/runs/{run}/verify":           {runs.ScopeRead, a.onRun(a.verify)},
		"GET /v1/runs/{run}/diff":             {runs.ScopeRead, a.onRun(a.diff)},
		"GET /v1/overview":                    {runs.ScopeRead, a.overview},
		"POST /v1/preview":                    {runs.ScopeSubmit, a.preview},
		"POST /v1/times":                      {runs.ScopeRead, a.times},
		"GET /v1/questions":                   {runs.ScopeRead, a.questions},
		"GET /v1/questions/{id}":              {runs.ScopeRead, a.question},
		"POST /v1/questions/{id}/answer":      {runs.ScopeAnswer, a.answer},
		"POST /v1/questions/{id}/approve":     {runs.ScopeApprove, a.decide(true)},
		"POST /v1/questions/{id}/reject":      {runs.ScopeApprove, a.decide(false)},
		"GET /v1/executors":                   {runs.ScopeRead, a.executors},
		"POST /v1/plans":                      {runs.ScopeAdmin, a.applyPlan},
		"GET /v1/plans":                       {runs.ScopeRead, a.storedPlans},
		"GET /v1/plans/{name}":                {runs.ScopeRead, a.storedPlan},
		"POST /v1/plans/{name}/start":         {runs.ScopeSubmit, a.startPlan},
		"POST /v1/plans/{name}/enable":        {runs.ScopeAdmin, a.enablePlan(true)},
		"POST /v1/plans/{name}/disable":       {runs.ScopeAdmin, a.enablePlan(false)},
		"POST /v1/plans/{name}/remove":        {runs.ScopeAdmin, a.removePlan},
		"GET /v1/budgets":                     {runs.ScopeRead, a.budgets},
		"POST /v1/budgets/{name}":             {runs.ScopeAdmin, a.setBudget},
		"POST /v1/budgets/{name}/remove":      {runs.ScopeAdmin, a.removeBudget},
		"GET /v1/tokens":                      {runs.ScopeAdmin, a.tokens},
		"POST /v1/tokens":                     {runs.ScopeAdmin, a.createToken},
		"POST /v1/tokens/{name}/revoke":       {runs.ScopeAdmin, a.revokeToken},
		"POST /v1/prune":                      {runs.ScopeAdmin, a.prune},
		"GET /v1/backup":                      {runs.ScopeAdmin, a.backup},
		"GET /metrics":                        {public, a.metrics},
		"/":                                   {anyToken, func(r request) error { return noRoute(a.mux, r) }},
	} {
		a.scopes[pattern] = r.scope
		a.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			c := req.Context().Value(callKey{}).(*call)
			c.err = a.handle(request{Request: req, w: w, svc: c.svc, login: c.login}, r)
		})
	}
	return a
}

// call carries serve's arguments and result through the mux.
type call struct {
	svc   *service.Service
	login login
	err   error
}

type callKey struct{}

// serve returns an error only if nothing has been written to w.
func (a *api) serve(w http.ResponseWriter, r *http.Request, svc *service.Service, who login) error {
	setPrivateHeaders(w)
	c := &call{svc: svc, login: who}
	a.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	return c.err
}

func (a *api) handle(r request, to route) error {
	r, err := r.authorize(to.scope)
	if err != nil {
		return err
	}
	if r.Method == http.MethodPost && (r.ContentLength > largeBody || r.ContentLength < 0) {
		select {
		case a.large <- struct{}{}:
			defer func() { <-a.large }()
		case <-time.After(bodyTimeout / 2):
			return problem(http.StatusServiceUnavailable, "other large requests are being handled; try again")
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	return to.handle(r)
}

// noRoute answers as the mux would, but with a problem.
func noRoute(mux *http.ServeMux, r request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		other := r.Clone(r.Context())
		other.Method = method
		if _, pattern := mux.Handler(other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) > 0 {
		return r.wrongMethod(allowed...)
	}
	return problem(http.StatusNotFound, "there is no route %.200q", r.URL.Path)
}

func (r request) wrongMethod(allowed ...string) error {
	r.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problem(http.StatusMethodNotAllowed, "this route takes %s, not %.20s", strings.Join(allowed, " or "), r.Method)
}

// onRun resolves the run that the path names.
func (a *api) onRun(handle func(r request, run string) error) func(request) error {
	return func(r request) error {
		run, err := r.svc.Resolve(r.Context(), r.PathValue("run"))
		if err != nil {
			return err
		}
		return handle(r, run)
	}
}

// waitContext is the context of a request that waits: it also ends when the server closes.
func (a *api) waitContext(r request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(a.closing, cancel)
	return ctx, func() { stop(); cancel() }
}
