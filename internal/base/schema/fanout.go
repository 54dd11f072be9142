package schema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const maxFanOut = 100_000

// checkFanOut refuses a schema that would check one value against too many
// others. Forty definitions that each refer twice to the next make a trillion.
func checkFanOut(root *jsonschema.Schema) error {
	counts, pending := map[*jsonschema.Schema]int{}, []*jsonschema.Schema{root}
	var count func(s *jsonschema.Schema) int
	count = func(s *jsonschema.Schema) int {
		if s == nil || counts[s] > 0 {
			return counts[s]
		}
		counts[s] = 1 // so that a cycle ends
		pending = append(pending, forParts(s)...)
		total := 1
		for _, inner := range forWhole(s) {
			total = min(total+count(inner), maxFanOut+1)
		}
		counts[s] = total
		return total
	}
	for i := 0; i < len(pending); i++ {
		if count(pending[i]) > maxFanOut {
			return fmt.Errorf("its $refs multiply to more than the limit of %d checks of one value: refer to each definition fewer times", maxFanOut)
		}
	}
	return nil
}

// forWhole lists the schemas that s applies to its own value. Some are nil.
func forWhole(s *jsonschema.Schema) []*jsonschema.Schema {
	inner := []*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}
	if s.DynamicRef != nil {
		inner = append(inner, s.DynamicRef.Ref)
	}
	return slices.AppendSeq(slices.Concat(inner, s.AllOf, s.AnyOf, s.OneOf), maps.Values(s.DependentSchemas))
}

// forParts lists the schemas that s applies to its value's fields and items. Some are nil.
func forParts(s *jsonschema.Schema) []*jsonschema.Schema {
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	inner := []*jsonschema.Schema{others, s.PropertyNames, s.UnevaluatedProperties, s.Items2020, s.Contains, s.UnevaluatedItems}
	inner = slices.AppendSeq(append(inner, s.PrefixItems...), maps.Values(s.Properties))
	return slices.AppendSeq(inner, maps.Values(s.PatternProperties))
}
