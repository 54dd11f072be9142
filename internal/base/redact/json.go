package redact

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/jsonv"
)

// HideJSON masks the strings of a JSON value, keys included, however they are
// escaped. All else keeps its bytes, and so does text that isn't JSON.
func (m Mask) HideJSON(raw json.RawMessage) json.RawMessage {
	if !m.mayBeIn(raw) {
		return raw
	}
	var hidden []byte
	copied := 0
	eachString(raw, func(text string, from, to int) {
		if masked := m.Hide(text); masked != text {
			hidden = append(append(hidden, raw[copied:from]...), jsonv.Must(masked)...)
			copied = to
		}
	})
	if hidden == nil {
		return raw
	}
	return append(hidden, raw[copied:]...)
}

// mayBeIn saves decoding the strings of JSON that has no secret. Unless it has the two escapes
// that can spell any character, one that needs no escape can only be there as it is.
func (m Mask) mayBeIn(raw []byte) bool {
	if len(m) > 0 && (bytes.Contains(raw, []byte(`\u`)) || bytes.Contains(raw, []byte(`\/`))) {
		return true
	}
	escaped := func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }
	return slices.ContainsFunc(m, func(form string) bool {
		return strings.ContainsFunc(form, escaped) || bytes.Contains(raw, []byte(form))
	})
}

// longValue is past such values as service_account, and short of generated keys.
const longValue = 20

// secretsOfJSON returns the strings of a JSON object or array that are long, or
// secret by the name of their field.
func secretsOfJSON(text string) (secrets []string, ok bool) {
	if !strings.ContainsAny(text, "{[") || !json.Valid([]byte(text)) {
		return nil, false
	}
	var name string
	eachString([]byte(text), func(value string, _, to int) {
		if strings.HasPrefix(strings.TrimSpace(text[to:]), ":") {
			name = value
			return
		}
		secrets = append(secrets, SecretsIn(name, value)...)
		if len(value) >= longValue {
			secrets = append(secrets, value)
		}
	})
	return secrets, true
}

// eachString visits the strings of a JSON value, with where their literals lie.
func eachString(raw []byte, visit func(text string, from, to int)) {
	for at := 0; at < len(raw); at++ {
		if raw[at] != '"' {
			continue
		}
		from := at
		for at++; at < len(raw) && raw[at] != '"'; at++ {
			if raw[at] == '\\' {
				at++
			}
		}
		if at >= len(raw) {
			return
		}
		text := string(raw[from+1 : at])
		if bytes.IndexByte(raw[from:at], '\\') < 0 || json.Unmarshal(raw[from:at+1], &text) == nil {
			visit(text, from, at+1)
		}
	}
}
