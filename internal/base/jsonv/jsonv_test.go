package jsonv

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestCleanChangesOnlySpacing(t *testing.T) {
	brackets := `"\"` + strings.Repeat("[", MaxDepth+1) + `"`
	for raw, want := range map[string]string{
		"":                                       "null",
		`{ "b": 18446744073709551615, "a": 1.0}`: `{"b":18446744073709551615,"a":1.0}`,
		` "<a  \u00e9>" `:                        `"<a  \u00e9>"`,
		nested(MaxDepth):                         nested(MaxDepth),
		brackets:                                 brackets,
	} {
		if got, err := Clean([]byte(raw)); err != nil || string(got) != want {
			t.Errorf("Clean(%s) = %s, %v", raw, got, err)
		}
	}
}

func TestCleanRefuses(t *testing.T) {
	for raw, want := range map[string]string{"1 2": "not JSON", `"\`: "not JSON", "\"\xff\"": "UTF-8", nested(MaxDepth + 1): "limit of 100"} {
		if _, err := Clean([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Clean(%q) = %v, want %q", raw, err, want)
		}
	}
	if _, err := Clean(bytes.Repeat([]byte("1"), MaxBytes+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestTextIsMeasuredWithoutItsQuotesAndEscapes(t *testing.T) {
	const text = "a\n\"b\\"
	if size := Measure(Must(text)).size; size != len(text) {
		t.Errorf("size = %d, want %d", size, len(text))
	}
}

func TestMeasureCountsOnlyAListsOwnItems(t *testing.T) {
	for list, want := range map[string]int{`[]`: 0, `[[]]`: 1, `["a\",",[1,2],{"b":1,"c":2}]`: 3} {
		if got := Measure([]byte(list)).Items; got != want {
			t.Errorf("the items of %s are %d, want %d", list, got, want)
		}
	}
}

func TestTextUnquotesOnlyStrings(t *testing.T) {
	for want, v := range map[string]any{"a\n<b>": "a\n<b>", `["<b>"]`: []string{"<b>"}, "null": nil} {
		if got := Text(Must(v)); got != want {
			t.Errorf("Text of %#v = %q", v, got)
		}
	}
}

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
		got, err := Clean(raw)
		if fit := utf8.Valid(raw) && json.Valid(raw) && depth(raw) <= MaxDepth; fit != (err == nil) {
			t.Fatalf("Clean(%q): %v", raw, err)
		}
		var want bytes.Buffer
		if err == nil && (json.Compact(&want, raw) != nil || !bytes.Equal(got, want.Bytes())) {
			t.Fatalf("got %s, want %s", got, &want)
		}
		var items []json.RawMessage
		if json.Unmarshal(got, &items) == nil && items != nil && Measure(got).Items != len(items) {
			t.Fatalf("the items of %s are %d", got, Measure(got).Items)
		}
		if err == nil && got[0] == '[' && !slices.EqualFunc(Split(got), items, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("Split(%s) = %s", got, Split(got))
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
