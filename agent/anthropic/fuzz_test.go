package anthropic

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/agent/internal/modelwire"
)

// FuzzStream checks that every part of a reply can be sent back, and that a
// stream with no reason for ending yields no half-written call.
func FuzzStream(f *testing.F) {
	f.Add(`{"type":"message_start","message":{"usage":{"input_tokens":1}}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}
{"type":"message_stop"}`)
	f.Add(`{"type":"content_block_start"}` + "\n" + `{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":1}}`)
	f.Fuzz(func(t *testing.T, events string) {
		r := &reader{draft: new(modelwire.Draft)}
		for event := range strings.SplitSeq(events, "\n") {
			if _, failure := r.Event([]byte(event)); failure != nil {
				return
			}
		}
		if r.End() != nil {
			return
		}
		for _, p := range r.draft.Parts {
			if _, err := json.Marshal(p.Extra); err != nil {
				t.Fatalf("the part %+v: %v", p, err)
			}
			if args := p.Call.Arguments; !r.Stopped() && args != "" && !json.Valid([]byte(args)) {
				t.Fatalf("the call %+v is unfinished", p.Call)
			}
		}
	})
}
