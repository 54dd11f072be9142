package plan

import (
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// noStep is the position of what belongs to no step.
const noStep = -1

// templateField is where in a plan an expression stands.
type templateField struct {
	field string
	step  int
	// want is the type that the value must have, if any.
	want jsonType
	sees view
}

// view says which variables an expression has.
type view uint8

const (
	seesRun     view = iota // inputs, steps, and with for_each also item and index
	seesInputs              // what is known before a run starts
	seesTrigger             // a schedule's instant
	seesEvent               // a webhook's delivery
)

func (v view) variables() []string {
	switch v {
	case seesInputs:
		return []string{"inputs"}
	case seesTrigger:
		return []string{"trigger"}
	case seesEvent:
		return []string{"event"}
	case seesRun:
	}
	return []string{"inputs", "steps", "item", "index"}
}

// scalarType is wanted where a value becomes one line of text. No value has it.
const scalarType jsonType = "scalar"

var typeWords = map[jsonType]string{
	boolType: "true or false", listType: "a list", objectType: "a map",
	stringType: "text, such as a number with its unit", scalarType: "text, a number or a boolean",
}

// accepts reports whether a value of a type is allowed here. A plan may also come as text.
func (at templateField) accepts(k jsonType) bool {
	if at.want == scalarType {
		return k != listType && k != objectType
	}
	return at.want == "" || k == "" || k == at.want || at.field == "plan" && k == stringType
}

// uncheckedExpression is an expression that waits to be checked until every step is known.
type uncheckedExpression struct {
	templateField
	source string
	node   *document.Node
}

// valueTemplate reads any value, with expressions in its strings.
func (p *parser) valueTemplate(n *document.Node, at templateField) *Template {
	p.findExpressions(n, at)
	return newTemplate(p.JSON(n))
}

// textTemplate reads text that must not be empty.
func (p *parser) textTemplate(n *document.Node, at templateField) *Template {
	if n == nil {
		return nil
	}
	text := *n
	text.Kind, text.Text, text.Items = document.String, p.Text(n, at.field), nil
	if n.Kind < document.List && strings.TrimSpace(text.Text) == "" {
		p.Fault(n, "%s is empty; give it some text", at.field)
	}
	// Prose may be in any quotes, but not an expression alone.
	if pieces, _ := splitExpressions(text.Text); len(pieces) == 3 && len(pieces[0].text) == len("“") && len(pieces[2].text) <= len("”") {
		p.Exact(n, at.field)
	}
	text.Plain = false
	return p.valueTemplate(&text, at)
}

// lineTemplate reads a short text as it is written, so that 1.10 keeps its zero. The type that is
// wanted applies if the text is one expression.
func (p *parser) lineTemplate(n *document.Node, at templateField) *Template {
	text := *n
	// Space is dropped because a block scalar always ends with a newline.
	text.Kind, text.Text, text.Items, text.Plain = document.String, strings.TrimSpace(p.Text(n, at.field)), nil, false
	if at.want != "" { // a title is prose, which may be in any quotes
		p.Exact(&text, at.field)
	}
	if !isExpression(&text) {
		at.want = ""
	}
	return p.valueTemplate(&text, at)
}

// singleTemplate reads a boolean or a list: written out, or as one expression.
func (p *parser) singleTemplate(n *document.Node, at templateField) *Template {
	if n == nil {
		return nil
	}
	literal, what := document.Bool, "true, false"
	if at.want == listType {
		literal, what = document.List, "a list"
	}
	if n.Kind == literal {
		at.want = ""
		return p.valueTemplate(n, at)
	}
	// Space is dropped because a block scalar always ends with a newline.
	trimmed := *n
	trimmed.Text = strings.TrimSpace(n.Text)
	pieces, err := splitExpressions(trimmed.Text)
	switch {
	case err != nil || len(pieces) == 1 && pieces[0].expression:
		return p.valueTemplate(&trimmed, at)
	case n.CurlyQuoted():
		p.Exact(n, at.field)
	case slices.ContainsFunc(pieces, piece.isExpression):
		p.Fault(n, "%s must be %s or exactly one expression, but this is text with expressions in it; put all of it inside one ${{ }}", at.field, what)
	default:
		p.Fault(n, "%s must be %s or an expression inside ${{ }}, not %s", at.field, what, document.Describe(n))
	}
	return newTemplate([]byte("null"))
}

func (p *parser) findExpressions(n *document.Node, at templateField) {
	for i := range n.Items {
		if item := &n.Items[i]; n.Kind == document.List || i%2 == 1 {
			p.findExpressions(item, at)
		} else if strings.Contains(strings.ReplaceAll(item.Text, "$"+expressionStart, ""), expressionStart) {
			p.Fault(item, "an expression can't stand in a key; build the whole map in one, as in ${{ {inputs.name: 1} }}")
		}
	}
	if !strings.Contains(n.Text, expressionStart) {
		return
	}
	pieces, err := splitExpressions(n.Text)
	if err != nil {
		p.Fault(n, "%v", err)
	}
	for _, piece := range pieces {
		if piece.expression {
			p.unchecked = append(p.unchecked, uncheckedExpression{templateField: at, source: piece.text, node: n})
		}
	}
}

// checkExpressions type-checks every expression, and makes each step wait for
// the steps that its expressions name.
func (p *parser) checkExpressions() {
	if len(p.unchecked) == 0 {
		return
	}
	c := newTypeChecker(p)
	items := map[int]*shape{}
	for _, u := range p.unchecked {
		var item itemScope
		p.Subject = document.Subject{}
		if u.step != noStep {
			s := p.plan.Steps[u.step]
			p.Subject = document.Subject{Kind: "step", Name: s.ID}
			item = itemScope{exists: s.ForEach != nil && u.field != "for_each", shape: items[u.step]}
		}
		result := c.check(u.source, u.sees, item)
		for _, err := range result.faults {
			p.Fault(u.node, "%v", inExpression(u.source, err))
		}
		if len(result.faults) == 0 && !u.accepts(result.jsonType) {
			p.Fault(u.node, "%s needs %s, but ${{ %s }} is of type %s",
				u.field, typeWords[u.want], document.Shorten(u.source, maxQuotedSource), result.jsonType)
		}
		if u.want == listType {
			items[u.step] = result.shape.element()
		}
		if u.step != noStep {
			p.needs[u.step] = append(p.needs[u.step], result.steps...)
		}
	}
	for i, s := range p.plan.Steps {
		s.Reads = p.idsBeyond(p.needs[i][:len(s.Needs)], p.needs[i][len(s.Needs):])
	}
}

// idsBeyond lists, sorted and once each, the ids of the named steps that are not among needs, which it sorts.
func (p *parser) idsBeyond(needs, named []int) (ids []string) {
	slices.Sort(needs)
	for _, step := range named {
		if _, needed := slices.BinarySearch(needs, step); !needed {
			ids = append(ids, p.ids[step])
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
