package api

import (
	"net/http"

	"example.com/rostrum/ledger"
)

func (a *api) budgets(r request) error { return r.respond(r.svc.Budgets(r.Context())) }

func (a *api) setBudget(r request) error {
	name := r.PathValue("name")
	b := ledger.PeriodBudget{Name: name}
	if err := r.decode(&b); err != nil {
		return err
	}
	if b.Name != name {
		return problem(http.StatusBadRequest, "the path names budget %.80q, and the body %.80q: leave the name out of the body", name, b.Name)
	}
	return r.respond(r.svc.SetBudget(r.Context(), b, r.actor))
}

func (a *api) removeBudget(r request) error {
	return r.respond(struct{}{}, r.svc.RemoveBudget(r.Context(), r.PathValue("name"), r.actor))
}
