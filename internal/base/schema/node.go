package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"example.com/rostrum/internal/base/cost"
)

// node is a compiled schema, with what a checker would otherwise work out at each visit.
type node struct {
	*jsonschema.Schema

	types       []string
	constant    string          // canonical, or empty
	enum        map[string]bool // likewise
	enumWording int             // the cost of listing those in a message

	// These are schemas with only such keywords as the library may check, or nil.
	ofNumber, ofString, ofList, ofObject *jsonschema.Schema
	// The size of what those hold: required names and their bytes, and the machine words of numbers.
	namesRequired, nameBytes, words int

	looksAtFields bool
	patterns      []*pattern // the keys of PatternProperties, sorted
	firstItems    []*jsonschema.Schema
	laterItems    *jsonschema.Schema

	resource *resource // nil unless that has anchors which some reference may look for
}

// addNodes adds a node for each schema that can be reached from those given.
func addNodes(nodes map[*jsonschema.Schema]*node, pending ...*jsonschema.Schema) {
	for ; len(pending) > 0; pending = pending[1:] {
		if s := pending[0]; s != nil && nodes[s] == nil {
			nodes[s] = newNode(s)
			pending = append(append(pending, forWhole(s)...), forParts(s)...)
		}
	}
}

func newNode(s *jsonschema.Schema) *node {
	n := &node{Schema: s}
	if s.Types != nil {
		n.types = s.Types.ToStrings()
	}
	canonical := func(v any) string {
		return string(appendCanonical(func(units int) { n.enumWording += 4 * units }, nil, v))
	}
	if s.Const != nil {
		n.constant = canonical(*s.Const)
	}
	if s.Enum != nil {
		n.enum = map[string]bool{}
		for _, v := range s.Enum.Values {
			n.enum[canonical(v)] = true
		}
	}
	require := func(names ...string) {
		for _, name := range names {
			n.namesRequired, n.nameBytes = n.namesRequired+1, n.nameBytes+len(name)
		}
	}
	require(s.Required...)
	dependencies := map[string]any{}
	for name, dependency := range s.Dependencies {
		if names, ok := dependency.([]string); ok {
			dependencies[name] = names
			require(name)
			require(names...)
		}
	}
	for name, names := range s.DependentRequired {
		require(name)
		require(names...)
	}
	for _, bound := range []*big.Rat{s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum, s.MultipleOf} {
		if bound != nil {
			n.words += 1 + (bound.Num().BitLen()+bound.Denom().BitLen())/64
		}
	}
	only := func(wanted bool, keywords jsonschema.Schema) *jsonschema.Schema {
		if !wanted {
			return nil
		}
		keywords.DraftVersion = 2020
		return &keywords
	}
	n.ofNumber = only(n.words > 0, jsonschema.Schema{
		Minimum: s.Minimum, Maximum: s.Maximum, ExclusiveMinimum: s.ExclusiveMinimum, ExclusiveMaximum: s.ExclusiveMaximum, MultipleOf: s.MultipleOf,
	})
	n.ofString = only(cmp.Or(s.MinLength, s.MaxLength) != nil || s.Pattern != nil,
		jsonschema.Schema{MinLength: s.MinLength, MaxLength: s.MaxLength, Pattern: s.Pattern})
	n.ofList = only(cmp.Or(s.MinItems, s.MaxItems) != nil, jsonschema.Schema{MinItems: s.MinItems, MaxItems: s.MaxItems})
	n.ofObject = only(cmp.Or(s.MinProperties, s.MaxProperties) != nil || n.namesRequired > 0, jsonschema.Schema{
		MinProperties: s.MinProperties, MaxProperties: s.MaxProperties,
		Required: s.Required, Dependencies: dependencies, DependentRequired: s.DependentRequired,
	})

	n.looksAtFields = len(s.Properties)+len(s.PatternProperties)+len(s.Dependencies)+len(s.DependentSchemas) > 0 ||
		s.AdditionalProperties != nil || s.PropertyNames != nil
	for p := range s.PatternProperties {
		n.patterns = append(n.patterns, p.(*pattern))
	}
	slices.SortFunc(n.patterns, func(a, b *pattern) int { return strings.Compare(a.String(), b.String()) })
	n.firstItems, n.laterItems = itemSchemas(s)
	return n
}

// itemSchemas reads the keywords of any draft.
func itemSchemas(s *jsonschema.Schema) (first []*jsonschema.Schema, later *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		return nil, items
	case []*jsonschema.Schema:
		later, _ = s.AdditionalItems.(*jsonschema.Schema)
		return items, later
	}
	return s.PrefixItems, s.Items2020
}

