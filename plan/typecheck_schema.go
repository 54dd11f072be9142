package plan

import (
	"maps"
	"slices"
	"strings"
)

// jsonType is a JSON Schema type name; "" is a value of any type.
type jsonType string

const (
	stringType  jsonType = "string"
	integerType jsonType = "integer"
	numberType  jsonType = "number"
	boolType    jsonType = "boolean"
	listType    jsonType = "array"
	objectType  jsonType = "object"
)

// shape is what is known of a value before a run. Nil means that nothing is.
// Any value may be null instead, as the output of a skipped step is.
type shape struct {
	jsonType jsonType
	// closed says that the value has no fields but those declared.
	closed bool
	fields map[string]*shape
	items  *shape
}

var (
	integerShape = &shape{jsonType: integerType}
	boolShape    = &shape{jsonType: boolType}
	// statusShape is told from other strings by its address.
	statusShape = &shape{jsonType: stringType}

	stringShape  = &shape{jsonType: stringType}
	headersShape = &shape{jsonType: objectType}
	eventShape   = &shape{jsonType: objectType, closed: true, fields: map[string]*shape{"body": nil, "headers": headersShape}}
	triggerShape = &shape{jsonType: objectType, closed: true, fields: map[string]*shape{"time": stringShape}}
)

var (
	stepFields = []string{"output", "status"}
	// finalStatuses are all that an expression can see, since it waits for the step to end.
	finalStatuses = []string{"succeeded", "failed", "skipped", "blocked", "cancelled"}
)

func (s *shape) typeName() jsonType {
	if s == nil {
		return ""
	}
	return s.jsonType
}

func (s *shape) element() *shape {
	if s == nil {
		return nil
	}
	return s.items
}

// shapeOf reads the keywords that hold for every value of a schema. Others,
// such as anyOf, leave the value dynamic.
func (c *typeChecker) shapeOf(s *Schema) *shape {
	if s != nil && c.shapes[s] == nil {
		root, _ := decodeSchema(string(s.source)) // it has compiled, so it decodes
		c.shapes[s] = (&shapeBuilder{root: root, named: map[string]*shape{}}).shape(root)
	}
	return c.shapes[s]
}

// maxSchemaDepth is how far into a schema its keywords are read.
const maxSchemaDepth = 1000

type shapeBuilder struct {
	root  any
	named map[string]*shape // by $ref, so that a recursive schema ends
	depth int
}

func (b *shapeBuilder) shape(schema any) *shape {
	s := &shape{}
	b.fill(s, schema)
	return s
}

func (b *shapeBuilder) fill(s *shape, schema any) {
	keywords, _ := schema.(map[string]any)
	if _, rebased := keywords["$id"]; rebased && b.depth > 0 || b.depth > maxSchemaDepth {
		return
	}
	b.depth++
	defer func() { b.depth-- }()

	if pointer, ok := keywords["$ref"].(string); ok && keywords["properties"] == nil && keywords["items"] == nil {
		*s = *b.follow(pointer)
	}
	if only := onlyType(keywords["type"]); only != "" {
		s.jsonType = only
	}
	if items := keywords["items"]; items != nil && keywords["prefixItems"] == nil {
		s.items = b.shape(items)
	}
	if properties, ok := keywords["properties"].(map[string]any); ok {
		s.fields = make(map[string]*shape, len(properties))
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			s.fields[name] = b.shape(properties[name])
		}
	}
	if extra, ok := keywords["additionalProperties"].(bool); ok && !extra && keywords["patternProperties"] == nil {
		s.closed = true
	}
}

// follow resolves a $ref. Inside a recursive schema it gives the shape as far as it is filled in.
func (b *shapeBuilder) follow(pointer string) *shape {
	if s, ok := b.named[pointer]; ok {
		return s
	}
	s := &shape{}
	b.named[pointer] = s
	if pointer != "#" {
		b.fill(s, schemaAt(b.root, pointer))
	}
	return s
}

// schemaAt finds what a $ref points to, or nil.
func schemaAt(root any, pointer string) any {
	tokens := strings.Split(pointer, "/")
	if tokens[0] != "#" {
		return nil
	}
	for _, token := range tokens[1:] {
		parent, _ := root.(map[string]any)
		root = parent[strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")]
	}
	return root
}

// onlyType is the one type, apart from null, that a type keyword allows.
func onlyType(keyword any) jsonType {
	names, ok := keyword.([]any)
	if !ok {
		names = []any{keyword}
	}
	var only jsonType
	for _, entry := range names {
		if name, _ := entry.(string); name != "null" {
			if only != "" {
				return ""
			}
			only = jsonType(name)
		}
	}
	return only
}
