package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A $dynamicRef or a $recursiveRef leads to the anchor of that name in the outermost resource
// that is being applied. A resource is a whole schema, or a part of one that has an $id.

type resource struct {
	dynamic   map[string]*jsonschema.Schema
	recursive bool
}

// anchors holds the outermost of each name. It is replaced and never changed, so its address stands for its content.
type anchors struct {
	dynamic   map[string]*jsonschema.Schema
	recursive *jsonschema.Schema
}

// findResources gives each node its resource, if any reference needs that. The library keeps those
// to itself, so landmarks must give the schemas with an $id or an anchor, which need not be reachable.
func findResources(nodes map[*jsonschema.Schema]*node, landmarks func() []*jsonschema.Schema) {
	isDynamic := func(s *jsonschema.Schema) bool { return s.DynamicRef != nil || s.RecursiveRef != nil }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(nodes)), isDynamic) {
		return
	}
	addNodes(nodes, landmarks()...)
	resources := map[string]*resource{}
	for s := range nodes {
		if s.ID != "" || strings.HasSuffix(s.Location, "#") {
			resources[s.Location] = &resource{dynamic: map[string]*jsonschema.Schema{}, recursive: s.RecursiveAnchor}
		}
	}
	for s, n := range nodes {
		for at := s.Location; n.resource == nil && strings.Contains(at, "#"); at = at[:max(0, strings.LastIndexByte(at, '/'))] {
			n.resource = resources[at]
		}
		if s.DynamicAnchor != "" && n.resource != nil {
			n.resource.dynamic[s.DynamicAnchor] = s
		}
	}
}

// enter returns the anchors that hold within n.
func (c *checker) enter(n *node) *anchors {
	var inner anchors
	if c.anchors != nil {
		inner = *c.anchors
	}
	c.spend(len(n.resource.dynamic))
	adds := n.resource.recursive && inner.recursive == nil
	if adds {
		inner.recursive = n.Schema
	}
	for name := range n.resource.dynamic {
		adds = adds || inner.dynamic[name] == nil
	}
	if !adds {
		return c.anchors
	}
	c.spend(20 + 2*(len(inner.dynamic)+len(n.resource.dynamic)))
	dynamic := maps.Clone(n.resource.dynamic)
	maps.Copy(dynamic, inner.dynamic)
	return &anchors{dynamic, inner.recursive}
}

func (c *checker) recursiveTarget(n *node) *jsonschema.Schema {
	if n.RecursiveRef != nil && n.RecursiveRef.RecursiveAnchor && c.anchors != nil && c.anchors.recursive != nil {
		return c.anchors.recursive
	}
	return n.RecursiveRef
}

func (c *checker) dynamicTarget(n *node) *jsonschema.Schema {
	ref := n.DynamicRef
	switch {
	case ref == nil:
		return nil
	case ref.Anchor != "" && ref.Anchor == ref.Ref.DynamicAnchor && c.anchors != nil && c.anchors.dynamic[ref.Anchor] != nil:
		return c.anchors.dynamic[ref.Anchor]
	}
	return ref.Ref
}
