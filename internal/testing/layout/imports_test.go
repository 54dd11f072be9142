package layout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

const (
	module     = "example.com/rostrum"
	moduleRoot = "../../.."
)

type patterns []string

func join(lists ...patterns) patterns { return slices.Concat(lists...) }

func (ps patterns) match(path string) bool {
	return slices.ContainsFunc(ps, func(p string) bool {
		parent, withChildren := strings.CutSuffix(p, "/...")
		return path == parent || withChildren && strings.HasPrefix(path, parent+"/")
	})
}

// rule forbids the packages in from, but for except, to depend on those in to, but for allowed.
type rule struct {
	why                       string
	from, except, to, allowed patterns
	scope                     scope
}

// scope is which of a package's dependencies a rule looks at.
type scope int

const (
	links            scope = iota // all, however indirect
	imports                       // those that its own files import
	importsWithTests              // and those that its tests import
)

type pkg struct {
	ImportPath                         string
	Imports, TestImports, XTestImports []string
}

// graph has every package of the module, and all that they link, by the paths that the tables use.
type graph map[string]pkg

func load(t *testing.T) graph {
	readFolders(t)
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", "browser,chaos,interop,slow",
		"-json=ImportPath,Imports,TestImports,XTestImports", "./...")
	list.Dir, list.Stderr = moduleRoot, os.Stderr
	out, err := list.Output()
	expect.NoError(t, err)
	g := graph{}
	for decoder := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(out, []byte(module), []byte(".")))); decoder.More(); {
		var p pkg
		expect.NoError(t, decoder.Decode(&p))
		g[p.ImportPath] = p
	}
	return g
}

// chain returns the shortest chain of imports by which a package breaks the rule, or nil.
func (g graph) chain(from string, r rule) []string {
	seen := map[string]bool{}
	for queue := [][]string{{from}}; len(queue) > 0; queue = queue[1:] {
		p := g[queue[0][len(queue[0])-1]]
		next := p.Imports
		if r.scope == importsWithTests {
			next = slices.Concat(next, p.TestImports, p.XTestImports)
		}
		for _, path := range next {
			chain := append(slices.Clip(queue[0]), path)
			if r.to.match(path) && !r.allowed.match(path) {
				return chain
			}
			if r.scope == links && !seen[path] {
				seen[path] = true
				queue = append(queue, chain)
			}
		}
	}
	return nil
}

func (g graph) faults() (faults []string) {
	all := slices.Clone(rules)
	for i, row := range rows {
		all = append(all, rule{why: fmt.Sprintf("a package of row %d links nothing of a higher row", i), from: row, to: join(rows[i+1:]...)})
	}
	for _, path := range slices.Sorted(maps.Keys(g)) {
		if everything.match(path) && !join(rows...).match(path) {
			faults = append(faults, path+" is in no row: move it under a folder that docs/architecture.md lists, or add it there and to rows in rules_test.go")
		}
		for _, r := range all {
			if !r.from.match(path) || r.except.match(path) {
				continue
			}
			if chain := g.chain(path, r); chain != nil {
				faults = append(faults, r.why+", but "+strings.Join(chain, " → "))
			}
		}
	}
	return faults
}

func TestDependencies(t *testing.T) {
	g := load(t)
	for _, fault := range g.faults() {
		t.Error(fault)
	}
	// A rule about a package that has moved would pass for ever.
	named := join(rows...)
	for _, r := range rules {
		named = join(named, r.from, r.except, r.to, r.allowed)
	}
	paths := slices.Collect(maps.Keys(g))
	for _, pattern := range named {
		if !slices.ContainsFunc(paths, patterns{pattern}.match) {
			t.Errorf("rules_test.go names %s, and there is no such package", pattern)
		}
	}
}

func TestAWrongDependencyIsFound(t *testing.T) {
	for want, g := range map[string]graph{
		"./stray is in no row": {"./stray": {}},
		"row 1 links nothing of a higher row, but ./plan → ./client":        {"./plan": {Imports: []string{"./client"}}},
		"but ./cmd/executor → ./internal/testing/sim":                       {"./cmd/executor": {Imports: []string{"./internal/testing/sim"}}},
		"no I/O, but ./runs → other.org/lib → net/http":                     {"./runs": {Imports: []string{"fmt", "other.org/lib"}}, "other.org/lib": {Imports: []string{"net/http"}}},
		"by starting a node, but ./internal/cli → ./internal/server/engine": {"./internal/cli": {Imports: []string{"./internal/server/node", "./internal/server/engine"}}},
		"OpenAI's SDK, but ./agent → github.com/openai/openai-go":           {"./agent": {XTestImports: []string{"github.com/openai/openai-go"}}},
	} {
		if faults := g.faults(); len(faults) != 1 || !strings.Contains(faults[0], want) {
			t.Errorf("got %q, want one fault with %q", faults, want)
		}
	}
}

// readFolders reads each folder that the go command does, since go test reuses
// a result unless something that the test itself read has changed.
func readFolders(t *testing.T) {
	goFiles := 0
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == moduleRoot:
		case entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			goFiles++
		}
		return err
	})
	if err != nil || goFiles == 0 {
		t.Fatalf("found %d Go files: %v", goFiles, err)
	}
}
