package api

import (
	"net/http"
	"time"

	"example.com/rostrum/internal/base/calendar"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// times lists when a plan's schedules would fire. It stores nothing.
func (a *api) times(r request) (err error) {
	body := struct {
		Plan  runs.Source `json:"plan"`
		From  *string     `json:"from"`
		Count int         `json:"count"`
	}{Count: plan.DefaultTimes}
	if err := r.decode(&body); err != nil {
		return err
	}
	after := time.Now()
	if body.From != nil {
		if after, err = calendar.ParseTime(*body.From); err != nil {
			return problem(http.StatusBadRequest, "from: %v", err)
		}
	}
	p, err := parsePlan(body.Plan)
	if err != nil {
		return err
	}
	times, err := p.On.Times(after, body.Count)
	if err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	return r.respond(times, nil)
}
