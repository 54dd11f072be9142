package plan

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// writtenNumber is a number with the text that it was written as, such as 3.10. CEL
// carries it about like any value, but its functions know only their own types:
// the rewriter gives them plain operands, and guard replaces those that look
// inside a list or a map.
type writtenNumber struct {
	ref.Val
	text string
}

// readNumber takes a JSON number.
func readNumber(text string) ref.Val {
	if text == "-0" {
		return writtenNumber{types.IntZero, text}
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(n)
	}
	// Out of range, this is an infinity, and no result calculated from it can be encoded.
	f, _ := strconv.ParseFloat(text, 64)
	return writtenNumber{types.Double(f), text}
}

// plain drops the text of a writtenNumber.
func plain(v ref.Val) ref.Val {
	if s, ok := v.(writtenNumber); ok {
		return s.Val
	}
	return v
}

// plainInteger is plain for a value that is declared an integer. JSON Schema
// lets that be written 5.0 or 1e3.
func plainInteger(v ref.Val) ref.Val {
	s, ok := v.(writtenNumber)
	if !ok {
		return v
	}
	// The bounds keep a long exponent from being expanded.
	if f, ok := s.Val.(types.Double); ok && f == 0 {
		return types.IntZero
	} else if ok && math.Abs(float64(f)) >= 1 && math.Abs(float64(f)) <= math.MaxUint64 {
		if exact, ok := new(big.Rat).SetString(s.text); ok && exact.IsInt() {
			return plain(readNumber(exact.Num().String()))
		}
	}
	return s.Val
}

func isDouble(v ref.Val) bool { return v.Type() == types.DoubleType }

func isNumber(v ref.Val) bool {
	return isDouble(v) || v.Type() == types.IntType || v.Type() == types.UintType
}

// asDoubles fails unless all the values are numbers.
func asDoubles(values []ref.Val) ([]ref.Val, bool) {
	doubles := make([]ref.Val, len(values))
	for i, v := range values {
		if !isNumber(v) {
			return nil, false
		}
		doubles[i] = v.ConvertToType(types.DoubleType)
	}
	return doubles, true
}

func bigInteger(v ref.Val) *big.Int {
	switch n := v.(type) {
	case types.Int:
		return big.NewInt(int64(n))
	case types.Uint:
		return new(big.Int).SetUint64(uint64(n))
	}
	return nil
}

// divide keeps the remainder unless told to drop it. Either way, integers that
// divide evenly give an integer, with every digit exact.
func divide(args []ref.Val, dropRemainder bool) ref.Val {
	doubles, ok := asDoubles(args)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	if doubles[1] == types.Double(0) {
		return types.NewErr("division by zero")
	}
	if a, b := bigInteger(args[0]), bigInteger(args[1]); a != nil && b != nil {
		switch quotient, remainder := a.QuoRem(a, b, new(big.Int)); {
		case remainder.Sign() != 0 && !dropRemainder:
		case args[0].Type() == types.UintType && args[1].Type() == types.UintType:
			return types.Uint(quotient.Uint64())
		default:
			return plain(readNumber(quotient.String()))
		}
	}
	quotient := doubles[0].(types.Double) / doubles[1].(types.Double)
	if dropRemainder {
		return types.Double(math.Trunc(float64(quotient)))
	}
	return quotient
}

// equal is CEL's ==, however the numbers in its operands are spelled.
func equal(a, b ref.Val) bool {
	switch a := a.(type) {
	case traits.Lister:
		b, ok := b.(traits.Lister)
		same := ok && length(a) == length(b)
		for i := types.IntZero; same && int(i) < length(a); i++ {
			same = equal(a.Get(i), b.Get(i))
		}
		return same
	case traits.Mapper:
		b, ok := b.(traits.Mapper)
		same := ok && length(a) == length(b)
		for it := a.Iterator(); same && it.HasNext() == types.True; {
			key := it.Next()
			other, found := b.Find(plain(key))
			same = found && equal(a.Get(key), other)
		}
		return same
	case writtenNumber:
		// As doubles, two long ids that differ in their last digit would be one.
		if b, ok := b.(writtenNumber); ok && !strings.ContainsAny(a.text, ".eE") && !strings.ContainsAny(b.text, ".eE") {
			return a.text == b.text
		}
	}
	return types.Equal(plain(a), plain(b)) == types.True
}

func equalTo(v ref.Val) func(ref.Val) bool {
	return func(other ref.Val) bool { return equal(v, other) }
}

func elements(list traits.Lister) []ref.Val {
	values := make([]ref.Val, length(list))
	for i := range values {
		values[i] = list.Get(types.Int(i))
	}
	return values
}

func newList(values []ref.Val) ref.Val { return types.NewRefValList(types.DefaultTypeAdapter, values) }

// numberKeyed is a map, written out in an expression, with a writtenNumber as a key.
type numberKeyed struct{ traits.Mapper }

func keyedByValue(v ref.Val) ref.Val {
	m := v.(traits.Mapper)
	for it := m.Iterator(); it.HasNext() == types.True; {
		if _, ok := it.Next().(writtenNumber); ok {
			return numberKeyed{m}
		}
	}
	return m
}

func (m numberKeyed) Find(key ref.Val) (ref.Val, bool) {
	keys := sortedKeys(m)
	if i := slices.IndexFunc(keys, equalTo(key)); i >= 0 {
		return m.Mapper.Find(keys[i])
	}
	return nil, false
}
