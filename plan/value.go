package plan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
)

// Scope is what expressions can see. Its functions are called only for the
// steps that an expression names, and only when it needs them.
type Scope struct {
	Inputs *Value
	Status func(id string) string
	// Output gives null, or a nil Value, for a step that didn't succeed.
	Output func(id string) (*Value, error)
	Item   *Value
	Index  int
	// Meter, if set, is charged for each evaluation.
	Meter *cost.Meter
	// Memo, if set, may serve the scopes of many runs, which Run tells apart.
	Memo *Memo
	Run  string

	trigger, event *Value // for what is under on
}

// Value is a JSON value that remembers what has been worked out from it, so that many
// evaluations, and many runs, do that once. It is safe for concurrent use. A nil Value is null.
type Value struct {
	size int
	// Its bytes are in raw, or else come from load, or else from its parts.
	raw    json.RawMessage
	load   func() json.RawMessage
	parts  *parts
	stored *ledger.Value // what load reads

	loaded    cost.Once[json.RawMessage]
	fields    cost.Once[map[string]*Value]
	items     cost.Once[[]json.RawMessage]
	positions cost.Once[[]listItem]
	decoded   cost.Once[ref.Val]
	measures  cost.Once[jsonv.Measures]
	digest    cost.Once[string]
	text      cost.Once[*Value]
	flat      cost.Once[*Value]
	sorted    cost.Once[derived]
	checks    cost.Once[*sync.Map] // each schema's source, with its error
}

// NewValue wraps compact JSON, without copying it.
func NewValue(raw json.RawMessage) *Value {
	if len(raw) == 0 {
		raw = jsonv.Null
	}
	return &Value{raw: raw, size: len(raw)}
}

// Size is the length of the JSON.
func (v *Value) Size() int {
	if v == nil {
		return len(jsonv.Null)
	}
	return v.size
}

// JSON is Whole, for a value that is known to hold no oversized list.
func (v *Value) JSON() json.RawMessage { return v.json(nil) }

// Whole returns v's bytes, unless it holds a list that is past the limit of one value. The error then says how to take less.
func (v *Value) Whole(m *cost.Meter) (json.RawMessage, error) {
	if err := v.TooLarge(); err != nil {
		return nil, err
	}
	return v.json(m), nil
}

func (v *Value) json(m *cost.Meter) json.RawMessage {
	switch {
	case v == nil:
		return jsonv.Null
	case v.raw != nil:
		return v.raw
	case v.load != nil:
		return v.loaded.Get(m, cost.Scan(v.size), v.load)
	}
	// It is not kept, or each run would have its own copy of what they share.
	m.Spend(cost.Copy(v.size))
	return v.parts.appendTo(m, make([]byte, 0, v.size))
}

// field returns a member of an object, with its bytes unchanged.
func (v *Value) field(m *cost.Meter, name string) (*Value, error) {
	if v.opening(m) != '{' {
		return nil, fmt.Errorf("no field %s in %s", document.Quote(name), document.Shorten(v.start(m, 200), 60))
	}
	members, _ := v.Members(m) // it is an object
	member, ok := members[name]
	if !ok {
		return nil, fmt.Errorf("no such key: %s", document.Shorten(name, 80))
	}
	return member, nil
}

func (v *Value) cel(m *cost.Meter) ref.Val {
	if v == nil {
		return types.NullValue
	}
	return v.decoded.Get(m, cost.Parse(v.size), func() ref.Val {
		value, err := decodeJSON(v.json(m))
		if err != nil {
			return types.WrapErr(fmt.Errorf("a value is %w", err))
		}
		return toCEL(value)
	})
}

func decodeJSON(raw []byte) (value any, err error) {
	if err := jsonv.CheckCount(raw); err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	err = dec.Decode(&value)
	return value, err
}

