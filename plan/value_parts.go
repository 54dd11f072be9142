package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
)

// parts is a Value that is made of others, which it shares and doesn't copy.
type parts struct {
	// opening is the first byte of the JSON: of an object, a list, or a string whose parts are strings.
	opening byte
	keys    []json.RawMessage // of an object
	count   int
	at      func(i int) *Value

	// An oversized list is past the limit of one value, and is only ever read an item at a time.
	// tooLarge is set for one, and for whatever has one inside, where oversized counts their bytes.
	tooLarge  error
	oversized int
}

var closing = map[byte]byte{'{': '}', '[': ']', '"': '"'}

// compose makes an object, a list or a string. It is in parts only if one of them is worth sharing.
func compose(m *cost.Meter, opening byte, keys []json.RawMessage, values []*Value) *Value {
	p := &parts{opening: opening, keys: keys, count: len(values), at: func(i int) *Value { return values[i] }}
	v := &Value{parts: p, size: 2 + max(0, len(values)-1)}
	if opening == '"' {
		v.size = 2 - 2*len(values)
	}
	for _, key := range keys {
		v.size += len(key) + 1
	}
	for _, part := range values {
		v.size += part.Size()
		if part.TooLarge() != nil {
			p.tooLarge, p.oversized = part.TooLarge(), p.oversized+part.parts.oversized
		}
	}
	m.Spend(len(values))
	if !slices.ContainsFunc(values, func(part *Value) bool { return part.Size() >= MinShared }) {
		return NewValue(v.json(m))
	}
	return v
}

// errTakeLess is for whatever is given the whole of a for_each step's oversized list.
func errTakeLess(step string, size int) error {
	if step == "" {
		return fmt.Errorf("a list of %d MiB is %w; take less of it: one item, as in list[0], or a part of each, as in list.map(x, x.name)",
			size>>20, jsonv.ErrTooLarge)
	}
	path := "steps." + step
	if _, rest := cutName(step); rest != "" {
		path = "steps[" + document.Quote(step) + "]"
	}
	return fmt.Errorf("the output of step %[1]s is a list of %[2]d MiB, %[3]w. To take less, leave it out of needs, and use one item, "+
		"as in ${{ %[4]s.output[0] }}, or give each to an item with `for_each: ${{ %[4]s.output }}`. "+
		"To only wait for it, write `if: ${{ %[4]s.status == 'succeeded' }}`", document.Quote(step), size>>20, jsonv.ErrTooLarge, path)
}

// TooLarge says how to take less, if v holds a list that is past the limit of one value.
func (v *Value) TooLarge() error {
	if v == nil || v.parts == nil {
		return nil
	}
	return v.parts.tooLarge
}

// held is the size of v without the oversized lists in it.
func (v *Value) held() int {
	if v.TooLarge() != nil {
		return v.size - v.parts.oversized
	}
	return v.Size()
}

// isItems reports whether v is the list of a for_each step, which may have any number of parts.
func (v *Value) isItems() bool { return v != nil && v.stored != nil && v.stored.ItemsOf != "" }

// split reports whether v is best worked on a part at a time.
func (v *Value) split() bool { return v != nil && v.parts != nil && !v.isItems() }

func (p *parts) appendTo(m *cost.Meter, buf []byte) []byte {
	buf = append(buf, p.opening)
	for i := range p.count {
		part := p.at(i).json(m)
		switch {
		case p.opening == '"':
			part = part[1 : len(part)-1]
		case i > 0:
			buf = append(buf, ',')
		}
		if p.keys != nil {
			buf = append(append(buf, p.keys[i]...), ':')
		}
		buf = append(buf, part...)
	}
	return append(buf, closing[p.opening])
}

// opening returns the first byte of v's JSON.
func (v *Value) opening(m *cost.Meter) byte {
	if v != nil && v.parts != nil {
		return v.parts.opening
	}
	return v.json(m)[0]
}

// start is the beginning of v's JSON, for an error.
func (v *Value) start(m *cost.Meter, bytes int) string {
	if v.TooLarge() != nil {
		return string(v.parts.opening) + "…"
	}
	raw := v.json(m)
	return string(raw[:min(len(raw), bytes)])
}

