package api_test

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestATokenThatOnlyAnswersSignalsAndLearnsNothing(t *testing.T) {
	s := start(t)
	clerk := as(s.newToken(`{"name": "clerk", "scopes": ["answer"]}`))
	id := decode[runs.Run](t, s.call(201, "POST /v1/runs", `{"labels": {"private": "private"}, "plan": {"name": "private", "title": "private",
		"steps": [{"id": "a", "wait": "go", "output": {"type": "integer"}}, {"id": "b", "wait": "private"}]}}`)).ID
	signals := "POST /v1/runs/" + id + "/signals/"
	expect.Has(t, s.call(400, signals+"other", "").Body.String(), "private")
	for _, c := range []struct {
		status      int
		route, body string
	}{
		{400, signals + "other", ""}, {400, signals + "go", `{"value": "1"}`}, {400, signals + "go", `{"value": 1, "text": "1"}`},
		{403, "POST /v1/runs/@latest/signals/go", `{"value": 1}`}, {200, signals + "go", `{"text": "1"}`}, {409, signals + "go", `{"value": 2}`},
	} {
		got := s.call(c.status, c.route, c.body, clerk).Body.String()
		if strings.Contains(got, "private") || c.status == 403 && strings.Contains(got, id) {
			t.Errorf("%s showed %s", c.route, got)
		}
	}
	expect.Equal(t, s.call(200, "GET /v1/runs/"+id+"/output?step=a", "").Body.String(), "1\n")
}
