package plan

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Functions that expressions are rewritten to call. No source can spell them.
const (
	inOrder        = "@in_order"
	asPlain        = "@plain"
	asInteger      = "@integer"
	byValue        = "@by_value"
	divideIntegers = "@divide_integers"
	guardPrefix    = "@guarded:"
)

// Functions that CEL's macros expand to.
const (
	greatest   = "math.@max"
	least      = "math.@min"
	sortByKeys = "@sortByAssociatedKeys"
)

// guarded lists the functions that are called through guard, with the most
// operands that each takes.
var guarded = map[string]int{
	operators.Equals: 2, operators.NotEquals: 2, operators.In: 2,
	operators.Add: 2, operators.Subtract: 2, operators.Multiply: 2, operators.Divide: 2, divideIntegers: 2, operators.Modulo: 2,
	"string": 1, "replace": 4, "split": 3, "join": 2, "format": 2, "matches": 2, "indexOf": 3, "lastIndexOf": 3,
	"flatten": 2, "distinct": 1, "sort": 1, sortByKeys: 2,
	"math.ceil": 1, "math.floor": 1, "math.round": 1, "math.trunc": 1, greatest: 2, least: 2,
}

// takesWrittenNumbers lists the functions that accept a writtenNumber as an operand.
var takesWrittenNumbers = map[string]bool{
	operators.Conditional: true, operators.LogicalAnd: true, operators.LogicalOr: true, operators.LogicalNot: true,
	operators.NotStrictlyFalse: true, operators.Equals: true, operators.NotEquals: true, operators.In: true,
	"dyn": true, "string": true, greatest: true, least: true,
}

var quickEnv, fullEnv = sync.OnceValue(quickCost.evalEnv), sync.OnceValue(maxCost.evalEnv)

// evalEnv is celEnv with the functions that the rewriter calls.
func (limit costLimit) evalEnv() *cel.Env {
	var options []cel.EnvOption
	for name, f := range map[string]functions.UnaryOp{inOrder: keysInOrder, asPlain: plain, asInteger: plainInteger, byValue: keyedByValue} {
		options = append(options, cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType), cel.SingletonUnaryBinding(f)))
	}
	for name, most := range guarded {
		var overloads []cel.FunctionOpt
		for count := 1; count <= most; count++ {
			overloads = append(overloads, cel.Overload(guardPrefix+name+strings.Repeat("_", count),
				slices.Repeat([]*cel.Type{cel.DynType}, count), cel.DynType))
		}
		overloads = append(overloads, cel.SingletonFunctionBinding(limit.guard(name)))
		options = append(options, cel.Function(guardPrefix+name, overloads...))
	}
	return must(celEnv().Extend(options...))
}

// keysInOrder is what a loop ranges over. CEL itself ranges over a map in Go's
// random order.
func keysInOrder(v ref.Val) ref.Val {
	if m, ok := v.(traits.Mapper); ok {
		return newList(sortedKeys(m))
	}
	return plain(v)
}

// guard refuses a call that would go past the cost limit by itself, since CEL
// counts a call's cost only once it has returned.
func (limit costLimit) guard(name string) functions.FunctionOp {
	f := implementation(name)
	return func(args ...ref.Val) ref.Val {
		if limit.callCost(name, args) > int(limit) {
			return types.NewErr("cost limit exceeded")
		}
		result := f(args...)
		if !types.IsError(result) || !strings.Contains(result.(*types.Err).Error(), "no such overload") {
			return result
		}
		// An int stands in for a double. A field whose schema says "number" is an int whenever
		// it is written as one, and price * 1.5 must not fail on the day that the price is 3.
		if doubles, ok := asDoubles(args); ok && (strings.HasPrefix(name, "math.") || slices.ContainsFunc(args, isDouble)) {
			return f(doubles...)
		}
		names := mapSlice(args, func(arg ref.Val) string { return arg.Type().TypeName() })
		return types.NewErr("%s", mismatch(name, "("+strings.Join(names, ", ")+")"))
	}
}

// implementation is CEL's own function, unless that would misread a number or lose its spelling.
func implementation(name string) functions.FunctionOp {
	switch name {
	case operators.Equals, operators.NotEquals:
		return func(args ...ref.Val) ref.Val {
			return types.Bool(equal(args[0], args[1]) == (name == operators.Equals))
		}
	case operators.Divide, divideIntegers:
		return func(args ...ref.Val) ref.Val { return divide(args, name == divideIntegers) }
	case operators.In:
		return contains
	case operators.Modulo:
		return modulo(celFunction(name))
	case "string":
		return toString(celFunction(name))
	case "format":
		return format(celFunction(name))
	case "distinct":
		return distinct
	case "sort", sortByKeys:
		return sortList(celFunction(sortByKeys))
	case greatest, least:
		return greatestOrLeast(celFunction(name))
	}
	return celFunction(name)
}

func celFunction(name string) functions.FunctionOp {
	bindings := must(celEnv().Functions()[name].Bindings())
	f := bindings[slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })]
	return func(args ...ref.Val) ref.Val {
		switch {
		case f.OperandTrait != 0 && !args[0].Type().HasTrait(f.OperandTrait):
		case len(args) == 1 && f.Unary != nil:
			return f.Unary(args[0])
		case len(args) == 2 && f.Binary != nil:
			return f.Binary(args[0], args[1])
		case f.Function != nil:
			return f.Function(args...)
		}
		return types.NoSuchOverloadErr()
	}
}

// symbols says how the functions are written that CEL has no symbol for.
var symbols = map[string]string{
	operators.Conditional: "? :", operators.Index: "[ ]", divideIntegers: "/",
	greatest: "math.greatest", least: "math.least", sortByKeys: "sortBy",
}

// mismatch rephrases "no matching overload" for someone who doesn't know CEL's internals.
func mismatch(function, operandTypes string) string {
	symbol, _ := operators.FindReverse(function)
	function = cmp.Or(symbol, symbols[function], function)
	text := "type mismatch: " + function + " can't be applied to " + strings.ReplaceAll(operandTypes, "null_type", "null")
	if strings.Contains(operandTypes, "int") && (strings.Contains(operandTypes, "string") || strings.Contains(operandTypes, "double")) {
		text += "; convert with int(), double() or string()"
	}
	return text
}
