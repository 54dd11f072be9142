package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/plan"
)

func TestCommentsAndFinalCommasChangeNothing(t *testing.T) {
	for text, want := range map[string]string{
		"// mine\n[1.50, # é\r\n 2, /* a\nb */ ]\n": `[1.50,2]`,
		"[1# one\r\n,2\r\n] // end":                 `[1,2]`,
		`{"b": [1,], "a": {"c": 2,},}`:              `{"b":[1],"a":{"c":2}}`,
		`["a\",] // #", "\\",]`:                     `["a\",] // #","\\"]`,
	} {
		if got, err := plan.ParseValue([]byte(`{}`), text); string(got) != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	if got, _ := plan.ParseValue(nil, "[1,] # text"); string(got) != `"[1,] # text"` {
		t.Errorf("text became %s", got)
	}
}

func TestWhatCannotBeReadIsExplained(t *testing.T) {
	const list = `{"type":"array"}`
	for _, tc := range []struct{ schema, text, want string }{
		{list, "// mine\n[\n \"é\" \"b\",\n]", "at line 3, column 6 it is not JSON"},
		{list, "a\nb\n", `(such as ["a", "b"]), but at line 1, column 1`},
		{list, "[a,b]", "in a shell, put single quotes"},
		{list, "[,]", "not JSON"},
		{list, "[1,,]", "not JSON"},
		{list, "[1/**/2]", "not JSON"},
		{list, "[1 /* open]", "not JSON"},
		{list, "", "empty"},
		{`{"type":"integer"}`, "1#2", "such as 1000"},
		{`{"type":"boolean"}`, "yes", "true or false"},
		{`{"enum":[1,"high"]}`, "High\n", `one of [1,"high"], not "High"; did you mean "high"?`},
		{`{"enum":["high"]}`, "“high”", "curly quotes"},
		{`true`, "{", "takes JSON, but"},
	} {
		if got, err := plan.ParseValue([]byte(tc.schema), tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %s, %v; want %s", tc.text, got, err, tc.want)
		}
	}
}

func FuzzParseValue(f *testing.F) {
	f.Add("{\"a\": [1, \"#,]\",], /* c */ \"b\": 2} // d")
	f.Add(`["\\", "//", {"a": ",}"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if strict := document.StrictJSON(text); len(strict) != len(text) || json.Valid([]byte(text)) && strict != text {
			t.Errorf("became %q", strict)
		}
		if value, err := plan.ParseValue([]byte(`{}`), text); err == nil && !json.Valid(value) {
			t.Errorf("read as %q", value)
		}
	})
}
