package codingcli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
)

// FuzzStream checks that what a program printed is all passed on, in order,
// wherever the pipe cut it, and that no dialect takes mere text for a result.
func FuzzStream(f *testing.F) {
	f.Add("notice\n"+`{"type":"assistant","message":{"id":"m","usage":{"input_tokens":1},"content":[{"type":"text","text":"a"}]}}`+
		"\n"+`{"type":"result","is_error":true,"errors":[{"message":"no"}],"total_cost_usd":0.1}`, uint8(7))
	f.Add(`{"type":"item.completed","item":{"type":"agent_message","text":"a"}}`+"\r\n"+`{"type":"turn.completed"}`+"\n", uint8(0))
	f.Add("{ no object\n{\n  \"response\": \"a\",\n  \"stats\": {\n  }\n}\n", uint8(200))
	f.Fuzz(func(t *testing.T, printed string, size uint8) {
		var passed strings.Builder
		var events [][]byte
		s := stream{text: func(text string) { passed.WriteString(text) }, event: func(raw []byte) {
			if !json.Valid(raw) || raw[0] != '{' {
				t.Fatalf("the event %q is no object", raw)
			}
			passed.Write(raw)
			events = append(events, slices.Clone(raw))
		}}
		for chunk := range slices.Chunk([]byte(printed), int(size)+1) {
			s.write(chunk)
		}
		s.flush()
		// Space is trimmed, and may be of more than one byte.
		visible := func(text string) []byte {
			return slices.DeleteFunc([]byte(text), func(c byte) bool { return c <= ' ' || c > '~' })
		}
		if !slices.Equal(visible(passed.String()), visible(printed)) {
			t.Fatalf("passed on %q", &passed)
		}
		for _, read := range []func(*transcript, []byte){readClaude, readCodex, readGemini} {
			transcript := &transcript{log: func(string) {}, logShort: func(string) {}, calls: map[string]ledger.Usage{}}
			for _, raw := range events {
				read(transcript, raw)
			}
			if transcript.failed && !transcript.ended || transcript.structured != nil && !json.Valid(transcript.structured) {
				t.Fatalf("got %+v", transcript)
			}
		}
	})
}
