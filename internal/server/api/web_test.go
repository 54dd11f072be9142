package api_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func TestALinkSignsInOnceAndWithoutAdmin(t *testing.T) {
	s := start(t)
	s.call(403, "POST /web/code", "", as("wrong"))
	s.call(403, "POST /web/code", "", as(s.newToken(`{"name": "root", "scopes": ["admin"]}`)))
	code := decode[struct{ Code string }](t, s.call(200, "POST /web/code", "")).Code
	s.call(401, "GET /v1/runs", "", as(code))
	opened := s.call(200, "POST /web/session", "", as(code))
	if cookie := opened.Header().Get("Set-Cookie"); cookie != "" {
		t.Errorf("it set the cookie %q", cookie)
	}
	session := as(decode[struct{ Token string }](t, opened).Token)
	s.call(401, "POST /web/session", "", as(code))
	s.call(201, "POST /v1/runs", asking, session)
	scopes := decode[struct{ Scopes []string }](t, s.call(200, "GET /v1/overview", "", session)).Scopes
	if !slices.Equal(scopes, []string{"read", "submit", "answer", "approve"}) {
		t.Errorf("the session is told that it has %v", scopes)
	}
	s.call(403, "POST /v1/tokens", `{"name": "lasting", "scopes": ["read"]}`, session)
	s.call(403, "GET /v1/backup", "", session, header("Rostrum-Standing", "admin"))
	s.call(403, "POST /web/code", "", session)
	s.call(401, "GET /v1/runs", "", as("wrong"), header("Rostrum-Standing", "admin"))
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := start(t)
	s.call(403, "POST /v1/runs", asking, header("Origin", "https://elsewhere.test"))
	s.call(403, "POST /v1/runs", asking, header("Sec-Fetch-Site", "same-site"))
	s.call(201, "POST /v1/runs", asking, header("Sec-Fetch-Site", "same-origin"))
	policy := s.call(200, "GET /", "", as("")).Header().Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, want) || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy %q is unsafe, or lacks %s", policy, want)
		}
	}
	s.call(404, "GET /web/absent.js", "")
}

// askingMany is a submission of n questions, s0 and on.
func askingMany(name string, n int) string {
	steps := make([]string, n)
	for i := range steps {
		steps[i] = fmt.Sprintf(`{"id": "s%d", "ask": "Well?"}`, i)
	}
	return fmt.Sprintf(`{"plan": {"name": %q, "steps": [%s]}}`, name, strings.Join(steps, ","))
}

func TestRowsSendOnlyWhatChanged(t *testing.T) {
	s := start(t)
	run := s.call(201, "POST /v1/runs", askingMany("many", 40)).Header().Get("Location")
	var tags []string
	fetch := func() (sent []runs.Step) {
		pages := decode[struct {
			Pages []struct {
				Tag   string
				Steps []runs.Step
			}
		}](t, s.call(200, "GET "+run+"/rows?have="+strings.Join(tags, "."), "")).Pages
		tags = nil
		for _, page := range pages {
			tags, sent = append(tags, page.Tag), append(sent, page.Steps...)
		}
		return sent
	}
	if first, second := len(fetch()), len(fetch()); first != 40 || second != 0 {
		t.Fatalf("it sent %d rows and then %d, want 40 and 0", first, second)
	}
	s.call(200, "POST "+run+"/cancel", `{"step": "s33"}`)
	if sent := fetch(); len(sent) != 8 || sent[1].ID != "s33" || sent[1].Status != runs.Cancelled {
		t.Errorf("after one change it sent %+v", sent)
	}
}

