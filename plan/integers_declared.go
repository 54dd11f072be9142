package plan

import (
	"maps"
	"slices"

	"example.com/rostrum/internal/base/jsonv"
)

// answers has a y or an n for each query: whether the plan's schemas declare an integer there.
func (o templateOwner) answers(q *typeQueries) (string, error) {
	d := &declaredTypes{templateOwner: o, workDone: new(workDone)}
	answers := make([]byte, len(q.paths))
	for i, p := range q.paths {
		answers[i] = 'n'
		if d.answer(p) {
			answers[i] = 'y'
		}
		if i < q.ofDivisions && *d.workDone > maxSearchWork {
			return "", errTooCostly
		}
	}
	return string(answers), nil
}

// declaredTypes finds which of the values that a template sees are declared integers.
type declaredTypes struct {
	templateOwner
	*workDone
	item integerTest // nil until it is asked about
}

func (d *declaredTypes) answer(p path) bool {
	switch {
	case p[0] == "item":
		if d.item == nil {
			d.item = d.itemOfList()
		}
		return d.item(p[1:])
	case p[0] == "steps":
		return d.output(p[1:])
	case len(p) == 1:
		return false
	}
	name, _ := p[1].(string)
	return d.declared(d.plan.Inputs[name])(p[2:])
}

func (d *declaredTypes) output(p path) bool {
	if len(p) < 2 || p[1] != "output" {
		return false
	}
	id, _ := p[0].(string)
	i, ok := d.plan.index[id]
	if !ok {
		return false
	}
	output := d.declared(d.plan.Steps[i].Output)
	if d.plan.Steps[i].ForEach != nil {
		output = listOf(output)
	}
	return output(p[2:])
}

// itemOfList finds no integers in a for_each list that is written out. That is data with no declared
// type, and adding 2.5 to it must not change what becomes of 5.
func (d *declaredTypes) itemOfList() integerTest {
	if d.step == nil {
		return never
	}
	list := d.step.ForEach.stored()
	if len(list) == 0 || list[0] != '"' {
		return never
	}
	pieces, err := splitExpressions(jsonv.Text(list))
	if err != nil || len(pieces) != 1 {
		return never
	}
	tree, err := cachedTree(pieces[0].text)
	if err != nil {
		return never
	}
	outer := &declaredTypes{templateOwner: templateOwner{plan: d.plan}, workDone: d.workDone}
	return newIntegerSearch(outer.answer, d.workDone).value(tree.Expr()).at(anyLoopValue)
}

var cachedTree = cached(parseCEL)

func (d *declaredTypes) declared(schema *Schema) integerTest {
	root := schema.decoded()
	return func(p path) bool { return d.declares(root, root, p, 0) }
}

// declares reports whether a schema gives the type integer to the values at a path.
func (d *declaredTypes) declares(root, schema any, p path, depth int) bool {
	keywords, ok := schema.(map[string]any)
	if !ok {
		return schema == false // which allows no value
	}
	if _, rebased := keywords["$id"]; rebased && depth > 0 || depth > maxSchemaDepth || !d.spend(1) {
		return false
	}
	if onlyType(keywords["type"]) == integerType || keywords["type"] == "null" {
		return true
	}
	holds := func(inner any) bool { return d.declares(root, inner, p, depth+1) }
	if pointer, ok := keywords["$ref"].(string); ok && holds(schemaAt(root, pointer)) {
		return true
	}
	if all, _ := keywords["allOf"].([]any); slices.ContainsFunc(all, holds) {
		return true
	}
	every := func(schemas []any, p path) bool {
		return len(schemas) > 0 && !slices.ContainsFunc(schemas, func(inner any) bool { return !d.declares(root, inner, p, depth+1) })
	}
	anyOf, _ := keywords["anyOf"].([]any)
	oneOf, _ := keywords["oneOf"].([]any)
	if found := every(anyOf, p) || every(oneOf, p); found || len(p) == 0 {
		return found
	}
	members := memberSchemas(keywords, p[0])
	return d.spend(len(members)) && every(members, p[1:])
}

// memberSchemas lists the schemas of the members that an entry of a path may
// find, with nil for one that has none.
func memberSchemas(keywords map[string]any, entry any) []any {
	properties, _ := keywords["properties"].(map[string]any)
	patterns, _ := keywords["patternProperties"].(map[string]any)
	first, _ := keywords["prefixItems"].([]any)
	others := func() []any { return append(sortedValues(patterns), keywords["additionalProperties"]) }
	switch entry := entry.(type) {
	case string:
		if property, ok := properties[entry]; ok {
			return []any{property}
		}
		return others()
	case int:
		if entry >= 0 && entry < len(first) {
			return first[entry : entry+1]
		}
		return []any{keywords["items"]}
	}
	if entry == anyIndex && keywords["items"] == nil && onlyType(keywords["type"]) != listType {
		return append(others(), sortedValues(properties)...)
	}
	return append(slices.Clip(first), keywords["items"])
}

func sortedValues(m map[string]any) []any {
	return mapSlice(slices.Sorted(maps.Keys(m)), func(key string) any { return m[key] })
}
