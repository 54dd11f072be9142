package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"

	"example.com/rostrum/internal/base/cost"
)

// The library compiles schemas and checks the keywords that concern one value. The keywords that
// apply other schemas are followed here, because its own walk can't be stopped, takes fields in
// random order, keeps every mismatch, and checks a value again for each way that leads to it:
// under a recursive oneOf, that doubles with each level.

// The limits of one check. Its cost, in the units of package cost, may grow with the value.
const (
	baseCost    = 2_000_000
	costPerByte = 200
	maxCost     = 100_000_000

	maxNesting    = 10_000 // schemas that are being applied at once
	maxRemembered = 1 << 20
	maxKept       = 100 // mismatches
)

// ErrTooCostly says that a check was given up, with no verdict.
var ErrTooCostly = errors.New("checking it went past the cost limit: simplify the schema, or make the value smaller")

// checker is one check of one value.
type checker struct {
	nodes         map[*jsonschema.Schema]*node
	own, caller   *cost.Meter
	spent, levels int

	path     []string
	applying []*node  // by a reference, to the value at path
	anchors  *anchors // of the resources that have been entered
	known    map[visit]outcome

	// While quiet, only the verdict is wanted, as of one branch among several.
	quiet      bool
	mismatches []*jsonschema.ValidationError
	unkept     int
}

// marks says which fields, by their sorted names, or which items a schema has
// evaluated. It is nil unless an unevaluatedProperties or unevaluatedItems needs that.
type marks []bool

func (m marks) set(i int) {
	if m != nil {
		m[i] = true
	}
}

// visit is all that the outcome of a reference depends on.
type visit struct {
	target  *node
	value   uintptr
	anchors *anchors
	marked  bool
}

type outcome struct {
	fits, explained bool
	marks           marks
}

func (s *Schema) check(caller *cost.Meter, doc any, size int) error {
	c := &checker{nodes: s.nodes, caller: caller}
	fits := false
	_, finished := cost.Try(min(baseCost+costPerByte*size, maxCost), func(own *cost.Meter) {
		c.own = own
		fits = c.apply(s.root, doc, nil)
	})
	switch {
	case fits:
		return nil
	case finished || len(c.mismatches) > 0:
		return errors.New(describe(c.mismatches, c.unkept))
	}
	return ErrTooCostly
}

func (c *checker) spend(units int) {
	c.own.Spend(units)
	c.caller.Spend(units)
	c.spent += units
}

// mismatch notes why the value at the path doesn't fit, and returns false.
func (c *checker) mismatch(why jsonschema.ErrorKind, wording int) bool {
	switch {
	case c.quiet:
	case len(c.mismatches) == maxKept:
		c.unkept++
	default:
		c.spend(50 + len(c.path) + wording)
		c.mismatches = append(c.mismatches, &jsonschema.ValidationError{InstanceLocation: slices.Clone(c.path), ErrorKind: why})
	}
	return false
}

// apply checks v against a schema, and sets in evaluated what that has covered, whether or not v fits.
func (c *checker) apply(s *jsonschema.Schema, v any, evaluated marks) bool {
	n := c.nodes[s]
	c.spend(1)
	if s.Bool != nil {
		return *s.Bool || c.mismatch(&kind.FalseSchema{}, 0)
	}
	if !c.isAllowed(n, v) {
		return false
	}
	if c.levels++; c.levels > maxNesting {
		c.own.Spend(maxCost)
	}
	outer := c.anchors
	if n.resource != nil {
		c.anchors = c.enter(n)
	}
	if evaluated == nil && (s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil) {
		evaluated = c.newMarks(v)
	}
	// References come first, beside which the old drafts ignore all else.
	groups := [...]func(*checker, *node, any, marks) bool{
		(*checker).references, (*checker).bounds, (*checker).fields, (*checker).items, (*checker).branches, (*checker).unevaluated,
	}
	fits := true
	for _, keywords := range groups {
		if fits = keywords(c, n, v, evaluated) && fits; !fits && c.quiet || s.Ref != nil && s.DraftVersion < 2019 {
			break
		}
	}
	c.anchors = outer
	c.levels--
	return fits
}

func (c *checker) newMarks(v any) marks {
	var size int
	switch v := v.(type) {
	case map[string]any:
		size = len(v)
	case []any:
		size = len(v)
	default:
		return nil
	}
	c.spend(1 + size/16)
	return make(marks, size)
}

// whole applies a further schema to the same value. What that evaluates counts only if it fits.
func (c *checker) whole(s *jsonschema.Schema, v any, evaluated marks) bool {
	var own marks
	if evaluated != nil {
		own = c.newMarks(v)
	}
	return c.apply(s, v, own) && evaluated.add(own)
}