// Members returns an object's, with their bytes unchanged. Null has none. Callers must not change the map.
func (v *Value) Members(m *cost.Meter) (map[string]*Value, error) {
	switch v.opening(m) {
	case 'n':
		return nil, nil
	case '{':
	default:
		return nil, errors.New(v.start(m, 100))
	}
	if p := v.parts; p != nil {
		return v.fields.Get(m, p.count, func() map[string]*Value {
			members := make(map[string]*Value, p.count)
			for i, key := range p.keys {
				members[jsonv.Text(key)] = p.at(i)
			}
			return members
		}), nil
	}
	return v.fields.Get(m, cost.Scan(v.size), func() map[string]*Value {
		split := jsonv.Split(v.json(m))
		members := make(map[string]*Value, len(split)/2)
		for pair := range slices.Chunk(split, 2) {
			members[jsonv.Text(pair[0])] = NewValue(pair[1])
		}
		return members
	}), nil
}

// Len counts the items of a list, without splitting it. For any other value the error is the start of that.
func (v *Value) Len(m *cost.Meter) (int, error) {
	switch {
	case v.opening(m) != '[':
		return 0, errors.New(v.start(m, 100))
	case v.parts != nil:
		return v.parts.count, nil
	}
	return v.measure(m).Items, nil
}

// Item returns one of a list's items.
func (v *Value) Item(m *cost.Meter, i int) *Value {
	if v.parts != nil {
		return v.parts.at(i)
	}
	return NewValue(v.items.Get(m, cost.Scan(v.size), func() []json.RawMessage { return jsonv.Split(v.json(m)) })[i])
}

// measure leaves out what is inside an oversized list.
func (v *Value) measure(m *cost.Meter) jsonv.Measures {
	if v == nil || v.isItems() && v.TooLarge() != nil {
		return jsonv.Measures{}
	}
	if !v.split() {
		return v.measures.Get(m, cost.Scan(v.size), func() jsonv.Measures { return jsonv.Measure(v.json(m)) })
	}
	var all jsonv.Measures
	if p := v.parts; p.opening != '"' {
		all.Depth, all.Values = 1, p.count+len(p.keys)
		for i := 0; i < p.count && p.oversized < v.size; i++ {
			part := p.at(i).measure(m)
			all.Depth, all.Values = max(all.Depth, part.Depth+1), all.Values+part.Values
		}
	}
	return all
}

// derived is another form of a Value.
type derived struct {
	*Value
	err error
}

// form returns raw as a Value, which is v itself if that has the same bytes.
func (v *Value) form(m *cost.Meter, raw json.RawMessage) *Value {
	if !v.isItems() && string(raw) == string(v.json(m)) {
		return v
	}
	return NewValue(raw)
}

// asText returns the string that v gives in a text.
func (v *Value) asText(m *cost.Meter) *Value {
	if v.split() && v.parts.opening == '"' {
		return v
	}
	return v.text.Get(m, 2*cost.Scan(v.size), func() *Value { return v.form(m, document.AppendString(nil, jsonv.Text(v.json(m)))) })
}

// canonical returns v with its keys sorted and its escapes in one form. It must hold no oversized list.
func (v *Value) canonical(m *cost.Meter) (*Value, error) {
	if !v.split() {
		c := v.sorted.Get(m, cost.Parse(v.size), func() derived {
			raw, err := canonical(v.json(m))
			if err != nil {
				return derived{err: err}
			}
			return derived{Value: v.form(m, raw)}
		})
		return c.Value, c.err
	}
	p := v.parts
	order, names := make([]int, p.count), mapSlice(p.keys, jsonv.Text)
	for i := range order {
		order[i] = i
	}
	if p.keys != nil {
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(names[a], names[b]) })
	}
	var keys []json.RawMessage
	values := make([]*Value, p.count)
	for to, from := range order {
		var err error
		if values[to], err = p.at(from).canonical(m); err != nil {
			return nil, err
		}
		if p.keys != nil {
			keys = append(keys, document.AppendString(nil, names[from]))
		}
	}
	return compose(m, p.opening, keys, values), nil
}
