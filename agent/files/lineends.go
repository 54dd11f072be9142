package files

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/redact"
)

// A model can't see a file's byte order mark, and seldom reproduces its carriage
// returns. So the file decides those, and a change that can't keep them is refused.

const byteOrderMark = "\uFEFF"

// cutNote matches what stands in a tool's result for text that was left out.
var cutNote = regexp.MustCompile(`\[(These are lines \d+ to \d+: continue|Line \d+ goes on: continue|\d+ bytes (left out|more: go on|were dropped here)|cleared to save room:)`)

// lineEnd returns how the lines of text end: "" if none does, and false if they differ.
func lineEnd(text string) (end string, uniform bool) {
	lf, cr := strings.Count(text, "\n"), strings.Count(text, "\r")
	switch {
	case lf+cr == 0:
		return "", true
	case cr == 0:
		return "\n", true
	case lf == 0:
		return "\r", true
	}
	return "\r\n", lf == cr && lf == strings.Count(text, "\r\n")
}

// rewrite gives content the line ends and byte order mark of the text that it is to replace.
func rewrite(name, text, content string) (string, error) {
	end, uniform := lineEnd(text)
	switch {
	case content == text:
		return content, nil
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not UTF-8 text: the bytes that are shown as \uFFFD would be destroyed. Change the text around them with edit_file", name)
	case !uniform:
		return "", fmt.Errorf("%s has line ends of more than one kind, which writing it whole would change: use edit_file", name)
	case strings.Contains(end, "\r"):
		content = strings.NewReplacer("\r\n", end, "\n", end).Replace(content)
	}
	if strings.HasPrefix(text, byteOrderMark) {
		content = byteOrderMark + strings.TrimPrefix(content, byteOrderMark)
	}
	return content, nil
}

// substitute returns text with after in place of before, and the line where that starts.
func substitute(name, text, before, after string) (edited string, line int, err error) {
	if !utf8.ValidString(text) && strings.ContainsFunc(after, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return "", 0, fmt.Errorf("%s is not UTF-8, and its encoding is unknown: old and new can have only ASCII, so leave out what is shown as \uFFFD", name)
	}
	var mark string
	if rest, ok := strings.CutPrefix(text, byteOrderMark); ok && before != byteOrderMark {
		mark, text = byteOrderMark, rest
		before, after = strings.TrimPrefix(before, mark), strings.TrimPrefix(after, mark)
	}
	// The search is in text whose lines end in \n, unless line ends are all that is to change.
	usual, _ := lineEnd(text)
	ends := strings.NewReplacer("\r\n", "\n")
	if usual == "\r" {
		ends = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	}
	literal := usual == "" || ends.Replace(before) == ends.Replace(after)
	if literal {
		ends = strings.NewReplacer()
	} else if usual == "\n" && strings.Contains(after, "\r\n") {
		return "", 0, fmt.Errorf("the lines of %s end in LF, and CRLF in new would mix line ends: use plain newlines", name)
	}
	plain := ends.Replace(text)
	before, after = ends.Replace(before), ends.Replace(after)
	if !literal && usual == "\r\n" && len(before) > 1 && strings.HasSuffix(before, "\r") && !strings.Contains(plain, before) {
		before, after = before[:len(before)-1], strings.TrimSuffix(after, "\r") // half of a line end
	}
	at, err := findOnce(name, plain, before)
	if err != nil {
		return "", 0, err
	}
	if literal {
		return mark + text[:at] + after + text[at+len(before):], lineAt(plain, at), nil
	}

	// What old and new share is only there to find the place, and keeps its bytes.
	head := commonPrefix(before, after)
	tail := commonSuffix(before[head:], after[head:])
	from, to := offsetWithCRLF(text, at+head), offsetWithCRLF(text, at+len(before)-tail)
	after = after[head : len(after)-tail]
	end, uniform := lineEnd(text[from:to])
	switch {
	case !uniform && strings.Contains(after, "\n"):
		return "", 0, fmt.Errorf("those lines of %s have line ends of more than one kind, which can't be kept: change one line at a time", name)
	case usual == "\r":
		end = usual
	case !strings.Contains(end, "\n"):
		end = endNear(text, to)
	}
	return mark + text[:from] + strings.ReplaceAll(after, "\n", end) + text[to:], lineAt(plain, at), nil
}

func findOnce(name, text, part string) (int, error) {
	at := strings.Index(text, part)
	if at < 0 {
		advice := "read the file again and copy the text exactly, whitespace included"
		for _, placeholder := range []string{redact.Placeholder, "\uFFFD"} {
			if strings.Contains(part, placeholder) {
				advice = placeholder + " stands for what you can't see, so leave it out of old and new"
			}
		}
		return 0, fmt.Errorf("old does not occur in %s: %s", name, advice)
	}
	if again := strings.Index(text[at+1:], part); again >= 0 {
		return 0, fmt.Errorf("old occurs more than once in %s, first at lines %d and %d: include more of the text around it", name, lineAt(text, at), lineAt(text, at+1+again))
	}
	return at, nil
}

func lineAt(text string, at int) int { return 1 + strings.Count(text[:at], "\n") }

// offsetWithCRLF turns an offset that counts each CRLF as one byte into an offset in text.
func offsetWithCRLF(text string, offset int) (at int) {
	for range offset {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

// endNear is the end of the line that holds at or, if that has none, of the line before.
func endNear(text string, at int) string {
	end := strings.LastIndexByte(text, '\n')
	if next := strings.IndexByte(text[at:], '\n'); next >= 0 {
		end = at + next
	}
	if strings.HasSuffix(text[:end+1], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
