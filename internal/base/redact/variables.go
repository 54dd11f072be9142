package redact

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// Variables are the secrets of an environment. The zero value has none.
type Variables struct {
	// Values are the secrets themselves, and Mask hides them.
	Values []string
	Mask   Mask

	each []variable // in the order of Values
}

// variable is one secret's own mask, and the name that it came by.
type variable struct {
	name string
	mask Mask
}

// FromEnvironment finds the secrets in NAME=VALUE pairs: those that SecretsIn
// does, and the values of the listed variables, at any length.
func FromEnvironment(environ, listed []string) (v Variables) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		secrets := SecretsIn(name, value)
		value = strings.TrimSpace(value)
		if value != "" && slices.Contains(listed, name) {
			secrets = append(secrets, value)
		}
		for _, secret := range secrets {
			v.Values = append(v.Values, secret)
			v.each = append(v.each, variable{name, New([]string{secret})})
		}
	}
	v.Mask = New(v.Values)
	return v
}

// HeldIn names a variable whose secret is in a JSON value, in any way that Mask would hide.
func (v Variables) HeldIn(raw json.RawMessage) (name string) {
	if len(v.Values) == 0 {
		return ""
	}
	// Without these escapes, a secret can be spelt only as the mask has it.
	if bytes.Contains(raw, []byte(`\u`)) || bytes.Contains(raw, []byte(`\/`)) || bytes.Contains(raw, []byte(`'\\''`)) {
		plain := slices.Clip(raw)
		eachString(raw, func(text string, _, _ int) { plain = append(append(plain, 0), text...) })
		raw = plain
	}
	for _, secret := range v.each {
		if slices.ContainsFunc(secret.mask, func(form string) bool { return bytes.Contains(raw, []byte(form)) }) {
			return secret.name
		}
	}
	return ""
}
