package document

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/base/textenc"
)

// syntaxFault adds the likely cause to the parser's complaint, which describes
// only the token at which it gave up.
func (r *Reader) syntaxFault(src string, err error) {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.Fault(nil, "not valid YAML: %v", err)
		return
	}
	line, column := bad.Mark.Line, bad.Mark.Column
	if bad.Stage == yaml.ReaderStage {
		if i := strings.IndexFunc(src, isForbidden); i >= 0 {
			c, _ := utf8.DecodeRuneInString(src[i:])
			where := at(textenc.Position(src[:i]))
			r.Fault(where, `YAML allows no control character %U; remove it, or write \u%04x inside double quotes`, c, c)
			return
		}
	}
	if strings.Contains(bad.Message, "max depth") {
		r.tooDeep(at(line, column))
		return
	}
	message := bad.Message
	if opened := bad.ContextMark; opened.Line > 0 && opened.Line < line && !strings.Contains(bad.ContextMsg, "block") && !strings.Contains(message, "tab") {
		// An unclosed quote or bracket is noticed long after the place to fix.
		message += " " + bad.ContextMsg + " that starts here"
		line, column = opened.Line, opened.Column
	}
	if cause := likelyCause(lineOf(src, line-1), lineOf(src, line), message); cause != "" {
		message += "; " + cause
	}
	r.Fault(at(line, column), "not valid YAML: %s", message)
}

func isForbidden(c rune) bool {
	return c < ' ' && c != '\t' && c != '\n' || c >= 0x7f && c < 0xa0 && c != 0x85 || c == 0xfffe || c == 0xffff
}

func lineOf(src string, number int) string {
	for line := range strings.Lines(src) {
		number--
		if number <= 0 {
			return Shorten(line, 4096)
		}
	}
	return ""
}

const (
	commentAdvice = "a comment starts with #, not //"
	entryAdvice   = `start a list's entry with a plain hyphen and a space, "- "`
	pairAdvice    = "write `key: value`, with a plain colon and a space after it"
)

var (
	unquotedExpression = regexp.MustCompile(`(: |- |\[|, )[^"']*\$\{\{`)
	malformedEntry     = regexp.MustCompile(`^ *(-\pL|[–—−•]|\* )`)
	malformedPair      = regexp.MustCompile(`^[ -]*[A-Za-z_]\w*(:[^\s/]| *=|：)`)
	conflictMarker     = regexp.MustCompile(`^(<{7}|={7}|>{7})`)
	bracketThenMore    = regexp.MustCompile(`: +[\[{].*[\]}][ ;]+[^\s#]`)
)

// likelyCause looks at the line before too: YAML takes a line with no key for
// the start of a text, and fails only on the next.
func likelyCause(before, line, message string) string {
	content := strings.TrimLeft(line, " \t-")
	noKey := strings.Contains(message, "mapping values")
	switch {
	case strings.Contains(line[:len(line)-len(content)], "\t"):
		return "this line is indented with a tab, so use spaces"
	case strings.HasPrefix(content, "```"):
		return "remove the Markdown code fence"
	case conflictMarker.MatchString(line) || conflictMarker.MatchString(before):
		return "resolve the merge conflict, and remove its markers"
	case strings.ContainsFunc(before+line, isInvisible):
		return "in this line or the one before " + invisibleAdvice(before+line)
	case strings.HasPrefix(content, "//") || strings.HasPrefix(strings.TrimSpace(before), "//"):
		return commentAdvice
	case malformedEntry.MatchString(line) || noKey && malformedEntry.MatchString(before):
		return entryAdvice
	case malformedPair.MatchString(line) || noKey && malformedPair.MatchString(before):
		return pairAdvice
	case HasCurly(line):
		return CurlyAdvice
	case strings.Contains(message, "escape") || strings.Contains(message, "hexdecimal") || strings.Contains(message, "hexadecimal"):
		return `inside double quotes write a backslash as \\, or use single quotes`
	case unquotedExpression.MatchString(line):
		return `put quotes around a value with an expression, as in "${{ … }}"`
	case noKey:
		return `check the indentation, and put quotes around a value that contains ": "`
	case strings.Contains(message, "unknown anchor"):
		return "define it earlier in the file with &, or put quotes around text that starts with *"
	case bracketThenMore.MatchString(line):
		return "put quotes around text that starts with [ or {"
	case strings.Contains(message, "could not find expected ':'"):
		return pairAdvice + "; text of several lines follows `key: |`, indented"
	case strings.Contains(message, "anchor") || strings.Contains(message, "alphabetic") || strings.Contains(message, "cannot start any token"):
		return "put quotes around a value that starts with punctuation"
	case strings.Contains(message, "expected key") || strings.Contains(message, "expected '-'"):
		return "check the indentation, and that quotes go around the whole of a value"
	}
	return ""
}
