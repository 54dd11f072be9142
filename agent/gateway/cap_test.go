package gateway_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func long(r modeltest.Request) modeltest.Reply {
	return modeltest.Turn{Text: strings.Repeat(fmt.Sprintf("reply-%d.", r.Number), 2), OutputTokens: 700}.Reply()
}

var wholeEnd = regexp.MustCompile(`"finish_reason":"stop"|"stop_reason":"end_turn"|"status":"completed","tool_choice"`)

func TestTheCapHoldsAndNoCutReplyIsSeen(t *testing.T) {
	eachAPI(t, func(t *testing.T, request func(string) (string, string)) {
		var bill modeltest.Bill
		s := start(t, modelsAt(modeltest.Start(t, bill.Meter(long)).URL), "{tokens: 2000}", func(p program) (any, error) {
			for turn := range 5 {
				answer := p.post(request(fmt.Sprint("Turn ", turn)))
				expect.Has(t, answer, `!"length"`, `!"max_tokens"`, `!"incomplete"`)
				if !wholeEnd.MatchString(answer) {
					return nil, errors.New(answer)
				}
			}
			return nil, nil
		})
		s.await(runs.Paused)
		charges := bill.Charges()
		expect.Equal(t, []any{len(charges), charges[2].CutOff, bill.Tokens() <= 2000}, []any{3, true, true})
		expect.Must(s.Resume(t.Context(), s.run, runs.Limits{Tokens: 100_000}))
		s.await(runs.Succeeded)
		expect.Equal(t, []int{len(bill.Charges()), int(s.usage().Amount().Tokens), len(s.events(ledger.AttemptFailed))}, []int{6, bill.Tokens(), 0})
	})
}

func TestCallsSideBySideShareTheCap(t *testing.T) {
	var bill modeltest.Bill
	s := start(t, modelsAt(modeltest.Start(t, bill.Meter(long)).URL), "{tokens: 6000}", func(p program) (any, error) {
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() { p.post(chat(fmt.Sprint("Item ", i), `,"max_tokens":700`)) })
		}
		calls.Wait()
		return nil, p.ctx.Err()
	})
	s.await(runs.Paused)
	expect.Equal(t, 5000 < bill.Tokens() && bill.Tokens() <= 6000, true)
	expect.Must(s.Resume(t.Context(), s.run, runs.Limits{Tokens: 100_000}))
	s.await(runs.Succeeded)
	whole := 0
	for _, c := range bill.Charges() {
		if !c.CutOff {
			whole++
		}
	}
	expect.Equal(t, []int{whole, int(s.usage().Amount().Tokens)}, []int{20, bill.Tokens()})
}

func TestCallsThatAskForTheLongestReplyStillRunSideBySide(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { both.Done(); both.Wait(); return numbered(r) })
	do(t, modelsAt(provider.URL), "{tokens: 200000}", func(p program) {
		var calls sync.WaitGroup
		for _, text := range []string{"One", "Two"} {
			calls.Go(func() { expect.Has(t, p.post(chat(text, `,"max_tokens":128000`)), "200 ") })
		}
		calls.Wait()
	})
}

func TestTheLimitOnAReply(t *testing.T) {
	for _, c := range []struct {
		name, limits, more string
		defined            int
		want               string
	}{
		{"stays without a cap", noLimits, `,"max_completion_tokens":90000`, 0, "max_completion_tokens=90000"},
		{"stays within a cap", wideCap, `,"max_tokens":50`, 0, "max_tokens=50"},
		{"is lowered", "{usd: 0.0101}", `,"max_completion_tokens":90000`, 0, "max_completion_tokens=1002 max_tokens=1002"},
		{"is also given the name that every server knows", wideCap, `,"max_completion_tokens":50`, 0, "max_completion_tokens=50 max_tokens=50"},
		{"is the higher of two", "{usd: 0.0101}", `,"max_completion_tokens":5,"max_tokens":90000`, 0, "max_completion_tokens=1002 max_tokens=1002"},
		{"is shared among replies", "{usd: 0.0101}", `,"n":4`, 0, "max_tokens=250"},
		{"replaces one that means none", wideCap, `,"max_tokens":-1`, 0, "max_tokens=32000"},
		{"is the definition's", noLimits, "", 800, "max_tokens=800"},
		{"can't pass the definition's", noLimits, `,"max_tokens":900`, 800, "max_tokens=800"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			provider := modeltest.Start(t, numbered)
			models := modelsAt(provider.URL)
			models[0].MaxTokens = c.defined
			do(t, models, c.limits, func(p program) { expect.Has(t, p.post(chat("Hi", c.more)), "200 ") })
			var got []string
			for _, name := range []string{"max_completion_tokens", "max_tokens"} {
				if value := provider.Requests()[0].Fields[name]; value != nil {
					got = append(got, name+"="+string(value))
				}
			}
			expect.Equal(t, strings.Join(got, " "), c.want)
		})
	}
}

