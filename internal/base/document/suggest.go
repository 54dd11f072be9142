package document

import "strings"

const (
	// maxComparing keeps a large file in which every name is wrong from taking
	// quadratic time: later faults go without a suggestion.
	maxComparing = 2_000_000
	maxCompared  = 256
)

// Suggest is the package's Suggest, within a budget for the whole file.
func (r *Reader) Suggest(word string, names []string) string {
	if r.comparing > maxComparing {
		return ""
	}
	r.comparing += len(names) * (1 + len(word)/16)
	return Suggest(word, names)
}

// Suggest returns `; did you mean "NAME"?` for the name closest to word, or ""
// if none is close. Of names equally close, it picks the first.
func Suggest(word string, names []string) string {
	if len(word) > maxCompared {
		return ""
	}
	word = normalize(word)
	best, within := "", min(3, (len(word)+1)/3)
	for _, name := range names {
		if within < 0 {
			break
		}
		if len(name) > maxCompared {
			continue
		}
		if d := distance(word, normalize(name), within); d <= within {
			best, within = name, d-1
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + Quote(best) + "?"
}

// normalize removes the differences between snake_case, kebab-case and camelCase,
// and what a word processor adds.
func normalize(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || c == ' ' || c > '~' && (isInvisible(c) || strings.ContainsRune(curlyQuotes, c)) {
			return -1
		}
		return c
	}, strings.ToLower(name))
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b. Past limit, it returns some larger number.
func distance(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return len(a) + len(b)
	case limit <= 0 || len(a)-len(b) > limit || len(b)-len(a) > limit:
		return limit + 1
	}
	d := min(distance(a[1:], b[1:], limit-1), distance(a[1:], b, limit-1), distance(a, b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		d = min(d, distance(a[2:], b[2:], limit-1))
	}
	return d + 1
}
