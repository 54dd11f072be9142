package process

import (
	"encoding/json"
	"testing"
)

// FuzzParseResult checks that a result file says one thing at most, and that
// its usage can be recorded even if the rest is at fault.
func FuzzParseResult(f *testing.F) {
	f.Add(`{"output": {"a": [1]}, "usage": {"input_tokens": 1, "output_tokens": 2, "usd": 0.5}}`)
	f.Add(`{"error": "busy", "retry_after": "30s", "usage": {"usd": -1}}`)
	f.Add(`{"ask": "Which?", "output": null}`)
	f.Add(`{"error": "", "permanent": true}`)
	f.Fuzz(func(t *testing.T, raw string) {
		r, err := parseResult([]byte(raw))
		if bad := r.usage.Check(); bad != nil {
			t.Fatalf("the usage is %+v: %v", r.usage, bad)
		}
		if err == nil && (!json.Valid([]byte(raw)) || r.output != nil && (r.err != nil || !json.Valid(r.output))) {
			t.Fatalf("got %+v", r)
		}
	})
}
