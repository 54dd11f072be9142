package document

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const curlyQuotes = "“”‘’„"

// CurlyAdvice is the fix for quotes that a word processor has replaced.
const CurlyAdvice = `curly quotes don't quote; use straight ones (" or ')`

// HasCurly reports whether text has a typographic quote.
func HasCurly(text string) bool { return strings.ContainsAny(text, curlyQuotes) }

// CurlyQuoted reports whether a scalar was put in typographic quotes, which
// YAML takes as part of the text. Often only the first has been replaced.
func (n *Node) CurlyQuoted() bool {
	first, size := utf8.DecodeRuneInString(n.Text)
	last, _ := utf8.DecodeLastRuneInString(n.Text[size:])
	return n.Plain && size > 1 && strings.ContainsRune(curlyQuotes, first) && strings.ContainsRune(curlyQuotes+`"'`, last)
}

// isInvisible is true of what looks like a space, or like nothing, but is text to a
// parser. The joiners are left out, as some scripts and emoji are spelled with them.
func isInvisible(c rune) bool {
	return c > '~' && c != '\u200c' && c != '\u200d' && unicode.In(c, unicode.Z, unicode.Cf)
}

// invisibleAdvice is about the first such character in text, which must have one.
func invisibleAdvice(text string) string {
	c, _ := utf8.DecodeRuneInString(text[strings.IndexFunc(text, isInvisible):])
	switch {
	case c == '\u00a0':
		return "there is a no-break space, so use ordinary spaces"
	case unicode.Is(unicode.Z, c):
		return fmt.Sprintf("there is an unusual space, %U, so use ordinary spaces", c)
	}
	return fmt.Sprintf("there is an invisible character, %U, so remove it", c)
}