func toCEL(value any) ref.Val {
	switch v := value.(type) {
	case bool:
		return types.Bool(v)
	case string:
		return types.String(v)
	case json.Number:
		return readNumber(string(v))
	case []any:
		return newIndexedList(mapSlice(v, toCEL))
	case map[string]any:
		members := make(map[ref.Val]ref.Val, len(v))
		for key, member := range v {
			members[types.String(key)] = toCEL(member)
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	}
	return types.NullValue
}

// appendCEL encodes an expression's result, with its keys sorted.
func appendCEL(meter *cost.Meter, buf []byte, value ref.Val, depth int) ([]byte, error) {
	meter.Spend(1 + cost.Scan(len(textOf(value))))
	if len(buf) > maxEncoded {
		return nil, jsonv.ErrTooLarge
	}
	switch v := value.(type) {
	case types.Null:
		return append(buf, "null"...), nil
	case types.Bool:
		return strconv.AppendBool(buf, bool(v)), nil
	case writtenNumber:
		return append(buf, v.text...), nil
	case types.Int:
		return strconv.AppendInt(buf, int64(v), 10), nil
	case types.Uint:
		return strconv.AppendUint(buf, uint64(v), 10), nil
	case types.Double:
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, fmt.Errorf("%v, which is not a JSON number", f)
		}
		return append(buf, document.FormatDouble(float64(v))...), nil
	case types.String:
		return document.AppendString(buf, string(v)), nil
	case types.Bytes:
		meter.Spend(cost.Scan(len(v)))
		return document.AppendString(buf, base64.StdEncoding.EncodeToString(v)), nil
	case types.Timestamp:
		return document.AppendString(buf, v.Format(time.RFC3339Nano)), nil
	case types.Duration:
		return document.AppendString(buf, Duration(v.Duration).String()), nil
	}
	if depth >= jsonv.MaxDepth {
		return nil, fmt.Errorf("nested deeper than the limit of %d", jsonv.MaxDepth)
	}
	if list, ok := value.(*listInParts); ok {
		if err := list.v.TooLarge(); err != nil {
			return nil, fmt.Errorf("too large: %w", err)
		}
		value = list.decoded()
	}
	switch v := value.(type) {
	case traits.Mapper:
		return appendMap(meter, buf, v, depth+1)
	case traits.Lister:
		return appendList(meter, buf, v, depth+1)
	}
	return nil, fmt.Errorf("a %s, which has no JSON form", value.Type().TypeName())
}

func appendList(meter *cost.Meter, buf []byte, list traits.Lister, depth int) (_ []byte, err error) {
	buf = append(buf, '[')
	for i := range length(list) {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf, err = appendCEL(meter, buf, list.Get(types.Int(i)), depth)
		if err != nil {
			return nil, err
		}
	}
	return append(buf, ']'), nil
}

func appendMap(meter *cost.Meter, buf []byte, m traits.Mapper, depth int) (_ []byte, err error) {
	buf = append(buf, '{')
	meter.Spend(4 * length(m))
	keys := sortedKeys(m)
	for i, key := range keys {
		if i > 0 {
			if keyText(key) == keyText(keys[i-1]) {
				return nil, errors.New("a map with two keys written " + document.Quote(keyText(key)))
			}
			buf = append(buf, ',')
		}
		buf = append(document.AppendString(buf, keyText(key)), ':')
		buf, err = appendCEL(meter, buf, m.Get(key), depth)
		if err != nil {
			return nil, err
		}
	}
	return append(buf, '}'), nil
}

// sortedKeys orders a map's keys by their text, and then by their type.
func sortedKeys(m traits.Mapper) []ref.Val {
	keys := make([]ref.Val, 0, length(m))
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if order := strings.Compare(keyText(a), keyText(b)); order != 0 {
			return order
		}
		return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return keys
}

func keyText(key ref.Val) string {
	switch k := key.(type) {
	case types.String:
		return string(k)
	case writtenNumber:
		return k.text
	case types.Int, types.Uint, types.Bool, types.Double:
		return fmt.Sprint(k.Value())
	}
	return key.Type().TypeName()
}

func length(v traits.Sizer) int {
	n, _ := v.Size().(types.Int)
	return int(n)
}
