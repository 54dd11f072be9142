// Package redact hides secrets in text.
package redact

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
)

// Placeholder stands where a secret was.
const Placeholder = "[secret]"

// Anything shorter, such as a brace on a line of its own, would be masked out of ordinary text.
const minSecretLength = 8

// Mask is a list of secrets, longest first, so that one inside another can't
// leave the rest of the longer showing.
type Mask []string

// New covers each secret's forms, and the encodings in which programs print what they send.
func New(secrets []string) (m Mask) {
	for _, secret := range secrets {
		m = append(append(m, forms(secret)...), encodings(secret)...)
	}
	slices.Sort(m)
	m = slices.Compact(m)
	slices.SortStableFunc(m, func(a, b string) int { return len(b) - len(a) })
	return m
}

// forms are a secret and each of its lines, since tools number lines and show only
// some, and all of those as JSON spells them, which is how inputs and arguments do.
// What all secrets of a sort share is left out: PEM's markers, and JSON's names and short values.
func forms(secret string) (all []string) {
	add := func(text string) {
		quoted := string(jsonv.Must(text))
		all = append(all, text, quoted[1:len(quoted)-1])
	}
	if secret != "" {
		add(secret)
	}
	if values, ok := secretsOfJSON(secret); ok {
		for _, value := range values {
			all = append(all, forms(value)...)
		}
		return all
	}
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if line != secret && len(marker.ReplaceAllString(line, "")) >= minSecretLength {
			add(line)
		}
	}
	return slices.Compact(all)
}

// encodings are a secret as bash's set -x quotes it, as a URL holds it, and as
// it lies anywhere in base64 text, such as the Basic header that curl -v shows.
func encodings(secret string) []string {
	if len(secret) < minSecretLength {
		return nil
	}
	all := []string{strings.ReplaceAll(secret, "'", `'\''`), url.QueryEscape(secret)}
	for before := range 3 {
		// The letters at either end depend on the neighbouring bytes too.
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, before), secret...))
		all = append(all, encoded[(8*before+5)/6:8*(before+len(secret))/6])
	}
	return all
}

// Hide replaces each secret with Placeholder. A second call changes nothing more.
func (m Mask) Hide(text string) string {
	for _, secret := range m {
		if !strings.Contains(text, secret) {
			continue
		}
		parts := []string{text}
		if strings.Contains(Placeholder, secret) {
			parts = strings.Split(text, Placeholder)
		}
		for i := range parts {
			parts[i] = strings.ReplaceAll(parts[i], secret, Placeholder)
		}
		text = strings.Join(parts, Placeholder)
	}
	return text
}

// safeLength is how much of a stream's text can be masked and passed on, whatever follows.
// The cut is never inside a secret, or inside what more text could turn into one.
func (m Mask) safeLength(text string) int {
	cut := len(text) - m.partialSecretLength(text)
	for moved := true; moved; {
		moved = false
		for _, secret := range m {
			from, to := max(0, cut-len(secret)+1), min(len(text), cut+len(secret)-1)
			if i := strings.Index(text[from:max(from, to)], secret); i >= 0 {
				cut, moved = from+i, true
			}
		}
	}
	return cut
}

// partialSecretLength is the length of the longest end of text that more text could turn
// into a secret.
func (m Mask) partialSecretLength(text string) (longest int) {
	for _, secret := range m {
		for n := min(len(secret)-1, len(text)); n > longest; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// maxHeld bounds what a Stream holds back of secrets that overlap without end.
const maxHeld = 1 << 20

// Stream hides secrets in text that comes in pieces.
type Stream struct {
	Mask Mask
	held string
}

// Next takes a piece, and returns the masked text that is safe to pass on, which may be p itself.
func (s *Stream) Next(p []byte) []byte {
	if len(s.Mask) == 0 || len(p) == 0 {
		return p
	}
	text := s.held + string(p)
	cut := s.Mask.safeLength(text)
	if len(text)-cut > maxHeld {
		cut = len(text)
	}
	s.held = text[cut:]
	return []byte(s.Mask.Hide(text[:cut]))
}

// Rest returns what was held back, once no more will come.
func (s *Stream) Rest() []byte {
	rest := s.Mask.Hide(s.held)
	s.held = ""
	return []byte(rest)
}
