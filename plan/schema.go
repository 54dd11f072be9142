package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/schema"
)

// Schema is the JSON Schema of an input or an output. A nil Schema accepts
// any value.
type Schema struct {
	source json.RawMessage

	once     sync.Once
	ready    atomic.Bool // once is done
	compiled *schema.Schema
	err      error

	decodeOnce sync.Once
	keywords   any

	layers   cost.Once[*schemaLayers]
	fallback cost.Once[*Value]
}

var compileSchema = cached(func(source string) (*schema.Schema, error) {
	return schema.Compile(json.RawMessage(source))
})

var decodeSchema = cached(func(source string) (any, error) { return decodeJSON([]byte(source)) })

// JSON returns the schema's text, or nil. Callers must not write to it.
func (s *Schema) JSON() json.RawMessage {
	if s == nil {
		return nil
	}
	return s.source
}

// MarshalJSON writes the schema's text.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.source, nil }

// UnmarshalJSON takes a schema's text, without checking it.
func (s *Schema) UnmarshalJSON(source []byte) error {
	s.source = slices.Clone(source)
	return nil
}

// Check says, in one line that names the path, where a value doesn't fit.
func (s *Schema) Check(value json.RawMessage) error { return s.CheckWithin(nil, value) }

// CheckWithin is Check, charged to a meter.
func (s *Schema) CheckWithin(m *cost.Meter, value json.RawMessage) error {
	if s == nil {
		return nil
	}
	if len(s.source) > maxCachedSource && !s.ready.Load() {
		m.Spend(cost.Long) // to compile it
	}
	if err := s.compile(); err != nil {
		return err
	}
	return s.compiled.CheckWithin(m, value)
}

func (s *Schema) compile() error {
	s.once.Do(func() {
		s.compiled, s.err = compileSchema(string(s.source))
		s.ready.Store(true)
	})
	return s.err
}

// decoded is the schema as Go values, or nil. Callers must not write to it.
func (s *Schema) decoded() any {
	if s == nil {
		return nil
	}
	s.decodeOnce.Do(func() { s.keywords, _ = decodeSchema(string(s.source)) })
	return s.keywords
}

// schemaSet gives equal schemas one Schema, so that each compiles once.
type schemaSet map[string]*Schema

func (known schemaSet) share(s *Schema) *Schema {
	if s != nil && known[string(s.source)] == nil {
		known[string(s.source)] = s
	}
	return known[string(s.JSON())]
}

// readSchema returns nil for a faulty schema, so that expressions over it add
// no faults of their own.
func (p *parser) readSchema(n *document.Node, name string) *Schema {
	if n.Unset() {
		return nil
	}
	if n.Kind != document.Map && n.Kind != document.Bool {
		example := "string"
		if slices.Contains(typeNames, n.Text) {
			example = n.Text
		}
		p.Fault(n, "%s must be a JSON Schema, such as {type: %s}, not %s", name, example, document.Describe(n))
		return nil
	}
	s := p.schemas.share(&Schema{source: p.JSON(n)})
	if !p.checkKeywords(n) {
		return nil
	}
	if err := s.compile(); err != nil {
		p.Fault(n, "%s is not a valid JSON Schema: %v", name, err)
		return nil
	}
	return s
}

var typeNames = []string{"string", "integer", "number", "boolean", "object", "array", "null"}

var foreignTypes = map[string]string{
	"str": "string", "text": "string", "int": "integer", "float": "number", "double": "number",
	"bool": "boolean", "dict": "object", "map": "object", "list": "array",
}

// Keywords by what they hold: schemas, a map of schemas, or anything else.
var (
	nestingKeywords = strings.Fields(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
		unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`)
	namingKeywords = strings.Fields(`properties patternProperties dependentSchemas $defs definitions`)
	keywords       = slices.Concat(strings.Fields(`type enum const default title description examples example deprecated
		readOnly writeOnly required dependentRequired dependencies minProperties maxProperties minItems maxItems
		uniqueItems minContains maxContains minLength maxLength pattern format minimum maximum exclusiveMinimum
		exclusiveMaximum multipleOf contentEncoding contentMediaType $schema $id $ref $anchor $dynamicRef
		$dynamicAnchor $comment $vocabulary`), nestingKeywords, namingKeywords)
)

// checkKeywords finds mistakes that JSON Schema lets pass, since it ignores
// keywords it doesn't know: a misspelt one, or fields listed without
// "properties". Either would leave the value unchecked.
func (p *parser) checkKeywords(n *document.Node) bool {
	ok, anyKnown := true, false
	var stray *document.Node
	for key, value := range n.Pairs() {
		switch {
		case strings.HasPrefix(key.Text, "x-"):
		case slices.Contains(keywords, key.Text):
			anyKnown = true
			ok = p.checkKeyword(key.Text, value) && ok
		default:
			stray = key
			if advice := p.Suggest(key.Text, keywords); advice != "" {
				p.Fault(key, "unknown JSON Schema keyword %s%s", document.Quote(key.Text), advice)
				ok = false
			}
		}
	}
	if ok && stray != nil && !anyKnown {
		p.Fault(stray, "unknown JSON Schema keyword %s; fields go under properties, as in {type: object, properties: {NAME: {type: string}}}",
			document.Quote(stray.Text))
		return false
	}
	return ok
}

func (p *parser) checkKeyword(keyword string, value *document.Node) bool {
	ok := true
	switch {
	case keyword == "type":
		for _, name := range document.OneOrMore(value) {
			switch {
			case name.CurlyQuoted():
				ok = false // encoding the schema has said so
			case name.Kind == document.Null:
				p.Fault(&name, `the type null needs quotes: "null"`)
				ok = false
			case name.Kind == document.String && !slices.Contains(typeNames, name.Text):
				word := cmp.Or(foreignTypes[name.Text], name.Text)
				p.Fault(&name, "the schema type %s is not one of %s%s", document.Quote(name.Text), strings.Join(typeNames, ", "), p.Suggest(word, typeNames))
				ok = false
			}
		}
	case slices.Contains(nestingKeywords, keyword):
		for _, inner := range document.OneOrMore(value) {
			ok = p.checkKeywords(&inner) && ok
		}
	case slices.Contains(namingKeywords, keyword):
		for _, inner := range value.Pairs() {
			ok = p.checkKeywords(inner) && ok
		}
	}
	return ok
}
