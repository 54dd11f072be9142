package modeltest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func post(t *testing.T, s *Server, api API, body string) string {
	t.Helper()
	resp, err := http.Post(s.URL+"/"+string(api), "application/json", strings.NewReader(body))
	expect.NoError(t, err)
	defer resp.Body.Close()
	return string(expect.Must(io.ReadAll(resp.Body)))
}

func TestAReplyIsBilledUpToItsLimit(t *testing.T) {
	for api, c := range map[API]struct{ body, reason string }{
		Chat:      {`{"max_completion_tokens":20,"messages":[{"role":"user","content":"hi"}]}`, `"finish_reason":"length"`},
		Responses: {`{"max_output_tokens":20,"input":"hi"}`, `"reason":"max_output_tokens"`},
		Messages:  {`{"max_tokens":20,"messages":[{"role":"user","content":"hi"}]}`, `"stop_reason":"max_tokens"`},
	} {
		var bill Bill
		s := Start(t, bill.Meter(Replies(Call("look", "{}"))))
		if got := post(t, s, api, c.body); !strings.Contains(got, c.reason) || strings.Contains(got, "look") {
			t.Errorf("%s sent %s", api, got)
		}
		expect.Equal(t, []any{s.Requests()[0].Text(), bill.Tokens(), bill.Charges()[0].CutOff}, []any{"hi\n", len(c.body)/4 + 20, true})
	}
}

func TestWhatARequestNamesIsReadAndBilled(t *testing.T) {
	var bill Bill
	s := Start(t, bill.Meter(Replies(Turn{Reasoning: "hmm", Text: "four", OutputTokens: 501}.Reply())))
	const first = `{"input":"hi"}`
	post(t, s, Responses, first)
	for body, named := range map[string]int{
		`{"input":[{"type":"reasoning","id":"rs_1_0"},{"type":"item_reference","id":"msg_1_1"}]}`: 501,
		`{"input":[{"type":"reasoning","id":"rs_1_0","summary":[{"text":"hmm"}],"encrypted_content":"` + Signature + `"},` +
			`{"role":"assistant","content":"four"}]}`: 500,
		`{"previous_response_id":"resp_1"}`: len(first)/4 + 501,
	} {
		post(t, s, Responses, body)
		last := bill.Charges()[len(bill.Charges())-1]
		expect.Equal(t, *last.Request.assistant(), Message{Role: "assistant", Content: "four", Reasoning: "hmm"})
		expect.Equal(t, last.InputTokens, len(body)/4+named)
	}
}

func TestChatStreamsUsageOnlyWhenAsked(t *testing.T) {
	s := Start(t, Replies(Say("hi")))
	for body, want := range map[string]bool{`{"stream":true}`: false, `{"stream":true,"stream_options":{"include_usage":true}}`: true} {
		expect.Equal(t, strings.Contains(post(t, s, Chat, body), `"usage"`), want)
	}
}
