package files

import (
	"fmt"
	"regexp"
	"strings"
)

const wildcards = `*?[{\`

// compileGlob returns an expression for the whole of a slash-separated path.
// Unlike a backtracking matcher's, its time is linear whatever the glob.
func compileGlob(glob string) (*regexp.Regexp, error) {
	var b strings.Builder
	braces := 0
	for rest := glob; rest != ""; {
		var expr string
		n := 1
		switch c := rest[0]; {
		case strings.HasPrefix(rest, "**/"):
			expr, n = "(?:.*/)?", 3
		case strings.HasPrefix(rest, "**"):
			expr, n = ".*", 2
		case c == '*':
			expr = "[^/]*"
		case c == '?':
			expr = "[^/]"
		case c == '[':
			n = max(strings.IndexByte(rest, ']')+1, 1)
			expr = rest[:n]
			if n == 1 {
				return nil, badGlob(glob)
			}
			if expr[1] == '!' {
				expr = "[^" + expr[2:]
			}
		case c == '{':
			expr = "(?:"
			braces++
		case c == ',' && braces > 0:
			expr = "|"
		case c == '}' && braces > 0:
			expr = ")"
			braces--
		case c == '\\' && len(rest) > 1:
			expr, n = regexp.QuoteMeta(rest[1:2]), 2
		default:
			expr = regexp.QuoteMeta(rest[:1])
		}
		b.WriteString(expr)
		rest = rest[n:]
	}
	re, err := regexp.Compile("(?s)^" + b.String() + "$")
	if err != nil {
		return nil, badGlob(glob)
	}
	return re, nil
}

func badGlob(glob string) error {
	return fmt.Errorf(`%.200q is not a valid glob: close each [ and {, or put \ before it`, glob)
}
