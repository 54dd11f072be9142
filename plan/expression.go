package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	celparser "cel.dev/cel-go/parser"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
)

// expression is the inside of one ${{ }}, ready to evaluate. It depends on a plan only
// for which operands are integers, so plans that agree on those share it.
type expression struct {
	source   string
	usesItem bool

	// Either reference is set, or the programs and their variables are. They differ only in their cost limit.
	reference *reference
	quick     cel.Program
	full      func() (cel.Program, error)
	variables map[string]reference

	literalDepth int
}

var errTooCostly = errors.New("it went past the cost limit for an expression; do this work in a step")

func (o templateOwner) compile(source string) (*expression, error) {
	if r := parseReference(source); r != nil {
		return &expression{source: source, reference: r, usesItem: r.root == "item" || r.root == "index"}, nil
	}
	q, err := cachedTypeQueries(source)
	if err != nil {
		return nil, err
	}
	answers, err := o.answers(q)
	if err != nil {
		return nil, err
	}
	return cachedProgram(answers + " " + source)
}

// cachedProgram compiles a key made of the answers to the source's typeQueries, a space, and the source.
var cachedProgram = cached(func(key string) (*expression, error) {
	answers, source, _ := strings.Cut(key, " ")
	tree, err := parseCEL(source)
	if err != nil {
		return nil, err
	}
	x := &expression{source: source, variables: map[string]reference{}, literalDepth: literalDepth(tree.Expr())}
	rw := &rewriter{expression: x, positions: tree.SourceInfo(), lastID: ast.MaxID(tree)}
	for offset := range source {
		rw.offsets = append(rw.offsets, offset)
	}
	rw.integers, err = integers(tree.Expr(), answers)
	if err != nil {
		return nil, err
	}
	rw.rewrite(tree.Expr())
	x.full = sync.OnceValues(func() (cel.Program, error) { return maxCost.plan(fullEnv(), tree) })
	x.quick, err = quickCost.plan(quickEnv(), tree)
	return x, err
})

// rewriter rewrites an expression for evaluation: each value of the scope gets
// a variable of its own, loops over maps get an order, costly functions a guard,
// and numbers keep their spelling until they are calculated with.
type rewriter struct {
	*expression
	positions *ast.SourceInfo // which count characters
	offsets   []int           // of each character in the source
	integers  []int64         // sorted
	lastID    int64
	bound     []string // the loop variables in scope
}

