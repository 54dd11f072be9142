package plan

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"example.com/rostrum/internal/base/jsonv"
)

// A division drops the remainder only if both operands are known to be integers before
// the run. CEL's checker can't say which are: it takes an unknown value plus 1 for an int.
// The answer here depends only on what is stored, so a loaded plan divides as a parsed one does.

// path leads into a value. An entry is a field's name, a position as an int, or a wildcard.
type path []any

type wildcard int

const (
	anyIndex     wildcard = iota // whatever a computed index finds
	anyLoopValue                 // whatever a loop ranges over: elements, or a map's keys
)

func (w wildcard) GoString() string { return fmt.Sprint("*", int(w)) }

func (p path) key() string { return fmt.Sprintf("%#v", p) }

// integerTest stands for a value, and reports whether every number at a path in it is sure to be an integer.
type integerTest func(path) bool

func always(path) bool { return true }
func never(path) bool  { return false }

func allOf(values ...integerTest) integerTest {
	return func(p path) bool { return !slices.ContainsFunc(values, func(v integerTest) bool { return !v(p) }) }
}

// at is the test for the part of v that entries lead to.
func (v integerTest) at(entries ...any) integerTest {
	return func(p path) bool { return v(slices.Concat(entries, p)) }
}

// listOf is the test for a list of such elements.
func listOf(element integerTest) integerTest {
	return func(p path) bool { return len(p) > 0 && element(p[1:]) }
}

// workDone counts the work of a search for integers, which nested loops can make
// exponential. Past the limit, nothing more is known to be an integer.
type workDone int

const maxSearchWork = 200_000

// spend adds to the count, and reports whether that is still within the limit.
func (w *workDone) spend(n int) bool {
	*w += workDone(n)
	return *w <= maxSearchWork
}

// typeQueries are the paths, from inputs, steps or item, whose declared types an expression
// depends on. Plans that give the same answers share the expression's program.
type typeQueries struct {
	paths    []path
	position map[string]int // by key
	// ofDivisions counts the first paths, on which a division may depend.
	ofDivisions int
}

var cachedTypeQueries = cached(func(source string) (*typeQueries, error) {
	tree, err := parseCEL(source)
	if err != nil {
		return nil, err
	}
	return typeQueriesOf(tree.Expr())
})

// typeQueriesOf collects the queries by a search that answers yes to each, since a no would end it early.
func typeQueriesOf(e ast.Expr) (*typeQueries, error) {
	q := &typeQueries{position: map[string]int{}}
	s := newIntegerSearch(func(p path) bool {
		if _, asked := q.position[p.key()]; !asked {
			q.position[p.key()] = len(q.paths)
			q.paths = append(q.paths, p)
		}
		return true
	}, new(workDone))
	s.value(e)
	integersAmong(s.divided)
	if *s.workDone > maxSearchWork {
		return nil, errTooCostly
	}
	q.ofDivisions = len(q.paths)
	integersAmong(s.operands)
	return q, nil
}

// integers lists, in order, the ids of the operands in e that are known to be
// integers, given a plan's answers to its queries.
func integers(e ast.Expr, answers string) ([]int64, error) {
	q, err := typeQueriesOf(e)
	if err != nil {
		return nil, err
	}
	s := newIntegerSearch(func(p path) bool {
		i, asked := q.position[p.key()]
		return asked && answers[i] == 'y'
	}, new(workDone))
	s.value(e)
	integersAmong(s.divided) // first, before the limit on work is reached
	return integersAmong(s.operands), nil
}

// integerSearch is the search of one expression.
type integerSearch struct {
	*workDone
	scope             integerTest
	bound             []loopVariable
	operands, divided map[int64]integerTest // of every call and of every division, by id
}

type loopVariable struct {
	name  string
	value integerTest
}

func newIntegerSearch(scope integerTest, spent *workDone) *integerSearch {
	return &integerSearch{
		workDone: spent, operands: map[int64]integerTest{}, divided: map[int64]integerTest{},
		// A query counts for more, since it may be stored.
		scope: func(p path) bool { return spent.spend(10*len(p)) && scope(p) },
	}
}

func integersAmong(operands map[int64]integerTest) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(operands)), func(id int64) bool { return !operands[id](nil) })
}

func (s *integerSearch) value(e ast.Expr) integerTest {
	v := s.walk(e)
	itself := sync.OnceValue(func() bool { return v(nil) })
	return func(p path) bool {
		if len(p) == 0 {
			return itself()
		}
		return s.spend(1) && v(p)
	}
}

