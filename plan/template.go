package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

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
	site  site
	once  sync.Once
	holes []hole
	tail  []byte // the source after the last hole
	err   error
}

// hole is one string of a template.
type hole struct {
	before []byte // the source since the previous hole
	parts  []part
}

// part is an expression, or else literal text.
type part struct {
	text string
	expr *expression
}

func newTemplate(source json.RawMessage) *Template {
	if len(source) == 0 {
		return nil
	}
	t := &Template{source: source}
	// The source is in canonical form, which never escapes these characters.
	if bytes.Contains(source, []byte(opener)) {
		t.dynamic = &dynamicTemplate{}
	}
	return t
}

func (t *Template) stored() json.RawMessage {
	if t == nil {
		return nil
	}
	return t.source
}

func (t *Template) compiled() (*dynamicTemplate, error) {
	d := t.dynamic
	d.once.Do(func() { d.err = d.compile(t.source) })
	return d, d.err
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
		if quoted := source[start : i+1]; bytes.Contains(quoted, []byte(opener)) {
			parts, err := d.site.compileString(jsonv.Text(quoted))
			if err != nil {
				return err
			}
			d.holes = append(d.holes, hole{before: source[done:start], parts: parts})
			done = i + 1
		}
	}
	d.tail = source[done:]
	return nil
}

func (at site) compileString(text string) ([]part, error) {
	pieces, err := split(text)
	if err != nil {
		return nil, err
	}
	parts := make([]part, len(pieces))
	for i, p := range pieces {
		if !p.expression {
			parts[i].text = p.text
		} else if parts[i].expr, err = at.compile(p.text); err != nil {
			return nil, inExpression(p.text, err)
		}
	}
	return parts, nil
}

// isString reports whether the whole template is its one hole.
func (d *dynamicTemplate) isString() bool { return len(d.tail) == 0 }

// JSON evaluates the template; a nil one gives nil. The result may share memory
// with the plan or the scope, so callers must not write to it.
func (t *Template) JSON(scope Scope) (json.RawMessage, error) {
	if t == nil || t.dynamic == nil {
		return t.stored(), nil
	}
	d, err := t.compiled()
	if err != nil {
		return nil, err
	}
	if d.isString() {
		return d.holes[0].json(&scope)
	}
	var buf []byte
	for _, h := range d.holes {
		value, err := h.json(&scope)
		if err != nil {
			return nil, err
		}
		if len(buf)+len(value) > maxEncoded {
			return nil, t.pastLimit(jsonv.ErrTooLarge)
		}
		buf = append(append(buf, h.before...), value...)
	}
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
		return jsonv.Text(t.stored()), nil
	}
	if d, err := t.compiled(); err == nil && d.isString() {
		return d.holes[0].text(&scope)
	}
	value, err := t.JSON(scope)
	return jsonv.Text(value), err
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
func (t *Template) UsesItem() bool {
	if t == nil || t.dynamic == nil {
		return false
	}
	// A template that doesn't compile says so when it is evaluated.
	d, _ := t.compiled()
	for _, h := range d.holes {
		for _, p := range h.parts {
			if p.expr != nil && p.expr.usesItem {
				return true
			}
		}
	}
	return false
}

func (h hole) json(scope *Scope) (json.RawMessage, error) {
	if len(h.parts) == 1 && h.parts[0].expr != nil {
		return h.parts[0].expr.json(scope)
	}
	text, err := h.text(scope)
	if err != nil {
		return nil, err
	}
	return document.AppendString(nil, text), nil
}

func (h hole) text(scope *Scope) (string, error) {
	texts := make([]string, len(h.parts))
	size := 0
	var last *expression
	for i, p := range h.parts {
		texts[i] = p.text
		if p.expr != nil {
			value, err := p.expr.json(scope)
			if err != nil {
				return "", err
			}
			texts[i], last = jsonv.Text(value), p.expr
		}
		if size += len(texts[i]); size > jsonv.MaxBytes && last != nil {
			return "", inExpression(last.source, fmt.Errorf("the text around it is %w", jsonv.ErrTooLarge))
		}
	}
	return strings.Join(texts, ""), nil
}
