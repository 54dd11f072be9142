package plan

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
)

// mostRead is how much of oversized lists one evaluation may look at, since its result can hold all of that.
const mostRead = 256 << 20

// reading is what an evaluation has taken from oversized lists.
type reading struct {
	seen          map[listItem]bool
	bytes, values int
}

// listItem is a part of a list, until an expression asks for it.
type listItem struct {
	list *Value
	i    int
}

// cel gives CEL a value. Of one in parts, it decodes only those that the expression comes to.
func (a *activation) cel(v *Value) ref.Val {
	defer a.noteFault()
	m := a.scope.Meter
	switch {
	case a.isLargeInEvent(v), v != nil && v.parts != nil && v.parts.opening == '{':
		members, _ := v.Members(m) // it is an object
		return types.NewStringInterfaceMap(a, mapValues(members, func(member *Value) any { return member }))
	case v == nil || v.parts == nil:
		return v.cel(m)
	case v.parts.opening == '"':
		text := v.json(m)
		m.Spend(cost.Scan(len(text)))
		return types.String(jsonv.Text(text))
	}
	positions := v.positions.Get(m, v.parts.count, func() []listItem {
		all := make([]listItem, v.parts.count)
		for i := range all {
			all[i] = listItem{v, i}
		}
		return all
	})
	return &listInParts{types.NewDynamicList(a, positions), v, a}
}

// isLargeInEvent reports whether v is an object that is best taken a member at a time. A webhook
// reads a few fields of a body, which as Go values could take fifty times its size.
func (a *activation) isLargeInEvent(v *Value) bool {
	const leastBytes, mostMembers = 64 << 10, 256
	if a.scope.event == nil || v.Size() < leastBytes || v.opening(a.scope.Meter) != '{' {
		return false
	}
	members, _ := v.Members(a.scope.Meter) // it is an object
	return len(members) <= mostMembers
}

// noteFault keeps a panic, such as that over a lost blob, which CEL would turn into the expression's own error.
func (a *activation) noteFault() {
	if fault := recover(); fault != nil {
		a.fault = fault
		panic(fault)
	}
}

// NativeToValue is called by CEL for a part of a map or a list.
func (a *activation) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case *Value:
		return a.cel(v)
	case listItem:
		item := v.list.parts.at(v.i)
		if v.list.TooLarge() != nil && !a.mayRead(v, item) {
			return types.WrapErr(a.err)
		}
		return a.cel(item)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func (a *activation) mayRead(at listItem, item *Value) bool {
	defer a.noteFault()
	if r := &a.read; a.err == nil && !r.seen[at] {
		if r.seen == nil {
			r.seen = map[listItem]bool{}
		}
		r.seen[at] = true
		if r.bytes += item.held(); r.bytes <= mostRead {
			r.values += item.measure(a.scope.Meter).Values
		}
		if r.bytes > mostRead || r.values > jsonv.MaxValues {
			a.err = fmt.Errorf("it looks at more than 256 MiB, or 5,000,000 values, of a list: %w", at.list.TooLarge())
		}
	}
	return a.err == nil
}

// listInParts finds an item, or its size, without reading the rest.
type listInParts struct {
	traits.Lister
	v *Value
	a *activation
}

// decoded is for whatever goes through the whole list. Every item of a fan may do
// that, so the list of a for_each step is then decoded once, unless it is oversized.
func (l *listInParts) decoded() ref.Val {
	defer l.a.noteFault()
	if l.v.isItems() && l.v.TooLarge() == nil {
		if whole, ok := l.v.cel(l.a.scope.Meter).(traits.Lister); ok {
			return whole
		}
	}
	return l.Lister
}

func (l *listInParts) Iterator() traits.Iterator {
	return &partsIterator{Iterator: l.Lister.Iterator(), list: l}
}

// partsIterator turns to the decoded list only at the second item, since CEL looks at the first to choose among overloads.
type partsIterator struct {
	traits.Iterator
	list  *listInParts
	taken int
}

func (it *partsIterator) Next() ref.Val {
	if it.taken++; it.taken == 2 {
		it.Iterator = it.list.decoded().(traits.Lister).Iterator()
		it.Iterator.Next()
	}
	return it.Iterator.Next()
}

// Value hides the slice of listItems, which CEL would otherwise cut or reverse behind NativeToValue's back.
func (l *listInParts) Value() any { return l.v }
