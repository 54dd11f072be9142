package compat

import (
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "example.com/rostrum"

func TestGoAPI(t *testing.T) {
	t.Parallel()
	a := api{seen: map[*types.TypeName]bool{}}
	for _, pkg := range publicPackages(t) {
		a.prefix = strings.TrimPrefix(pkg.Path(), module+"/") + ": "
		a.pkg = pkg
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				a.object(object)
			}
		}
	}
	holdTo(t, "api.txt", a.lines)
	holdTo(t, "events.txt", a.events)
}

// publicPackages reads export data, which building the programs has left in the cache.
func publicPackages(t *testing.T) (packages []*types.Package) {
	list := func(args ...string) []string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = "../../..", os.Stderr
		return splitLines(string(must(cmd.Output())))
	}
	must(os.ReadDir("../../..")) // go test reuses a result unless something that the test read has changed
	var paths []string
	for _, line := range list("-e", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}} {{.Dir}}{{end}}`, "./...") {
		if path, dir, _ := strings.Cut(line, " "); !slices.Contains(strings.Split(path, "/"), "internal") {
			paths = append(paths, path)
			must(os.ReadDir(dir))
		}
	}
	exports := map[string]string{}
	for _, line := range list(append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		packages = append(packages, must(from.Import(path)))
	}
	return packages
}

// api gathers lines, such that a compatible change only adds some, and an
// incompatible one takes some away.
type api struct {
	pkg           *types.Package
	prefix        string
	lines, events []string
	seen          map[*types.TypeName]bool
}

func (a *api) say(format string, args ...any) {
	a.lines = append(a.lines, a.prefix+fmt.Sprintf(format, args...))
}

func (a *api) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		a.say("const %s %s = %s", o.Name(), a.text(o.Type()), o.Val().ExactString())
		if o.Type().String() == module+"/ledger.Type" {
			a.events = append(a.events, constant.StringVal(o.Val()))
		}
	case *types.Var:
		a.say("var %s %s", o.Name(), a.text(o.Type()))
	case *types.Func:
		a.say("func %s%s%s", o.Name(), a.typeParams(o.Signature().TypeParams()), a.signature(o.Signature()))
	case *types.TypeName:
		if o.IsAlias() {
			a.say("type %s = %s", o.Name(), a.text(types.Unalias(o.Type())))
		} else {
			a.named(o.Name(), o.Type().(*types.Named))
		}
	}
}

func (a *api) named(name string, named *types.Named) {
	head := "type " + name + a.typeParams(named.TypeParams())
	switch under := named.Underlying().(type) {
	case *types.Struct:
		a.say("%s struct", head)
		a.fields(name, under)
	case *types.Interface:
		// A further method would break others' implementations, unless there can be none.
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name())
		}
		if slices.ContainsFunc(methods, func(name string) bool { return !token.IsExported(name) }) {
			methods = []string{"unexported methods"}
		}
		a.say("%s interface { %s }", head, strings.Join(methods, ", "))
	default:
		a.say("%s %s", head, a.text(under))
	}
	ofValue := types.NewMethodSet(named)
	for receiver, methods := range map[string]*types.MethodSet{"": ofValue, "*": types.NewMethodSet(types.NewPointer(named))} {
		for m := range methods.Methods() {
			if f := m.Obj().(*types.Func); f.Exported() && (receiver == "" || ofValue.Lookup(f.Pkg(), f.Name()) == nil) {
				a.say("type %s method (%s%[1]s) %[3]s%s", name, receiver, f.Name(), a.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

func (a *api) fields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		f, kind := s.Field(i), "field"
		if f.Embedded() {
			kind = "embeds"
		}
		if f.Exported() {
			a.say("type %s %s %s %s", name, kind, f.Name(), a.text(f.Type()))
			if tag := s.Tag(i); tag != "" {
				a.say("type %s %s %s `%s`", name, kind, f.Name(), tag)
			}
		} else if promoted, ok := pointee(f.Type()).Underlying().(*types.Struct); ok && f.Embedded() {
			a.fields(name, promoted)
		}
	}
}

func pointee(t types.Type) types.Type {
	if p, ok := t.(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

func (a *api) typeParams(list *types.TypeParamList) string {
	var params []string
	for p := range list.TypeParams() {
		params = append(params, p.Obj().Name()+" "+a.text(p.Constraint()))
	}
	if params == nil {
		return ""
	}
	return "[" + strings.Join(params, ", ") + "]"
}

// signature leaves out the names of parameters, which no caller depends on.
func (a *api) signature(s *types.Signature) string {
	list := func(vars *types.Tuple, variadic bool) string {
		var texts []string
		for v := range vars.Variables() {
			texts = append(texts, a.text(v.Type()))
		}
		if last := len(texts) - 1; variadic {
			texts[last] = "..." + strings.TrimPrefix(texts[last], "[]")
		}
		return strings.Join(texts, ", ")
	}
	params, results := "("+list(s.Params(), s.Variadic())+")", list(s.Results(), false)
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(params + " " + results)
}

func (a *api) text(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return "func" + a.signature(t)
	case *types.Pointer:
		return "*" + a.text(t.Elem())
	case *types.Slice:
		return "[]" + a.text(t.Elem())
	case *types.Map:
		return "map[" + a.text(t.Key()) + "]" + a.text(t.Elem())
	}
	text := types.TypeString(t, func(p *types.Package) string {
		if p == a.pkg {
			return ""
		}
		return strings.TrimPrefix(p.Path(), module+"/")
	})
	// Users can't name an internal or unexported type, but can use the members of one that they are handed.
	if named, ok := t.(*types.Named); ok && named.Obj().Pkg() != nil && !a.seen[named.Obj()] {
		if o := named.Obj(); !o.Exported() || strings.HasPrefix(o.Pkg().Path(), module+"/internal/") {
			a.seen[o] = true
			a.named(text, named)
		}
	}
	return text
}
