package document

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonParser exists because a YAML parser is many times slower on JSON, and
// refuses some of it: surrogate pairs, and keys over 1,024 characters. It takes
// comments and final commas, as editors' own JSON files have them. Package hujson
// would not do: it refuses # comments, and has no limit on depth or on values.
type jsonParser struct {
	*Reader
	src       string
	pos       int
	line      int
	lineStart int    // moved on by multi-byte characters, so that columns count characters
	open      []Node // the items so far of every unfinished list and map
	values    int
	counting  bool   // no tree is kept
	strict    []byte // unless nil, a copy of src in which comments and final commas become spaces
	keyed     bool   // a key has been read
	malformed bool
}

// foreignValues are what other languages write into JSON for want of a value.
var foreignValues = []string{"NaN", "Infinity", "-Infinity", "None", "undefined"}

// afterComments is what follows the space and comments at the start of src.
func afterComments(src string) string {
	p := jsonParser{src: src}
	p.peek()
	return src[p.pos:]
}

// StrictJSON puts spaces in place of the comments and final commas of a list or a map,
// up to its first fault, so that the rest keeps its spelling and its lines. Other text
// is left as it is.
func StrictJSON(src string) string {
	if strings.IndexAny(afterComments(src), "{[") != 0 {
		return src
	}
	p := &jsonParser{Reader: &Reader{}, src: src, counting: true, strict: []byte(src)}
	if p.value(0) {
		p.peek()
	}
	return string(p.strict)
}

func (p *jsonParser) blank(pos int) {
	if p.strict != nil && p.src[pos] != '\n' {
		p.strict[pos] = ' '
	}
}

// readJSON returns nil after a fault that ends reading, and says whether that
// was one of syntax that YAML might accept.
func (r *Reader) readJSON(src string) (root *Node, malformed bool) {
	if where := firstValuePastLimit(src); where != nil {
		r.Fault(where, "the file has more values than the limit of %d; pass bulk data in a file that a step reads", maxValues)
		return nil, false
	}
	p := &jsonParser{Reader: r, src: src, line: 1, open: make([]Node, 0, 32)}
	if !p.value(0) {
		return nil, p.malformed
	}
	p.peek()
	if p.pos < len(src) {
		p.expected("the end of the file, which holds one document")
		return nil, true
	}
	node := p.open[0]
	return &node, false
}

// firstValuePastLimit finds the first value past maxValues, if reading would get that far.
// It builds no tree, which would make a refusal cost a gigabyte.
func firstValuePastLimit(src string) *Node {
	most := 1 // every value but the first follows one of these marks
	for _, mark := range []string{",", ":", "[", "{"} {
		most += strings.Count(src, mark)
	}
	if most <= maxValues {
		return nil
	}
	p := &jsonParser{Reader: &Reader{}, src: src, line: 1, counting: true}
	p.value(0)
	if p.values <= maxValues {
		return nil
	}
	return p.here()
}

// peek skips space and comments, and returns the next byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	for ; p.pos < len(p.src); p.pos++ {
		switch c := p.src[p.pos]; c {
		case '\n':
			p.line++
			p.lineStart = p.pos + 1
		case ' ', '\t', '\r':
		case '/', '#':
			if !p.comment() {
				return c
			}
		default:
			return c
		}
	}
	return 0
}

// comment moves to the last byte of the comment that starts here, if one does.
func (p *jsonParser) comment() bool {
	rest := p.src[p.pos:]
	var text string
	if rest[0] == '#' || strings.HasPrefix(rest, "//") {
		text, _, _ = strings.Cut(rest, "\n")
	} else if inside, opens := strings.CutPrefix(rest, "/*"); opens && strings.Contains(inside, "*/") {
		text = rest[:len("/**/")+strings.Index(inside, "*/")]
	}
	for i := range len(text) {
		p.blank(p.pos + i)
		if text[i] == '\n' {
			p.line++
			p.lineStart = p.pos + i + 1
		} else if !utf8.RuneStart(text[i]) {
			p.lineStart++
		}
	}
	p.pos += max(0, len(text)-1)
	return text != ""
}

func (p *jsonParser) here() *Node { return at(p.line, p.pos-p.lineStart+1) }

func (p *jsonParser) expected(what string) bool {
	found, hint := "the end of the file", ""
	if p.pos < len(p.src) {
		c, _ := utf8.DecodeRuneInString(p.src[p.pos:])
		found = strconv.QuoteRune(c)
		switch {
		case c == '/':
			hint = "; a comment follows //, or stands between /* and */"
		case isInvisible(c):
			hint = "; " + invisibleAdvice(string(c))
		case strings.ContainsRune(curlyQuotes, c):
			hint = "; " + CurlyAdvice
		}
	}
	p.malformed = true
	p.Fault(p.here(), "not valid JSON: expected %s, found %s%s", what, found, hint)
	return false
}

