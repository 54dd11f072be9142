package document

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxYAMLValues is below maxValues because the YAML library's own tree comes first.
const maxYAMLValues = 4_000_000

var versionDirective = regexp.MustCompile(`^([ \t]*(#.*)?\n)*%YAML +1\.2`)

// oldBreaks end a line in YAML 1.1, and so in the library, but are text in 1.2.
// They pass through it as code points that Unicode sets aside for such use.
const oldBreaks = "\u0085\u2028\u2029"

var (
	breakSubstitute = regexp.MustCompile(`[\x{fdd0}-\x{fdd2}]|(?i)\\u(0000)?fdd[0-2]`)
	hideBreaks      = strings.NewReplacer("\u0085", "\ufdd0", "\u2028", "\ufdd1", "\u2029", "\ufdd2")
	showBreaks      = strings.NewReplacer("\ufdd0", "\u0085", "\ufdd1", "\u2028", "\ufdd2", "\u2029")
)

func (r *Reader) readYAML(src string) *Node {
	// The library can't be stopped part way, so the values are counted
	// beforehand, by the punctuation that each one needs.
	if countSeparators(src) > maxYAMLValues {
		r.Fault(nil, "the file has too many values for YAML (the limit is about %d, or a third of that inside brackets); write it as JSON", maxYAMLValues)
		return nil
	}
	// The library accepts only the older version's directive, for the same syntax.
	if found := versionDirective.FindStringIndex(src[:min(len(src), 4096)]); found != nil {
		src = src[:found[1]-1] + "1" + src[found[1]:]
	}
	hidden := strings.ContainsAny(src, oldBreaks) && !breakSubstitute.MatchString(src)
	if hidden {
		src = hideBreaks.Replace(src)
	}
	root := r.onlyDocument(src)
	if root == nil {
		return nil
	}
	c := &converter{Reader: r, anchors: map[*yaml.Node]*anchor{}, hidden: hidden}
	node, _ := c.convert(root, 0)
	if c.stopped {
		return nil
	}
	return &node
}

// countSeparators counts a value inside brackets as three, since the library
// holds all the tokens of such a list at once as well.
func countSeparators(src string) int {
	count := func(s string) int { return strings.Count(src, s) }
	spaced := func(mark string) int { return count(mark+" ") + count(mark+"\t") + count(mark+"\n") }
	return 3*(count(",")+count("[")) + spaced("-") + 2*(spaced(":")+spaced("?"))
}

// onlyDocument overlooks documents with nothing in them, such as a final "---" makes.
func (r *Reader) onlyDocument(src string) *yaml.Node {
	loader, err := yaml.NewLoader(strings.NewReader(src))
	var root *yaml.Node
	for err == nil {
		var doc yaml.Node
		err = loader.Load(&doc)
		if err != nil {
			break
		}
		n := &doc
		if n.Kind == yaml.DocumentNode && len(n.Content) > 0 {
			n = n.Content[0]
		}
		if n.Kind == yaml.ScalarNode && n.Value == "" {
			continue
		}
		if root != nil {
			r.Fault(at(n.Line, n.Column), "a second YAML document starts here; a file holds one, so remove the --- or split the file")
			return nil
		}
		root = n
	}
	if !errors.Is(err, io.EOF) {
		r.syntaxFault(src, err)
		return nil
	}
	if root == nil {
		r.Fault(nil, "the file is empty")
	}
	return root
}

// converter turns the library's tree into Nodes. An alias shares its anchor's
// nodes but is charged their full size, which bounds every later walk.
type converter struct {
	*Reader
	anchors       map[*yaml.Node]*anchor
	values, bytes int
	stopped       bool
	hidden        bool // hideBreaks was applied to the source
}

type anchor struct {
	node                  Node
	values, bytes, height int
	complete              bool
}

// convert also returns how many lists and maps deep the value is.
func (c *converter) convert(y *yaml.Node, depth int) (Node, int) {
	switch {
	case c.stopped:
		return Node{}, 0
	case y.Kind == yaml.AliasNode:
		return c.alias(y, depth)
	case y.Anchor == "":
		return c.value(y, depth)
	}
	a := &anchor{}
	c.anchors[y] = a
	values, bytes := c.values, c.bytes
	a.node, a.height = c.value(y, depth)
	a.node.anchored = true
	a.values, a.bytes, a.complete = c.values-values, c.bytes-bytes, true
	return a.node, a.height
}