func TestHistoryFiltersAndPages(t *testing.T) {
	s := start(t)
	run := s.call(201, "POST /v1/runs", askingMany("many", 210)).Header().Get("Location")
	type history struct {
		Events  []ledger.Event
		Earlier bool
	}
	get := func(query string) history { return decode[history](t, s.call(200, "GET "+run+"/history?"+query, "")) }
	last := get("type=question.asked")
	if len(last.Events) != 200 || !last.Earlier || last.Events[0].Step != "s10" {
		t.Fatalf("the last page has %d events, and earlier is %t", len(last.Events), last.Earlier)
	}
	if first := get(fmt.Sprint("type=question.asked&before=", last.Events[0].Seq)); len(first.Events) != 10 || first.Earlier {
		t.Errorf("the first page is %+v", first)
	}
	if one := get("step=s1&type=run,question").Events; len(one) != 1 || one[0].Step != "s1" {
		t.Errorf("the events of s1 are %+v", one)
	}
	if own := get("actor=admin").Events; len(own) != 1 || own[0].Type != ledger.RunSubmitted || own[0].Data.Plan != nil {
		t.Errorf("the events of admin are %+v", own)
	}
}

func TestNumbersKeepTheirSpelling(t *testing.T) {
	s := start(t)
	const numbers = `[10.0,3.10,-0,1e400,1E3,12345678901234567890]`
	const plan = `{"inputs": {"n": {"type": "array", "default": ` + numbers + `}}, "output": ["${{ inputs.n }}", "${{ steps.a.output }}"],
		"steps": [{"id": "a", "ask": "Well?", "output": {"type": "array", "examples": [` + numbers + `]}}]}`
	has := func(times int, route, body string) {
		t.Helper()
		if got := s.call(200, route, body).Body.String(); strings.Count(got, numbers) != times {
			t.Errorf("%s answered %s, want %s in it %d times", route, got, numbers, times)
		}
	}
	has(2, "POST /v1/preview", `{"plan": `+plan+`, "texts": {"n": "`+numbers+`"}}`)
	run := s.call(201, "POST /v1/runs", `{"plan": `+plan+`, "inputs": {"n": `+numbers+`}}`).Header().Get("Location")
	has(1, "GET /v1/questions", "")
	has(1, "GET "+run+"/definition?step=a", "")
	question := decode[[]runs.Question](t, s.call(200, "GET /v1/questions", ""))[0].ID
	s.call(200, "POST /v1/questions/"+question+"/answer", `{"answer": `+numbers+`}`)
	has(2, "GET "+run+"?wait=1m&steps=false", "")
	has(2, "GET "+run+"/output", "")
	has(2, "GET "+run+"/history?type=run.submitted,question.answered", "")
}

func TestListFilters(t *testing.T) {
	s := start(t)
	s.call(200, "POST "+s.call(201, "POST /v1/runs", askingMany("Nightly", 1)).Header().Get("Location")+"/cancel", "")
	s.call(201, "POST /v1/runs", askingMany("nightly-2", 1))
	s.call(201, "POST /v1/runs", askingMany("weekly", 1))
	for query, want := range map[string][]string{
		"search=NIGHT": {"nightly-2", "Nightly"}, "status=cancelled&limit=1": {"Nightly"}, "status=running&search=ly-2": {"nightly-2"}, "status=failed": nil,
	} {
		var got []string
		for _, run := range decode[[]runs.Run](t, s.call(200, "GET /v1/runs?"+query, "")) {
			got = append(got, run.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
	s.call(400, "GET /v1/runs?status=pending", "")
}

func TestGraphHasEveryNeedAndMarksThoseImplied(t *testing.T) {
	s := start(t)
	run := s.call(201, "POST /v1/runs", `{"plan": {"steps": [{"id": "b", "role": "x", "input": "${{ steps.a.output }}"}, {"id": "a", "ask": "Well?"},
		{"id": "c", "needs": ["a", "b"], "plan": {"steps": []}}]}}`)
	got := decode[struct{ Steps json.RawMessage }](t, s.call(200, "GET "+run.Header().Get("Location")+"/graph", "")).Steps
	if want := `[{"id":"b","kind":"task","needs":[1]},{"id":"a","kind":"ask"},{"id":"c","kind":"plan","needs":[0,1],"implied":[1]}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