// add returns true.
func (m marks) add(other marks) bool {
	for i, set := range other {
		m[i] = m[i] || set
	}
	return true
}

// part applies a schema to one of the value's fields or items.
func (c *checker) part(s *jsonschema.Schema, token string, v any) bool {
	applying := c.applying
	c.path, c.applying = append(c.path, token), applying[len(applying):]
	fits := c.apply(s, v, nil)
	c.path, c.applying = c.path[:len(c.path)-1], applying
	return fits
}

func (c *checker) item(s *jsonschema.Schema, list []any, i int) bool {
	return c.part(s, strconv.Itoa(i), list[i])
}

func (c *checker) quietly(check func() bool) bool {
	was := c.quiet
	c.quiet = true
	fits := check()
	c.quiet = was
	return fits
}

func (c *checker) references(n *node, v any, evaluated marks) bool {
	fits := true
	for _, target := range [...]*jsonschema.Schema{n.Ref, c.recursiveTarget(n), c.dynamicTarget(n)} {
		fits = (target == nil || c.follow(c.nodes[target], v, evaluated)) && fits
	}
	return fits
}

// follow applies the target of a reference. It does so once for each object or list, and
// gives its mismatches once, however many branches lead there.
func (c *checker) follow(target *node, v any, evaluated marks) bool {
	c.spend(1 + len(c.applying)/32)
	if slices.Contains(c.applying, target) {
		return c.mismatch(cycle{target.Location}, 0)
	}
	key := visit{target, identity(v), c.anchors, evaluated != nil}
	o, known := c.known[key]
	if !known || !o.fits && !o.explained && !c.quiet {
		before := c.spent
		o = outcome{explained: !c.quiet}
		if evaluated != nil {
			o.marks = c.newMarks(v)
		}
		c.applying = append(c.applying, target)
		o.fits = c.apply(target.Schema, v, o.marks)
		c.applying = c.applying[:len(c.applying)-1]
		// What was cheap is cheaper to do again than to remember.
		if key.value != 0 && c.spent-before > 200 && len(c.known) < maxRemembered {
			if c.known == nil {
				c.known = map[visit]outcome{}
			}
			c.spend(len(o.marks))
			c.known[key] = o
		}
	}
	c.spend(len(o.marks) / 16)
	return o.fits && evaluated.add(o.marks)
}

// identity tells apart the objects and lists of a value. It is 0 for anything else, and for an empty list.
func identity(v any) uintptr {
	if list, isList := v.([]any); isList && len(list) > 0 {
		return reflect.ValueOf(v).Pointer()
	}
	if _, isObject := v.(map[string]any); isObject {
		return reflect.ValueOf(v).Pointer()
	}
	return 0
}

// branches checks not, allOf, anyOf, oneOf and if.
func (c *checker) branches(n *node, v any, evaluated marks) bool {
	fits := true
	matches := func(s *jsonschema.Schema, evaluated marks) bool {
		return c.quietly(func() bool { return c.whole(s, v, evaluated) })
	}
	// Each branch is tried quietly first, since mismatches matter only if all fail.
	matching := func(branches []*jsonschema.Schema, enough int) (found []int) {
		for i := 0; i < len(branches) && len(found) < enough; i++ {
			if matches(branches[i], evaluated) {
				found = append(found, i)
			}
		}
		fits = fits && len(found) > 0
		for i := 0; len(found) == 0 && !c.quiet && i < len(branches); i++ {
			c.whole(branches[i], v, evaluated)
		}
		return found
	}
	if n.Not != nil && matches(n.Not, nil) {
		fits = c.mismatch(&kind.Not{}, 0)
	}
	for i := 0; i < len(n.AllOf) && (fits || !c.quiet); i++ {
		fits = c.whole(n.AllOf[i], v, evaluated) && fits
	}
	if len(n.AnyOf) > 0 && evaluated == nil {
		matching(n.AnyOf, 1)
	} else if len(n.AnyOf) > 0 {
		matching(n.AnyOf, len(n.AnyOf))
	}
	if len(n.OneOf) > 0 {
		if found := matching(n.OneOf, 2); len(found) == 2 {
			fits = c.mismatch(&kind.OneOf{Subschemas: found}, 0)
		}
	}
	if n.If != nil {
		next := n.Else
		if matches(n.If, evaluated) {
			next = n.Then
		}
		fits = (next == nil || c.whole(next, v, evaluated)) && fits
	}
	return fits
}

// cycle is the mismatch of a schema that refers to itself with no field or item in between.
type cycle struct{ location string }

func (cycle) KeywordPath() []string { return nil }

func (k cycle) LocalizedString(*message.Printer) string {
	return fmt.Sprintf("%s refers to itself without end", k.location)
}
