package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// typeChecker checks the expressions of one plan. The work for an expression
// depends only on the steps that it names.
type typeChecker struct {
	*parser
	inputs  *shape
	shapes  map[*Schema]*shape
	results map[checkKey]*checked
	names   map[*shape][]string
}

// itemScope says whether item and index exist, and what an item is.
type itemScope struct {
	exists bool
	shape  *shape
}

type checkKey struct {
	source string
	item   itemScope
}

// checked is what checking one expression found.
type checked struct {
	jsonType jsonType
	shape    *shape
	steps    []int
	faults   []error
}

func newTypeChecker(p *parser) *typeChecker {
	c := &typeChecker{parser: p, shapes: map[*Schema]*shape{}, results: map[checkKey]*checked{}, names: map[*shape][]string{}}
	c.inputs = &shape{jsonType: objectType, closed: true, fields: mapValues(p.plan.Inputs, c.shapeOf)}
	return c
}

func (c *typeChecker) check(source string, item itemScope) *checked {
	key := checkKey{source, item}
	if result := c.results[key]; result != nil {
		return result
	}
	x := &expressionCheck{typeChecker: c, item: item}
	if r := parseReference(source); r != nil {
		x.shape = x.checkReference(r)
		x.jsonType = x.shape.typeName()
	} else {
		x.checkCEL(source)
	}
	if len(x.faults) > 0 {
		if cause := c.likelyCause(source); cause != "" {
			x.faults = []error{errors.New(cause)}
		} else if advice := adviseSpelling(source); advice != "" {
			x.faults = []error{fmt.Errorf("%w; %s", x.faults[0], advice)}
		}
	}
	c.results[key] = &x.checked
	return &x.checked
}

// expressionCheck is the check of one expression.
type expressionCheck struct {
	*typeChecker
	checked
	item itemScope
}

func (x *expressionCheck) fail(format string, args ...any) *shape {
	const most = 10
	if len(x.faults) < most {
		x.faults = append(x.faults, fmt.Errorf(format, args...))
	}
	return nil
}

func (x *expressionCheck) checkReference(r *reference) *shape {
	var s *shape
	if r.step != "" {
		s = x.step(r.step, r.root)
	} else {
		s = x.variable(r.root)
	}
	for _, name := range r.fields {
		s = x.field(s, name)
	}
	return s
}

// variable is the shape of inputs, item or index.
func (x *expressionCheck) variable(name string) *shape {
	switch {
	case name == "inputs":
		return x.inputs
	case !x.item.exists:
		return x.fail("%s exists only in the other fields of a step that has for_each", name)
	case name == "index":
		return integerShape
	}
	return x.item.shape
}

// step is the shape of steps.ID.field, or of steps.ID if field is "".
func (x *expressionCheck) step(id, field string) *shape {
	position, ok := x.plan.index[id]
	if !ok {
		return x.fail("no step has the id %s%s", document.Quote(id), x.Suggest(id, x.ids))
	}
	x.steps = append(x.steps, position)
	s := x.plan.Steps[position]
	output := x.shapeOf(s.Output)
	if s.Approval {
		output = boolShape
	}
	if s.ForEach != nil {
		output = &shape{jsonType: listType, items: output}
	}
	switch field {
	case "output":
		return output
	case "status":
		return statusShape
	case "":
		return &shape{jsonType: objectType, closed: true, fields: map[string]*shape{"output": output, "status": statusShape}}
	}
	return x.fail("a step has output and status, but no %s%s", document.Quote(field), x.Suggest(field, stepFields))
}

func (x *expressionCheck) field(s *shape, name string) *shape {
	if s == nil {
		return nil
	}
	if s.jsonType != "" && s.jsonType != objectType {
		return x.fail("a value of type %s has no field %s", s.jsonType, document.Quote(name))
	}
	if field, declared := s.fields[name]; declared || !s.closed {
		return field
	}
	if x.names[s] == nil {
		x.names[s] = slices.Sorted(maps.Keys(s.fields))
	}
	names := x.names[s]
	advice := x.Suggest(name, names)
	if s == x.inputs {
		return x.fail("the plan has no input %s%s", document.Quote(name), cmp.Or(advice, "; declare it under inputs"))
	}
	if advice == "" && len(names) > 0 && len(names) <= 20 {
		advice = "; the fields are " + strings.Join(names, ", ")
	}
	return x.fail("the schema has no field %s%s", document.Quote(name), advice)
}
