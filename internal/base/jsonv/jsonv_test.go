package jsonv

import (
	"bytes"
	"errors"
	"strings"
	"testing"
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
	if size := measure(Must(text)).size; size != len(text) {
		t.Errorf("size = %d, want %d", size, len(text))
	}
}

func TestLenCountsOnlyAListsOwnItems(t *testing.T) {
	for list, want := range map[string]int{`[]`: 0, `[[]]`: 1, `["a\",",[1,2],{"b":1,"c":2}]`: 3} {
		if got := Len([]byte(list)); got != want {
			t.Errorf("Len(%s) = %d, want %d", list, got, want)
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
