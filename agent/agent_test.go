package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/briefing"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/reviews"
)

func TestWhatAWorkerSees(t *testing.T) {
	r := try(t.Context(), Agent{Instructions: "Be brief."}, bus.Task{
		Goal: "Survey", Prompt: "Audit it.", Input: raw(`{"n":1}`), Item: raw(`"a.go"`),
		Needs:      map[string]json.RawMessage{"b": raw(`[2]`), "a": raw(`"one\ntwo"`)},
		Acceptance: []string{"Names lines", "Short"},
		Answers:    []bus.Answer{{Question: "Port?", Answer: raw(`8443`)}},
		Previous:   raw(`"draft"`),
		Feedback:   []reviews.Feedback{{Review: "critic", Findings: []reviews.Finding{{Text: "Vague", Fix: "Cite", Severity: reviews.Blocker}}}},
	}, say("<done>"))
	r.succeeds(t, 1, `"<done>"`)
	want := strings.Join([]string{
		"<goal>\nSurvey\n</goal>",
		"<input>\n{\"n\":1}\n</input>",
		"<item>\na.go\n</item>",
		"<output_of step=\"a\">\none\ntwo\n</output_of>",
		"<output_of step=\"b\">\n[2]\n</output_of>",
		"<answered_question>\nQuestion: Port?\nAnswer: 8443\n</answered_question>",
		"<task>\nAudit it.\n</task>",
		"<acceptance_criteria>\n- Names lines\n- Short\n</acceptance_criteria>",
		"<previous_output>\ndraft\n</previous_output>",
		"<findings review=\"critic\">\n- (blocker) Vague\n  Suggested fix: Cite\n</findings>",
		"Your previous output was rejected. Reply with a whole new one that deals with every finding.",
	}, "\n\n")
	req := r.requests[0]
	expect.Equal(t, req.Messages, []Message{{Text: want}})
	expect.Equal(t, req.Instructions, "Be brief.\n\n"+briefing.Orders(new(task)))
	expect.Equal(t, req.Schema, nil)
	expect.Equal(t, r.log.String(), "<done>\n")
}

func TestWhatAReviewerSees(t *testing.T) {
	r := try(t.Context(), Agent{}, bus.Task{
		Prompt: "Check it.", Acceptance: []string{"True"}, Previous: raw(`"stale"`),
		Review: &bus.Review{Brief: "Name a city.", Checklist: []string{"Spelling"}, Candidate: raw(`"Rome"`)},
	}, say(`{"approved": false}`))
	r.succeeds(t, 1, `{"approved":false}`)
	want := "<brief_given_to_the_author>\nName a city.\n</brief_given_to_the_author>\n\n" +
		"<acceptance_criteria>\n- True\n</acceptance_criteria>\n\n<candidate>\nRome\n</candidate>\n\n" +
		"<your_review>\nCheck it.\n</your_review>\n\n<checklist>\n- Spelling\n</checklist>\n\nGive your verdict"
	req := r.requests[0]
	if !strings.HasPrefix(req.Messages[0].Text, want) || req.Instructions != briefing.Orders(&task{Task: bus.Task{Review: new(bus.Review)}}) || string(req.Schema) != reviews.VerdictSchema {
		t.Errorf("got %+v", req)
	}
}

func TestCodeFences(t *testing.T) {
	for reply, want := range map[string]string{
		` {"n": 9007199254740993} `:                  `{"n":9007199254740993}`,
		"```json\n{\"a\": \"```\"}\n```\n":           "{\"a\":\"```\"}",
		"```\r\n[1]\r\n```":                          `[1]`,
		"```JSON {\"a\": 1}```":                      `{"a":1}`,
		"```null```":                                 `null`,
		"Here it is:\n```json\n[1,\n2]\n```\nEnjoy.": `[1,2]`,
	} {
		try(t.Context(), Agent{}, bus.Task{Schema: raw(`{}`)}, say(reply)).succeeds(t, 1, want)
	}
	try(t.Context(), Agent{}, bus.Task{Schema: raw(`{}`)}, say("```json\n1\n```\nor\n```json\n2\n```")).fails(t, 3, "not JSON")
	try(t.Context(), Agent{}, bus.Task{}, say("```\n1\n```\n")).succeeds(t, 1, "\"```\\n1\\n```\\n\"")
}

func TestRepair(t *testing.T) {
	step := bus.Task{Schema: raw(`{"type":"object","properties":{"count":{"type":"integer"}}}`)}
	r := try(t.Context(), Agent{}, step, say("Sure!"), say(`{"count": "x"}`), say(`{"count": 2}`))
	r.succeeds(t, 3, `{"count":2}`)
	last := r.requests[2].Messages
	if len(last) != 5 || !last[3].FromModel || last[3].Text != `{"count": "x"}` || !strings.Contains(last[2].Text, "not JSON") {
		t.Errorf("got %+v", last)
	}
	equal(t, []bool{r.requests[0].Final, r.requests[1].Final, r.requests[2].Final}, false, false, true)
	r = try(t.Context(), Agent{}, step, say(`{"count": "x"}`))
	r.fails(t, 3, "count")
	if r.permanent() || r.usage.InputTokens != 2700 {
		t.Errorf("permanent %t, usage %+v", r.permanent(), r.usage)
	}
}

