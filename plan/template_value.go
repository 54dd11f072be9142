package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
)

// Value is JSON, but what is large in the result is shared with the scope or the template and
// not copied. So it may hold an oversized list. A nil template gives nil.
func (t *Template) Value(scope Scope) (*Value, error) {
	if t == nil {
		return nil, nil
	}
	if t.dynamic == nil {
		return scope.Memo.value(t, func() (*Value, error) { return NewValue(t.source), nil })
	}
	d, err := t.compiledWithin(scope.Meter)
	if err != nil {
		return nil, err
	}
	root := d.tree.Get(scope.Meter, cost.Scan(len(t.source)), func() *templateNode {
		strings := d.strings
		return newTemplateNode(t.source, &strings)
	})
	v, err := root.value(&scope)
	if err != nil {
		return nil, err
	}
	if v != nil && (root.isReference() || v.held() <= jsonv.MaxBytes && v.measure(scope.Meter).Depth <= jsonv.MaxDepth) {
		return v, nil
	}
	// Whether it is past a limit, and what to say then, is for JSON to decide.
	raw, err := t.JSON(scope)
	if err != nil {
		return nil, err
	}
	return NewValue(raw), nil
}

// templateNode is a template as a tree: a fixed value, a string with expressions, or an object or a list of nodes.
type templateNode struct {
	fixed   *Value
	str     *dynamicString
	opening byte
	keys    []json.RawMessage
	nodes   []*templateNode
}

// newTemplateNode takes from the front of strings those that source has.
func newTemplateNode(source json.RawMessage, strings *[]dynamicString) *templateNode {
	n := &templateNode{opening: source[0]}
	switch {
	case !bytes.Contains(source, []byte(expressionStart)):
		n.fixed = NewValue(source)
	case n.opening == '"':
		n.str, *strings = &(*strings)[0], (*strings)[1:]
	default:
		for i, inside := range jsonv.Split(source) {
			node := newTemplateNode(inside, strings)
			if n.opening == '[' || i%2 == 1 {
				n.nodes = append(n.nodes, node)
				continue
			}
			if node.str != nil {
				inside, _ = node.str.json(&Scope{}) // a key has escapes, but no expression
			}
			n.keys = append(n.keys, inside)
		}
	}
	return n
}

func (n *templateNode) isReference() bool {
	return n.str != nil && n.str.isExpression() && n.str.pieces[0].compiled.reference != nil
}

// value is nil if that is past the limit on size.
func (n *templateNode) value(scope *Scope) (*Value, error) {
	switch {
	case n.fixed != nil:
		return n.fixed, nil
	case n.str == nil:
		return composeEach(scope.Meter, n.opening, n.keys, len(n.nodes), func(i int) (*Value, error) { return n.nodes[i].value(scope) })
	case n.str.isExpression():
		return n.str.pieces[0].compiled.value(scope)
	}
	return composeEach(scope.Meter, '"', nil, len(n.str.pieces), func(i int) (*Value, error) {
		p := &n.str.pieces[i]
		if !p.expression {
			return scope.Memo.value(p, func() (*Value, error) {
				scope.Meter.Spend(cost.Scan(len(p.text)))
				return NewValue(document.AppendString(nil, p.text)), nil
			})
		}
		v, err := p.compiled.value(scope)
		if v == nil || v.TooLarge() != nil {
			return nil, err
		}
		return v.asText(scope.Meter), nil
	})
}

// composeEach gives up, with nil, as soon as a part is nil or the parts are past the limit on size.
func composeEach(m *cost.Meter, opening byte, keys []json.RawMessage, count int, part func(i int) (*Value, error)) (*Value, error) {
	values, size := make([]*Value, count), 0
	for i := range values {
		v, err := part(i)
		if size += v.held(); v == nil || size > jsonv.MaxBytes {
			return nil, err
		}
		values[i] = v
	}
	return compose(m, opening, keys, values), nil
}

// value is nil if that is past the limit on size.
func (x *expression) value(scope *Scope) (*Value, error) {
	evaluate := func() (*Value, error) {
		if x.reference != nil {
			v, err := x.reference.value(scope)
			if v == nil && err == nil {
				v = NewValue(jsonv.Null)
			}
			return v, err
		}
		return evaluateCEL(x, scope, func(result ref.Val) (*Value, error) { return fromCEL(scope, result, x.literalDepth) })
	}
	var v *Value
	var err error
	if x.reference == nil && !x.usesItem && scope.Item != nil {
		type inRun struct {
			*expression
			run string
		}
		v, err = scope.Memo.value(inRun{x, scope.Run}, evaluate)
	} else {
		v, err = evaluate()
	}
	if err != nil {
		return nil, inExpression(x.source, err)
	}
	return v, nil
}

// literalDepth is how deep the maps and lists are nested that an expression builds itself.
func literalDepth(e ast.Expr) (depth int) {
	inside := operands(e)
	if e.Kind() == ast.ComprehensionKind {
		inside = []ast.Expr{e.AsComprehension().IterRange(), e.AsComprehension().LoopStep()}
	}
	for _, operand := range inside {
		depth = max(depth, literalDepth(operand))
	}
	if e.Kind() == ast.MapKind || e.Kind() == ast.ListKind {
		depth++
	}
	return depth
}

// fromCEL encodes a result as appendCEL does. Down to a depth it takes apart maps and lists. Below
// that they come from the scope, so that many evaluations give the same one, which is encoded once.
func fromCEL(scope *Scope, result ref.Val, depth int) (*Value, error) {
	const mostParts = 256
	m := scope.Meter
	if list, ok := result.(*listInParts); ok {
		if list.v.TooLarge() != nil {
			return list.v, nil
		}
		result = list.decoded()
	}
	switch v := result.(type) {
	case traits.Mapper:
		if depth == 0 || length(v) > mostParts {
			break
		}
		found := sortedKeys(v)
		keys := make([]json.RawMessage, len(found))
		for i, key := range found {
			m.Spend(cost.Scan(len(keyText(key))))
			if keys[i] = document.AppendString(nil, keyText(key)); i > 0 && bytes.Equal(keys[i], keys[i-1]) {
				return nil, fmt.Errorf("a map with two keys written %s", document.Quote(keyText(key)))
			}
		}
		return composeEach(m, '{', keys, len(keys), func(i int) (*Value, error) { return fromCEL(scope, v.Get(found[i]), depth-1) })
	case traits.Lister:
		if depth > 0 && length(v) <= mostParts {
			return composeEach(m, '[', nil, length(v), func(i int) (*Value, error) { return fromCEL(scope, v.Get(types.Int(i)), depth-1) })
		}
	}
	encode := func() (*Value, error) {
		raw, err := appendCEL(m, nil, result, 0)
		if err != nil {
			return nil, err
		}
		return NewValue(raw), nil
	}
	// A string is known again by its text, and a map or a list by its address.
	if text := textOf(result); len(text) >= MinShared || isAggregate(result) && reflect.TypeOf(result).Kind() == reflect.Pointer {
		m.Spend(cost.Copy(len(text)) / 8)
		return scope.Memo.value(result, encode)
	}
	return encode()
}
