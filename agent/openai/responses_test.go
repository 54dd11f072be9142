package openai

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3/responses"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/testing/expect"
	mt "example.com/rostrum/internal/testing/modeltest"
)

func responses(t *testing.T, maxTokens int, script mt.Script) (*Responses, *mt.Server) {
	t.Helper()
	server := mt.Start(t, script)
	m, err := NewResponses(Config{BaseURL: server.URL, Model: "m", MaxTokens: maxTokens})
	expect.NoError(t, err)
	return m, server
}

func completed(items ...string) string {
	return `{"type":"response.completed","response":{"output":[` + strings.Join(items, ",") + `]}}`
}

func TestItemsAreSentBack(t *testing.T) {
	const (
		reasoning = `{"encrypted_content":"` + mt.Signature + `","id":"rs","summary":[],"type":"reasoning"}`
		remark    = `{"content":[{"annotations":[],"text":"wait","type":"output_text"}],"id":"msg","phase":"commentary","role":"assistant","status":"completed","type":"message"}`
		call      = `{"arguments":"{}","call_id":"a","id":"fc","name":"read","type":"function_call"}`
	)
	for sent, want := range map[string]string{
		completed(reasoning, remark, call, reasoning, remark): strings.Join([]string{reasoning, remark, call, reasoning, remark}, ","),
		completed(`{"id":"rs","summary":[],"type":"reasoning"}`, remark, call): `{"content":"wait","phase":"commentary","role":"assistant","type":"message"},` +
			`{"arguments":"{}","call_id":"a","name":"read","type":"function_call"}`,
	} {
		m, server := responses(t, 0, mt.Replies(mt.Stream(sent)))
		if got := sentBack(t, m, server); string(got.Fields["input"]) != "["+want+"]" || string(got.Fields["include"]) != `["reasoning.encrypted_content"]` {
			t.Errorf("sent %s", got.Fields)
		}
	}
}

func TestResponsesReplies(t *testing.T) {
	for name, c := range map[string]struct {
		events []string
		want   agent.Reply
	}{
		"only deltas": {[]string{
			`{"type":"response.output_text.delta","delta":"hi"}`,
			`{"type":"response.output_item.added","item":{"type":"function_call","id":"x","call_id":"a","name":"read"}}`,
			`{"type":"response.output_item.added","item":{"type":"function_call","id":"y","call_id":"b","name":"list"}}`,
			`{"type":"response.function_call_arguments.delta","item_id":"x","delta":"{\"n\":1}"}`, completed(),
		}, agent.Reply{Text: "hi", Stop: agent.CalledTool, Calls: []agent.ToolCall{{ID: "a", Name: "read", Arguments: `{"n":1}`}, {ID: "b", Name: "list", Arguments: "{}"}}}},
		"refusal": {[]string{completed(`{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`)}, agent.Reply{Text: "No.", Stop: agent.Refused}},
		"a remark and an answer": {
			[]string{completed(`{"type":"message","phase":"commentary","content":[{"text":"wait"}]}`, `{"type":"message","phase":"final_answer","content":[{"text":"4"}]}`)},
			agent.Reply{Text: "4"},
		},
	} {
		m, _ := responses(t, 0, mt.Replies(mt.Stream(c.events...)))
		got, err := m.Call(t.Context(), agent.Request{})
		got.Native = nil
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestAFailedResponse(t *testing.T) {
	for code, transient := range map[sdk.ResponseErrorCode]bool{
		sdk.ResponseErrorCodeServerError: true, sdk.ResponseErrorCodeRateLimitExceeded: true, "context_length_exceeded": false,
		sdk.ResponseErrorCodeInvalidPrompt: false, sdk.ResponseErrorCodeDataResidencyMismatch: false,
		sdk.ResponseErrorCodeBioPolicy: false, sdk.ResponseErrorCodeMisalignmentPolicyViolation: false,
	} {
		code := string(code)
		m, _ := responses(t, 0, mt.Replies(mt.Stream(`{"type":"response.failed","response":{"error":{"code":"`+code+`","message":"No"},"usage":{"input_tokens":9}}}`)))
		reply, err := m.Call(t.Context(), agent.Request{})
		if failure, ok := errors.AsType[*agent.CallError](err); !ok || failure.Transient != transient || !strings.Contains(failure.Message, code) || reply.InputTokens != 9 {
			t.Errorf("%s: got %+v, %#v", code, reply, err)
		}
	}
}

func TestAResponseThatUsesUpTheLimitIsCutOff(t *testing.T) {
	for limit, want := range map[int]agent.Stop{mt.OutputTokens: agent.CutOff, mt.OutputTokens + 1: agent.Finished} {
		m, _ := responses(t, limit, mt.Replies(mt.Say("hal")))
		if reply, err := m.Call(t.Context(), agent.Request{}); err != nil || reply.Stop != want {
			t.Errorf("limit %d: got %+v, %v", limit, reply, err)
		}
	}
}
