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
	compiled *jsonschema.Schema
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// Compile checks and compiles a schema. No schema at all gives nil.
func Compile(raw json.RawMessage) (*Schema, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	doc, err := Decode(raw)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	if err := c.AddResource(location, doc); err != nil {
		return nil, compileError(err)
	}
	compiled, err := c.Compile(location)
	if err != nil {
		return nil, compileError(err)
	}
	if err := checkFanOut(compiled); err != nil {
		return nil, err
	}
	return &Schema{compiled: compiled}, nil
}

func compileError(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if mismatch, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return errors.New(describe(mismatch))
		}
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %q, but a $ref must stay within the schema, as in #/$defs/NAME",
			oneLine(strings.TrimPrefix(load.URL, base)))
	}
	return errors.New(oneLine(strings.ReplaceAll(err.Error(), location, "")))
}

// Check says, in one line, where a value doesn't fit.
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
	doc, err := Decode(value)
	if err != nil {
		return err
	}
	return s.CheckDecoded(m, doc, len(value))
}

// CheckDecoded is CheckWithin for what Decode gave, or for maps and lists of that.
// size is its length as JSON.
func (s *Schema) CheckDecoded(m *cost.Meter, doc any, size int) error {
	if s == nil {
		return nil
	}
	m.Spend(size)
	err := s.compiled.Validate(doc)
	if mismatch, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(describe(mismatch))
	}
	return err
}

// Decode reads a value for CheckDecoded, and refuses what the validator could not hold.
func Decode(raw []byte) (any, error) {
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
	return slices.AppendSeq(slices.Concat(inner, s.AllOf, s.AnyOf, s.OneOf), maps.Values(s.DependentSchemas))
}

// forParts lists the schemas that s applies to its value's fields and items. Some are nil.
func forParts(s *jsonschema.Schema) []*jsonschema.Schema {
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	inner := []*jsonschema.Schema{others, s.PropertyNames, s.UnevaluatedProperties, s.Items2020, s.Contains, s.UnevaluatedItems}
	inner = slices.AppendSeq(append(inner, s.PrefixItems...), maps.Values(s.Properties))
	return slices.AppendSeq(inner, maps.Values(s.PatternProperties))
}
