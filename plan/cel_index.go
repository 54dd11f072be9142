package plan

import (
	"sync/atomic"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// indexedList is a long list of an input or an output, in which `in` finds a string or a number
// without a scan. Every item of a fan may search the same list, which is decoded only once.
type indexedList struct {
	traits.Lister
	values []ref.Val
	index  atomic.Pointer[map[any][]ref.Val]
}

// newIndexedList leaves a short list as it is.
func newIndexedList(values []ref.Val) ref.Val {
	const short = 32
	if len(values) <= short {
		return newList(values)
	}
	return &indexedList{Lister: newList(values).(traits.Lister), values: values}
}

// indexKey is the same for values that are equal. It is nil for those that are not indexed.
func indexKey(v ref.Val) any {
	switch v := plain(v).(type) {
	case types.String:
		return v
	case types.Int:
		return float64(v)
	case types.Uint:
		return float64(v)
	case types.Double:
		return float64(v)
	}
	return nil
}

// candidatesFor returns the elements of within that may equal sought, if an index can say.
// The first search builds the index.
func candidatesFor(sought, within ref.Val) ([]ref.Val, bool) {
	if inParts, ok := within.(*listInParts); ok {
		within = inParts.decoded()
	}
	list, ok := within.(*indexedList)
	key := indexKey(sought)
	if !ok || key == nil {
		return nil, false
	}
	index := list.index.Load()
	if index == nil {
		built := make(map[any][]ref.Val)
		for _, v := range list.values {
			// Repeats are left out, so that they cost a search nothing.
			if key := indexKey(v); key != nil && (built[key] == nil || built[key][0] != v) {
				built[key] = append(built[key], v)
			}
		}
		index = &built
		list.index.Store(index)
	}
	return (*index)[key], true
}