// isAllowed checks type, const, enum and format. If one of those fails, nothing more is said of the value.
func (c *checker) isAllowed(n *node, v any) bool {
	if name := typeName(v); len(n.types) > 0 && !slices.Contains(n.types, name) {
		number, isNumber := v.(json.Number)
		c.spend(cost.Scan(len(number)))
		if !isNumber || !slices.Contains(n.types, "integer") || !isInteger(number) {
			return !c.quiet && c.mismatch(&kind.Type{Got: name, Want: n.types}, 0)
		}
	}
	if n.Const != nil || n.Enum != nil {
		var buf [64]byte
		switch key := appendCanonical(c.spend, buf[:0], v); {
		case n.Const != nil && string(key) != n.constant:
			return !c.quiet && c.mismatch(&kind.Const{Got: v, Want: *n.Const}, n.enumWording)
		case n.Enum != nil && !n.enum[string(key)]:
			return !c.quiet && c.mismatch(&kind.Enum{Got: v, Want: n.Enum.Values}, n.enumWording)
		}
	}
	// Only the drafts before 2019 check formats.
	if text, ok := v.(string); ok && n.Format != nil {
		c.spend(10 + len(text))
		check := n.Format.Validate
		if n.Format.Name == "regex" {
			c.spend(100 * len(text))
			check = func(any) error { _, err := parsePattern(text); return err }
		}
		if err := check(v); err != nil {
			return c.mismatch(&kind.Format{Got: v, Want: n.Format.Name, Err: err}, len(text))
		}
	}
	return true
}

// bounds has the library check the keywords whose cost follows from the value's size.
func (c *checker) bounds(n *node, v any, _ marks) bool {
	var keywords *jsonschema.Schema
	units, wording := 4, 0
	switch v := v.(type) {
	case json.Number:
		keywords, units = n.ofNumber, 8+len(v)/2+2*n.words
		if strings.ContainsAny(string(v), "eE") {
			units += 200 // it is expanded to an exact fraction
		}
	case string:
		keywords, units, wording = n.ofString, units+cost.Scan(len(v)), len(v)/4
		if p, ok := n.Pattern.(*pattern); ok {
			units += p.cost(len(v))
		}
	case []any:
		keywords = n.ofList
	case map[string]any:
		keywords, units, wording = n.ofObject, units+n.namesRequired/2+cost.Copy(n.nameBytes), 4*n.namesRequired+cost.Scan(n.nameBytes)
	}
	if keywords == nil {
		return true
	}
	c.spend(units)
	misfit, failed := errors.AsType[*jsonschema.ValidationError](keywords.Validate(v))
	if failed && !c.quiet {
		// The dependencies of an object come in random order.
		slices.SortStableFunc(misfit.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.ErrorKind.KeywordPath(), b.ErrorKind.KeywordPath())
		})
		for _, cause := range misfit.Causes {
			c.mismatch(cause.ErrorKind, wording)
		}
	}
	return !failed
}

func typeName(v any) string {
	switch v.(type) {
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func isInteger(n json.Number) bool {
	if !strings.ContainsAny(string(n), ".eE") {
		return true
	}
	_, exponent := significant(n)
	return exponent >= 0
}

// significant gives n as digits × 10^exponent, with no zero at either end of the digits.
func significant(n json.Number) (digits string, exponent int) {
	text, negative := strings.CutPrefix(string(n), "-")
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(text[i+1:]) // decode has bounded it
		text = text[:i]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	if digits = strings.TrimRight(all, "0"); digits == "" {
		return "", 0
	}
	exponent += len(all) - len(digits) - len(fraction)
	if negative {
		digits = "-" + digits
	}
	return digits, exponent
}

// appendCanonical gives the same bytes for two values just if they are equal, as 1.0 and 1 are.
func appendCanonical(spend func(int), buf []byte, v any) []byte {
	switch v := v.(type) {
	case json.Number:
		spend(2 + cost.Scan(len(v)))
		digits, exponent := significant(v)
		return append(strconv.AppendInt(append(append(append(buf, '#'), digits...), 'e'), int64(exponent), 10), ';')
	case string:
		spend(1 + cost.Copy(2*len(v)))
		return append(append(strconv.AppendInt(append(buf, '"'), int64(len(v)), 10), ':'), v...)
	case []any:
		spend(1 + len(v)/4)
		buf = append(buf, '[')
		for _, item := range v {
			buf = appendCanonical(spend, buf, item)
		}
		return append(buf, ']')
	case map[string]any:
		spend(2 + 3*len(v))
		buf = append(buf, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			buf = appendCanonical(spend, appendCanonical(spend, buf, name), v[name])
		}
		return append(buf, '}')
	case bool:
		return strconv.AppendBool(buf, v)
	}
	return append(buf, "null"...)
}