func TestAReplyCutAtTheProgramsOwnLimitIsItsToSee(t *testing.T) {
	var bill modeltest.Bill
	do(t, modelsAt(modeltest.Start(t, bill.Meter(long)).URL), wideCap, func(p program) {
		expect.Has(t, p.post(chat("Hi", `,"max_tokens":20`)), "200 ", `"length"`)
	})
}

func TestOnlyALimitThatWeWroteIsAdapted(t *testing.T) {
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Limit > 16384 {
			return modeltest.Refuse(400, "max_tokens is too large. This model supports at most 16384 completion tokens")
		}
		return numbered(r)
	})
	do(t, modelsAt(provider.URL), wideCap, func(p program) {
		expect.Has(t, p.post(chat("Hi", "")), "200 ")
		expect.Has(t, p.post(chat("Hi", `,"max_tokens":20000`)), "400 ", "too large")
	})
}

func TestAServerThatRefusesTheOlderNameGetsOnlyThePrograms(t *testing.T) {
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Fields["max_tokens"] != nil {
			return modeltest.Refuse(400, "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.")
		}
		return numbered(r)
	})
	do(t, modelsAt(provider.URL), wideCap, func(p program) {
		for _, want := range []string{"reply-2.", "reply-3."} {
			expect.Has(t, p.post(chat("Hi", `,"max_completion_tokens":50`)), "200 ", want)
		}
	})
}

