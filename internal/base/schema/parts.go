package schema

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"example.com/rostrum/internal/base/cost"
)

// names returns an object's keys in the order of comparePaths.
func (c *checker) names(object map[string]any) []string {
	c.spend(1 + len(object)*(1+bits.Len(uint(len(object)))/4))
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	size := 0
	for _, name := range names {
		size += len(name)
	}
	c.spend(cost.Copy(size))
	slices.SortFunc(names, compareTokens)
	return names
}

// fields checks the keywords that apply schemas to an object's fields and names, or that depend on them.
func (c *checker) fields(n *node, v any, evaluated marks) bool {
	object, ok := v.(map[string]any)
	if !ok || !n.looksAtFields {
		return true
	}
	fits := true
	var extra []string
	for i, name := range c.names(object) {
		if !fits && c.quiet {
			return false
		}
		covered := false
		apply := func(s *jsonschema.Schema) { covered, fits = true, c.part(s, name, object[name]) && fits }
		if s := n.Properties[name]; s != nil {
			apply(s)
		}
		for _, p := range n.patterns {
			c.spend(p.cost(len(name)))
			if p.MatchString(name) {
				apply(n.PatternProperties[p])
			}
		}
		if s, isSchema := n.AdditionalProperties.(*jsonschema.Schema); isSchema && !covered {
			apply(s)
		} else if n.AdditionalProperties == false && !covered {
			extra = append(extra, name)
		}
		if covered || n.AdditionalProperties != nil {
			evaluated.set(i)
		}
		if n.PropertyNames != nil && !c.nameFits(n.PropertyNames, name) {
			fits = c.mismatch(&kind.PropertyNames{Property: name}, cost.Scan(len(name)))
		}
		dependent, _ := n.Dependencies[name].(*jsonschema.Schema)
		for _, s := range [...]*jsonschema.Schema{dependent, n.DependentSchemas[name]} {
			fits = (s == nil || c.whole(s, v, evaluated)) && fits
		}
	}
	if extra != nil {
		// No message has room for more.
		return c.mismatch(&kind.AdditionalProperties{Properties: extra[:min(len(extra), maxPart)]}, maxPart)
	}
	return fits
}

// nameFits starts with no anchors, as the library does.
func (c *checker) nameFits(s *jsonschema.Schema, name string) bool {
	outer := c.anchors
	c.anchors = nil
	fits := c.quietly(func() bool { return c.part(s, name, name) })
	c.anchors = outer
	return fits
}

// items checks the keywords that apply schemas to a list's items, or that compare those.
func (c *checker) items(n *node, v any, evaluated marks) bool {
	list, ok := v.([]any)
	if !ok {
		return true
	}
	fits := !n.UniqueItems || c.unique(list)
	for i := range list {
		s := n.laterItems
		if i < len(n.firstItems) {
			s = n.firstItems[i]
		}
		if s == nil || !fits && c.quiet {
			break
		}
		fits = c.item(s, list, i) && fits
		evaluated.set(i)
	}
	if allowed, isBool := n.AdditionalItems.(bool); isBool && len(list) > len(n.firstItems) {
		for i := range evaluated {
			evaluated.set(i)
		}
		fits = (allowed || c.mismatch(&kind.AdditionalItems{Count: len(list) - len(n.firstItems)}, 0)) && fits
	}
	return (n.Contains == nil || c.contains(n, list, evaluated)) && fits
}

func (c *checker) unique(list []any) bool {
	first := map[string]int{}
	for i, item := range list {
		c.spend(3)
		key := string(appendCanonical(c.spend, nil, item))
		if earlier, seen := first[key]; seen {
			return c.mismatch(&kind.UniqueItems{Duplicates: [2]int{earlier, i}}, 0)
		}
		first[key] = i
	}
	return true
}

func (c *checker) contains(n *node, list []any, evaluated marks) bool {
	var found []int
	for i := range list {
		if c.quietly(func() bool { return c.item(n.Contains, list, i) }) {
			found = append(found, i)
			if n.DraftVersion >= 2020 {
				evaluated.set(i)
			}
		}
	}
	switch {
	case n.MinContains == nil && len(found) == 0:
		return c.mismatch(&kind.Contains{}, 0)
	case n.MinContains != nil && len(found) < *n.MinContains:
		return c.mismatch(&kind.MinContains{Got: found, Want: *n.MinContains}, 2*len(found))
	case n.MaxContains != nil && len(found) > *n.MaxContains:
		return c.mismatch(&kind.MaxContains{Got: found, Want: *n.MaxContains}, 2*len(found))
	}
	return true
}

// unevaluated comes last, when all other keywords have set their marks.
func (c *checker) unevaluated(n *node, v any, evaluated marks) bool {
	fits := true
	if object, ok := v.(map[string]any); ok && n.UnevaluatedProperties != nil {
		for i, name := range c.names(object) {
			fits = (evaluated[i] || c.part(n.UnevaluatedProperties, name, object[name])) && fits
			evaluated.set(i)
		}
	}
	if list, ok := v.([]any); ok && n.UnevaluatedItems != nil {
		for i := range list {
			fits = (evaluated[i] || c.item(n.UnevaluatedItems, list, i)) && fits
			evaluated.set(i)
		}
	}
	return fits
}
