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
	// MaxValues is for a value that is decoded. It counts keys too.
	MaxValues = 5_000_000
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
	m := Measure(raw)
	if m.Depth > MaxDepth {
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
	if len(raw) > MaxValues && Measure(raw).Values > MaxValues {
		return errors.New("made of more values than the limit of 5,000,000")
	}
	return nil
}

// Split returns the items of a compact list, or the keys and values of an object by turns. They share its memory.
func Split(raw json.RawMessage) (inside []json.RawMessage) {
	depth, start := 0, 1
	for i := 1; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			for i++; raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case c == '[' || c == '{':
			depth++
		case depth > 0 && (c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}') && i > start:
			inside, start = append(inside, raw[start:i:i]), i+1
		}
	}
	return inside
}

// Measures is what can be counted in JSON without decoding it.
type Measures struct {
	Depth int
	// Values counts the marks that may come before a value or a key.
	Values int
	// Items are those of a compact list.
	Items int
	// size counts an escape as one byte, and a lone string's quotes as none, so
	// that text within the limit stays within it as JSON.
	size int
}

// Measure reads raw once.
func Measure(raw []byte) (m Measures) {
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
			m.Depth = max(m.Depth, depth)
			m.Values++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 1:
			m.Items++
			m.Values++
		case c == ',' || c == ':':
			m.Values++
		}
	}
	if len(raw) > 0 && raw[0] == '"' {
		m.size -= 2
	}
	if len(raw) > 2 && raw[0] == '[' {
		m.Items++
	}
	return m
}