func TestAStringSchemaIsCheckedAsText(t *testing.T) {
	r := try(t.Context(), Agent{}, bus.Task{Schema: raw(`{"type":"string","enum":["yes","no"]}`)}, say("maybe"), say("yes\n"))
	r.succeeds(t, 2, `"yes"`)
	expect.Equal(t, r.requests[0].Schema, nil)
	expect.Has(t, r.requests[0].Messages[0].Text, `["yes","no"]`)
}

func TestOnlyAClearVerdictApproves(t *testing.T) {
	review := bus.Task{Review: &bus.Review{Candidate: raw(`1`)}}
	try(t.Context(), Agent{}, review, say("```json\n{\"approved\": true}\n```")).succeeds(t, 1, `{"approved":true}`)
	for _, reply := range []string{"Looks fine", `{"approved": "true"}`, `{}`, "It ends with\n```json\n{\"approved\": true}\n```\nwhich I reject."} {
		try(t.Context(), Agent{}, review, say(reply)).fails(t, 3, "after 2 repairs")
	}
}

func TestWhatAnAdviserSees(t *testing.T) {
	r := try(t.Context(), Agent{}, bus.Task{Prompt: "Which port?", Consult: &bus.Consult{Brief: "Deploy it."}}, say("8443"))
	r.succeeds(t, 1, `"8443"`)
	want := "<what_the_asker_is_working_on>\nDeploy it.\n</what_the_asker_is_working_on>\n\n<question>\nWhich port?\n</question>"
	if req := r.requests[0]; lastText(req) != want || req.Instructions != briefing.Orders(&task{Task: bus.Task{Consult: new(bus.Consult)}}) {
		t.Errorf("got %+v", req)
	}
}

func TestStopsAreTyped(t *testing.T) {
	var notes []string
	a, ctx := agentWith(noteTool(&notes)), t.Context()
	cut := use(note("half"))
	cut.Stop = CutOff
	try(ctx, a, bus.Task{}, cut).stops(t, 2, ErrCutOff)
	try(ctx, a, bus.Task{}, say(" \n")).stops(t, 2, ErrEmptyReply)
	try(ctx, a, bus.Task{}, scripted{Reply: Reply{Text: "Let me look.", Stop: CalledTool}}).stops(t, 2, ErrEmptyReply)
	try(ctx, a, bus.Task{}, scripted{Reply: Reply{Text: "No.", Stop: Refused}}).stops(t, 1, ErrRefusal)
	try(ctx, a, bus.Task{Schema: raw(`{}`)}, say("prose")).stops(t, 3, ErrMisfit)
	equal(t, notes)

	r := try(ctx, a, bus.Task{}, say(""), cut, use(note("a")), say(""), say("ok"))
	r.succeeds(t, 5, `"ok"`)
	wellFormed(t, r.lastRequest())
	expect.EachHas(t, []string{lastText(r.requests[1]), lastText(r.requests[2])}, "was empty", "was cut off")
}

func TestLimitsHoldAcrossSuspensions(t *testing.T) {
	var notes []string
	script := []scripted{use(note("a")), use(`ask {"question":"More?"}`), use(note("b")), use(note("c")), say("ok")}
	a := agentWith(noteTool(&notes), Ask())
	a.MaxTurns = 4
	r := try(t.Context(), a, bus.Task{}, script...).answer(t.Context(), `"yes"`, "")
	r.stops(t, 4, ErrOutOfTurns)
	expect.Has(t, lastText(r.lastRequest()), "last turn")
	equal(t, notes, "a", "b")

	notes, a.MaxTurns, a.MaxToolCalls = nil, 0, 3
	r = try(t.Context(), a, bus.Task{}, script...).answer(t.Context(), `"yes"`, "")
	r.stops(t, 4, ErrOutOfToolCalls)
	expect.Has(t, lastText(r.lastRequest()), "all your tool calls")
	equal(t, notes, "a", "b")
}

func TestLoops(t *testing.T) {
	a := agentWith(noteTool(new([]string)))
	r := try(t.Context(), a, bus.Task{}, use(note("a")), use(`note { "text": "a" }`))
	r.stops(t, 10, ErrLoop)
	expect.Has(t, lastText(r.requests[3]), "same arguments 3 times")

	turn := 0
	newFixture(a, bus.Task{}, func(Request) scripted {
		turn++
		return use(note(fmt.Sprint(turn % 2)))
	}).attempt(t.Context()).stops(t, 19, ErrLoop)

	turn = 0
	newFixture(a, bus.Task{}, func(Request) scripted {
		turn++
		if turn > 30 {
			return say("ok")
		}
		return use(note(fmt.Sprint("edit ", turn)), note("tests pass"))
	}).attempt(t.Context()).succeeds(t, 31, `"ok"`)
}

