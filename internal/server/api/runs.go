package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func (a *api) submit(r request) error {
	sub := engine.Submission{Actor: r.actor}
	if err := r.decode(&sub.Submission); err != nil {
		return err
	}
	steps, err := r.wantsSteps()
	if err != nil {
		return err
	}
	if sub.Parsed, err = parsePlan(sub.Plan); err != nil {
		return err
	}
	return r.submitted(r.svc.Submit(r.Context(), sub, steps))
}

func (a *api) retry(r request, run string) error {
	var body struct {
		runs.Submission
		From string `json:"from"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	// An edited plan could hand the old run's inputs, outputs and files to a script.
	if !r.mayRead && body.Plan != nil {
		return problem(http.StatusForbidden, "token %s lacks the scope %s, which a retry with another plan needs", r.actor, runs.ScopeRead)
	}
	steps, err := r.wantsSteps()
	if err != nil {
		return err
	}
	sub := engine.Submission{Submission: body.Submission, Actor: r.actor}
	if sub.Plan != nil {
		if sub.Parsed, err = parsePlan(sub.Plan); err != nil {
			return err
		}
	}
	return r.submitted(r.svc.Retry(r.Context(), run, body.From, sub, steps))
}

func (r request) submitted(run runs.Run, created bool, err error) error {
	if err != nil || !created {
		return r.respond(run, err)
	}
	r.w.Header().Set("Location", "/v1/runs/"+run.ID)
	return r.respondWith(http.StatusCreated, run)
}

func (a *api) list(r request) error {
	limit, err := query(r, "limit", 50, "a number from 1 to 1000", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if n < 1 || n > 1000 {
			err = strconv.ErrRange
		}
		return n, err
	})
	if err != nil {
		return err
	}
	before, err := r.optionalRun("before")
	if err != nil {
		return err
	}
	given := r.URL.Query()
	q := store.Query{Limit: limit, Status: given.Get("status"), Search: strings.ToLower(given.Get("search")), Plan: given.Get("plan")}
	if !slices.Contains([]runs.Status{"", runs.Queued, runs.Running, runs.Paused, runs.Succeeded, runs.Failed, runs.Cancelled}, runs.Status(q.Status)) {
		return problem(http.StatusBadRequest, "status must be queued, running, paused, succeeded, failed or cancelled, not %.80q", q.Status)
	}
	for _, label := range given["label"] {
		if err := runs.AddLabel(&q.Labels, label); err != nil {
			return problem(http.StatusBadRequest, "label %.80q can't pick runs: %v", label, err)
		}
	}
	if err := plan.CheckLabels(q.Labels); err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	return r.respond(r.svc.List(r.Context(), q, before))
}

func (r request) optionalRun(parameter string) (string, error) {
	if ref := r.URL.Query().Get(parameter); ref != "" {
		return r.svc.Resolve(r.Context(), ref)
	}
	return "", nil
}

func (a *api) run(r request, run string) error {
	steps, err := r.wantsSteps()
	if err != nil {
		return err
	}
	wait, err := r.wait()
	if err != nil {
		return err
	}
	if wait > 0 {
		ctx, cancel := a.waitContext(r)
		defer cancel()
		ctx, cancel = context.WithTimeout(ctx, min(wait, maxWait))
		defer cancel()
		r.svc.AwaitEnd(ctx, run)
		if r.revoked() {
			return problem(http.StatusUnauthorized, "token %s has been revoked", r.actor)
		}
	}
	return r.describe(run, steps)
}

// onStep answers with what read says of the step that ?step names.
func onStep[T any](read func(*engine.Run, string) (T, error)) func(request, string) error {
	return func(r request, run string) error {
		return r.respond(service.ReadStep(r.Context(), r.svc, run, r.URL.Query().Get("step"), read))
	}
}

func (a *api) cancel(r request, run string) error {
	var body struct {
		Step *string `json:"step"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	// A step named in the other place, or by a variable that was unset, must not cancel the whole run.
	step, named := r.URL.Query().Get("step"), r.URL.Query().Has("step")
	if body.Step != nil {
		step, named = *body.Step, true
	}
	if named && step == "" {
		return problem(http.StatusBadRequest, "step is empty; leave it out to cancel the whole run")
	}
	return r.respond(r.svc.Order(r.Context(), run, core.Cancel{Step: step, Actor: r.actor}))
}

func (a *api) pause(r request, run string) error {
	if err := r.decode(new(struct{})); err != nil {
		return err
	}
	return r.respond(r.svc.Order(r.Context(), run, core.Pause{Reason: "paused by " + r.actor, Actor: r.actor}))
}

func (a *api) resume(r request, run string) error {
	var raise runs.Limits
	if err := r.decode(&raise); err != nil {
		return err
	}
	return r.respond(r.svc.Order(r.Context(), run, core.Resume{Raise: raise, Actor: r.actor}))
}

func (a *api) tell(r request, run string) error {
	var body struct {
		Step string `json:"step"`
		Text string `json:"text"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	return r.respond(r.svc.Tell(r.Context(), run, core.Tell{Step: body.Step, Text: body.Text, Actor: r.actor}))
}
