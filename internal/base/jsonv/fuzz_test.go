package jsonv_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/base/jsonv"
)

// FuzzClean holds Clean, with its own count of nesting, and Len to encoding/json.
func FuzzClean(f *testing.F) {
	f.Add(`{"a": ["[\"[", 18446744073709551615, "\\"], "b": {}}`, uint8(98))
	f.Add(`"\",", [1, 2], {"a": ",", "b": 0}`, uint8(1))
	f.Add(" ", uint8(1))
	f.Add(`"]]" `, uint8(101))
	f.Add("\"\xff\"", uint8(0))
	f.Fuzz(func(t *testing.T, value string, wraps uint8) {
		raw := []byte(strings.Repeat("[", int(wraps)) + value + strings.Repeat("]", int(wraps)))
		if len(raw) == 0 {
			return
		}
		got, err := jsonv.Clean(raw)
		if fit := utf8.Valid(raw) && json.Valid(raw) && depth(raw) <= jsonv.MaxDepth; fit != (err == nil) {
			t.Fatalf("Clean(%q): %v", raw, err)
		}
		var want bytes.Buffer
		if err == nil && (json.Compact(&want, raw) != nil || !bytes.Equal(got, want.Bytes())) {
			t.Fatalf("got %s, want %s", got, &want)
		}
		var items []json.RawMessage
		if json.Unmarshal(got, &items) == nil && items != nil && jsonv.Len(got) != len(items) {
			t.Fatalf("Len(%s) = %d", got, jsonv.Len(got))
		}
	})
}

func depth(raw []byte) (deepest int) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	for open := 0; ; deepest = max(deepest, open) {
		switch token, err := dec.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('['), token == json.Delim('{'):
			open++
		case token == json.Delim(']'), token == json.Delim('}'):
			open--
		}
	}
}