// value reads one value onto p.open.
func (p *jsonParser) value(depth int) bool {
	c := p.peek()
	n := *p.here()
	p.values++
	if p.values > maxValues {
		return false // only while counting
	}
	var ok bool
	switch c {
	case '{':
		n.Kind = Map
		n.Items, ok = p.items('}', depth+1)
		n.Items = p.dropDuplicateKeys(n.Items)
	case '[':
		n.Kind = List
		n.Items, ok = p.items(']', depth+1)
	case '"':
		n.Kind = String
		n.Text, ok = p.quoted()
	default:
		ok = p.bare(&n)
	}
	if !p.counting {
		p.open = append(p.open, n)
	}
	return ok
}

func (p *jsonParser) items(closer byte, depth int) ([]Node, bool) {
	if depth > maxDepth {
		p.tooDeep(p.here())
		return nil, false
	}
	first, before := len(p.open), p.values
	for p.pos++; p.peek() != closer; {
		if p.values > before {
			if p.peek() != ',' {
				return nil, p.expected("a comma or " + string(closer))
			}
			comma := p.pos
			p.pos++
			if p.peek() == closer {
				p.blank(comma)
				break
			}
		}
		if closer == '}' && !p.key(depth) || !p.value(depth) {
			return nil, false
		}
	}
	p.pos++
	items := slices.Clone(p.open[first:])
	p.open = p.open[:first]
	return items, true
}

func (p *jsonParser) key(depth int) bool {
	if p.peek() != '"' {
		return p.expected("a key in double quotes")
	}
	if !p.value(depth) {
		return false
	}
	if p.peek() != ':' {
		return p.expected("a colon")
	}
	p.keyed = true
	p.pos++
	return true
}

func (p *jsonParser) bare(n *Node) bool {
	rest, ends := p.src[p.pos:], ",]} \t\r\n/"
	if p.strict != nil {
		ends = ",]} \t\r\n/#" // in a file, 1#2 is left to YAML, which reads it as text
	}
	if end := strings.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	n.Text, n.Plain, n.Kind = rest, true, scalarKind(rest)
	isWord := n.Kind == String && rest[0]|0x20 >= 'a' && rest[0]|0x20 <= 'z'
	// A quoted key shows that JSON was meant, whatever the file is called.
	if isWord && p.namedJSON() || p.keyed && slices.Contains(foreignValues, rest) {
		// Not left to YAML, which would read NaN or None as text.
		p.Fault(p.here(), "not valid JSON: %s is not a value; text needs double quotes", Shorten(rest, maxQuoted))
		return false
	}
	if n.Kind == String || !json.Valid([]byte(rest)) {
		return p.expected("a value")
	}
	p.pos += len(rest)
	return true
}

func (p *jsonParser) quoted() (string, bool) {
	where := *p.here()
	start, escaped := p.pos, false
	for p.pos++; p.pos < len(p.src) && p.src[p.pos] >= ' '; p.pos++ {
		switch c := p.src[p.pos]; {
		case c == '"':
			p.pos++
			if escaped {
				return p.unescape(where, p.src[start:p.pos])
			}
			return p.src[start+1 : p.pos-1], true
		case c == '\\':
			escaped = true
			p.pos++
		case !utf8.RuneStart(c):
			p.lineStart++
		}
	}
	return "", p.expected(`a closing quote (write a line break as \n)`)
}

func (p *jsonParser) unescape(where Node, quoted string) (text string, ok bool) {
	if err := json.Unmarshal([]byte(quoted), &text); err != nil {
		p.malformed = true
		p.Fault(&where, `not valid JSON: %v; write a backslash as \\`, err)
		return "", false
	}
	if strings.ContainsRune(text, utf8.RuneError) && hasLoneSurrogate(quoted) {
		p.Fault(&where, `a \u escape is half of a surrogate pair, which is no character; write both halves`)
	}
	return text, true
}

// hasLoneSurrogate finds what encoding/json would replace without a word. The
// string's escapes are known to be well formed.
func hasLoneSurrogate(quoted string) bool {
	unit := func(i int) rune {
		if !strings.HasPrefix(quoted[i:], `\u`) {
			return 0
		}
		n, _ := strconv.ParseUint(quoted[i+2:i+6], 16, 16)
		return rune(n) //nolint:gosec // Parsed as 16 bits.
	}
	for i := 0; i < len(quoted); i++ {
		if quoted[i] != '\\' {
			continue
		}
		if first := unit(i); utf16.IsSurrogate(first) {
			i += 6
			if utf16.DecodeRune(first, unit(i)) == utf8.RuneError {
				return true
			}
		}
		i++
	}
	return false
}
