package redact

import (
	"index/suffixarray"
	"maps"
	"slices"
	"strings"
)

// Found gathers secrets from files. Its zero value has none, yet hides the private
// keys that a text gives away by their first or last line. It is not safe for concurrent use.
type Found struct {
	// keys has the base64 of each private key, on one line.
	values, keys map[string]bool

	// These are made from the above when they are next needed.
	mask  Mask
	parts *suffixarray.Index
}

// Add adds secrets that are known by other means.
func (f *Found) Add(values ...string) {
	for _, value := range values {
		if put(&f.values, value) {
			f.mask = nil
		}
	}
}

func put(set *map[string]bool, member string) (added bool) {
	if member == "" || (*set)[member] {
		return false
	}
	if *set == nil {
		*set = map[string]bool{}
	}
	(*set)[member] = true
	return true
}

// Search adds the private keys in the text of a file and, if that is a .env file,
// its secret values. It reports whether there were any.
func (f *Found) Search(path, text string) (held bool) {
	if isEnvFile(path) {
		values := envSecrets(path, text)
		f.Add(values...)
		held = len(values) > 0
	}
	if !mentionsKey(text) {
		return held
	}
	for _, b := range blocks(text) {
		var key strings.Builder
		for _, line := range b.lines {
			key.WriteString(strings.ReplaceAll(text[line.from:line.to], " ", ""))
		}
		held = held || b.private
		if b.private && put(&f.keys, key.String()) {
			f.parts = nil
		}
	}
	return held
}

// Hide masks the values, every private key, and any part of a key that was found.
// A key keeps its number of lines, and its header and footer.
func (f *Found) Hide(text string) string {
	if f.mask == nil {
		f.mask = New(slices.Collect(maps.Keys(f.values)))
	}
	if f.parts == nil && len(f.keys) > 0 {
		f.parts = suffixarray.New([]byte(strings.Join(slices.Collect(maps.Keys(f.keys)), "\n")))
	}
	var shown strings.Builder
	at := 0
	if mentionsKey(text) || f.parts != nil && strings.Contains(text, "----") {
		for _, b := range blocks(text) {
			for _, line := range b.lines {
				f.hideParts(&shown, text[at:line.from])
				at = line.to
				if b.private {
					shown.WriteString(Placeholder)
				} else { // a certificate or a public key has stretches in common with its private key
					shown.WriteString(text[line.from:line.to])
				}
			}
		}
	}
	f.hideParts(&shown, text[at:])
	return f.mask.Hide(shown.String())
}

// hideParts writes text, less each word of base64 that is a key or a part of one.
func (f *Found) hideParts(shown *strings.Builder, text string) {
	at := 0
	for to := 0; to < len(text); to++ {
		from := to
		for to < len(text) && isBase64(text[to]) {
			to++
		}
		if to-from < minSecretLength {
			continue
		}
		// A diff's + and the letter of an escape, as in \n, look like a part of the word.
		if text[from] == '+' || from > 0 && text[from-1] == '\\' {
			from++
		}
		word := text[from:to]
		known := f.parts != nil && len(word) >= minSecretLength && f.parts.Lookup([]byte(word), 1) != nil
		if isEncodedKey(word) || known && !sshKeyType.MatchString(text[max(0, from-40):from]) {
			shown.WriteString(text[at:from] + Placeholder)
			at = to
		}
	}
	shown.WriteString(text[at:])
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}
