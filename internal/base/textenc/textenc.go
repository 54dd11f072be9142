// Package textenc reads text files however an editor saved them.
package textenc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const advice = "save it as UTF-8"

// Error says where a file stops being text that Decode can read.
type Error struct {
	Line, Column int
	Reason       string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (line %d); %s", e.Reason, e.Line, advice) }

// Decode turns UTF-8 or UTF-16, with or without a byte order mark, into UTF-8
// with LF line endings and no mark. The result may share memory with b.
func Decode(b []byte) ([]byte, error) {
	if bytes.HasPrefix(b, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(b, []byte("\x00\x00\xfe\xff")) {
		return nil, errors.New("the file is UTF-32, not UTF-8 or UTF-16; " + advice)
	}
	if order := utf16Order(b); order != nil {
		var whole bool
		if b, whole = fromUTF16(b, order); !whole {
			return nil, errorAfter(b, "the file looks like UTF-16, but a character is cut short")
		}
	}
	for bytes.HasPrefix(b, []byte("\xef\xbb\xbf")) {
		b = b[3:]
	}
	if i := bytes.IndexByte(b, 0); i >= 0 {
		return nil, errorAfter(b[:i], "the file is not UTF-8 or UTF-16 text: it has a NUL byte")
	}
	if !utf8.Valid(b) {
		i := firstInvalid(b)
		return nil, errorAfter(b[:i], fmt.Sprintf("the file is not UTF-8 or UTF-16 text: it has the byte 0x%02X", b[i]))
	}
	return toLF(b), nil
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

// utf16Order is nil for UTF-8. Without a mark, UTF-16 shows in the zero half of
// its ASCII characters, which UTF-8 text never has.
func utf16Order(b []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(b, []byte("\xff\xfe")):
		return binary.LittleEndian
	case bytes.HasPrefix(b, []byte("\xfe\xff")):
		return binary.BigEndian
	}
	head := b[:min(len(b), 4096)]
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	// One stray NUL in UTF-8 text is reported as that, not read as UTF-16.
	switch most := max(zeros[0], zeros[1]); {
	case most == 0 || most*32 < len(head) || most == 1 && len(b) > 2:
		return nil
	case zeros[1] == most:
		return binary.LittleEndian
	}
	return binary.BigEndian
}

// fromUTF16 decodes as far as it can, and says whether that was all of b.
func fromUTF16(b []byte, order binary.ByteOrder) (text []byte, whole bool) {
	text = make([]byte, 0, len(b)/2)
	for ; len(b) >= 2; b = b[2:] {
		r := rune(order.Uint16(b))
		if utf16.IsSurrogate(r) {
			if b = b[2:]; len(b) < 2 {
				return text, false
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(b))); r == utf8.RuneError {
				return text, false
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, len(b) == 0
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
	b = bytes.ReplaceAll(b, []byte("\r\n"), []byte("\n"))
	for i, c := range b {
		if c == '\r' {
			b[i] = '\n'
		}
	}
	return b
}

func errorAfter(before []byte, reason string) *Error {
	before = toLF(before)
	return &Error{
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]),
		Reason: reason,
	}
}
