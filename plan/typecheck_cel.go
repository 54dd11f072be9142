package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/containers"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"example.com/rostrum/internal/base/document"
)

// CEL's types can't describe JSON: its objects are either maps, whose fields go
// unchecked, or messages, which can't be indexed or looped over. So fields are
// checked here, against shapes, and each value whose shape is known is wrapped
// in a cast that tells CEL's checker its type. One environment then serves every plan.
const (
	anyValue   = "@any"
	castPrefix = "@as:"
)

var casts = map[string]*types.Type{
	"string": types.StringType, "integer": types.IntType, "number": types.DoubleType, "boolean": types.BoolType,
	"object":       types.NewMapType(types.StringType, types.DynType),
	"array":        types.NewListType(types.DynType),
	"array:string": types.NewListType(types.StringType),
}

var checkerEnv = sync.OnceValue(func() *checker.Env {
	env := must(checker.NewEnv(containers.DefaultContainer, celEnv().CELTypeProvider(), checker.CrossTypeNumericComparisons(true)))
	must(0, env.AddIdents(append(celEnv().Variables(), decls.NewVariable(anyValue, types.DynType))...))
	for _, f := range celEnv().Functions() {
		if !f.IsDeclarationDisabled() {
			must(0, env.AddFunctions(f))
		}
	}
	for _, name := range []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide} {
		must(0, env.AddFunctions(must(decls.NewFunction(name,
			decls.Overload(name+"int_double", []*types.Type{types.IntType, types.DoubleType}, types.DoubleType),
			decls.Overload(name+"double_int", []*types.Type{types.DoubleType, types.IntType}, types.DoubleType)))))
	}
	for name, t := range casts {
		cast := decls.Overload(castPrefix+name, []*types.Type{types.DynType}, t)
		must(0, env.AddFunctions(must(decls.NewFunction(castPrefix+name, cast))))
	}
	return env
})

// checkCEL takes a "number" as a double and, failing that, as an int: at run
// time it may be either. If the fault is only a clash of the two, numbers are taken as dynamic.
func (x *expressionCheck) checkCEL(source string) {
	faults, sawNumber := x.checkAs(source, numberType)
	if len(faults) > 0 && sawNumber {
		if again, _ := x.checkAs(source, integerType); len(again) == 0 {
			return
		}
		if intAndDouble.MatchString(faults[0].Message) {
			if again, _ := x.checkAs(source, ""); len(again) == 0 {
				return
			}
		}
	}
	for _, fault := range faults {
		x.fail("%s", reword(fault.Message, x.sees.variables()))
	}
}

func (x *expressionCheck) checkAs(source string, number jsonType) (faults []*common.Error, sawNumber bool) {
	tree, err := parseCEL(source)
	if err != nil {
		x.fail("%v", err)
		return nil, false
	}
	in := &inference{expressionCheck: x, number: number, nextID: ast.MaxID(tree)}
	x.shape = in.infer(tree.Expr())
	typed, issues := checker.Check(tree, common.NewTextSource(source), checkerEnv())
	faults = issues.GetErrors()
	if len(faults) == 0 {
		x.jsonType = jsonTypeOf(typed.GetType(typed.Expr().ID()))
		if x.shape == nil && x.jsonType == listType {
			x.shape = &shape{jsonType: listType, items: &shape{jsonType: jsonTypeOf(typed.GetType(typed.Expr().ID()).Parameters()[0])}}
		}
	}
	return faults, in.sawNumber
}

// jsonTypeOf is the JSON type that a value of a CEL type is encoded as.
func jsonTypeOf(t *types.Type) jsonType {
	switch t.Kind() {
	case types.BoolKind:
		return boolType
	case types.IntKind, types.UintKind:
		return integerType
	case types.DoubleKind:
		return numberType
	case types.StringKind, types.BytesKind, types.TimestampKind, types.DurationKind:
		return stringType
	case types.ListKind:
		return listType
	case types.MapKind:
		return objectType
	default:
		return ""
	}
}

var (
	noOverload   = regexp.MustCompile(`^found no matching overload for '(.*)' applied to '(.*)'$`)
	intAndDouble = regexp.MustCompile(`\bint\b.*\bdouble\b|\bdouble\b.*\bint\b`)
	undeclared   = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	variables    = []string{"inputs", "steps", "item", "index", "trigger", "event"}
)

func reword(message string, variables []string) string {
	if match := noOverload.FindStringSubmatch(message); match != nil {
		return mismatch(match[1], match[2])
	}
	if match := undeclared.FindStringSubmatch(message); match != nil {
		usual := "; expressions see " + strings.Join(variables, ", ") + " and CEL's functions, and text needs quotes"
		return "unknown name " + document.Quote(match[1]) + cmp.Or(document.Suggest(match[1], variables), usual)
	}
	return message
}

// inference works out shapes through an expression, and rewrites it for CEL's checker.
type inference struct {
	*expressionCheck
	number    jsonType
	sawNumber bool
	nextID    int64
	// containers counts the expressions so far whose type contains another.
	containers int
	bound      []*binding
}

