package api

import (
	"net/http"
	"strconv"

	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/runs"
)

func (a *api) applyPlan(r request) error {
	var body struct {
		Plan runs.Source `json:"plan"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	if len(body.Plan) > system.MaxPlanBytes {
		return problem(http.StatusRequestEntityTooLarge, "%v", system.ErrPlanTooLarge)
	}
	p, err := parsePlan(body.Plan)
	if err != nil {
		return err
	}
	return r.respond(r.svc.ApplyPlan(r.Context(), p, body.Plan, r.actor))
}

func (a *api) storedPlans(r request) (err error) {
	q := service.PlanQuery{Search: r.URL.Query().Get("search"), After: r.URL.Query().Get("after")}
	if q.Limit, err = r.limit(); err != nil {
		return err
	}
	if q.Triggers, err = query(r, "triggers", false, "true or false", strconv.ParseBool); err != nil {
		return err
	}
	return r.respond(r.svc.StoredPlans(r.Context(), q))
}

func (a *api) storedPlan(r request) error {
	whole, err := query(r, "source", true, "true or false", strconv.ParseBool)
	if err != nil {
		return err
	}
	return r.respond(r.svc.StoredPlan(r.Context(), r.PathValue("name"), whole))
}

func (a *api) startPlan(r request) error {
	var start runs.Start
	if err := r.decode(&start); err != nil {
		return err
	}
	steps, err := r.wantsSteps()
	if err != nil {
		return err
	}
	return r.submitted(r.svc.StartPlan(r.Context(), r.PathValue("name"), start, r.actor, steps))
}

func (a *api) enablePlan(enabled bool) func(request) error {
	return func(r request) error {
		if err := r.decode(new(struct{})); err != nil {
			return err
		}
		return r.respond(r.svc.EnablePlan(r.Context(), r.PathValue("name"), enabled, r.actor))
	}
}

func (a *api) removePlan(r request) error {
	if err := r.decode(new(struct{})); err != nil {
		return err
	}
	return r.respond(struct{}{}, r.svc.RemovePlan(r.Context(), r.PathValue("name"), r.actor))
}
