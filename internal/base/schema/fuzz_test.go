package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/schema"
)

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
