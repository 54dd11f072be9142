package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
)

// serve is a provider that a test writes byte by byte.
func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL + "/v1"
}

func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
	_ = http.NewResponseController(w).Flush()
}

const counted = `{"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":12}}`

func TestEachAPIIsCountedAndPriced(t *testing.T) {
	eachAPI(t, func(t *testing.T, request func(string) (string, string)) {
		provider := modeltest.Start(t, numbered)
		s := do(t, modelsAt(provider.URL), wideCap, func(p program) {
			path, body := request("Hello")
			expect.Has(t, p.post(path, body), "200 ", "reply-1.")
			expect.Has(t, p.post(strings.TrimPrefix(path, "/v1"), body, "Authorization", "", "X-Api-Key", p.key), "200 ", "reply-2.")
		})
		expect.Equal(t, s.usage(), ledger.Usage{InputTokens: 1800, OutputTokens: 200, USD: 0.0038})
		expect.Equal(t, len(s.events(ledger.UsageReserved)), 2)
		expect.Has(t, fmt.Sprint(provider.Requests()[1].Header), modeltest.Key, "!rostrum-")
	})
}

func TestOnlyTheModelTheLimitAndUsageAreChanged(t *testing.T) {
	const own = `"messages":[{"role":"user","content":"<a> & é"}],"seed":12345678901234567890,"stream":true,%s` +
		`"tool_choice":"none","z_new":{"b":1.0,"a":[]}}`
	for limits, limit := range map[string]string{noLimits: "", wideCap: `"max_tokens":32000,`} {
		var sent []byte
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			sent, _ = io.ReadAll(r.Body)
			stream(w, modeltest.Delta("content", "Hi"), modeltest.Finish("stop"), counted, modeltest.Done)
		})
		do(t, modelsAt(url), limits, func(p program) {
			got := p.post("/v1/chat/completions", `{"model":"gpt",`+fmt.Sprintf(own, `"stream_options":{"x":1},`))
			expect.Equal(t, got, "200 data: "+modeltest.Delta("content", "Hi")+"\n\ndata: "+modeltest.Finish("stop")+"\n\ndata: [DONE]\n\n")
		})
		want := fmt.Sprintf(own, `"stream_options":{"include_usage":true,"x":1},`)
		expect.Equal(t, string(sent), "{"+limit+strings.Replace(want, `"seed"`, `"model":"gpt-x","seed"`, 1))
	}
}

func TestUsageReachesAProgramThatAskedForIt(t *testing.T) {
	do(t, modelsAt(modeltest.Start(t, numbered).URL), noLimits, func(p program) {
		expect.Has(t, p.post(chat("Hello", streamed+`,"stream_options":{"include_usage":true}`)), "prompt_tokens")
		expect.Has(t, p.post(messages("Hello", streamed)), "event: message_start\ndata: ", "event: message_stop\ndata: ")
	})
}

func TestHeadersThatChangeMeaningArePassedOn(t *testing.T) {
	provider := modeltest.Start(t, numbered)
	do(t, modelsAt(provider.URL), noLimits, func(p program) {
		path, body := messages("Hello", "")
		p.post(path+"?beta=true", body, "Anthropic-Beta", "programs-beta", "Anthropic-Version", "2031-01-01", "Cookie", "a=b")
	})
	header := provider.Requests()[0].Header
	expect.Equal(t, []string{header.Get("Anthropic-Beta"), header.Get("Anthropic-Version"), header.Get("Cookie")}, []string{"programs-beta,operators-beta", "2031-01-01", ""})
}

func TestSecretsAreMaskedBothWays(t *testing.T) {
	provider := modeltest.Start(t, modeltest.Replies(modeltest.Say("It is "+secret), modeltest.Refuse(401, "Bad key "+modeltest.Key)))
	s := do(t, modelsAt(provider.URL), noLimits, func(p program) {
		expect.Has(t, p.post("/v1/responses", `{"model":"gpt","input":"Use \u0068`+secret[1:]+`"}`), "It is [secret]")
		expect.Has(t, p.post(chat("Again", "")), "401 ", "Bad key [secret]")
	})
	expect.Equal(t, provider.Requests()[0].Text(), "Use [secret]\n")
	expect.Has(t, s.log(), "!"+modeltest.Key)
}

func TestAHeadersValueIsNotMaskedOutOfAReply(t *testing.T) {
	provider := modeltest.Start(t, modeltest.Replies(modeltest.Say("Ask the-blue-team")))
	do(t, modelsAt(provider.URL), noLimits, func(p program) { expect.Has(t, p.post(messages("Hi", "")), "Ask the-blue-team") })
}

