package openai

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/agent/internal/modelwire"
)

// assemble gives a reader one event a line, and reports whether they made a reply.
func assemble(r modelwire.Reader, events string) bool {
	for event := range strings.FieldsFuncSeq(events, func(c rune) bool { return c == '\n' }) {
		if last, failure := r.Event([]byte(event)); failure != nil || last {
			return failure == nil && r.End() == nil
		}
	}
	return r.Stopped() && r.End() == nil
}

// checkReplayable fails a part whose extras could not be sent back in the next request.
func checkReplayable(t *testing.T, d *modelwire.Draft) {
	t.Helper()
	for _, p := range d.Parts {
		if _, err := json.Marshal(p.Extra); err != nil {
			t.Fatalf("the part %+v: %v", p, err)
		}
	}
}

// FuzzChatStream checks that a stream with no reason for ending yields no half-written call.
func FuzzChatStream(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"content":"a","reasoning_details":[{"index":0,"text":"b"}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{\"a\""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}}],"usage":{"prompt_tokens":1}}
[DONE]`)
	f.Add(`{"choices":[{"message":{"content":[{"type":"text","text":"a"}],"tool_calls":[null]},"finish_reason":"length"}]}`)
	f.Fuzz(func(t *testing.T, events string) {
		d := new(modelwire.Draft)
		r := newChatReader(d, nil)
		if !assemble(r, events) {
			return
		}
		checkReplayable(t, d)
		for _, p := range d.Parts {
			if args := p.Call.Arguments; !r.Stopped() && args != "" && !json.Valid([]byte(args)) {
				t.Fatalf("the call %+v is unfinished", p.Call)
			}
		}
	})
}

// FuzzResponsesStream checks that only a closing event makes a reply.
func FuzzResponsesStream(f *testing.F) {
	f.Add(`{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","id":"i","call_id":"c","name":"f"}}
{"type":"response.function_call_arguments.delta","item_id":"i","delta":"{}"}
{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"x"}}
{"type":"response.output_text.delta","delta":"a"}
{"type":"response.completed","response":{"usage":{"output_tokens":1}}}`)
	f.Add(`{"type":"response.output_item.added"}` + "\n" + `{"type":"response.incomplete","response":{"output":[null]}}`)
	f.Fuzz(func(t *testing.T, events string) {
		d := new(modelwire.Draft)
		r := &responsesReader{draft: d, endpoint: new(modelwire.Endpoint)}
		if !assemble(r, events) {
			return
		}
		checkReplayable(t, d)
		if status := r.final.Status; status != "completed" && status != "incomplete" {
			t.Fatalf("a reply was made with the status %q", status)
		}
	})
}
