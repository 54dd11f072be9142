// Package jsonv handles users' values as raw JSON, so that integers and text
// pass through Rostrum unchanged.
package jsonv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Limits on any one value.
const (
	MaxBytes = 64 << 20
	MaxDepth = 100
)

// ErrTooLarge says that a value is past MaxBytes.
var ErrTooLarge = errors.New("larger than the limit of 64 MiB")

// Null is JSON's null. Callers must not write to it.
var Null = json.RawMessage("null")

// Marshal encodes v on one line, leaving <, > and & as they are.
func Marshal(v any) (json.RawMessage, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return buf.Bytes()[:buf.Len()-1], nil
}

// Must is Marshal for values whose type can always be encoded.
func Must(v any) json.RawMessage {
	raw, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return raw
}

// Text is a value as it goes into text: a string as it is, anything else as JSON.
func Text(raw json.RawMessage) string {
	var s string
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &s) == nil {
		return s
	}
	return string(raw)
}

// Clean checks a value from outside and returns its compact form, which is the
// form that is stored and hashed. No value at all is null.
func Clean(raw []byte) (json.RawMessage, error) {
	if len(raw) == 0 {
		return Null, nil
	}
	if !utf8.Valid(raw) {
		return nil, errors.New("not UTF-8 text")
	}
	m := measure(raw)
	if m.depth > MaxDepth {
		return nil, fmt.Errorf("nested deeper than the limit of %d", MaxDepth)
	}
	if m.size > MaxBytes {
		return nil, ErrTooLarge
	}
	buf := bytes.NewBuffer(make([]byte, 0, len(raw)))
	if err := json.Compact(buf, raw); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return buf.Bytes(), nil
}

// CheckCount refuses JSON with too many values and keys to decode: as Go values,
// small ones take fifty times their size.
func CheckCount(raw []byte) error {
	const most = 5_000_000
	if len(raw) > most && measure(raw).values > most {
		return errors.New("made of more values than the limit of 5,000,000")
	}
	return nil
}

// Len counts the items of a compact list, without decoding them.
func Len(list json.RawMessage) int {
	if string(list) == "[]" {
		return 0
	}
	return 1 + measure(list).outerCommas
}

type measures struct {
	depth int
	// size counts an escape as one byte, and a lone string's quotes as none, so
	// that text within the limit stays within it as JSON.
	size int
	// values counts the marks that may come before a value or a key.
	values      int
	outerCommas int
}

func measure(raw []byte) (m measures) {
	m.size = len(raw)
	depth, quoted := 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
			m.size--
		case quoted:
		case c == '[' || c == '{':
			depth++
			m.depth = max(m.depth, depth)
			m.values++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 1:
			m.outerCommas++
			m.values++
		case c == ',' || c == ':':
			m.values++
		}
	}
	if len(raw) > 0 && raw[0] == '"' {
		m.size -= 2
	}
	return m
}
