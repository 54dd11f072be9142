package document_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/base/document"
)

// FuzzRead checks that a file gives the same value however its lines end, that
// the value reads back as itself, and that a fault has a place in the file.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"# title\n---\na: &a {x: 0x1f, y: [1.50, ~, 'it''s']}\nb:\n  <<: *a\n  z: |\n    東京\n",
		"// title\n{\"a\": [1, /* two */ 2,], \"b\": \"\\ud83d\\ude00\"}",
		"%YAML 1.2\n---\n- !!float 1\n- ? a\n", "a:\n\t- “b”: c: d", "a: &a [*a]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src string) {
		value, err := read("f", src)
		if err != nil {
			faults, _ := errors.AsType[document.Faults](err)
			if len(faults) == 0 || strings.Count(err.Error(), "\n") != len(faults)-1 || faults[len(faults)-1].Line > len(src)+1 {
				t.Fatalf("got %#v", err)
			}
			return
		}
		if !json.Valid([]byte(value)) {
			t.Fatalf("not JSON: %s", value)
		}
		if again, err := read("f.json", "["+value+"]"); again != "["+value+"]" && !strings.Contains(value, strings.Repeat("[", 50)) {
			t.Fatalf("%s reads back as %s, %v", value, again, err)
		}
		if utf8.ValidString(src) && !strings.ContainsAny(src, "\r\x00") {
			if got, err := read("f", "\ufeff"+strings.ReplaceAll(src, "\n", "\r\n")); got != value || err != nil {
				t.Fatalf("with a mark and CRLF got %s, %v; want %s", got, err, value)
			}
		}
	})
}
