package api

import (
	"errors"
	"net/http"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

// signal tells a token that may not read no more than an answer would: neither a run's id, nor what its plan has.
func (a *api) signal(r request) error {
	if ref := r.PathValue("run"); !r.mayRead && !runs.IsID(ref) {
		return problem(http.StatusForbidden, "token %s lacks the scope %s, so it must give a run's whole id, not %.80q", r.actor, runs.ScopeRead, ref)
	}
	return a.onRun(sendSignal)(r)
}

func sendSignal(r request, id string) error {
	signal := engine.Signal{Name: r.PathValue("name"), Actor: r.actor}
	if err := r.decode(&signal.Signal); err != nil {
		return err
	}
	if signal.Value != nil && signal.Text != nil {
		return problem(http.StatusBadRequest, `the body takes either "value", with any JSON, or "text", as a person typed it`)
	}
	run, err := r.svc.Signal(r.Context(), id, signal)
	if _, unknown := errors.AsType[service.UnknownSignal](err); unknown && !r.mayRead {
		return problem(http.StatusBadRequest, "no step of run %s can wait for the signal %.200q", id, signal.Name)
	}
	return r.respond(run, err)
}
