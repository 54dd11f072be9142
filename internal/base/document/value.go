package document

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
)

var numberPattern = regexp.MustCompile(
	`^([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)

// scalarKind types an unquoted scalar by YAML 1.2's core schema. The library's
// own rules keep parts of 1.1, where dates and 1_000 are not strings.
func scalarKind(text string) Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Bool
	}
	if isDigits(text) || text[0] <= '9' && numberPattern.MatchString(text) {
		return Number
	}
	return String
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

// JSON encodes a user's value so that every layout of it gives the same bytes:
// keys are sorted, and escapes have one form. Numbers keep their spelling.
func (r *Reader) JSON(n *Node) json.RawMessage {
	return r.appendJSON(make([]byte, 0, len(n.Text)+2), n, 0)
}

func (r *Reader) appendJSON(buf []byte, n *Node, depth int) []byte {
	if n.Kind >= List && depth >= jsonv.MaxDepth {
		r.tooDeep(n)
		return append(buf, "null"...)
	}
	switch n.Kind {
	case Bool:
		return append(buf, strings.ToLower(n.Text)...)
	case Number:
		if n.ZeroPadded() {
			return AppendString(buf, n.Text)
		}
		number, ok := JSONNumber(n.Text)
		if !ok {
			r.Fault(n, "JSON has no number %s; if it is text, put it in quotes", Shorten(n.Text, maxQuoted))
		}
		return append(buf, number...)
	case String:
		r.checkQuotes(n)
		return AppendString(buf, n.Text)
	case List:
		buf = append(buf, '[')
		for i := range n.Items {
			if i > 0 {
				buf = append(buf, ',')
			}
			buf = r.appendJSON(buf, &n.Items[i], depth+1)
		}
		return append(buf, ']')
	case Map:
		return r.appendObject(buf, n.Items, depth)
	default:
		return append(buf, "null"...)
	}
}

func (r *Reader) appendObject(buf []byte, pairs []Node, depth int) []byte {
	keys := make([]int, len(pairs)/2)
	for i := range keys {
		keys[i] = 2 * i
	}
	slices.SortFunc(keys, func(a, b int) int { return strings.Compare(pairs[a].Text, pairs[b].Text) })
	buf = append(buf, '{')
	for i, key := range keys {
		if i > 0 {
			buf = append(buf, ',')
		}
		r.checkQuotes(&pairs[key])
		buf = append(AppendString(buf, pairs[key].Text), ':')
		buf = r.appendJSON(buf, &pairs[key+1], depth+1)
	}
	return append(buf, '}')
}

// checkQuotes doesn't guess whether curly quotes around a whole value belong to it.
func (r *Reader) checkQuotes(n *Node) {
	if n.CurlyQuoted() && !HasCurly(strings.ReplaceAll(strings.Trim(n.Text, curlyQuotes), "’", "")) {
		r.Fault(n, "in %s, %s, around them if they are part of the text", Shorten(n.Text, maxQuoted), CurlyAdvice)
	}
}

// ZeroPadded reports whether n is a number such as 007. JSON can't spell that, and
// the zeros are what its writer cares about, so in a user's value it is text.
func (n *Node) ZeroPadded() bool {
	digits := strings.TrimLeft(n.Text, "+-")
	return n.Kind == Number && n.Plain && len(digits) > 1 && digits[0] == '0' && isDigits(digits[1:2])
}

var decimalParts = regexp.MustCompile(`^(?:\+|(-))?0*([0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?$`)

// JSONNumber spells a number of YAML's in JSON, with as little change as that allows.
func JSONNumber(text string) (number string, ok bool) {
	if json.Valid([]byte(text)) {
		return text, true
	}
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0o") {
		n, err := strconv.ParseUint(text, 0, 64)
		return strconv.FormatUint(n, 10), err == nil
	}
	parts := decimalParts.FindStringSubmatch(text)
	if parts == nil {
		return "0", false
	}
	sign, whole, fraction, exponent := parts[1], cmp.Or(parts[2], "0"), parts[3], parts[4]
	if fraction == "." {
		fraction = ".0"
	}
	return sign + whole + fraction + exponent, true
}

// FormatDouble writes a finite number with a fraction or an exponent, so that
// it is not read back as an integer.
func FormatDouble(f float64) string {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// AppendString appends text as a JSON string, exactly as jsonv.Marshal writes it.
func AppendString(buf []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return append(buf, jsonv.Must(text)...)
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}
