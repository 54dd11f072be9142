package document_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/testing/expect"
)

func read(file, src string) (string, error) {
	r, root := document.Read(file, []byte(src))
	if root == nil {
		return "", r.Err()
	}
	value := r.JSON(root)
	return string(value), r.Err()
}

func TestValues(t *testing.T) {
	longKey := strings.Repeat("k", 5000)
	for src, want := range map[string]string{
		"[no, on, y, 2026-01-02, 1_000, 0b1, 1:30, 1.2.3, '1']":    `["no","on","y","2026-01-02","1_000","0b1","1:30","1.2.3","1"]`,
		"[0o10, 0xff, +1, 1., .50, -.5e3, +3.10, 1.E3, TRUE, ~]":   `[8,255,1,1.0,0.50,-0.5e3,3.10,1.0E3,true,null]`,
		"[010, -007, 01.10, 00, 0, 0.10, 0e1, !!int 010]":          `["010","-007","01.10","00",0,0.10,0e1,10]`,
		"[3.10, 10.0, 1e400, 1E-7, -0, 0.12345678901234567890123]": `[3.10,10.0,1e400,1E-7,-0,0.12345678901234567890123]`,
		"- 3.10\n- 1e400\n- 1E+3\n- -0.0":                          `[3.10,1e400,1E+3,-0.0]`,
		"[!!str 1, !!int '2', !!float 3]":                          `["1",2,3.0]`,
		"%YAML 1.2\n---\na: 1\n...\n":                              `{"a":1}`,
		"---\n# title\n---\na: 1\n---\n":                           `{"a":1}`,
		"a: |\n  x\n  \ty\nb:\tc\n":                                `{"a":"x\n\ty\n","b":"c"}`,
		"[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {<<: [*a, *b], x: 3}]": `[{"x":1,"y":1},{"y":2,"z":2},{"x":3,"y":1,"z":2}]`,
		"{'<<': 1}":       `{"<<":1}`,
		`{"a": [1, 2,],}`: `{"a":[1,2]}`,
		"{\n\t" + `"` + longKey + `": "\/\ud83d\ude00\\ud83d\ufffd"}`: `{"` + longKey + `":"/😀\\ud83d` + "\ufffd" + `"}`,

		// Text arrives unchanged.
		"a: b\u2028c\u0085d":           `{"a":"b\u2028c` + "\u0085" + `d"}`,
		"a: |\n  b\u2029c":             `{"a":"b\u2029c"}`,
		"- 'b \u0085 c'":               `["b ` + "\u0085" + ` c"]`,
		`['“a”', “b” or “c”, it’s]`:    `["“a”","“b” or “c”","it’s"]`,
		"[//host/share, /*, a/b, 1/2]": `["//host/share","/*","a/b","1/2"]`,
	} {
		if got, err := read("f", src); got != want || err != nil {
			t.Errorf("%.80s: got %.80s, %v", src, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	bomb := "l0: &l0 [x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	manyKeys := ""
	for i := range 100 {
		manyKeys += fmt.Sprintf("k%d: 1\n", i)
	}
	for _, tc := range []struct{ src, at, want string }{
		{"# nothing\n", "1:1", "empty"},
		{"a: 1\n---\nb: 2", "3:1", "second YAML document"},
		{"steps:\n\t- id: a\n", "2:1", "tab"},
		{"steps:\n  - id: a\n\trun: b\n", "3:1", "tab"},
		{"a: 1\nb: caf\xe9", "2:7", "save it as UTF-8"},
		{"a: 1\nb: \x1b[0m", "2:4", "control character U+001B"},
		{"a: \"open\nb: 1\nc: 2\n", "1:4", "quoted scalar that starts here"},
		{"env: {A: ${{ x }}}", "1:", "put quotes around a value with an expression"},
		{"a: ${{ x ? 1 : 2 }}", "1:", "put quotes around a value with an expression"},
		{"run: echo a: b", "1:12", `contains ": "`},
		{`a: "C:\dir"`, "1:", `backslash as \\`},
		{"```yaml\na: 1\n```", "1:1", "code fence"},
		{"a:\u00a01\nb: 2", "2:2", "no-break space"},
		{"// title\na: 1", "2:2", "starts with #"},
		{"run: ! grep x f", "1:6", "as a tag"},
		{"a: {{ x }}", "1:5", "an expression is written ${{"},
		{"a: &a [*a]", "1:8", "inside its own anchor"},
		{"<<: 1", "1:5", "merges maps"},
		{manyKeys + "k7: 2", "101:1", `duplicate key "k7", already set on line 8`},
		{`{"東京": 1, "東京": 2}`, "1:11", "duplicate key"},
		{"{\"a\": 1\n \"b\": 2}", "2:2", "not valid JSON: expected a comma or }"},
		{`{"a": [1`, "1:9", "found the end of the file"},
		{`{"a": "\ud83d"}`, "1:7", "surrogate"},
		{`{"a": [-Infinity]}`, "1:8", "-Infinity is not a value"},
		{`{a: .nan}`, "1:5", "JSON has no number"},
		{bomb, "", "aliases expand"},
		{strings.Repeat("[", 100_000), "1:111", "limit of 100"},
		{"a: " + strings.Repeat("[", 100_000), "1:", "limit of 100"},
		{strings.Repeat("- ", 100_000), "1:", "limit of 100"},
		{"a: [" + strings.Repeat("0,", 6_000_000), "1:1", "write it as JSON"},
		{strings.Repeat("-\ta\n", 4_000_001), "1:1", "write it as JSON"},
		{strings.Repeat("?\n", 2_000_001), "1:1", "write it as JSON"},
		{strings.Repeat(" ", document.MaxBytes+1), "1:1", "64 MiB"},
	} {
		_, err := read("f", tc.src)
		if err == nil || !strings.HasPrefix(err.Error(), "f:"+tc.at) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.40q: got %v, want %s at %s", tc.src, err, tc.want, tc.at)
		}
	}
}

func TestTooManyValuesAreRefusedBeforeATreeIsBuilt(t *testing.T) {
	const limit = 5_000_000
	items := strings.Repeat(`"",`, limit-2)
	for src, column := range map[string]int{"[" + items + `"",""]`: 3*limit - 1, `{"a":[` + items + "]}": 3*limit - 2} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read("f", src)
		runtime.ReadMemStats(&after)
		if want := fmt.Sprintf("f:1:%d: the file has more values than the limit", column); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 10*uint64(len(src)) {
			t.Errorf("refusing %d bytes allocated %d", len(src), spent)
		}
	}
	if _, err := read("f", `["`+strings.Repeat(",", limit)+`"]`); err != nil {
		t.Errorf("commas in text were counted as values: %v", err)
	}
}

func TestBareWordsInAJSONFile(t *testing.T) {
	_, err := read("f.json", `{"n": NaN}`)
	expect.Error(t, err, "f.json:1:7: not valid JSON: NaN")
}

func TestSuggest(t *testing.T) {
	names := []string{"id", "if", "needs", "for_each", "timeout", "idle_timeout"}
	for word, want := range map[string]string{
		"neds": "needs", "ForEach": "for_each", "tiemout": "timeout", "idle-timeout": "idle_timeout", "ID": "id", "x": "", "colour": "",
	} {
		if want != "" {
			want = `; did you mean "` + want + `"?`
		}
		if got := document.Suggest(word, names); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}

// FuzzJSON holds the hand-written parser to encoding/json.
func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, true, null, "\u00e9\n"], "b": {}}`)
	f.Fuzz(func(t *testing.T, src string) {
		src = "[" + src + "]"
		var want, got any
		value, err := read("f.json", src)
		if json.Unmarshal([]byte(src), &want) != nil {
			return
		}
		if err != nil {
			if strings.Contains(err.Error(), "not valid") {
				t.Fatal(err)
			}
			return
		}
		unsigned := strings.NewReplacer("-0", "0")
		if json.Unmarshal([]byte(value), &got) != nil || unsigned.Replace(fmt.Sprint(got)) != unsigned.Replace(fmt.Sprint(want)) {
			t.Fatalf("got %s", value)
		}
	})
}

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
