package redact

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Libraries for .env files give up at a malformed line, pass over comments, and
// return values as programs get them. A mask needs every value, as it is written.

const envName = `(?:\.env(?:rc)?(?:[._~-][\w.~-]*)?|[\w.-]+\.env)`

var (
	envFile = regexp.MustCompile(`(?i)^` + envName + `$`)
	// A sample is there to be read and copied, and holds only stand-ins.
	envSample = regexp.MustCompile(`(?i)(^|[._-])(example|sample|template|dist)([._-]|$)`)
	envWord   = regexp.MustCompile(`(?i)` + envName + `\b`)
	diffHead  = regexp.MustCompile(`(?m)^(?:---|\+\+\+) .*`)

	assignment = regexp.MustCompile(`(?m)(?:^|[ \t])#*([A-Za-z_][\w.-]*)[ \t]*=[ \t]*|^([A-Za-z_][\w.-]*):[ \t]+`)
	quoted     = regexp.MustCompile(`\A(?:"((?:[^"\\]|\\(?s:.))*)"|'([^']*)'|` + "`([^`]*)`" + `)(?:[\s;#]|\z)`)
	comment    = regexp.MustCompile(`[ \t]#.*`)
	reference  = regexp.MustCompile(`^\$(\{\w+\}|[A-Z_][A-Z0-9_]*|\(.*\))$`)
	unescape   = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, `$`)
	// shownLine is stricter than assignment, since source code may stand beside it.
	shownLine = regexp.MustCompile(`(?m)^(?:\S+:|[ \t]*\d+\t|[-+ ])?(?:# ?)?((?:export )?\w+=.*)`)
)

// isEnvFile recognises names such as .env, .env.local, .envrc and prod.env, but not .env.example.
func isEnvFile(path string) bool {
	name := filepath.Base(path)
	return strings.Contains(strings.ToLower(name), ".env") && envFile.MatchString(name) && !envSample.MatchString(name)
}

// envSecrets returns the secret values in the text of a .env file, commented out or not.
func envSecrets(path, text string) (secrets []string) {
	// In UTF-16, as PowerShell writes it, a tool shows U+FFFD between the letters.
	spaced := strings.Contains(text, "\x00")
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "", "\xff\xfe", "", "\xfe\xff", "").Replace(strings.ReplaceAll(text, "\x00", ""))
	text = strings.ToValidUTF8(text, "\uFFFD")
	all := assignment.FindAllStringSubmatchIndex(text, -1)
	for i, m := range all {
		name, next := text[max(m[2], m[4]):max(m[3], m[5])], len(text)
		if i+1 < len(all) {
			next = all[i+1][0]
		}
		for _, value := range valueForms(text[m[1]:], next-m[1]) {
			secrets = append(secrets, SecretsIn(name, value)...)
		}
	}
	secrets = slices.DeleteFunc(secrets, func(value string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(path), value))
		// A private key is masked as one, which leaves its header readable elsewhere.
		return err == nil || reference.MatchString(value) || strings.HasPrefix(value, "-----BEGIN ") && blocks(value) != nil
	})
	if spaced {
		for _, secret := range secrets {
			secrets = append(secrets, strings.Join(strings.Split(secret, ""), "\uFFFD"))
		}
	}
	return secrets
}

// valueForms returns the value that text starts with, as written and as a program
// may take it. One that is not in quotes ends by limit.
func valueForms(text string, limit int) []string {
	if m := quoted.FindStringSubmatch(text); m != nil {
		return []string{m[1] + m[2] + m[3], unescape.Replace(m[1])}
	}
	line, _, _ := strings.Cut(text[:limit], "\n")
	if strings.HasPrefix(line, "# ") {
		return nil
	}
	value := strings.Trim(comment.ReplaceAllString(line, ""), " \t"+quotes)
	return []string{value, strings.TrimSuffix(value, ";")}
}

// HideAssignments masks what a tool shows of a .env file that was not searched, or
// not in that version, as with git show, and values that are cut short. It does
// so if the tool's arguments name such a file, or the result is a diff of one.
func (f *Found) HideAssignments(arguments, result string) string {
	names := arguments
	if strings.Contains(result, "\n+++ ") {
		names += strings.Join(diffHead.FindAllString(result, -1), "\n")
	}
	if !strings.Contains(names, ".env") || !slices.ContainsFunc(envWord.FindAllString(names, -1), isEnvFile) {
		return result
	}
	result = f.Hide(result)
	var secrets []string
	for _, m := range shownLine.FindAllStringSubmatch(result, -1) {
		secrets = append(secrets, envSecrets("", m[1])...)
	}
	if first, _, _ := strings.Cut(result, "\n"); len(first) >= minSecretLength {
		first = strings.TrimRight(first, "\r"+quotes)
		if slices.ContainsFunc(f.mask, func(secret string) bool { return strings.Contains(secret, first) }) {
			secrets = append(secrets, first)
		}
	}
	return New(slices.DeleteFunc(secrets, func(s string) bool { return strings.Contains(s, Placeholder) })).Hide(result)
}
