package plan

import (
	"errors"
	"strings"

	"example.com/rostrum/internal/base/document"
)

const expressionStart = "${{"

// piece is a stretch of a string: literal text, or the source of an expression.
type piece struct {
	text       string
	expression bool
	compiled   *expression // set only in a Template
}

func (p piece) isExpression() bool { return p.expression }

// splitExpressions cuts a string at its expressions, and turns each $${{ into ${{. No two
// literal pieces are adjacent, and none is empty.
func splitExpressions(text string) ([]piece, error) {
	var (
		pieces  []piece
		literal strings.Builder
	)
	flush := func(last string) {
		literal.WriteString(last)
		if literal.Len() > 0 {
			pieces = append(pieces, piece{text: literal.String()})
			literal.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, expressionStart)
		if !found {
			flush(text)
			return pieces, nil
		}
		if strings.HasSuffix(before, "$") {
			literal.WriteString(before)
			literal.WriteString("{{")
			text = after
			continue
		}
		flush(before)
		end := expressionEnd(after)
		if end < 0 {
			return nil, unclosed(after)
		}
		pieces = append(pieces, piece{text: strings.TrimSpace(after[:end]), expression: true})
		text = after[end+len("}}"):]
	}
}

func unclosed(rest string) error {
	start := expressionStart + " " + strings.Join(strings.Fields(document.Shorten(rest, 60)), " ")
	if strings.Contains(rest, "}}") {
		return errors.New("the expression " + start + " is never closed: a quote or brace in it has no partner")
	}
	return errors.New("the expression " + start + " is never closed: end it with }}, or write $${{ for a literal ${{")
}

// expressionEnd finds the first }} outside CEL's strings and map literals, or -1.
func expressionEnd(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '"', '\'':
			i = stringEnd(source, i)
			if i < 0 {
				return -1
			}
		case '/':
			// A comment's apostrophe opens no string, but its }} still ends the expression.
			if strings.HasPrefix(source[i:], "//") {
				for i+1 < len(source) && source[i+1] != '\n' && !strings.HasPrefix(source[i+1:], "}}") {
					i++
				}
			}
		case '{':
			depth++
		case '}':
			if depth == 0 && strings.HasPrefix(source[i:], "}}") {
				return i
			}
			depth = max(0, depth-1)
		}
	}
	return -1
}

// stringEnd finds the last byte of the CEL string whose quote is at start, or -1.
func stringEnd(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	prefix := strings.ToLower(source[max(0, start-2):start])
	raw := strings.HasSuffix(prefix, "r") || prefix == "rb"
	for i := start + len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
		if source[i] == '\\' && !raw {
			i++
		}
	}
	return -1
}
