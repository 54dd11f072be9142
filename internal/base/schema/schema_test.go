package schema_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/testing/expect"
)

func TestCheck(t *testing.T) {
	for _, tc := range []struct{ schema, value, want string }{
		{``, `1`, ""},
		{`{"properties":{"count":{"type":"integer"}}}`, `{"count":"x"}`, "at /count: got string, want integer"},
		{`{"required":["a"]}`, `{}`, "missing property 'a'"},
		{`{"additionalProperties":false}`, `{"c":1,"a":1,"b":1}`, "additional properties 'a', 'b', 'c' not allowed"},
		{`{"additionalProperties":{"type":"null"}}`, `{"b":1,"a/":1,"c":1}`, "at /b: got number, want null; at /c: got number, want null; at /a~1: got number, want null"},
		{`{"const":9007199254740993}`, `9007199254740993`, ""},
		{`{"const":9007199254740993}`, `9007199254740992`, "value must be 9007199254740993"},
		{`{"maximum":9007199254740992}`, `9007199254740993`, "maximum: got 9007199254740993, want 9007199254740992"},
		{`{"$ref":"#/$defs/n","$defs":{"n":{"minimum":0.5}}}`, `0.25`, "minimum: got 0.25, want 0.5"},
		{`{"minimum":1}`, `1e999999999`, "a number is too long, or has too large an exponent, to check"},
		{`{"type":"string"}`, `"1e999999999"`, ""},
		{`false`, `1`, "no value is allowed here"},
	} {
		s, err := schema.Compile([]byte(tc.schema))
		expect.NoError(t, err)
		got := ""
		if err := s.Check([]byte(tc.value)); err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("%s against %s: got %q, want %q", tc.value, tc.schema, got, tc.want)
		}
	}
}

func TestMessagesAreBounded(t *testing.T) {
	s, _ := schema.Compile([]byte(`{"items":{"pattern":"^a$"}}`))
	item := `"` + strings.Repeat(`é\n`, 1000) + `"`
	got := s.Check([]byte("[" + strings.Repeat(item+",", 99) + item + "]")).Error()
	if len(got) > 1500 || strings.Contains(got, "\n") || !strings.HasPrefix(got, "at /0: ") || !strings.HasSuffix(got, "; and 95 more") {
		t.Errorf("got %s", got)
	}
}

func TestReferencesStayInside(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	expect.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for _, target := range []string{"file://" + filepath.ToSlash(file), "other.json"} {
		if _, err := schema.Compile([]byte(`{"$ref":"` + target + `"}`)); err == nil || !strings.Contains(err.Error(), "must stay within") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestFromText(t *testing.T) {
	for _, tc := range []struct{ schema, text, want string }{
		{``, "<a>\n\n", `"<a>\n"`},
		{``, "", `""`},
		{``, "\xff", ""},
		{`{"type":"string"}`, "12\n", `"12"`},
		{`{"type":["string"]}`, `"12"`, `"12"`},
		{`{}`, "\ufeff { \"n\": 18446744073709551615 }\r\n", `{"n":18446744073709551615}`},
		{`{"type":"integer"}`, " \n", ""},
		{`{"type":"integer"}`, "1 2", ""},
	} {
		got, err := schema.FromText([]byte(tc.schema), []byte(tc.text))
		if string(got) != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%q as %s: got %s, %v", tc.text, tc.schema, got, err)
		}
	}
}

func TestRefsThatMultiplyAreRefused(t *testing.T) {
	doubling := func(times int) []byte {
		var defs string
		for i := range times {
			defs += fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
		}
		return fmt.Appendf(nil, `{"properties":{"a":{"$ref":"#/$defs/d0"},"self":{"$ref":"#"}},"$defs":{%s"d%d":{"type":"string"}}}`, defs, times)
	}
	if _, err := schema.Compile(doubling(8)); err != nil {
		t.Errorf("8 doublings: %v", err)
	}
	if _, err := schema.Compile(doubling(70)); err == nil || !strings.Contains(err.Error(), "limit of 100000") {
		t.Errorf("70 doublings: got %v, want the limit", err)
	}
}

// FuzzCheck checks that a schema and its negation never agree on a value, and
// that a refusal is one short line.
func FuzzCheck(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a/b":{"items":{"enum":[1,"x"]}}},"required":["c"]}`, `{"a/b":[2]}`)
	f.Add(`{"oneOf":[{"multipleOf":0.5},{"pattern":"^a\n"}],"maximum":3}`, `1e2`)
	f.Add(`{"$ref":"#/$defs/a","$defs":{"a":{"additionalProperties":false}}}`, `{"\n":1}`)
	f.Add(`{"minimum":1}`, `1e9999999999`)
	f.Add(`{"multipleOf":1e9999999999}`, `1`)
	f.Fuzz(func(t *testing.T, source, value string) {
		oneLine := func(err error) {
			if err != nil && (err.Error() == "" || len(err.Error()) > 2000 || strings.Contains(err.Error(), "\n")) {
				t.Fatalf("the message is %q", err)
			}
		}
		if !json.Valid([]byte(source)) || !json.Valid([]byte(value)) {
			return
		}
		s, err := schema.Compile([]byte(source))
		oneLine(err)
		if err != nil {
			return
		}
		misfit := s.Check([]byte(value))
		oneLine(misfit)
		// A reference means something else once its schema is inside another.
		if opposite, err := schema.Compile([]byte(`{"not":` + source + `}`)); err == nil && !strings.Contains(source, "$") {
			if misfit == nil && opposite.Check([]byte(value)) == nil {
				t.Fatal("the value fits both the schema and its negation")
			}
		}
	})
}
