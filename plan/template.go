package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
)

// maxEncoded stops a value early, while it is being built. It leaves room for
// escapes, which don't count towards jsonv.MaxBytes.
const maxEncoded = 2 * jsonv.MaxBytes

// Template is a JSON value whose strings may hold expressions. The same
// Template and the same values always give the same bytes.
type Template struct {
	source json.RawMessage
	// dynamic is nil when the source is already the value.
	dynamic *dynamicTemplate
}

// dynamicTemplate is a template's source, cut at the strings that hold
// expressions. It is compiled at its first use.
type dynamicTemplate struct {
	owner   templateOwner
	once    sync.Once
	ready   atomic.Bool // once is done
	strings []dynamicString
	tail    []byte // the source after the last of strings
	err     error
	tree    cost.Once[*templateNode]
}

// templateOwner is the plan and the step that a template belongs to. The step is nil
// where expressions can't see item.
type templateOwner struct {
	plan *Plan
	step *Step
}

// setTemplateOwners gives each template of a finished plan its owner.
func (p *Plan) setTemplateOwners() {
	set := func(s *Step, env map[string]*Template, others ...*Template) {
		for _, t := range slices.AppendSeq(others, maps.Values(env)) {
			if t != nil && t.dynamic != nil {
				t.dynamic.owner = templateOwner{p, s}
			}
		}
	}
	set(nil, p.Labels, p.Output, p.Title, p.Concurrency.key())
	for _, s := range p.Steps {
		set(nil, nil, s.ForEach)
		set(s, s.Env, s.Prompt, s.Ask, s.Input, s.If, s.Generated, s.Sleep, s.Concurrency.key())
		for _, r := range s.Reviews {
			set(s, r.Env, r.Prompt, r.Ask)
		}
	}
}

// dynamicString is a string of a template that holds expressions.
type dynamicString struct {
	before []byte // the source since the previous such string
	pieces []piece
}

func newTemplate(source json.RawMessage) *Template {
	t := &Template{source: source}
	// The source is in canonical form, which never escapes these characters.
	if bytes.Contains(source, []byte(expressionStart)) {
		t.dynamic = &dynamicTemplate{}
	}
	return t
}

// MarshalJSON writes the template's source.
func (t *Template) MarshalJSON() ([]byte, error) { return t.source, nil }

// UnmarshalJSON takes a source that MarshalJSON wrote, for Load.
func (t *Template) UnmarshalJSON(source []byte) error {
	*t = *newTemplate(slices.Clone(source))
	return nil
}

func (t *Template) stored() json.RawMessage {
	if t == nil {
		return nil
	}
	return t.source
}

func (t *Template) compiled() (*dynamicTemplate, error) {
	d := t.dynamic
	d.once.Do(func() {
		d.err = d.compile(t.source)
		d.ready.Store(true)
	})
	return d, d.err
}

// compiledWithin charges for compiling a long template, which may hold thousands of expressions.
func (t *Template) compiledWithin(m *cost.Meter) (*dynamicTemplate, error) {
	if d := t.dynamic; len(t.source) > maxCachedSource && !d.ready.Load() {
		m.Spend(cost.Scan(len(t.source)))
		for _, rest := range bytes.Split(t.source, []byte(expressionStart))[1:] {
			expression, _, _ := bytes.Cut(rest, []byte("}}"))
			m.Spend(compileCost + 20*len(expression))
		}
	}
	return t.compiled()
}

func (d *dynamicTemplate) compile(source []byte) error {
	done := 0
	for i := 0; i < len(source); i++ {
		if source[i] != '"' {
			continue
		}
		start := i
		for i++; source[i] != '"'; i++ {
			if source[i] == '\\' {
				i++
			}
		}
		if quoted := source[start : i+1]; bytes.Contains(quoted, []byte(expressionStart)) {
			pieces, err := d.owner.compileString(jsonv.Text(quoted))
			if err != nil {
				return err
			}
			d.strings = append(d.strings, dynamicString{before: source[done:start], pieces: pieces})
			done = i + 1
		}
	}
	d.tail = source[done:]
	return nil
}

func (o templateOwner) compileString(text string) ([]piece, error) {
	pieces, err := splitExpressions(text)
	if err != nil {
		return nil, err
	}
	for i, p := range pieces {
		if !p.expression {
			continue
		}
		pieces[i].compiled, err = o.compile(p.text)
		if err != nil {
			return nil, inExpression(p.text, err)
		}
	}
	return pieces, nil
}

// isString reports whether the whole template is one string.
func (d *dynamicTemplate) isString() bool { return len(d.tail) == 0 }