func (rw *rewriter) rewrite(e ast.Expr) {
	if id, field, ok := stepSelection(e); ok && !slices.Contains(rw.bound, "steps") {
		e.SetKindCase(rw.step(e, id, field))
		return
	}
	for _, operand := range operands(e) {
		rw.rewrite(operand)
	}
	switch e.Kind() {
	case ast.IdentKind:
		name := e.AsIdent()
		if isVariable(name) && !slices.Contains(rw.bound, name) {
			rw.usesItem = rw.usesItem || name == "item" || name == "index"
			e.SetKindCase(rw.variable(e, name, ""))
		}
	case ast.SelectKind:
		if isPresenceTest(e) {
			e.SetKindCase(hasPath(e.AsSelect(), e.ID()))
		}
	case ast.CallKind:
		rw.call(e)
	case ast.LiteralKind:
		rw.keepSpelling(e)
	case ast.MapKind:
		if slices.ContainsFunc(e.AsMap().Entries(), func(entry ast.EntryExpr) bool { return mayBeWrittenNumber(entry.AsMapEntry().Key()) }) {
			rw.wrap(e, byValue)
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		rw.rewrite(loop.IterRange())
		rw.rewrite(loop.AccuInit())
		wrap(loop.IterRange(), inOrder, e.ID())
		rw.bound = append(rw.bound, loop.AccuVar(), loop.IterVar())
		rw.rewrite(loop.LoopCondition())
		rw.rewrite(loop.LoopStep())
		rw.rewrite(loop.Result())
		rw.bound = rw.bound[:len(rw.bound)-2]
	default:
	}
}

func (rw *rewriter) wrap(e ast.Expr, function string) {
	rw.lastID++
	wrap(e, function, rw.lastID)
}

func (rw *rewriter) isInteger(e ast.Expr) bool {
	_, found := slices.BinarySearch(rw.integers, e.ID())
	return found
}

func (rw *rewriter) call(e ast.Expr) {
	name, args := callOf(e)
	// CEL appends to a loop's result in place only if it recognises the call;
	// otherwise map and filter take quadratic time.
	if len(args) == 0 || args[0].AsIdent() == celparser.HiddenAccumulatorName {
		return
	}
	if name == operators.Divide && rw.isInteger(args[0]) && rw.isInteger(args[1]) {
		name = divideIntegers
	}
	for i, arg := range args {
		switch {
		case takesWrittenNumbers[name] || name == operators.Index && i == 0 || !mayBeWrittenNumber(arg):
		case rw.isInteger(arg):
			rw.wrap(arg, asInteger)
		default:
			rw.wrap(arg, asPlain)
		}
	}
	if guarded[name] > 0 {
		e.SetKindCase(exprFactory.NewCall(e.ID(), guardPrefix+name, args...))
	}
}

func mayBeWrittenNumber(e ast.Expr) bool {
	if e.Kind() == ast.LiteralKind {
		return isDouble(e.AsLiteral())
	}
	return e.Kind() != ast.ListKind && e.Kind() != ast.MapKind
}

// doubleLiteral skips what may stand between a minus sign and its number.
var doubleLiteral = regexp.MustCompile(`^(?:[-\s]|//.*)*([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)`)

// keepSpelling gives a literal double the text that it has in the source.
func (rw *rewriter) keepSpelling(e ast.Expr) {
	f, ok := e.AsLiteral().(types.Double)
	if !ok {
		return
	}
	at, _ := rw.positions.GetOffsetRange(e.ID())
	if match := doubleLiteral.FindStringSubmatch(rw.source[rw.offsets[at.Start]:]); match != nil {
		text, _ := document.JSONNumber(match[1])
		if math.Signbit(float64(f)) {
			text = "-" + text
		}
		e.SetKindCase(exprFactory.NewLiteral(e.ID(), writtenNumber{f, text}))
	}
}

func (rw *rewriter) variable(e ast.Expr, root, step string) ast.Expr {
	name := "@" + strconv.Itoa(len(rw.variables))
	rw.variables[name] = reference{root: root, step: step}
	return exprFactory.NewIdent(e.ID(), name)
}

func (rw *rewriter) step(e ast.Expr, id, field string) ast.Expr {
	switch {
	case isPresenceTest(e) && field == "output":
		return exprFactory.NewCall(e.ID(), operators.NotEquals, rw.variable(e, field, id), exprFactory.NewLiteral(e.ID(), types.NullValue))
	case isPresenceTest(e):
		return exprFactory.NewLiteral(e.ID(), types.True)
	case field != "":
		return rw.variable(e, field, id)
	}
	var entries []ast.EntryExpr
	for _, field := range stepFields {
		entries = append(entries, exprFactory.NewMapEntry(e.ID(), exprFactory.NewLiteral(e.ID(), types.String(field)), rw.variable(e, field, id), false))
	}
	return exprFactory.NewMap(e.ID(), entries)
}

// hasPath makes has(a.b.c) false, rather than an error, when there is no a.b:
// a may be the null output of a skipped step.
func hasPath(test ast.SelectExpr, id int64) ast.Expr {
	whole := exprFactory.NewPresenceTest(id, test.Operand(), test.FieldName())
	operand := test.Operand()
	for ; operand.Kind() == ast.SelectKind; operand = operand.AsSelect().Operand() {
		outer := exprFactory.NewPresenceTest(id, operand.AsSelect().Operand(), operand.AsSelect().FieldName())
		whole = exprFactory.NewCall(id, operators.LogicalAnd, outer, whole)
	}
	if operand.Kind() != ast.IdentKind {
		// Anything else would be evaluated once for each field.
		return exprFactory.NewPresenceTest(id, test.Operand(), test.FieldName())
	}
	return whole
}

func (x *expression) json(scope *Scope) (json.RawMessage, error) {
	value, err := x.evaluate(scope)
	if err != nil {
		return nil, inExpression(x.source, err)
	}
	if len(value) > jsonv.MaxBytes {
		scope.Meter.Spend(cost.Scan(len(value)))
		// Only Clean knows how much of the length is escapes.
		if _, err := jsonv.Clean(value); err != nil {
			return nil, inExpression(x.source, fmt.Errorf("the value is %w", err))
		}
	}
	return value, nil
}

func (x *expression) evaluate(scope *Scope) (json.RawMessage, error) {
	if x.reference == nil {
		return evaluateCEL(x, scope, func(result ref.Val) (json.RawMessage, error) { return appendCEL(scope.Meter, nil, result, 0) })
	}
	v, err := x.reference.value(scope)
	if err != nil {
		return nil, err
	}
	return v.Whole(scope.Meter)
}

func evaluateCEL[T any](x *expression, scope *Scope, encode func(ref.Val) (T, error)) (value T, _ error) {
	vars := &activation{scope: scope, variables: x.variables}
	result, err := x.run(vars)
	if vars.fault != nil {
		panic(vars.fault)
	}
	switch {
	case vars.err != nil:
		return value, vars.err
	case pastCostLimit(err):
		return value, errTooCostly
	case err != nil:
		return value, errors.New(document.Shorten(err.Error(), 300) + vars.nullOutput())
	}
	if value, err = encode(result); err != nil {
		return value, cmp.Or(vars.err, fmt.Errorf("the value is %w", err))
	}
	return value, nil
}

// run charges the scope's meter once the program is over, so it takes the quick one unless the meter could pay for any.
func (x *expression) run(vars *activation) (result ref.Val, err error) {
	meter, program, limit := vars.scope.Meter, x.quick, quickCost
	// Expressions are compiled at their first use, which later items are spared.
	meter.Spend(len(x.source) + max(0, 1-vars.scope.Index)*compileCost)
	if meter.Left() >= int(maxCost)*celUnit {
		limit = maxCost
		if program, err = x.full(); err != nil {
			return nil, err
		}
	}
	result, details, err := program.Eval(vars)
	// This also unwinds if the meter ran out during Eval, which recovers from that.
	meter.Spend(min(int(min(*cmp.Or(details.ActualCost(), new(uint64)), uint64(limit)))*celUnit, meter.Left()))
	if limit == quickCost && pastCostLimit(err) {
		meter.Spend(int(maxCost) * celUnit)
	}
	return result, err
}

// activation hands a Scope's values to CEL as it asks for them.
type activation struct {
	scope     *Scope
	variables map[string]reference
	values    map[string]*Value
	// err is kept apart because CEL's || and && would swallow it, and the
	// result would then depend on whether a read happened to fail.
	err   error
	fault any
	read  reading
}

// nullOutput names the commonest cause of a failure, which CEL's message doesn't show.
func (a *activation) nullOutput() string {
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		if r := a.variables[name]; r.root == "output" && a.values[name].Size() == len(jsonv.Null) && a.values[name].opening(nil) == 'n' {
			return " (the output of step " + document.Quote(r.step) + " is null)"
		}
	}
	return ""
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if v, ok := a.values[name]; ok {
		return a.cel(v), true
	}
	r, ok := a.variables[name]
	if !ok {
		return nil, false
	}
	if a.err != nil {
		return types.WrapErr(a.err), true
	}
	v, err := a.scope.lookUp(r.root, r.step)
	if err != nil {
		a.err = err
		return types.WrapErr(err), true
	}
	if a.values == nil {
		a.values = map[string]*Value{}
	}
	a.values[name] = v
	return a.cel(v), true
}
