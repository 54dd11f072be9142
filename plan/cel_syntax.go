package plan

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	celparser "cel.dev/cel-go/parser"

	"example.com/rostrum/internal/base/document"
)

const maxQuotedSource = 120

// celEnv is CEL as plans have it. The extensions' versions are fixed, so that
// a newer library doesn't change what a stored plan means.
var celEnv = sync.OnceValue(func() *cel.Env {
	return must(cel.NewEnv(
		ext.Strings(ext.StringsVersion(4), ext.StringsMaxPrecision(100)),
		ext.Lists(ext.ListsVersion(3)),
		ext.Math(ext.MathVersion(2)),
	))
})

var celParser = sync.OnceValue(func() *celparser.Parser {
	return must(celparser.NewParser(celparser.Macros(celEnv().Macros()...), celparser.EnablePrattParser(true)))
})

var exprFactory = ast.NewExprFactory()

// must is for setting CEL up, which no plan has a part in.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parseCEL(source string) (*ast.AST, error) {
	if source == "" {
		return nil, errors.New("the expression is empty")
	}
	tree, issues := celParser().Parse(common.NewTextSource(source))
	if found := issues.GetErrors(); len(found) > 0 {
		return nil, errors.New(strings.Replace(found[0].Message, "Syntax error", "syntax error", 1))
	}
	return tree, nil
}

func inExpression(source string, err error) error {
	return fmt.Errorf("${{ %s }}: %w", strings.Join(strings.Fields(document.Shorten(source, maxQuotedSource)), " "), err)
}

// selection recognises x.name and x["name"].
func selection(e ast.Expr) (operand ast.Expr, name string, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName(), true
	}
	if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index {
		args := e.AsCall().Args()
		name, ok = stringLiteral(args[1])
		return args[0], name, ok
	}
	return nil, "", false
}

func stringLiteral(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

func isPresenceTest(e ast.Expr) bool { return e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() }

// stepSelection recognises steps.ID, where field is "", and steps.ID.field.
func stepSelection(e ast.Expr) (id, field string, ok bool) {
	operand, name, ok := selection(e)
	if !ok {
		return "", "", false
	}
	if operand.AsIdent() == "steps" {
		return name, "", true
	}
	if root, id, ok := selection(operand); ok && name != "" && root.AsIdent() == "steps" && !isPresenceTest(operand) {
		return id, name, true
	}
	return "", "", false
}

// operands lists the expressions directly inside e, unless it is a comprehension.
func operands(e ast.Expr) []ast.Expr {
	switch e.Kind() {
	case ast.SelectKind:
		return []ast.Expr{e.AsSelect().Operand()}
	case ast.CallKind:
		call := e.AsCall()
		if call.IsMemberFunction() {
			return append([]ast.Expr{call.Target()}, call.Args()...)
		}
		return call.Args()
	case ast.ListKind:
		return e.AsList().Elements()
	case ast.MapKind:
		var inside []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			inside = append(inside, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return inside
	default:
		return nil
	}
}

// callOf gives a call's function and operands. The parser takes the math of
// math.abs(x) for an operand.
func callOf(e ast.Expr) (function string, args []ast.Expr) {
	function, args = e.AsCall().FunctionName(), operands(e)
	if e.AsCall().IsMemberFunction() && celEnv().HasFunction(args[0].AsIdent()+"."+function) {
		return args[0].AsIdent() + "." + function, args[1:]
	}
	return function, args
}

// wrap replaces e, in place, with function(e). What e was gets a new id.
func wrap(e ast.Expr, function string, id int64) {
	inner := exprFactory.NewUnspecifiedExpr(id)
	inner.SetKindCase(e)
	e.SetKindCase(exprFactory.NewCall(e.ID(), function, inner))
}
