// Package schema checks values against JSON Schemas (draft 2020-12) that stand
// alone: nothing is ever loaded from a file or the network.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
)

// base is hierarchical so that a relative $ref resolves to another address,
// and is refused, instead of back to the schema itself.
const (
	base     = "rostrum:///"
	location = base + "schema"
)

// Schema is a compiled schema, safe for concurrent use. A nil Schema accepts
// any value.
type Schema struct {
	root  *jsonschema.Schema
	nodes map[*jsonschema.Schema]*node
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// Compile checks and compiles a schema. No schema at all gives nil.
func Compile(raw json.RawMessage) (*Schema, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	doc, err := decode(raw)
	if err != nil {
		return nil, err
	}
	survey, err := surveyOf(doc)
	if err != nil {
		return nil, err
	}
	patterns := &patterns{known: map[string]*pattern{}}
	c := jsonschema.NewCompiler()
	c.UseRegexpEngine(patterns.compile)
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	if err := c.AddResource(location, doc); err != nil {
		return nil, compileError(err)
	}
	compiled, err := c.Compile(location)
	if patterns.size > maxPatternSize {
		return nil, errPatternsTooLarge
	}
	if err != nil {
		return nil, compileError(err)
	}
	if err := checkFanOut(compiled); err != nil {
		return nil, err
	}
	s := &Schema{root: compiled, nodes: map[*jsonschema.Schema]*node{}}
	addNodes(s.nodes, compiled)
	findResources(s.nodes, func() (landmarks []*jsonschema.Schema) {
		for _, fragment := range survey.landmarks {
			// The library has compiled each that a check can come to, so one that fails is of no account.
			landmark, _ := c.Compile(location + fragment)
			landmarks = append(landmarks, landmark)
		}
		return landmarks
	})
	return s, nil
}

func compileError(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if mismatch, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return errors.New(describe(appendLeaves(nil, mismatch), 0))
		}
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %q, but a $ref must stay within the schema, as in #/$defs/NAME",
			oneLine(strings.TrimPrefix(load.URL, base)))
	}
	return errors.New(oneLine(strings.ReplaceAll(err.Error(), location, "")))
}

// Check says, in one line, where a value doesn't fit. Its time and memory are
// bounded, whatever the schema: past the limit the error is ErrTooCostly.
func (s *Schema) Check(value json.RawMessage) error { return s.CheckWithin(nil, value) }

// CheckWithin is Check, charged to a meter.
func (s *Schema) CheckWithin(m *cost.Meter, value json.RawMessage) error {
	if s == nil {
		return nil
	}
	if len(value) == 0 {
		value = jsonv.Null
	}
	m.Spend(cost.Parse(len(value)))
	doc, err := decode(value)
	if err != nil {
		return err
	}
	return s.check(m, doc, len(value))
}

// decode refuses what the validator could not hold.
func decode(raw []byte) (any, error) {
	if hasHugeNumber(raw) {
		return nil, errors.New("a number is too long, or has too large an exponent, to check")
	}
	if err := jsonv.CheckCount(raw); err != nil {
		return nil, fmt.Errorf("it is %w", err)
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return doc, nil
}

// hasHugeNumber guards the validator, which expands every number to an exact
// fraction: 1e999999 takes it a million digits, and a larger one makes it panic.
func hasHugeNumber(raw []byte) bool {
	const maxDigits, maxExponent = 1000, 1000
	digits, exponent, inExponent := 0, 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			for i++; i < len(raw) && raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case c >= '0' && c <= '9':
			digits++
			if inExponent {
				exponent = exponent*10 + int(c-'0')
			}
			if digits > maxDigits || exponent > maxExponent {
				return true
			}
		case c == 'e' || c == 'E':
			inExponent = true
		case c != '.' && c != '+' && c != '-':
			digits, exponent, inExponent = 0, 0, false
		}
	}
	return false
}

const maxFanOut = 100_000

// checkFanOut refuses a schema that would check one value against too many
// others. Forty definitions that each refer twice to the next make a trillion.
func checkFanOut(root *jsonschema.Schema) error {
	counts, pending := map[*jsonschema.Schema]int{}, []*jsonschema.Schema{root}
	var count func(s *jsonschema.Schema) int
	count = func(s *jsonschema.Schema) int {
		if s == nil || counts[s] > 0 {
			return counts[s]
		}
		counts[s] = 1 // so that a cycle ends
		pending = append(pending, forParts(s)...)
		total := 1
		for _, inner := range forWhole(s) {
			total = min(total+count(inner), maxFanOut+1)
		}
		counts[s] = total
		return total
	}
	for i := 0; i < len(pending); i++ {
		if count(pending[i]) > maxFanOut {
			return fmt.Errorf("its $refs multiply to more than the limit of %d checks of one value: refer to each definition fewer times", maxFanOut)
		}
	}
	return nil
}

// forWhole lists the schemas that s applies to its own value. Some are nil.
func forWhole(s *jsonschema.Schema) []*jsonschema.Schema {
	inner := []*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}
	if s.DynamicRef != nil {
		inner = append(inner, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		schema, _ := dependency.(*jsonschema.Schema)
		inner = append(inner, schema)
	}
	return slices.AppendSeq(slices.Concat(inner, s.AllOf, s.AnyOf, s.OneOf), maps.Values(s.DependentSchemas))
}

// forParts lists the schemas that s applies to its value's fields and items. Some are nil.
func forParts(s *jsonschema.Schema) []*jsonschema.Schema {
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	firstItems, laterItems := itemSchemas(s)
	inner := []*jsonschema.Schema{others, s.PropertyNames, s.UnevaluatedProperties, laterItems, s.Contains, s.UnevaluatedItems}
	inner = slices.AppendSeq(append(inner, firstItems...), maps.Values(s.Properties))
	return slices.AppendSeq(inner, maps.Values(s.PatternProperties))
}
