// Package document reads a YAML or JSON file into a tree that remembers
// positions, and collects the faults that are found in it.
package document

import (
	"errors"
	"iter"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/textenc"
)

const (
	// MaxBytes bounds a file, and what its aliases expand to.
	MaxBytes = 64 << 20
	// maxValues bounds the tree, which can be thirty times the size of its file.
	maxValues = 5_000_000
	// maxDepth leaves room for a value of full depth inside the format's own nesting.
	maxDepth = jsonv.MaxDepth + 10
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Node is a value and where it starts. Aliases and merge keys are resolved, and
// the keys of a map are distinct scalars.
type Node struct {
	// Text is a scalar as written, less any quoting: the number 028 is "028".
	Text string
	// Items holds a list's values, or a map's keys and values in turn.
	Items []Node
	Kind  Kind
	// Plain marks a scalar written without quotes.
	Plain bool
	// anchored marks a value that is, or holds, an anchor.
	anchored     bool
	line, column int32
}

// Line is the line on which the value starts, from 1.
func (n *Node) Line() int { return int(n.line) }

// Pairs yields a map's keys and values in the order written; for any other
// node, and for nil, nothing.
func (n *Node) Pairs() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		if n == nil || n.Kind != Map {
			return
		}
		for i := 0; i < len(n.Items); i += 2 {
			if !yield(&n.Items[i], &n.Items[i+1]) {
				return
			}
		}
	}
}

// Get finds a key's value in a map, by a linear search. It is nil if absent,
// or if n is not a map, so the fields of a faulty map read as unset.
func (n *Node) Get(name string) *Node {
	for key, value := range n.Pairs() {
		if key.Text == name {
			return value
		}
	}
	return nil
}

// Unset reports whether a value is absent or null.
func (n *Node) Unset() bool { return n == nil || n.Kind == Null }

// Read parses a file of either format, whatever its name. The root is nil if
// the file could not be read at all; the Reader then holds the reason.
func Read(file string, src []byte) (*Reader, *Node) {
	r, root := read(file, src)
	r.root = root
	return r, root
}

func read(file string, src []byte) (*Reader, *Node) {
	r := &Reader{file: file}
	if len(src) > MaxBytes {
		r.Fault(nil, "the file is larger than the limit of 64 MiB")
		return r, nil
	}
	src, err := textenc.Decode(src)
	if bad, ok := errors.AsType[*textenc.Error](err); ok {
		r.Fault(at(bad.Line, bad.Column), "%s; save it as UTF-8", bad.Reason)
		return r, nil
	} else if err != nil {
		r.Fault(nil, "%v", err)
		return r, nil
	}
	text := string(src)
	start := afterComments(text)
	if !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return r, r.readYAML(text)
	}
	root, malformed := r.readJSON(text)
	if !malformed {
		return r, root
	}
	// YAML's flow style opens the same way. If neither format fits, the
	// complaint comes from the one that the file seems meant to be.
	asYAML := &Reader{file: file}
	root = asYAML.readYAML(text)
	meantJSON := r.namedJSON() || strings.HasPrefix(afterComments(strings.TrimLeft(start, "{[ \t\n")), `"`)
	if (root == nil || hasSlashComment(text)) && meantJSON {
		return r, nil
	}
	return asYAML, root
}

// hasSlashComment finds a line that YAML would take for part of a key or a value.
func hasSlashComment(src string) bool {
	for line := range strings.Lines(src) {
		line = strings.TrimLeft(line, " \t")
		if strings.HasPrefix(line, "//") || strings.HasPrefix(line, "/*") {
			return true
		}
	}
	return false
}

func (r *Reader) namedJSON() bool { return strings.HasSuffix(strings.ToLower(r.file), ".json") }

// at makes a Node that is only a position, for a fault.
func at(line, column int) *Node {
	return &Node{line: int32(line), column: int32(column)} //nolint:gosec // Bounded by MaxBytes.
}

// dropDuplicateKeys drops, as faults, the pairs of a map that repeat a key.
func (r *Reader) dropDuplicateKeys(pairs []Node) []Node {
	const few = 32
	var seen map[string]int
	if len(pairs) > few {
		seen = make(map[string]int, len(pairs)/2)
	}
	kept := pairs[:0]
	for i := 0; i < len(pairs); i += 2 {
		key := &pairs[i]
		first, repeated := seen[key.Text]
		for j := 0; seen == nil && !repeated && j < len(kept); j += 2 {
			first, repeated = j, kept[j].Text == key.Text
		}
		if repeated {
			r.Fault(key, "duplicate key %s, already set on line %d; keep one of them", Quote(key.Text), kept[first].line)
			continue
		}
		if seen != nil {
			seen[key.Text] = len(kept)
		}
		kept = append(kept, pairs[i], pairs[i+1])
	}
	return kept
}

func (r *Reader) tooDeep(n *Node) {
	r.Fault(n, "values are nested deeper than the limit of %d", jsonv.MaxDepth)
}
