package redact

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// No parser of PEM will do here: a key is met cut short, in a diff, behind line
// numbers, in a string of JSON or of source code, or with spaces for its newlines.

const (
	// A word of base64 as long as wideLine is not taken for a name in source code.
	wideLine = 40

	linePrefix = `^(?:\S+:|\S*-\d+-|\s*\d+[\t |→])?`
	quotes     = "\"'`"
)

var (
	// marker is the first or last line of a block in PEM, OpenSSH, PGP or SSH2 form, or of PuTTY's private lines.
	marker    = regexp.MustCompile(`---- ?(BEGIN|END) [A-Z0-9 ]+-{4,5}|Private-(Lines: \d+|MAC:)`)
	lineBreak = regexp.MustCompile(`(?:\r|\\+r)?(?:\n|\\+n)|\r`)
	bodyLine  = regexp.MustCompile(linePrefix + `(?:.*[` + quotes + `]|[\s<>#*|…-]|\+\s|//\s)*?\+?` +
		`((?:[A-Za-z0-9+/]{40,} +)*[A-Za-z0-9+/]*[A-Za-z0-9=][A-Za-z0-9+/=]*)[\s` + quotes + `,;+\\$….)-]*$`)
	// sshKeyType comes before a public key, which OpenSSH also keeps whole in the private one.
	sshKeyType = regexp.MustCompile(`\b(ssh-(rsa|dss|ed25519)|ecdsa-sha2-nistp\d+)(@openssh\.com)? $`)
	// otherLine may stand inside a block: a blank, a field, or the head of a diff's hunk.
	otherLine = regexp.MustCompile(linePrefix + `[^A-Za-z0-9]*$|\b(Proc-Type|DEK-Info|Version|Comment|Subject|Charset): |^@@ `)
)

type span struct{ from, to int }

// block is the lines of base64 that follow a header, or come before a footer.
type block struct {
	lines   []span
	private bool
}

func mentionsKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "Private-")
}

// isEncodedKey recognises a whole PEM file in base64, as Kubernetes keeps one.
func isEncodedKey(word string) bool {
	if !strings.HasPrefix(word, "LS0tLS1CRUdJTi") {
		return false
	}
	decoded, _ := base64.RawStdEncoding.DecodeString(word)
	return mentionsKey(string(decoded))
}

// blocks finds the blocks of text, in order. They don't overlap.
func blocks(text string) (found []block) {
	markers := marker.FindAllStringIndex(text, -1)
	done := 0
	for i, m := range markers {
		name := text[m[0]:m[1]]
		b := block{private: mentionsKey(name)}
		if strings.Contains(name, "BEGIN") || strings.Contains(name, "Lines") {
			end := len(text)
			if i+1 < len(markers) {
				end = markers[i+1][0]
			}
			b.lines = body(text, splitLines(text, m[1], end))
		} else {
			lines := splitLines(text, done, m[0])
			slices.Reverse(lines)
			b.lines = body(text, lines)
			slices.Reverse(b.lines)
		}
		done = m[1]
		if len(b.lines) > 0 {
			found = append(found, b)
			done = max(done, b.lines[len(b.lines)-1].to)
		}
	}
	return found
}

func splitLines(text string, from, to int) (lines []span) {
	start := from
	for _, end := range lineBreak.FindAllStringIndex(text[start:to], -1) {
		lines = append(lines, span{from, start + end[0]})
		from = start + end[1]
	}
	return append(lines, span{from, to})
}

// body returns the base64 of lines, as far as they look like a block's. The first line is what shares a line with the marker.
func body(text string, lines []span) (found []span) {
	var short []span // that count only if a wide line follows
	afterWide := false
	for i, line := range lines {
		whole := text[line.from:line.to]
		m := bodyLine.FindStringSubmatchIndex(whole)
		var word string
		if m != nil {
			word = whole[m[2]:m[3]]
		}
		wide := len(word) >= wideLine && word != strings.ToLower(word)
		if !wide && (otherLine.MatchString(whole) || i == 0 && m == nil) {
			continue
		}
		if m == nil || !wide && len(short) == 2 {
			break
		}
		short = append(short, span{line.from + m[2], line.from + m[3]})
		alone := i > 0 && word == strings.TrimSpace(whole) && word != strings.ToLower(word) && (len(word) >= minSecretLength || strings.Contains(word, "="))
		if wide || afterWide || alone {
			found = append(found, short...)
			short = nil
		}
		afterWide = wide
	}
	return found
}
