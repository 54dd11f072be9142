package schema

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxPatternBytes = 64 << 10
	// maxPatternSize is for all of a schema's patterns together, with their repeats written out.
	maxPatternSize = 1_000_000
)

// pattern is a regular expression that can say what a match may cost.
type pattern struct {
	*regexp.Regexp
	// A match keeps track of at most so many places in the pattern at each character:
	// those of its own, and for each repeat of one character, one for each that has gone by.
	places  int
	repeats []int
}

// patterns compiles those of one schema.
type patterns struct {
	known map[string]*pattern
	size  int
}

func parsePattern(source string) (*syntax.Regexp, error) {
	if len(source) > maxPatternBytes {
		return nil, errors.New("it is longer than the limit of 64 KiB")
	}
	return syntax.Parse(source, syntax.Perl)
}

func (all *patterns) compile(source string) (jsonschema.Regexp, error) {
	if p := all.known[source]; p != nil {
		return p, nil
	}
	if all.size > maxPatternSize {
		return nil, errPatternsTooLarge
	}
	tree, err := parsePattern(source)
	if err != nil {
		return nil, err
	}
	if all.size += size(tree, true); all.size > maxPatternSize {
		return nil, errPatternsTooLarge
	}
	p := &pattern{}
	if p.Regexp, err = regexp.Compile(source); err != nil {
		return nil, err
	}
	p.measure(tree)
	all.known[source] = p
	return p, nil
}

var errPatternsTooLarge = fmt.Errorf("its patterns, with their repeats written out, are longer than the limit of %d", maxPatternSize)

// PatternSize is the length of a regular expression with its repeats written out, or 0 if it is not valid.
func PatternSize(source string) int {
	tree, err := parsePattern(source)
	if err != nil {
		return 0
	}
	return size(tree, true)
}

// size is the length of a pattern's program, and if need be of the tables of its classes.
func size(re *syntax.Regexp, tables bool) int {
	total := 1
	if re.Op == syntax.OpLiteral {
		total = len(re.Rune)
	} else if tables {
		total += len(re.Rune) / 64
	}
	for _, sub := range re.Sub {
		total += size(sub, tables)
	}
	if re.Op == syntax.OpRepeat {
		total *= max(re.Min, re.Max, 1)
	}
	return total
}

// measure is generous only to a repeat of one character, as in [a-z]{1,255}, which honest patterns are full of.
func (p *pattern) measure(re *syntax.Regexp) {
	parts := []*syntax.Regexp{re}
	if re.Op == syntax.OpConcat {
		parts = re.Sub
	}
	fixed := parts[0].Op == syntax.OpBeginText // the next part can start at only one character
	for _, part := range parts {
		repeat := part.Op == syntax.OpRepeat && isCharacter(part.Sub[0])
		switch {
		case fixed && (repeat || part.Op == syntax.OpLiteral):
			p.places += 2
		case repeat:
			p.repeats = append(p.repeats, max(part.Min, part.Max))
		default:
			p.places += size(part, false)
		}
		fixed = fixed && (part.Op == syntax.OpBeginText || part.Op == syntax.OpLiteral || isCharacter(part) || repeat && part.Min == part.Max)
	}
}

func isCharacter(re *syntax.Regexp) bool {
	return re.Op == syntax.OpCharClass || re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL || re.Op == syntax.OpLiteral && len(re.Rune) == 1
}

// cost is the most that matching so many bytes can take.
func (p *pattern) cost(bytes int) int {
	places := p.places
	for _, most := range p.repeats {
		places += 1 + min(most, bytes)
	}
	return 2 + (bytes+1)*places/8
}