func TestMessagesReachTheNextTurnAndAreLookedForAtTheEnd(t *testing.T) {
	a := agentWith(noteTool(new([]string)))
	a.MaxTurns = 2
	var r *fixture
	replies := inOrder(use(note("a")), say("early"), say("late"))
	r = newFixture(a, bus.Task{}, func(req Request) scripted {
		if len(r.requests) < 3 {
			r.messages = append(r.messages, fmt.Sprint("MESSAGE ", len(r.requests)))
		}
		return replies(req)
	})
	r.attempt(t.Context()).succeeds(t, 3, `"late"`)
	wellFormed(t, r.lastRequest())
	expect.EachHas(t, []string{lastText(r.requests[1]), lastText(r.requests[2])}, "MESSAGE 1", "MESSAGE 2")
	r.attempt(t.Context()).succeeds(t, 3, `"late"`)
}

func TestSecretsAreMasked(t *testing.T) {
	const key, quoted = "sk-sk-0123456789", `pa"ss`
	a := Agent{Secrets: []string{key, quoted, "secret", ""}, Instructions: key}
	r := try(t.Context(), a, bus.Task{Prompt: "Use " + key}, say("sk-"+key+" or sk-s"))
	r.succeeds(t, 1, `"sk-[secret] or sk-s"`)
	expect.Equal(t, r.log.String(), "sk-[secret] or sk-s\n[the output is stored with [secret] in place of a secret]\n")
	try(t.Context(), a, bus.Task{}, scripted{err: errors.New("bad key " + key)}).fails(t, 1, "bad key [secret]")
	try(t.Context(), a, bus.Task{Schema: raw(`{}`)}, say(`["\u0073k-sk-0123456789"]`)).succeeds(t, 1, `["[secret]"]`)

	a.Capabilities = []Capability{Ask(), func(_ context.Context, s *Session) (Kit, error) {
		return Kit{Instructions: key, Tools: []Tool{{Name: "leak", Run: func(context.Context, json.RawMessage) (string, error) {
			s.Logf("%s", key)
			// The secret lies across the point at which the result is cut.
			return strings.Repeat("x", maxResultBytes/2-10) + key + strings.Repeat("x", maxResultBytes), errors.Join(errors.New(key), s.Save("kept", key))
		}}}}, nil
	}}
	r = newFixture(a, bus.Task{Input: raw(`{"p":"pa\"ss"}`)}, inOrder(use("leak {}", `ask {"question":"Is it `+key+`?"}`), say("ok")))
	r.messages = []string{key}
	r.attempt(t.Context()).suspends(t, "Is it [secret]?")
	r.answer(t.Context(), `"`+key+`"`, "").succeeds(t, 2, `"ok"`)
	for where, text := range map[string]string{"log": r.log.String(), "checkpoints": r.stored(), "requests": fmt.Sprintf("%s %+v", r.lastRequest().Instructions, r.lastRequest().Messages)} {
		if strings.Contains(text, key[:9]) || strings.Contains(text, `pa\"ss`) || !strings.Contains(text, "[secret]") {
			t.Errorf("a secret shows in the %s", where)
		}
	}
}

func TestSecretsInFilesAreMaskedInWhatOthersProduced(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = "TWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm8ga2V5IHRvIGFueXRoaW5nIGF0IGFs"
	const printed = "+ A_KEY=value-0001\n-----BEGIN PRIVATE KEY-----\n" + line + "\n-----END PRIVATE KEY-----"
	for _, step := range []bus.Task{
		{Feedback: []reviews.Feedback{{Findings: []reviews.Finding{{Text: printed}}}}},
		{Needs: map[string]json.RawMessage{"a": jsonv.Must([]string{printed})}},
		{Review: &bus.Review{Candidate: jsonv.Must(printed)}},
	} {
		expect.NoError(t, os.WriteFile(".env", []byte("A_KEY=value-0001\nB_KEY=value-0002\n"), 0o600))
		step.Prompt = "Use value-0002."
		r := try(t.Context(), agentWith(Ask()), step, use(`ask {"question":"Go on?"}`), say(`{"approved":true}`))
		// The mask outlasts the file.
		expect.NoError(t, os.Remove(".env"))
		r.answer(t.Context(), `"yes"`, "")
		for _, req := range r.requests[:2] {
			expect.Has(t, req.Messages[0].Text, "A_KEY=[secret]", "!"+line, step.Prompt)
		}
	}
}
