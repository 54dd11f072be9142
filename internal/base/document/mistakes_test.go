package document_test

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
)

func TestCommentsInJSON(t *testing.T) {
	const want = `{"a":[1,"😀 // #"],"b":true}`
	for _, src := range []string{
		"// title\n" + `{"a": [1, "\ud83d\ude00 // #"], "b": true}`,
		"# title\n" + `{"a": [1, "\ud83d\ude00 // #"], "b": true} # end`,
		"/* a\n title */{\n\t// key\n" + `"a": [1/**/, "😀 // #",], "b": true// last` + "\n,}",
	} {
		for _, file := range []string{"f.json", "f.yaml", "<stdin>"} {
			if got, err := read(file, src); got != want || err != nil {
				t.Errorf("%s in %s: got %s, %v", src, file, got, err)
			}
		}
	}
}

func TestNearMissesNameTheirFix(t *testing.T) {
	keys := &document.Keys{Known: []string{"steps", "count", "env"}}
	for src, want := range map[string]string{
		"steps:\n  -id: a\n   run: x":           `a plain hyphen and a space`,
		"steps:\n  – id: a\n    run: x":         `a plain hyphen and a space`,
		"steps:\n  * id: a":                     `a plain hyphen and a space`,
		"steps: 1\ncount:2\nenv: {}":            "a plain colon and a space",
		"steps: 1\ncount = 2":                   "a plain colon and a space",
		"steps：\n  - id: a":                     "a plain colon and a space",
		"steps: 1\nand so on":                   "several lines follows `key: |`",
		"env: [A=b]":                            "a plain colon and a space",
		"env:\n- A: b":                          `remove the "- "`,
		"steps\u200b: 1":                        "invisible character, U+200B",
		"steps: 1\n\ufeffcount: 2":              "invisible character, U+FEFF",
		"steps:\n\u3000- id: a":                 "unusual space, U+3000",
		"{\"steps\":\u00a0[1}":                  "no-break space",
		"<<<<<<< HEAD\nsteps: 1\n=======":       "merge conflict",
		"steps: [ -f x ] && y":                  "quotes around text that starts with [",
		"steps: *base":                          "define it earlier",
		"{count: 100,000}":                      "a comma ends a value",
		"count: 100_000":                        "write only digits",
		"count: “2”":                            "curly quotes",
		"steps: [“a”, b]":                       "1:9: in “a”, curly quotes",
		"steps: {“it’s”: 1}":                    "curly quotes",
		"steps: “a b\"":                         "curly quotes",
		"base: {a: &a 1}\nsteps: *a":            "must start with x-",
		"{\n /* é\n é */ \"steps\": [1 \"a\"]}": "3:19: not valid JSON",
		"{\"steps\": [] /* open}":               "between /* and */",
	} {
		r, root := document.Read("f", []byte(src))
		if root != nil && r.Fields(root, "the file", keys) {
			r.Count(root.Get("count"), "count", 0, 0)
			r.Map(root.Get("env"), "env")
			if steps := root.Get("steps"); steps != nil {
				r.JSON(steps)
			}
		}
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", src, err, want)
		}
	}
}
