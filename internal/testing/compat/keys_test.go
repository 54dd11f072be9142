package compat

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
	"example.com/rostrum/roles"
)

func TestPlanKeys(t *testing.T) {
	t.Parallel()
	// These hold JSON Schemas, and a plan again.
	opaque := []string{"inputs", "output", "plan"}
	p := prober{wordsIn("../../../plan"), opaque, func(src []byte) error { _, err := plan.Parse("plan", src); return err }}
	holdTo(t, "plan-keys.txt", p.keys(nil, ""))
}

func TestRolesFileKeys(t *testing.T) {
	t.Parallel()
	p := prober{wordsIn("../../../roles"), nil, func(src []byte) error { _, err := roles.Parse("roles", src); return err }}
	holdTo(t, "roles-keys.txt", p.keys(nil, ""))
}

// prober finds a format's keys by trying them on its parser, so the record says
// what users can write, however the parser's tables are named or arranged.
type prober struct {
	candidates []string
	// opaque are the keys whose values are not looked into.
	opaque []string
	parse  func([]byte) error
}

var quotedWord = regexp.MustCompile(`"([a-z][a-z0-9_]*)"`)

func wordsIn(dir string) (words []string) {
	for _, entry := range expect.Must(os.ReadDir(dir)) {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			for _, match := range quotedWord.FindAllStringSubmatch(string(expect.Must(os.ReadFile(filepath.Join(dir, name)))), -1) {
				words = append(words, match[1])
			}
		}
	}
	return without(words, nil)
}

// nesting is a way in which a key's value can hold further keys.
type nesting struct{ label, open, close string }

// keys lists those of the map that path leads to, and of all maps within it.
func (p prober) keys(path []nesting, label string) (found []string) {
	for _, key := range p.candidates {
		if p.refuses(path, key) {
			continue
		}
		found = append(found, label+key)
		if slices.Contains(p.opaque, key) {
			continue
		}
		open := `{"` + key + `": `
		for _, n := range []nesting{{key + ".", open, "}"}, {key + "[].", open + "[", "]}"}, {key + ".NAME.", open + `{"name": `, "}}"}} {
			if within := append(slices.Clip(path), n); !slices.Contains(path, n) && p.refuses(within, "zzzz") {
				found = append(found, p.keys(within, label+n.label)...)
				break
			}
		}
	}
	return found
}

// refuses looks for a fault at the key itself. Those of its value stand further on.
func (p prober) refuses(path []nesting, key string) bool {
	var before, after string
	for _, n := range path {
		before, after = before+n.open, n.close+after
	}
	faults, _ := errors.AsType[document.Faults](p.parse([]byte(before + `{"` + key + `": null}` + after)))
	return slices.ContainsFunc(faults, func(f document.Fault) bool { return f.Column == len(before)+2 })
}
