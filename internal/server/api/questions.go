package api

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/runs"
)

func (a *api) questions(r request) error {
	page, err := r.asking()
	if err != nil {
		return err
	}
	return r.streamList(func(l *list) error {
		return r.svc.Questions(r.Context(), page, func(q runs.Question) error { return l.add(q) })
	})
}

// asking reads which questions are asked for.
func (r request) asking() (a service.Asking, err error) {
	if a.Run, err = r.optionalRun("run"); err != nil {
		return a, err
	}
	if a.Step = r.URL.Query().Get("step"); a.Step != "" && a.Run == "" {
		return a, problem(http.StatusBadRequest, "step needs a run: ?run=ID&step=ID")
	}
	if a.Limit, err = r.limit(); err != nil {
		return a, err
	}
	if a.Offset, err = query(r, "offset", 0, "a number from 0", parseCount); err != nil {
		return a, err
	}
	a.After, err = query(r, "after", engine.Position{}, "a question's asked and id, with a comma between", parseCursor)
	if err == nil && a.Offset > 0 && a.After != (engine.Position{}) {
		err = problem(http.StatusBadRequest, "give either after or offset")
	}
	return a, err
}

func parseCursor(text string) (p engine.Position, err error) {
	asked, id, _ := strings.Cut(text, ",")
	run, number, _ := strings.Cut(id, "-")
	if p.Asked, err = time.Parse(time.RFC3339Nano, asked); err == nil {
		p.Run = run
		p.Number, err = parseCount(number)
	}
	return p, err
}

func (a *api) question(r request) error {
	return r.respond(r.svc.Question(r.Context(), r.PathValue("id")))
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
