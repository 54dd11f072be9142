package api

import (
	"net/http"
	"time"

	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func (a *api) tokens(r request) error { return r.respond(r.svc.Tokens(r.Context())) }

func (a *api) createToken(r request) error {
	var body struct {
		Name   string   `json:"name"`
		Scopes []string `json:"scopes"`
		Roles  []string `json:"roles"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	token, err := r.svc.CreateToken(r.Context(), runs.Token{Name: body.Name, Scopes: body.Scopes, Roles: body.Roles}, r.actor)
	if err != nil {
		return err
	}
	return r.respondWith(http.StatusCreated, token)
}

func (a *api) revokeToken(r request) error {
	return r.respond(struct{}{}, r.svc.RevokeToken(r.Context(), r.PathValue("name"), r.actor))
}

func (a *api) prune(r request) error {
	var body struct {
		Runs      []string      `json:"runs"`
		OlderThan plan.Duration `json:"older_than"`
		DryRun    bool          `json:"dry_run"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	if (len(body.Runs) > 0) == (body.OlderThan > 0) {
		return problem(http.StatusBadRequest, `give either "runs", or "older_than" with a duration such as 30d`)
	}
	p := service.Pruning{OlderThan: time.Duration(body.OlderThan), DryRun: body.DryRun, Actor: r.actor}
	for _, ref := range body.Runs {
		id, err := r.svc.Resolve(r.Context(), ref)
		if err != nil {
			return err
		}
		p.Runs = append(p.Runs, id)
	}
	return r.respond(r.svc.Prune(r.Context(), p))
}

func (a *api) backup(r request) error {
	out := &lateHeader{w: r.w}
	err := r.svc.Backup(r.Context(), out)
	if err != nil && out.sent {
		_ = http.NewResponseController(r.w).Flush() // the body ends with the reason
		panic(http.ErrAbortHandler)                 // the only way left to say that the body is not whole
	}
	return err
}

// lateHeader sets the content type at the first byte, so that until then the response can be an error.
type lateHeader struct {
	w    http.ResponseWriter
	sent bool
}

func (l *lateHeader) Write(p []byte) (int, error) {
	if !l.sent {
		l.w.Header().Set("Content-Type", "application/gzip")
		l.sent = true
	}
	return l.w.Write(p)
}
