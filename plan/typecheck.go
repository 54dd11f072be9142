package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	sees   view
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

func (c *typeChecker) check(source string, sees view, item itemScope) *checked {
	key := checkKey{source, sees, item}
	if result := c.results[key]; result != nil {
		return result
	}
	x := &expressionCheck{typeChecker: c, sees: sees, item: item}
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
	sees view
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

// has reports whether the expression can see a variable, with a fault if not.
func (x *expressionCheck) has(name string) bool {
	known := x.sees.variables()
	if slices.Contains(known, name) {
		return true
	}
	advice := ""
	if name == "event" || name == "trigger" {
		advice = "; under on, a schedule sees trigger and the webhook sees event, and their inputs pass values to the run"
	}
	x.fail("%s can't be used here, where expressions see only %s%s", name, strings.Join(known, ", "), advice)
	return false
}

// variable is the shape of any variable but steps.
func (x *expressionCheck) variable(name string) *shape {
	switch {
	case !x.has(name):
		return nil
	case name == "inputs":
		return x.inputs
	case name == "trigger":
		return triggerShape
	case name == "event":
		return eventShape
	case !x.item.exists:
		return x.fail("%s exists only in the other fields of a step that has for_each", name)
	case name == "index":
		return integerShape
	}
	return x.item.shape
}

// step is the shape of steps.ID.field, or of steps.ID if field is "".
func (x *expressionCheck) step(id, field string) *shape {
	if !x.has("steps") {
		return nil
	}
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
	if s == headersShape {
		if lower := strings.ToLower(name); lower != name {
			return x.fail("the names of headers are in lower case; write %s", document.Quote(lower))
		}
		if !ShowsHeader(name) {
			return x.fail("no delivery shows the header %s: those that credentials and proxies go by are left out", document.Quote(name))
		}
		return stringShape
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
	owner := cmp.Or(map[*shape]string{eventShape: "event", triggerShape: "trigger"}[s], "the schema")
	return x.fail("%s has no field %s%s", owner, document.Quote(name), advice)
}

// dottedName is compiled only when needed, because that takes milliseconds.
var dottedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(steps|inputs)\.([\pL\pN_.:/-]{1,200})`) })

// likelyCause explains mistakes whose own faults would mislead: to CEL,
// steps.my-step is a subtraction.
func (c *typeChecker) likelyCause(source string) string {
	for _, match := range dottedName().FindAllStringSubmatch(source, 10) {
		for name := match[2]; name != ""; name = name[:max(0, strings.LastIndexByte(name, '.'))] {
			_, exists := c.plan.index[name]
			if match[1] == "inputs" {
				_, exists = c.plan.Inputs[name]
			}
			_, rest := cutName(name)
			if exists && (rest != "" || slices.Contains([]string{"in", "true", "false", "null"}, name)) {
				return fmt.Sprintf("%s can't follow a dot; write %s[%q]", name, match[1], name)
			}
		}
	}
	if document.HasCurly(source) {
		if _, err := parseCEL(source); err != nil {
			return document.CurlyAdvice
		}
	}
	return ""
}

var (
	celString = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)

	// foreignSpellings are what other tools' expressions have, with the way to say it here.
	foreignSpellings = []struct {
		pattern *regexp.Regexp
		advice  string
	}{
		{regexp.MustCompile(`[^=!<>]=[^=]|===`), "compare with =="},
		{regexp.MustCompile(`(?i)\s(and|or)\s|(^|[\s(])not\s`), "write and, or and not as &&, || and !"},
		{regexp.MustCompile(`(^|[^.\w])(True|False|None|nil)\b`), "write true, false and null"},
		{regexp.MustCompile(`\b(len|length)\(|\.length\b`), "a length is size(x)"},
		{regexp.MustCompile(`(^|[^.\w])(needs|jobs|tasks)\.`), "another step's output is steps.ID.output"},
		{regexp.MustCompile(`(^|[^.\w])(env|secrets)\.`), "a script reads the executor's variables itself, as $NAME"},
		{regexp.MustCompile(`(^|[^.\w])github\.event\b`), "under on.webhook, the payload is event.body"},
		{regexp.MustCompile(`(^|[^.\w])matrix\.`), "the current item of for_each is item"},
		{regexp.MustCompile(`\b(always|failure|success)\(\)`), "use always: true on the step, and test steps.ID.status"},
		{regexp.MustCompile(`(?i)\b(to|from)_?json\(`), "values become JSON in text by themselves, and an output with a schema is already parsed"},
		{regexp.MustCompile(`\.\w+-\pL`), `write a field with a hyphen in its name as x["my-field"]`},
	}
)

// adviseSpelling is only a guess, so it is added to an expression's first fault and doesn't replace it.
func adviseSpelling(source string) string {
	code := celString.ReplaceAllString(document.Shorten(source, 1000), `""`)
	for _, foreign := range foreignSpellings {
		if foreign.pattern.MatchString(code) {
			return foreign.advice
		}
	}
	return ""
}
