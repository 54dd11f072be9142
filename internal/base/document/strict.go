package document

import "strings"

// StrictJSON puts spaces in place of the comments and final commas of a list or a
// map, so that the rest keeps its spelling and its lines. Other text is left as it is.
func StrictJSON(src string) string {
	if strings.IndexAny(afterComments(src), "{[") != 0 {
		return src
	}
	out, p := []byte(src), jsonParser{src: src}
	last, comma := byte(0), -1 // the last mark outside comments, and where it is if it is a comma after a value
	for ; p.pos < len(src); p.pos++ {
		c := src[p.pos]
		if start := p.pos; (c == '/' || c == '#') && p.comment() {
			blank(out[start : p.pos+1])
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			for p.pos++; p.pos < len(src) && src[p.pos] != '"'; p.pos++ {
				if src[p.pos] == '\\' {
					p.pos++
				}
			}
		case ']', '}':
			if comma >= 0 {
				out[comma] = ' '
			}
		case '/':
			return string(out) // it is a fault, and many more could take quadratic time
		}
		if comma = -1; c == ',' && last != '[' && last != '{' {
			comma = p.pos
		}
		last = c
	}
	return string(out)
}

func blank(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}