// binding is a loop's variable, or the result that it builds.
type binding struct {
	name  string
	shape *shape
	// appended is the shape of what map or filter adds to the result.
	appended *shape
}

func (in *inference) lookUp(name string) *binding {
	for _, b := range slices.Backward(in.bound) {
		if b.name == name {
			return b
		}
	}
	return nil
}

func (in *inference) infer(e ast.Expr) *shape {
	isTest := isPresenceTest(e)
	s := in.walk(e)
	if isTest {
		s = boolShape
	}
	cast := s.typeName()
	if cast == numberType {
		cast, in.sawNumber = in.number, true
	}
	if cast == listType && s.items.typeName() == stringType {
		cast += ":" + stringType
	}
	if casts[string(cast)] != nil {
		in.nextID++
		wrap(e, castPrefix+string(cast), in.nextID)
	}
	return s
}

func (in *inference) walk(e ast.Expr) *shape {
	opaque := func() { e.SetKindCase(exprFactory.NewIdent(e.ID(), anyValue)) }
	if id, field, ok := stepSelection(e); ok && in.lookUp("steps") == nil {
		opaque()
		return in.step(id, field)
	}
	if operand, name, ok := selection(e); ok {
		before := len(in.faults)
		s := in.field(in.infer(operand), name)
		if len(in.faults) > before {
			opaque()
		}
		return s
	}
	switch e.Kind() {
	case ast.LiteralKind:
		// Any value can be null, so null must go with every type.
		if e.AsLiteral() == types.NullValue {
			opaque()
		}
	case ast.IdentKind:
		name := e.AsIdent()
		if b := in.lookUp(name); b != nil {
			return b.shape
		}
		if name == "steps" {
			opaque()
			return in.fail(`name a step directly, as in steps.ID or steps["ID"], so that it is known what to wait for`)
		}
		if slices.Contains(variables, name) {
			opaque()
			return in.variable(name)
		}
	case ast.CallKind:
		return in.call(e)
	case ast.ComprehensionKind:
		return in.loop(e.AsComprehension())
	case ast.StructKind:
		opaque()
		return in.fail("message literals are not supported; write a map, as in {'key': 1}")
	default:
		for _, operand := range operands(e) {
			in.inferElement(operand)
		}
		in.containers++
	}
	return nil
}

// inferElement is infer for an element of a list or map. CEL's checker takes time
// exponential in the depth of a type, so an element that could have a deep one
// is shown to it as dynamic.
func (in *inference) inferElement(e ast.Expr) *shape {
	before := in.containers
	s := in.infer(e)
	if in.containers > before {
		in.nextID++
		wrap(e, "dyn", in.nextID)
	}
	return s
}

func (in *inference) call(e ast.Expr) *shape {
	name, args := e.AsCall().FunctionName(), operands(e)
	if name == operators.Add && args[1].Kind() == ast.ListKind && args[1].AsList().Size() == 1 {
		if result := in.lookUp(args[0].AsIdent()); result != nil {
			in.infer(args[0])
			result.appended = in.inferElement(args[1].AsList().Elements()[0])
			in.containers++
			return nil
		}
	}
	shapes := mapSlice(args, in.infer)
	switch name {
	case operators.Index:
		return shapes[0].element()
	case operators.Equals, operators.NotEquals:
		in.checkStatus(shapes[0], args[1])
		in.checkStatus(shapes[1], args[0])
	case operators.In:
		if args[1].Kind() == ast.ListKind {
			for _, element := range args[1].AsList().Elements() {
				in.checkStatus(shapes[0], element)
			}
		}
	case "type":
		in.containers++
	case "matches":
		if len(args) == 2 {
			pattern, _ := stringLiteral(args[1])
			if _, err := regexp.Compile(pattern); err != nil {
				in.fail("%v", err)
			}
		}
	}
	return nil
}

var otherStatuses = []string{"pending", "queued", "running", "waiting", "reviewing"}

// checkStatus catches a comparison with a word such as "success", which would
// be false for ever without a sign.
func (in *inference) checkStatus(s *shape, other ast.Expr) {
	word, ok := stringLiteral(other)
	if s == statusShape && ok && word != "" && !slices.Contains(finalStatuses, word) && !slices.Contains(otherStatuses, word) {
		in.fail("a status is never %s; a step ends as one of %s", document.Quote(word), strings.Join(finalStatuses, ", "))
	}
}

func (in *inference) loop(loop ast.ComprehensionExpr) *shape {
	variable := &binding{name: loop.IterVar(), shape: in.infer(loop.IterRange()).element()}
	result := &binding{name: loop.AccuVar(), shape: in.infer(loop.AccuInit())}
	in.bound = append(in.bound, result, variable)
	in.infer(loop.LoopCondition())
	in.infer(loop.LoopStep())
	isResult := loop.Result().AsIdent() == result.name
	in.infer(loop.Result())
	in.bound = in.bound[:len(in.bound)-2]
	if isResult && result.appended != nil {
		return &shape{jsonType: listType, items: result.appended}
	}
	return nil
}
