package compat

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

const (
	module     = "example.com/rostrum"
	moduleRoot = "../../.."
)

// programs holds Go files by their paths, a package to a folder. Their names end in .go.txt,
// so that a tool which renames something throughout the module leaves them alone.
var programs = sync.OnceValue(func() files { return readFolder("testdata/programs") })

func TestDocumentedProgramsStillCompile(t *testing.T) {
	t.Parallel()
	if err := typeCheck(programs()); err != nil {
		t.Errorf("programs that follow the manual no longer compile. Restore what they use, "+
			"or see \"Two promises\" in CONTRIBUTING.md:\n%v", err)
	}
}

func TestAProgramThatUsesAMissingNameFails(t *testing.T) {
	t.Parallel()
	err := typeCheck(files{"a/a.go.txt": []byte(`package a; import "` + module + `/client"; var _ = client.Config{Gone: 1}`)})
	expect.Error(t, err, "unknown field Gone")
}

func TestEveryGoBlockOfTheManualIsInAProgram(t *testing.T) {
	t.Parallel()
	oneLine := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var compiled string
	for _, source := range programs() {
		compiled += oneLine(source)
	}
	goBlock, found := regexp.MustCompile("(?s)```go\n(.*?)```"), 0
	for _, page := range append(expect.Must(filepath.Glob(moduleRoot+"/docs/*.md")), moduleRoot+"/README.md") {
		for _, block := range goBlock.FindAllSubmatch(expect.Must(os.ReadFile(page)), -1) {
			found++
			if !strings.Contains(compiled, oneLine(block[1])) {
				t.Errorf("nothing compiles this block of %s: put it in a file under testdata/programs/unreleased\n%s", filepath.Base(page), block[1])
			}
		}
	}
	if found == 0 {
		t.Error("the manual has no Go block")
	}
}

func TestEventTypes(t *testing.T) {
	t.Parallel()
	var events []string
	scope := expect.Must(newImporter().Import(module + "/ledger")).Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Type().String() == module+"/ledger.Type" {
			events = append(events, constant.StringVal(c.Val()))
		}
	}
	holdTo(t, "events.txt", events)
}

// typeCheck returns every fault that the compiler would find in sources, against today's packages.
func typeCheck(sources files) error {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	for name, source := range sources {
		file, err := parser.ParseFile(positions, name, source, 0)
		if err != nil {
			return err
		}
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
	}
	var faults []error
	checker := types.Config{Importer: newImporter(), Error: func(err error) { faults = append(faults, err) }}
	for folder, parsed := range packages {
		_, _ = checker.Check(folder, positions, parsed, nil) // its error is among the faults
	}
	return errors.Join(faults...)
}

func newImporter() types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles()[path]) })
}

// exportFiles gives, by import path, the compiler's description of each package that the programs import.
// It comes from Go's build cache, and nothing is linked.
var exportFiles = sync.OnceValue(func() map[string]string {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	list.Stderr = os.Stderr
	for name, source := range programs() {
		for _, imported := range expect.Must(parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)).Imports {
			list.Args = append(list.Args, strings.Trim(imported.Path.Value, `"`))
		}
	}
	exports := map[string]string{}
	for _, line := range splitLines(string(expect.Must(list.Output()))) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
		if folder, ok := strings.CutPrefix(path, module); ok {
			expect.Must(os.ReadDir(moduleRoot + folder)) // go test reuses a result unless something that the test itself read has changed
		}
	}
	return exports
})
