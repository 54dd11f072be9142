package plan

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"example.com/rostrum/internal/base/schema"
)

// A unit of cost is one operation, one element or bytesPerUnit of text. The
// limit allows a few passes over a list of MaxSteps items, and bounds both the
// time and the memory of an evaluation.
const (
	maxCost      costLimit = 5_000_000
	bytesPerUnit int       = 32

	// quickCost is the limit of a first try, for a caller that can't wait for maxCost.
	quickCost costLimit = 40_000

	// These two are in the units of a cost.Meter.
	celUnit     = 2
	compileCost = 1000
)

// costLimit prices calls by their operands, up to itself. CEL's own prices depend on overloads
// that only its type checker picks, and would count joining two huge strings as 1.
type costLimit int

func (limit costLimit) plan(env *cel.Env, tree *ast.AST) (cel.Program, error) {
	return env.PlanProgram(tree, cel.CostTracking(limit), cel.CostLimit(uint64(limit)))
}

func pastCostLimit(err error) bool {
	return err != nil && strings.Contains(err.Error(), "cost limit exceeded")
}

func (limit costLimit) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if function == asPlain || function == asInteger {
		return new(uint64) // they are part of the call whose operand they prepare
	}
	function = strings.TrimPrefix(function, guardPrefix)
	cost := limit.callCost(function, args)
	if function == "lists.range" {
		cost += shallowSize(result)
	}
	units := uint64(max(cost, 1))
	return &units
}

func (limit costLimit) callCost(function string, args []ref.Val) int {
	if len(args) == 0 {
		return 1
	}
	first, last := args[0], args[len(args)-1]
	switch function {
	case operators.Equals, operators.NotEquals:
		if !isAggregate(first) || !isAggregate(last) {
			return min(shallowSize(first), shallowSize(last))
		}
		if shallowSize(first) != shallowSize(last) {
			return 1
		}
		return limit.deepSize(first)
	case operators.In:
		if _, ok := last.(traits.Mapper); ok {
			return shallowSize(first)
		}
		// Building an index is free, so that no result depends on which search came first. But a long one is not quick.
		if list, ok := last.(*indexedList); ok && limit == quickCost && list.index.Load() == nil && len(list.values) > int(limit) {
			return len(list.values)
		}
		if candidates, ok := candidatesFor(first, last); ok {
			return comparisonCost(shallowSize(first), len(candidates), 4)
		}
		return comparisonCost(limit.deepSize(first), shallowSize(last), 4)
	case operators.Add:
		if isAggregate(first) {
			// A loop appends to its result in place.
			return shallowSize(last)
		}
	case operators.Index, "size", "dyn", "type":
		if isAggregate(first) {
			return 1
		}
	case inOrder:
		if _, ok := first.(traits.Mapper); !ok {
			return 1
		}
	case "flatten", "sort":
		return limit.deepSize(first)
	case "distinct":
		return comparisonCost(limit.deepSize(first), shallowSize(first), 20)
	case "format":
		return shallowSize(first) + limit.deepSize(last)
	case "join":
		return limit.deepSize(first) + shallowSize(first)*len(textOf(last))/bytesPerUnit
	}
	cost := limit.setupCost(function, args)
	for _, arg := range args {
		cost += shallowSize(arg)
	}
	return cost + searchCost(function, args)
}

// setupCost is for a call that first compiles a pattern or reads a time zone. Against maxCost, which
// decides results, only a pattern's long repeats count. A first try is charged what it really takes.
func (limit costLimit) setupCost(function string, args []ref.Val) int {
	if len(args) != 2 {
		return 0
	}
	text, operand := textOf(args[0]), textOf(args[1])
	switch {
	case function == "matches":
		size := len(operand)
		if limit == quickCost && size > 1000 {
			return int(limit) + 1
		} else if strings.ContainsAny(operand, "{pP") { // a repeat, or a class of Unicode
			size = schema.PatternSize(operand)
		}
		if limit == quickCost {
			return 20 + size*(1+len(text)/16)
		}
		return size / 256 * (1 + len(text)/bytesPerUnit)
	case limit == quickCost && strings.HasPrefix(function, "get"):
		return 200
	}
	return 0
}

// searchCost is the further cost of functions that can do far more work, or
// build a far larger value, than the size of their operands.
func searchCost(function string, args []ref.Val) int {
	if len(args) < 2 {
		return 0
	}
	text, sought := textOf(args[0]), textOf(args[1])
	switch function {
	case "matches":
		return (1 + len(text)/bytesPerUnit) * (1 + len(sought)/4)
	case "indexOf", "lastIndexOf":
		return (1 + len(text)/bytesPerUnit) * (1 + len(sought)/bytesPerUnit)
	case "split":
		return occurrences(text, sought, args[2:])
	case "replace":
		if len(args) > 2 {
			return occurrences(text, sought, args[3:]) * len(textOf(args[2])) / bytesPerUnit
		}
	}
	return 0
}

func occurrences(text, sought string, limit []ref.Val) int {
	count := strings.Count(text, sought)
	if len(limit) > 0 {
		if most, ok := limit[0].(types.Int); ok && most >= 0 {
			return min(count, int(most))
		}
	}
	return count
}

func textOf(v ref.Val) string {
	text, _ := v.(types.String)
	return string(text)
}

func isAggregate(v ref.Val) bool {
	_, ok := v.(traits.Iterable)
	return ok
}

// shallowSize is the size of a value without what its elements hold.
func shallowSize(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return 1 + len(v)/bytesPerUnit
	case types.Bytes:
		return 1 + len(v)/bytesPerUnit
	case traits.Sizer:
		return 1 + length(v)
	}
	return 1
}

// deepSize is the size of a value with all that it holds. A list can hold another
// many times over at no cost, so counting stops soon after the limit.
func (limit costLimit) deepSize(v ref.Val) int {
	total := 0
	var add func(ref.Val)
	add = func(v ref.Val) {
		aggregate, ok := v.(traits.Iterable)
		if !ok {
			total += shallowSize(v)
			return
		}
		total++
		m, isMap := v.(traits.Mapper)
		for it := aggregate.Iterator(); total <= int(limit) && it.HasNext() == types.True; {
			element := it.Next()
			add(element)
			if isMap {
				add(m.Get(element))
			}
		}
	}
	add(v)
	return min(total, int(limit)+1)
}

// comparisonCost is the cost of comparing a value of some size many times, where
// perUnit comparisons make a unit. A deepSize that was cut short stays past the limit.
func comparisonCost(size, times, perUnit int) int { return max(size, size*times/perUnit) }
