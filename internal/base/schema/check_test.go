package schema_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/testing/expect"
)

func check(t *testing.T, source, value string) (used int, err error) {
	t.Helper()
	s, err := schema.Compile([]byte(source))
	expect.NoError(t, err)
	used, _ = cost.Try(1<<40, func(m *cost.Meter) { err = s.CheckWithin(m, []byte(value)) })
	return used, err
}

func nest(depth int, before, leaf, after string) string {
	return strings.Repeat(before, depth) + leaf + strings.Repeat(after, depth)
}

func list(count int, item func(int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestRecursiveBranchesCostWhatTheValueHolds(t *testing.T) {
	for name, ref := range map[string]string{"$ref": `{"$ref":"#"}`, "$dynamicRef": `{"$dynamicRef":"#sum"}`} {
		for _, last := range []string{``, `,"unevaluatedProperties":{"type":"string"}`} {
			branch := `{"type":"object","properties":{"of":` + ref + `},`
			sums := `{"$dynamicAnchor":"sum","oneOf":[{"type":"integer"},` + branch + `"allOf":[{"required":["op"]}]},` + branch + `"not":{"required":["op"]}}]` + last + `}`
			used, err := check(t, sums, nest(99, `{"op":"+","of":`, `1`, `}`))
			if err != nil || used > 100_000 {
				t.Errorf("%s%s: a deep value that fits cost %d, and got %v", name, last, used, err)
			}
			used, err = check(t, sums, nest(99, `{"op":"+","of":`, `"one"`, `}`))
			if err == nil || errors.Is(err, schema.ErrTooCostly) || used > 200_000 {
				t.Errorf("%s%s: a deep value that doesn't fit cost %d, and got %v", name, last, used, err)
			}
		}
	}
}

func TestACostlyCheckIsGivenUp(t *testing.T) {
	var doubling, chain string
	for i := range 14 {
		doubling += fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	for i := range 200 {
		chain += fmt.Sprintf(`"d%d":{"$ref":"#/$defs/d%d"},`, i, i+1)
	}
	for name, tc := range map[string][2]string{
		"references that multiply": {`{"items":{"$ref":"#/$defs/d0"},"$defs":{` + doubling + `"d14":{}}}`, list(250, func(int) string { return "1" })},
		"references that nest":     {`{"$ref":"#/$defs/d0","$defs":{` + chain + `"d200":{"items":{"$ref":"#"}}}}`, nest(99, "[", "", "]")},
		"a pattern":                {`{"pattern":"` + strings.Repeat(`(a?b?){1000}`, 9) + `c"}`, `"` + strings.Repeat("a", 100_000) + `"`},
	} {
		if used, err := check(t, tc[0], tc[1]); !errors.Is(err, schema.ErrTooCostly) || used > 3_000_000 {
			t.Errorf("%s: cost %d, and got %v", name, used, err)
		}
	}
}

func TestOrdinarySchemasCostLittleForEachByte(t *testing.T) {
	codes := list(2000, func(i int) string { return fmt.Sprint(i * 7) })
	// The library's hash of a list doesn't say where it ends, so to that these are all alike.
	shapes := list(4000, func(i int) string {
		return list(12, func(bit int) string { return [...]string{"[[]],[]", "[],[[]]"}[i>>bit&1] })
	})
	for name, tc := range map[string][2]string{
		"records": {
			`{"items":{"required":["id","name"],"additionalProperties":false,"properties":{"id":{"type":"integer","minimum":0},"name":{"pattern":"^[a-z]{1,64}@[a-z.]{1,255}$"}}}}`,
			list(20_000, func(i int) string { return fmt.Sprintf(`{"id":%d,"name":"ann@example.com"}`, i) }),
		},
		"a long enum":  {`{"items":{"enum":` + codes + `}}`, list(20_000, func(int) string { return "13993.0" })},
		"unique items": {`{"uniqueItems":true}`, shapes},
		"long text":    {`{"items":{"pattern":"^.{1,1000}$","maxLength":1000}}`, list(200, func(int) string { return `"` + strings.Repeat("a", 1000) + `"` })},
	} {
		if used, err := check(t, tc[0], tc[1]); err != nil || used > 5*len(tc[1]) {
			t.Errorf("%s: %d bytes cost %d, and got %v", name, len(tc[1]), used, err)
		}
	}
}

func TestASchemaThatIsCostlyToCompileIsRefused(t *testing.T) {
	many := list(30_000, func(int) string { return "true" })
	for source, want := range map[string]string{
		`{"allOf":` + many + `}`:                                                                               "limit of 20000",
		`{"$ref":"#/d%65fault","default":{"allOf":` + many + `}}`:                                              "limit of 20000",
		`{"properties":{"default":{"allOf":` + many + `}}}`:                                                    "limit of 20000",
		`{"anyOf":` + list(600, func(i int) string { return fmt.Sprintf(`{"pattern":"%d.{1000}"}`, i) }) + `}`: "limit of 1000000",
		`{"anyOf":` + list(2000, func(i int) string { return fmt.Sprintf(`{"$id":"a%d"}`, i) }) + `}`:          "limit of 1000",
		`{"anyOf":` + list(2000, func(i int) string { return fmt.Sprintf(`{"$ref":"#/x/%d"}`, i) }) + `}`:      "limit of 1000",
		`{"default":` + many + `}`:                                                                             "",
	} {
		if _, err := schema.Compile([]byte(source)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
	}
}

// random makes small schemas and values out of so few names and numbers that they often meet.
type random struct{ *rand.Rand }

func (r random) one(of ...any) any { return of[r.IntN(len(of))] }

func (r random) value(depth int) any {
	switch kind := r.IntN(4); {
	case depth > 0 && kind < 2:
		object := map[string]any{}
		for range r.IntN(4) {
			object[r.one("a", "b", "cc").(string)] = r.value(depth - 1)
		}
		return object
	case depth > 0 && kind == 2:
		items := []any{}
		for range r.IntN(4) {
			items = append(items, r.value(depth-1))
		}
		return items
	}
	return r.one(nil, true, "a", "cc", "(", 0, 1, -1, 10, json.Number("1.0"), json.Number("1e1"), json.Number("-0"), 0.5, json.Number("50e-2"))
}

// schema refers only from below a field or an item, so that it has no cycle.
func (r random) schema(depth int, below bool) any {
	if depth == 0 || r.IntN(8) == 0 {
		return r.IntN(4) > 0
	}
	whole, part := func() any { return r.schema(depth-1, below) }, func() any { return r.schema(depth-1, true) }
	s := map[string]any{}
	set := func(value any, keywords ...any) { s[r.one(keywords...).(string)] = value }
	for range 1 + r.IntN(3) {
		switch r.IntN(13) {
		case 0:
			set(r.one("integer", "object", "array", []any{"string", "number"}), "type")
		case 1:
			set(r.one([]any{r.value(1)}, []any{1, "a", map[string]any{}}), "enum", "const")
		case 2:
			set(1+r.IntN(2), "minimum", "exclusiveMaximum", "multipleOf", "minLength", "maxItems", "minProperties", "minContains", "maxContains")
		case 3:
			set(r.one([]any{"a"}, []any{"b", "cc"}), "required")
		case 4:
			set([]any{whole(), whole()}, "allOf", "anyOf", "oneOf")
		case 5:
			s["if"] = whole()
			set(whole(), "not", "then", "else")
		case 6, 7:
			set(map[string]any{"a": part(), r.one("b", "c").(string): part()}, "properties", "properties", "patternProperties")
		case 8:
			set(part(), "additionalProperties", "propertyNames", "items", "contains", "additionalItems")
		case 9:
			set(part(), "unevaluatedProperties", "unevaluatedItems")
		case 10:
			set(r.one(map[string]any{"a": whole()}, map[string]any{"a": []any{"b"}}), "dependencies")
			set([]any{part()}, "prefixItems", "prefixItems", "items")
		case 11:
			s["uniqueItems"], s["pattern"], s["format"] = true, "^[a(]", "regex"
			set(map[string]any{"b": whole()}, "dependentSchemas")
		case 12:
			if below {
				ref := r.one([2]string{"$ref", "#"}, [2]string{"$ref", "rostrum:///inner"}, [2]string{"$dynamicRef", "#self"}, [2]string{"$recursiveRef", "#"}).([2]string)
				s[ref[0]] = ref[1]
			}
		}
	}
	return s
}

func TestVerdictsAreTheLibrarys(t *testing.T) {
	r, verdicts := random{rand.New(rand.NewPCG(1, 2))}, map[bool]int{}
	for range 600 {
		draft := r.one("2020-12", "2020-12", "2019-09", "07")
		resource := func(id string) map[string]any {
			s := map[string]any{"$id": id, "allOf": []any{r.schema(3, false)}, "$defs": map[string]any{}}
			if r.IntN(2) == 0 {
				s["$dynamicAnchor"] = "self"
			} else {
				s["$defs"] = map[string]any{"a b/": map[string]any{"$dynamicAnchor": "self", "allOf": []any{r.schema(2, false)}}}
			}
			if draft == "2019-09" {
				s["$recursiveAnchor"] = r.IntN(3) > 0
			}
			return s
		}
		root := resource("rostrum:///schema")
		root["definitions"] = map[string]any{"inner": resource("rostrum:///inner")}
		root["$schema"] = fmt.Sprintf("https://json-schema.org/draft/%s/schema", draft)
		if draft == "07" {
			root["$schema"] = "http://json-schema.org/draft-07/schema#"
		}
		source := jsonv.Must(root)
		ours, err := schema.Compile(source)
		if err != nil {
			continue // a keyword of another draft
		}
		compiler := jsonschema.NewCompiler()
		expect.NoError(t, compiler.AddResource("rostrum:///schema", decoded(source)))
		theirs := compiler.MustCompile("rostrum:///schema")
		for range 20 {
			value := jsonv.Must(r.value(3))
			got, want := ours.Check(value), theirs.Validate(decoded(value))
			if (got == nil) != (want == nil) || got != nil && got.Error() == "" || fmt.Sprint(got) != fmt.Sprint(ours.Check(value)) {
				t.Fatalf("%s against %s: got %v, and the library %v", value, source, got, want)
			}
			verdicts[got == nil]++
		}
	}
	if min(verdicts[true], verdicts[false]) < 1000 {
		t.Errorf("the verdicts are too one-sided to show much: %v", verdicts)
	}
}

func decoded(raw []byte) any {
	doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	return doc
}