func TestARefusalOfTheFigureDoesNotDropTheOlderName(t *testing.T) {
	provider := modeltest.Start(t, modeltest.Replies(modeltest.Refuse(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"), modeltest.Say("Hi")))
	do(t, modelsAt(provider.URL), wideCap, func(p program) {
		expect.Has(t, p.post(chat("Hi", `,"max_completion_tokens":16000`)), "400 ", "valid range")
		expect.Has(t, p.post(chat("Hi", `,"max_completion_tokens":50`)), "200 ")
	})
	expect.Equal(t, string(provider.Requests()[1].Fields["max_tokens"]), "50")
}

func TestALongStreamGetsItsRoomThoughItsRequestDiffersAtEachStart(t *testing.T) {
	var bill modeltest.Bill
	provider := modeltest.Start(t, bill.Meter(modeltest.Replies(modeltest.Turn{Text: "A book", OutputTokens: 40_000}.Reply(), modeltest.Turn{Text: "A book", OutputTokens: 40_000}.Reply(), modeltest.Say("Short"))))
	start(t, modelsAt(provider.URL), wideCap, func(p program) (any, error) {
		if p.post(chat(fmt.Sprint("Attempt ", p.task.Attempt), streamed)); p.ctx.Err() == nil {
			p.post(chat("The next is an ordinary call", ""))
		}
		return nil, p.ctx.Err()
	}).await(runs.Succeeded)
	charges := bill.Charges()
	expect.Equal(t, []any{len(charges), charges[1].CutOff, charges[2].Request.Limit}, []any{3, false, 32_000})
}

func TestALimitIsNotLoweredIntoTheBudgetForThinking(t *testing.T) {
	provider := modeltest.Start(t, numbered)
	s := start(t, modelsAt(provider.URL), "{tokens: 3000}", func(p program) (any, error) {
		return p.post(messages("Hi", `,"thinking":{"type":"enabled","budget_tokens":3000}`)), p.ctx.Err()
	})
	s.await(runs.Paused)
	expect.Must(s.Resume(t.Context(), s.run, runs.Limits{Tokens: 3500}))
	s.await(runs.Succeeded)
	sent := provider.Requests()[0]
	expect.Equal(t, 3000 < sent.Limit && sent.Limit < 3500, true)
	expect.Equal(t, string(sent.Fields["thinking"]), `{"type":"enabled","budget_tokens":3000}`)
}

func TestWhatACapCannotBoundIsRefusedOnlyUnderOne(t *testing.T) {
	type request struct {
		api         func(text, more string) (string, string)
		more, field string
	}
	unbounded := []request{
		{responses, `,"background":true`, "background"},
		{responses, `,"tools":[{"type":"function","name":"f"},{"type":"web_search"}]`, "tools[1] (web_search)"},
		{responses, `,"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, "tools[0] (shell)"},
		{chat, `,"web_search_options":{}`, "web_search_options"},
		{messages, `,"tools":[{"type":"code_execution_20250825","name":"x"}]`, "code_execution"},
		{messages, `,"mcp_servers":[{"name":"x"}]`, "mcp_servers"},
	}
	unpriced := []request{{chat, `,"service_tier":"priority"`, "service_tier"}, {chat, `,"modalities":["text","audio"]`, "audio"}}
	plain := []request{
		{responses, `,"background":false,"service_tier":"auto","tools":[{"type":"shell"},{"type":"apply_patch"}]`, ""},
		{messages, `,"tools":[{"type":"bash_20250124","name":"bash"},{"name":"f"}]`, ""},
	}
	for limits, refused := range map[string][]bool{noLimits: {false, false}, "{tokens: 900000}": {true, false}, "{usd: 9}": {true, true}} {
		provider := modeltest.Start(t, numbered)
		passed := 0
		s := do(t, modelsAt(provider.URL), limits, func(p program) {
			for i, group := range [][]request{unbounded, unpriced, plain} {
				for _, r := range group {
					if answer := p.post(r.api("Hi", r.more)); i < 2 && refused[i] {
						expect.Has(t, answer, "400 ", r.field)
					} else {
						expect.Has(t, answer, "200 ")
						passed++
					}
				}
			}
		})
		expect.Equal(t, []any{len(provider.Requests()), s.usage().Unpriced}, []any{passed, limits != "{usd: 9}"})
	}
}

func TestAModelWithNoPriceFailsTheStepUnderACapInDollars(t *testing.T) {
	models := modelsAt("http://127.0.0.1:1")
	models[0].Price = nil
	s := start(t, models, "{usd: 1}", func(p program) (any, error) { return p.post(chat("Hi", "")), p.ctx.Err() })
	expect.Has(t, s.await(runs.Failed).Steps[0].Error, "model gpt has no known price")
}

func TestTheDearerCacheIsPricedAsSuch(t *testing.T) {
	provider := modeltest.Start(t, modeltest.Replies(modeltest.Turn{Text: "Hi", CacheWrite: 900}.Reply()))
	s := do(t, modelsAt(provider.URL), noLimits, func(p program) {
		p.post(messages("Hi", `,"system":[{"type":"text","text":"Be brief","cache_control":{"type":"ephemeral","ttl":"1h"}}]`))
	})
	expect.Equal(t, s.usage().USD, 0.0028)
}

func TestAServersOwnPromptIsReservedForOnceItIsKnown(t *testing.T) {
	s := do(t, modelsAt(modeltest.Start(t, numbered).URL), wideCap, func(p program) {
		for _, text := range []string{"Hi", "Ho", strings.Repeat("word ", 2000)} {
			p.post(chat(text, `,"max_tokens":16`))
		}
	})
	reserved := s.events(ledger.UsageReserved)
	short, long := reserved[1].Data.Amount().Tokens, reserved[2].Data.Amount().Tokens
	if short < modeltest.InputTokens || long > 12_000 {
		t.Errorf("reserved %d and %d tokens", short, long)
	}
}

func TestWhatARequestNamesOrCarriesIsReserved(t *testing.T) {
	var picture bytes.Buffer
	expect.NoError(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&picture, image.NewGray(image.Rect(0, 0, 600, 600))))
	part := func(part string) string { return `"input":[{"role":"user","content":[` + part + `]}]` }
	cases := []struct {
		fields      string
		least, most int64
	}{
		{`"input":"Hi"`, 16, 200},
		{`"input":"Hi","previous_response_id":"resp_1"`, 7000, 7200},
		{`"input":[{"type":"reasoning","id":"rs_1","summary":[]},{"type":"item_reference","id":"msg_1"}]`, 5000, 5200},
		{`"input":[{"id":"msg_1"}]`, 5000, 5200},
		{`"input":[{"type":"reasoning","id":"rs_other","encrypted_content":"` + strings.Repeat("Zx9Q", 750) + `"}]`, 1000, 1200},
		{`"input":[{"type":"reasoning","id":"rs_other"}]`, 50_000, 50_200},
		{`"input":"Hi","previous_response_id":"resp_other"`, 50_000, 50_200},
		{`"input":"Hi","conversation":{"id":"conv_1"}`, 50_000, 50_200},
		{part(`{"type":"input_file","file_id":"file_1"}`), 50_000, 50_200},
		{part(`{"type":"input_image","image_url":"https://example.com/a.png"}`), 5000, 25_000},
		{part(`{"type":"input_image","image_url":"data:image/png;base64,` + base64.StdEncoding.EncodeToString(picture.Bytes()) + `"}`), 1000, 2000},
		{`"input":"Hi","a_new_field":"` + strings.Repeat("word ", 3000) + `"`, 3000, 4500},
	}
	next := `{"id":"resp_1","status":"completed","output":[{"type":"reasoning","id":"rs_1"},{"type":"message","id":"msg_1"}],` +
		`"usage":{"input_tokens":2000,"output_tokens":5000}}`
	provider := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, next)
		next = `{"status":"completed","output":[],"usage":{"input_tokens":1,"output_tokens":1}}`
	})
	s := start(t, modelsAt(provider), wideCap, func(p program) (any, error) {
		p.post(responses(strings.Repeat("word ", 2000), ""))
		if p.task.Attempt == 1 {
			return nil, ask // what is kept must outlast the attempt
		}
		for i, c := range cases {
			expect.Has(t, p.post("/v1/responses", fmt.Sprintf(`{"model":"gpt","max_output_tokens":16,"seed":%d,%s}`, i, c.fields)), "200 ")
		}
		return nil, nil
	})
	s.answer()
	s.await(runs.Succeeded)
	for i, e := range s.events(ledger.UsageReserved)[1:] {
		if got := e.Data.Amount().Tokens; got < cases[i].least || got > cases[i].most {
			t.Errorf("%.100s reserved %d tokens, want %d to %d", cases[i].fields, got, cases[i].least, cases[i].most)
		}
	}
}