// JSON evaluates the template; a nil one gives nil. The result may share memory
// with the plan or the scope, so callers must not write to it.
func (t *Template) JSON(scope Scope) (json.RawMessage, error) {
	if t == nil || t.dynamic == nil {
		return t.stored(), nil
	}
	d, err := t.compiledWithin(scope.Meter)
	if err != nil {
		return nil, err
	}
	if d.isString() {
		return d.strings[0].json(&scope)
	}
	var buf []byte
	for _, str := range d.strings {
		value, err := str.json(&scope)
		if err != nil {
			return nil, err
		}
		if len(buf)+len(value) > maxEncoded {
			return nil, t.pastLimit(jsonv.ErrTooLarge)
		}
		scope.Meter.Spend(cost.Scan(len(str.before) + len(value)))
		buf = append(append(buf, str.before...), value...)
	}
	scope.Meter.Spend(cost.Scan(len(d.tail)))
	value, err := jsonv.Clean(append(buf, d.tail...))
	if err != nil {
		return nil, t.pastLimit(err)
	}
	return value, nil
}

func (t *Template) pastLimit(err error) error {
	return fmt.Errorf("the value of %s is %w", document.Shorten(string(t.source), maxQuotedSource), err)
}

// Text evaluates the template as text: a string as it is, and anything else as
// JSON. A nil one gives "".
func (t *Template) Text(scope Scope) (string, error) {
	if t == nil || t.dynamic == nil {
		return scope.text(t.stored()), nil
	}
	if d, err := t.compiledWithin(scope.Meter); err == nil && d.isString() {
		return d.strings[0].text(&scope)
	}
	value, err := t.JSON(scope)
	return scope.text(value), err
}

func (s *Scope) text(value json.RawMessage) string {
	s.Meter.Spend(cost.Scan(len(value)))
	return jsonv.Text(value)
}

// scalar evaluates the template as text, which a number or a boolean becomes, and nothing else does.
func (t *Template) scalar(scope Scope) (string, error) {
	value, err := t.JSON(scope)
	if err != nil {
		return "", err
	}
	if strings.IndexByte("{[n", value[0]) >= 0 {
		return "", fmt.Errorf("%s must be %s, but is %s", document.Shorten(jsonv.Text(t.source), maxQuotedSource),
			typeWords[scalarType], document.Shorten(string(value), 60))
	}
	return scope.text(value), nil
}

// fixedText returns the text of a template that has no expression.
func (t *Template) fixedText() (text string, fixed bool) {
	if t.dynamic != nil {
		return "", false
	}
	return jsonv.Text(t.source), true
}

// Bool evaluates a condition, which must give true or false. A nil one gives true.
func (t *Template) Bool(scope Scope) (bool, error) {
	if t == nil {
		return true, nil
	}
	value, err := t.JSON(scope)
	if err != nil {
		return false, err
	}
	if string(value) != "true" && string(value) != "false" {
		return false, fmt.Errorf("%s must be true or false, but is %s",
			document.Shorten(jsonv.Text(t.source), maxQuotedSource), document.Shorten(string(value), 60))
	}
	return string(value) == "true", nil
}

// UsesItem reports whether an expression in the template names item or index.
func (t *Template) UsesItem() bool { return t.UsesItemWithin(nil) }

// UsesItemWithin is UsesItem, which compiles the template, charged to a meter.
func (t *Template) UsesItemWithin(m *cost.Meter) bool {
	if t == nil || t.dynamic == nil {
		return false
	}
	// A template that doesn't compile says so when it is evaluated.
	d, _ := t.compiledWithin(m)
	for _, str := range d.strings {
		for _, p := range str.pieces {
			if p.expression && p.compiled.usesItem {
				return true
			}
		}
	}
	return false
}

// isExpression reports whether the string is one expression, and so stands for a value of any type.
func (str dynamicString) isExpression() bool { return len(str.pieces) == 1 && str.pieces[0].expression }

func (str dynamicString) json(scope *Scope) (json.RawMessage, error) {
	if str.isExpression() {
		return str.pieces[0].compiled.json(scope)
	}
	text, err := str.text(scope)
	if err != nil {
		return nil, err
	}
	scope.Meter.Spend(cost.Scan(len(text)))
	return document.AppendString(nil, text), nil
}

func (str dynamicString) text(scope *Scope) (string, error) {
	texts := make([]string, len(str.pieces))
	size := 0
	var last *expression
	for i, p := range str.pieces {
		texts[i] = p.text
		if p.expression {
			value, err := p.compiled.json(scope)
			if err != nil {
				return "", err
			}
			texts[i], last = scope.text(value), p.compiled
		}
		scope.Meter.Spend(1 + cost.Copy(len(texts[i])))
		size += len(texts[i])
		if size > jsonv.MaxBytes && last != nil {
			return "", inExpression(last.source, fmt.Errorf("the text around it is %w", jsonv.ErrTooLarge))
		}
	}
	return strings.Join(texts, ""), nil
}