func (c *converter) alias(y *yaml.Node, depth int) (Node, int) {
	a, where := c.anchors[y.Alias], at(y.Line, y.Column)
	switch {
	case a == nil || !a.complete:
		c.Fault(where, "the alias *%s is inside its own anchor, so it would never end", y.Value)
	case c.values+a.values > maxValues || c.bytes+a.bytes > MaxBytes:
		c.Fault(where, "aliases expand the file past the limit of 64 MiB or %d values", maxValues)
	case depth+a.height > maxDepth:
		c.tooDeep(where)
	default:
		c.values += a.values
		c.bytes += a.bytes
		return a.node, a.height
	}
	c.stopped = true
	return Node{}, 0
}

func (c *converter) value(y *yaml.Node, depth int) (n Node, height int) {
	n = *at(y.Line, y.Column)
	c.values++
	c.bytes += len(y.Value) + 1
	if y.Kind == yaml.ScalarNode {
		n.Text, n.Kind = y.Value, String
		if c.hidden {
			n.Text = showBreaks.Replace(n.Text)
		}
		n.Plain = y.Style&^yaml.TaggedStyle == 0
		if n.Plain {
			n.Kind = scalarKind(y.Value)
		}
		c.applyTag(y, &n)
		return n, 0
	}
	if depth >= maxDepth {
		c.tooDeep(&n)
		c.stopped = true
		return n, 0
	}
	n.Kind, n.Items = List, make([]Node, len(y.Content))
	for i, child := range y.Content {
		var h int
		n.Items[i], h = c.convert(child, depth+1)
		height = max(height, h)
		n.anchored = n.anchored || n.Items[i].anchored
	}
	if y.Kind == yaml.MappingNode && !c.stopped {
		n.Kind, n.Items = Map, c.pairs(n.Items)
	}
	c.applyTag(y, &n)
	return n, height + 1
}

var tagKinds = map[string]Kind{
	"!!null": Null, "!!bool": Bool, "!!int": Number, "!!float": Number, "!!seq": List, "!!map": Map,
}

// applyTag refuses tags it doesn't know: YAML reads the "!" of a script such
// as "! grep x" as one, and dropping it would invert the script.
func (c *converter) applyTag(y *yaml.Node, n *Node) {
	if y.Style&yaml.TaggedStyle == 0 && y.Tag != "!" {
		return
	}
	want, known := tagKinds[y.Tag]
	switch {
	case n.Kind < List && (y.Tag == "!!str" || y.Tag == "!!timestamp"):
		n.Kind, n.Plain = String, false
	case !known:
		c.Fault(n, "YAML reads %s as a tag, which is not supported; if it is part of the text, put the value in quotes", Quote(y.Tag))
	case n.Kind < List && scalarKind(n.Text) == want:
		n.Kind, n.Plain = want, false
		if y.Tag == "!!float" && strings.Trim(n.Text, "+-0123456789") == "" {
			n.Text += ".0"
		}
	case n.Kind != want:
		c.Fault(n, "%s doesn't fit the tag %s", Describe(n), y.Tag)
	}
}

// pairs checks a map's keys and resolves its merge keys. The map's own keys
// win, and then those of earlier merges.
func (c *converter) pairs(items []Node) []Node {
	own := items[:0]
	var merged []Node
	for i := 0; i < len(items); i += 2 {
		switch key, value := items[i], items[i+1]; {
		case key.Kind >= List:
			c.Fault(&key, "a key must be text, not %s; an expression is written ${{ … }}, and text that starts with { or [ needs quotes", Describe(&key))
		case key.Text != "<<" || !key.Plain:
			own = append(own, key, value)
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	own = c.dropDuplicateKeys(own)
	if len(merged) == 0 {
		return own
	}
	taken := make(map[string]bool, len(own))
	for i := 0; i < len(own); i += 2 {
		taken[own[i].Text] = true
	}
	for i := range merged {
		if merged[i].Kind != Map {
			c.Fault(&merged[i], "<< merges maps, not %s", Describe(&merged[i]))
		}
		for key, value := range merged[i].Pairs() {
			if !taken[key.Text] {
				taken[key.Text] = true
				own = append(own, *key, *value)
			}
		}
	}
	return own
}
