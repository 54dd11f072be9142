package plan

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// The functions here replace CEL's own. They treat 5 and 5.0 alike, and a number
// that they only move or write out keeps its spelling.

func contains(args ...ref.Val) ref.Val {
	if candidates, ok := candidatesFor(args[0], args[1]); ok {
		return types.Bool(slices.ContainsFunc(candidates, equalTo(args[0])))
	}
	switch within := args[1].(type) {
	case traits.Lister:
		for it := within.Iterator(); it.HasNext() == types.True; {
			if equal(args[0], it.Next()) {
				return types.True
			}
		}
		return types.False
	case traits.Mapper:
		_, found := within.Find(plain(args[0]))
		return types.Bool(found)
	}
	return types.NoSuchOverloadErr()
}

func modulo(ofIntegers functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		doubles, ok := asDoubles(args)
		if !ok || !slices.ContainsFunc(args, isDouble) {
			return ofIntegers(args...)
		}
		if doubles[1] == types.Double(0) {
			return types.NewErr("modulus by zero")
		}
		return types.Double(math.Mod(float64(doubles[0].(types.Double)), float64(doubles[1].(types.Double))))
	}
}

func toString(convert functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		if s, ok := args[0].(writtenNumber); ok {
			return types.String(s.text)
		}
		return convert(args...)
	}
}

var formatClause = regexp.MustCompile(`%%|%(\.\d*)?[a-zA-Z]`)

// format writes a number as it is spelled under %s. The other clauses say how to write it.
func format(write functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		list, ok := args[len(args)-1].(traits.Lister)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		clauses := slices.DeleteFunc(formatClause.FindAllString(textOf(args[0]), -1), func(clause string) bool { return clause == "%%" })
		values := elements(list)
		for i, v := range values {
			values[i] = plain(v)
			if i < len(clauses) && strings.HasSuffix(clauses[i], "s") {
				values[i] = numbersAsText(v)
			}
		}
		return write(args[0], newList(values))
	}
}

func numbersAsText(v ref.Val) ref.Val {
	switch v := v.(type) {
	case writtenNumber:
		return types.String(v.text)
	case traits.Lister:
		return newList(mapSlice(elements(v), numbersAsText))
	case traits.Mapper:
		members := map[ref.Val]ref.Val{}
		for _, key := range sortedKeys(v) {
			members[numbersAsText(key)] = numbersAsText(v.Get(key))
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	}
	return v
}

func distinct(args ...ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	var kept []ref.Val
	for _, v := range elements(list) {
		if !slices.ContainsFunc(kept, equalTo(v)) {
			kept = append(kept, v)
		}
	}
	return newList(kept)
}

// sortList takes a list and its keys, or a list that is its own keys.
func sortList(byKeys functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		list, ok := args[len(args)-1].(traits.Lister)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		keys := mapSlice(elements(list), plain)
		// CEL orders only values of one type.
		if slices.ContainsFunc(keys, func(v ref.Val) bool { return v.Type() != keys[0].Type() }) {
			if doubles, ok := asDoubles(keys); ok {
				keys = doubles
			}
		}
		return byKeys(args[0], newList(keys))
	}
}

// greatestOrLeast is math.greatest or math.least, of its operands or of one list.
func greatestOrLeast(choose functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			args = elements(list)
		}
		values := mapSlice(args, plain)
		chosen := choose(newList(values))
		if i := slices.Index(values, chosen); i >= 0 {
			return args[i]
		}
		return chosen
	}
}
