package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/plan"
)

const withInputs = `
inputs:
  word: {type: string}
  count: {type: integer, default: 3}
  options: {type: object, default: {}}
  mode: {enum: [fast, slow], default: fast}
  note:
steps: []
`

func TestBind(t *testing.T) {
	p := reload(t, parse(t, withInputs))
	got, err := p.Bind(map[string]json.RawMessage{
		"word": []byte(`"\u003cb>"`), "note": []byte(`null`), "options": []byte(`{ "b": 1.0, "a": 18446744073709551615 }`),
	})
	if want := `{"count":3,"mode":"fast","note":null,"options":{"a":18446744073709551615,"b":1.0},"word":"<b>"}`; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}

	_, err = p.Bind(map[string]json.RawMessage{"wrod": []byte(`"x"`), "count": []byte(`"x"`), "note": []byte(`{`)})
	want := `unknown input "wrod"; did you mean "word"?
input "count" doesn't fit its schema: got string, want integer
input "note" is not JSON: unexpected end of JSON input
input "word" is required: it has no default, so give it a value`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestParseInput(t *testing.T) {
	p := parse(t, withInputs)
	for _, tc := range []struct{ name, text, want, fault string }{
		{name: "word", text: ` "12" `, want: `" \"12\" "`},
		{name: "word", text: "a\n\n", want: `"a\n"`},
		{name: "word", text: "\ufeffa\r", want: `"a"`},
		{name: "word", text: "a\r\nb\n\r\n", want: `"a\r\nb\n"`},
		{name: "mode", text: "\ufeffslow\r\n", want: `"slow"`},
		{name: "options", text: "{“a”: 1}", fault: "curly quotes"},
		{name: "options", text: "{'a': 1}", fault: "double quotes"},
		{name: "options", text: `{"a": True}`, fault: "in lower case"},
		{name: "count", text: "1,000", fault: "such as 1000"},
		{name: "note", text: "12", want: `"12"`},
		{name: "count", text: " 12 ", want: `12`},
		{name: "mode", text: "slow", want: `"slow"`},
		{name: "mode", text: "slwo", fault: `one of ["fast","slow"]`},
		{name: "count", text: "many", fault: "JSON of type integer"},
		{name: "word", text: "\xff", fault: "not UTF-8"},
		{name: "Count", text: "1", fault: `did you mean "count"?`},
	} {
		got, err := p.ParseInput(tc.name, tc.text)
		if string(got) != tc.want || (err != nil) != (tc.fault != "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%s=%q: got %s, %v", tc.name, tc.text, got, err)
		}
	}
}

func TestAValueTooWideToDecodeIsRefused(t *testing.T) {
	p := parse(t, withInputs)
	for name, item := range map[string]string{"note": "{},", "count": "0,"} {
		wide := "[" + strings.Repeat(item, 5_000_000) + "0]"
		_, err := p.Bind(map[string]json.RawMessage{"word": []byte(`""`), "note": []byte("0"), name: []byte(wide)})
		if err == nil || !strings.Contains(err.Error(), "is made of more values than the limit of 5,000,000") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := p.Bind(map[string]json.RawMessage{"word": []byte(`"\"` + strings.Repeat(",", 6_000_000) + `"`), "note": []byte("0")}); err != nil {
		t.Errorf("commas in text: %v", err)
	}
}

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
