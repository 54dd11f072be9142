package api

import (
	"encoding/json"
	"net/http"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/runs"
)

func (a *api) questions(r request) error {
	run, err := r.optionalRun("run")
	if err != nil {
		return err
	}
	return r.respond(r.svc.Questions(r.Context(), run))
}

func (a *api) answer(r request) error {
	var body struct {
		Answer json.RawMessage `json:"answer"`
		Text   *string         `json:"text"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	if (body.Answer == nil) == (body.Text == nil) {
		return problem(http.StatusBadRequest, `the body needs either "answer", with any JSON, or "text", as a person typed it`)
	}
	reply := engine.Reply{Value: body.Answer}
	if body.Text != nil {
		reply.Text = *body.Text
	}
	return a.reply(r, reply)
}

func (a *api) decide(approve bool) func(request) error {
	return func(r request) error {
		var body struct {
			Note string `json:"note"`
		}
		if err := r.decode(&body); err != nil {
			return err
		}
		return a.reply(r, engine.Reply{Approve: &approve, Note: body.Note})
	}
}

func (a *api) reply(r request, reply engine.Reply) error {
	reply.Question, reply.Actor = r.PathValue("id"), r.actor
	if err := r.svc.Reply(r.Context(), reply); err != nil {
		return err
	}
	return r.respond(r.svc.Run(r.Context(), runs.QuestionRun(reply.Question), false))
}
