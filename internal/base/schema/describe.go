package schema

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxMismatches = 5
	maxPart       = 200
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// describe lists mismatches by their paths, and counts with the rest some that were not kept.
func describe(leaves []*jsonschema.ValidationError, unkept int) string {
	slices.SortFunc(leaves, comparePaths)
	// Describing is costly, so only the first few are described, with any others at the same path.
	n := min(len(leaves), maxMismatches)
	for n < len(leaves) && comparePaths(leaves[n-1], leaves[n]) == 0 {
		n++
	}
	printer := message.NewPrinter(language.English)
	var parts []string
	for end := 0; end < n; {
		var here []string
		for start := end; end < n && comparePaths(leaves[start], leaves[end]) == 0; end++ {
			here = append(here, describeLeaf(leaves[end], printer))
		}
		slices.Sort(here)
		parts = append(parts, slices.Compact(here)...)
	}
	shown := min(len(parts), maxMismatches)
	text := strings.Join(parts[:shown], "; ")
	if more := len(parts) - shown + len(leaves) - n + unkept; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}

// appendLeaves finds the innermost causes of one of the library's errors.
func appendLeaves(leaves []*jsonschema.ValidationError, err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch err.ErrorKind.(type) {
	case *kind.PropertyNames, *kind.Contains, *kind.MinContains:
		// Their causes describe a key or an item that is not itself at fault.
		return append(leaves, err)
	}
	if len(err.Causes) == 0 {
		return append(leaves, err)
	}
	for _, cause := range err.Causes {
		leaves = appendLeaves(leaves, cause)
	}
	return leaves
}

func comparePaths(a, b *jsonschema.ValidationError) int {
	return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, compareTokens)
}

// compareTokens puts shorter ones first, so that item 2 comes before item 10.
func compareTokens(x, y string) int { return cmp.Or(len(x)-len(y), strings.Compare(x, y)) }

func describeLeaf(err *jsonschema.ValidationError, printer *message.Printer) string {
	text := oneLine(reason(err.ErrorKind, printer))
	if len(err.InstanceLocation) == 0 {
		return text
	}
	var path strings.Builder
	for _, token := range err.InstanceLocation {
		path.WriteString("/" + pointerEscapes.Replace(token))
	}
	return "at " + oneLine(path.String()) + ": " + text
}

func reason(mismatch jsonschema.ErrorKind, printer *message.Printer) string {
	switch k := mismatch.(type) {
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	case *kind.FalseSchema:
		return "no value is allowed here"
	case *kind.Minimum:
		return outOfBounds("minimum", k.Got, k.Want)
	case *kind.Maximum:
		return outOfBounds("maximum", k.Got, k.Want)
	}
	return strings.ReplaceAll(mismatch.LocalizedString(printer), location, "")
}

// outOfBounds keeps integers exact. The library's wording rounds them, so that
// two large ones look the same.
func outOfBounds(keyword string, got, want *big.Rat) string {
	show := func(n *big.Rat) any {
		if n.IsInt() {
			return n.Num()
		}
		f, _ := n.Float64()
		return f
	}
	return fmt.Sprintf("%s: got %v, want %v", keyword, show(got), show(want))
}

// oneLine cuts out the middle of long text, since a message that quotes a
// value gives its reason at the end.
func oneLine(text string) string {
	if len(text) > maxPart {
		text = strings.ToValidUTF8(text[:maxPart/2]+"…"+text[len(text)-maxPart/2:], "")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