func (s *integerSearch) walk(e ast.Expr) integerTest {
	switch e.Kind() {
	case ast.LiteralKind:
		if bigInteger(e.AsLiteral()) != nil {
			return always
		}
	case ast.IdentKind:
		return s.variable(e.AsIdent())
	case ast.SelectKind:
		if operand := s.value(e.AsSelect().Operand()); !isPresenceTest(e) {
			return operand.at(e.AsSelect().FieldName())
		}
	case ast.ListKind:
		return s.list(e.AsList())
	case ast.MapKind:
		return s.object(e.AsMap())
	case ast.CallKind:
		return s.call(e)
	case ast.ComprehensionKind:
		return s.loop(e.AsComprehension())
	default:
	}
	return never
}

func (s *integerSearch) variable(name string) integerTest {
	for _, b := range slices.Backward(s.bound) {
		if b.name == name {
			return b.value
		}
	}
	switch name {
	case "index":
		return always
	case "inputs", "steps", "item":
		return s.scope.at(name)
	}
	return never
}

func (s *integerSearch) list(list ast.ListExpr) integerTest {
	values := mapSlice(list.Elements(), s.value)
	return func(p path) bool {
		if len(p) == 0 {
			return false
		}
		if i, ok := p[0].(int); ok && i >= 0 && i < len(values) {
			return values[i](p[1:])
		}
		return allOf(values...)(p[1:])
	}
}

func (s *integerSearch) object(object ast.MapExpr) integerTest {
	entries := object.Entries()
	keys, values := make([]integerTest, len(entries)), make([]integerTest, len(entries))
	for i, entry := range entries {
		keys[i], values[i] = s.value(entry.AsMapEntry().Key()), s.value(entry.AsMapEntry().Value())
	}
	return func(p path) bool {
		if len(p) == 0 {
			return false
		}
		if p[0] == anyLoopValue {
			return allOf(keys...)(p[1:])
		}
		for i, entry := range entries {
			key, written := stringLiteral(entry.AsMapEntry().Key())
			if mayBeFound := !written || p[0] == key || p[0] == anyIndex; mayBeFound && !values[i](p[1:]) {
				return false
			}
		}
		return true
	}
}

func (s *integerSearch) call(e ast.Expr) integerTest {
	name, args := callOf(e)
	values := mapSlice(args, s.value)
	for i, arg := range args {
		s.operands[arg.ID()] = values[i]
		if name == operators.Divide {
			s.divided[arg.ID()] = values[i]
		}
	}
	if len(args) == 0 {
		return never
	}
	switch name {
	case operators.Index:
		return values[0].at(indexOf(args[1]))
	case operators.Conditional:
		return allOf(values[1:]...)
	case "dyn":
		return values[0]
	case operators.Add, "slice", "reverse", "distinct", "sort", sortByKeys:
		if name != operators.Add {
			values = values[:1]
		}
		// Elements move, so a position says nothing.
		return func(p path) bool {
			if len(p) > 0 {
				p = slices.Concat(path{anyLoopValue}, p[1:])
			}
			return allOf(values...)(p)
		}
	case "flatten":
		depth := 1
		if len(args) > 1 {
			depth, _ = indexOf(args[1]).(int)
		}
		return listOf(values[0].at(slices.Repeat(path{anyLoopValue}, 1+min(max(depth, 0), jsonv.MaxDepth))...))
	case greatest, least:
		if len(args) == 1 {
			return values[0].at(anyLoopValue)
		}
		return allOf(values...)
	case operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, operators.Negate, "math.abs", "math.sign":
		return allOf(values...)
	case "lists.range":
		return listOf(always)
	}
	if givesInteger()[name] {
		return always
	}
	return never
}

func indexOf(e ast.Expr) any {
	switch index := e.AsLiteral().(type) {
	case types.String:
		return string(index)
	case types.Int:
		return int(index)
	}
	return anyIndex
}

// givesInteger holds the functions, such as size and int, that give nothing else.
var givesInteger = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name, f := range celEnv().Functions() {
		names[name] = !slices.ContainsFunc(f.OverloadDecls(), func(o *decls.OverloadDecl) bool {
			return jsonTypeOf(o.ResultType()) != integerType
		})
	}
	return names
})

func (s *integerSearch) loop(loop ast.ComprehensionExpr) integerTest {
	element, start := s.value(loop.IterRange()).at(anyLoopValue), s.value(loop.AccuInit())
	// By induction: the result so far is taken to hold integers, to see whether an iteration adds anything else.
	outer := len(s.bound)
	s.bound = append(s.bound, loopVariable{loop.AccuVar(), always}, loopVariable{loop.IterVar(), element})
	s.value(loop.LoopCondition())
	step := s.value(loop.LoopStep())
	s.bound = append(s.bound[:outer], loopVariable{loop.AccuVar(), allOf(start, step)})
	result := s.value(loop.Result())
	s.bound = s.bound[:outer]
	return result
}