func TestRefusals(t *testing.T) {
	provider := modeltest.Start(t, numbered)
	var ended program
	s := do(t, modelsAt(provider.URL), noLimits, func(p program) {
		ended = p
		for _, c := range [][3]string{
			{"/v1/chat/completions", `{"model":"dearer"}`, `404 ` + "|" + `it has gpt-x (or gpt), claude-x (or claude) on the other maker's API`},
			{"/v1/chat/completions", `{"model":"claude"}`, "404 |model_not_found"},
			{"/v1/chat/completions", `{}`, "404 |gpt-x"},
			{"/v1/chat/completions", `[`, "400 |one JSON object"},
			{"/v1/chat/completions", `null`, "400 |one JSON object"},
			{"/v1/chat/completions", strings.Repeat(" ", 64<<20+1), "413 |64 MiB"},
			{"/v1/images/generations", `{"model":"gpt"}`, "404 |can't be metered"},
			{"/v1/messages/batches", `{"model":"claude"}`, "404 |can't be metered"},
			{"/v1/responses/../files", `{"model":"gpt"}`, "404 |can't be metered"},
		} {
			expect.Has(t, p.post(c[0], c[1]), strings.Split(c[2], "|")...)
		}
		p.key = "another"
		expect.Has(t, p.post(chat("Hello", "")), "401 ")
	})
	ended.ctx = t.Context()
	expect.Has(t, ended.post(chat("Hello", "")), "401 ")
	expect.Equal(t, len(provider.Requests()), 0)
	expect.Has(t, s.log(), "the gateway answered 404")
}

func TestModelsAreListed(t *testing.T) {
	do(t, modelsAt("http://127.0.0.1:1"), noLimits, func(p program) {
		expect.Has(t, expect.Must(p.call(http.MethodGet, "/v1/models", "")), "200 ", `"id":"gpt-x"`, `"id":"claude-x"`)
		expect.Has(t, expect.Must(p.call(http.MethodGet, "/models/gpt", "")), "200 ", `"id":"gpt-x"`, "!claude")
		expect.Has(t, expect.Must(p.call(http.MethodGet, "/models/dearer", "")), "404 ")
	})
}

func TestEmbeddingsArePaidForAndCountsAreFree(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		expect.Has(t, string(body), "!max_")
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, map[string]string{
			"/v1/embeddings": `{"data":[{"embedding":[0.5]}],"usage":{"prompt_tokens":2000,"total_tokens":2000}}`, "/v1/messages/count_tokens": `{"input_tokens":77}`,
		}[r.URL.Path])
	})
	s := do(t, modelsAt(url), "{tokens: 2200}", func(p program) {
		expect.Has(t, p.post("/v1/embeddings", `{"model":"gpt","input":[[`+strings.Repeat("10001,", 1999)+`1]]}`), "200 ", "[0.5]")
		expect.Equal(t, p.post("/v1/messages/count_tokens", `{"model":"claude","messages":["`+strings.Repeat("word ", 9999)+`"]}`), `200 {"input_tokens":77}`)
	})
	expect.Equal(t, s.usage(), ledger.Usage{InputTokens: 2000, USD: 0.002})
	expect.Equal(t, len(s.events(ledger.ModelCalled)), 1)
}

func TestAStreamIsPassedOnAsItComesAndEndsAfterItsRecord(t *testing.T) {
	seen, sites := make(chan struct{}), make(chan *site, 1)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		stream(w, modeltest.Delta("content", "first"))
		<-seen
		stream(w, modeltest.Finish("stop"), counted, modeltest.Done)
	})
	s := start(t, modelsAt(url), noLimits, func(p program) (any, error) {
		path, body := chat("Hello", streamed)
		lines := bufio.NewReader(p.begin(t, path, body))
		expect.Has(t, expect.Must(lines.ReadString('}')), "first")
		s := <-sites
		close(seen)
		for line := ""; !strings.Contains(line, `"stop"`); {
			line = expect.Must(lines.ReadString('\n'))
		}
		return len(s.events(ledger.ModelCalled)), nil
	})
	sites <- s
	s.await("succeeded")
	expect.Equal(t, s.output(), "1")
}

func TestAReplyPastTheLimitIsBrokenOffAndCounted(t *testing.T) {
	gateway.LimitReplies(t, 1<<20)
	piece := modeltest.Delta("padding", strings.Repeat("x", 64<<10))
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			stream(w, modeltest.Delta("content", "word"), piece)
		}
	})
	s := do(t, modelsAt(url), noLimits, func(p program) {
		got := p.post(chat("Hello", streamed))
		expect.Has(t, got[len(got)-1000:], "limit of 1 MiB", "BROKEN")
	})
	expect.Equal(t, s.usage().OutputTokens > 0, true)
}
