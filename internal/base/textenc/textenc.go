// Package textenc reads text files however an editor saved them.
package textenc

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error says where a file stops being text that Decode can read.
type Error struct {
	Line, Column int
	Reason       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (line %d); save it as UTF-8", e.Reason, e.Line)
}

// Decode turns UTF-8, or UTF-16 with a byte order mark, into UTF-8 with LF line
// endings and no mark.
func Decode(saved []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, err
	}
	text = bytes.TrimLeft(text, "\ufeff")
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, errorAfter(text[:i], "the file is not UTF-8 or UTF-16 text: it has a NUL byte, as UTF-32 does, and UTF-16 without a byte order mark")
	}
	if !utf8.Valid(text) {
		i := firstInvalid(text)
		return nil, errorAfter(text[:i], fmt.Sprintf("the file is not UTF-8 or UTF-16 text: it has the byte 0x%02X", text[i]))
	}
	// The library puts U+FFFD in place of broken UTF-16, and reports nothing.
	if i := bytes.Index(text, []byte("\ufffd")); i >= 0 && !utf8.Valid(saved) {
		return nil, errorAfter(text[:i], "the file looks like UTF-16, but a character is cut short or is U+FFFD")
	}
	return toLF(text), nil
}

// Pasted drops what a Windows file leaves on text that is taken from it, as by
// "$(cat FILE)": the mark at its start, and the CR of its last line ending.
func Pasted(text string) string {
	text = strings.TrimPrefix(text, "\ufeff")
	if line, found := strings.CutSuffix(strings.TrimSuffix(text, "\n"), "\r"); found {
		return line + "\n"
	}
	return text
}

func firstInvalid(b []byte) int {
	i := 0
	for {
		r, size := utf8.DecodeRune(b[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

func toLF(b []byte) []byte {
	if bytes.IndexByte(b, '\r') < 0 {
		return b
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(b, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func errorAfter(before []byte, reason string) *Error {
	line, column := Position(string(toLF(before)))
	return &Error{Line: line, Column: column, Reason: reason}
}

// Position gives the line and the column, in characters and from 1, of what follows before.
func Position(before string) (line, column int) {
	return 1 + strings.Count(before, "\n"), 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
}
