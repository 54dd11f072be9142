package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/schema"
)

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
