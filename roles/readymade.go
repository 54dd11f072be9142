package roles

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// Each file is the value of one role, named after it.
//
//go:embed readymade/*.yaml
var readyMade embed.FS

// ReadyMadeNames lists the roles that a roles file can extend, in order.
func ReadyMadeNames() []string {
	names, _ := fs.Glob(readyMade, "readymade/*.yaml") // the pattern is well formed
	for i := range names {
		names[i] = strings.TrimSuffix(path.Base(names[i]), ".yaml")
	}
	return names
}

// readyMadeDefinition returns a role as it would stand under its name in a roles file.
func readyMadeDefinition(name string) (yaml []byte, ok bool) {
	yaml, err := readyMade.ReadFile("readymade/" + name + ".yaml")
	return yaml, err == nil
}

// ReadyMadeFile returns a roles file that defines the named roles in full.
func ReadyMadeFile(names []string) (string, error) {
	var file strings.Builder
	file.WriteString("roles:\n")
	for i, name := range names {
		yaml, ok := readyMadeDefinition(name)
		if !ok {
			return "", fmt.Errorf("there is no ready-made role %q: use one of %s", name, strings.Join(ReadyMadeNames(), ", "))
		}
		if slices.Contains(names[:i], name) {
			continue
		}
		fmt.Fprintf(&file, "  %s:\n", name)
		for line := range strings.Lines(string(yaml)) {
			file.WriteString("    " + line)
		}
	}
	return file.String(), nil
}

// ReadyMadeHint ends a message about an undefined role, if a ready-made one has its name.
func ReadyMadeHint(name string) string {
	if _, ok := readyMadeDefinition(name); !ok {
		return ""
	}
	return fmt.Sprintf(", as in roles: {%s: {agent: {extends: %[1]s}}}", name)
}

// extend returns an agent's keys together with those of the ready-made role that
// it extends. Its own take precedence, but its instructions are added after the ready-made ones.
func extend(r *document.Reader, n *document.Node) *document.Node {
	named := n.Get("extends")
	name := r.Exact(named, "extends")
	if named.Unset() || named.Kind >= document.List {
		return n
	}
	definition, ok := readyMadeDefinition(name)
	if !ok {
		names := ReadyMadeNames()
		r.Fault(named, "extends names %s, but the ready-made roles are %s%s", document.Quote(name), strings.Join(names, ", "), r.Suggest(name, names))
		return n
	}
	_, base := document.Read(name, definition)
	merged := *n
	merged.Items = slices.Clone(n.Items)
	dropsInstructions := slices.ContainsFunc(document.OneOrMore(n.Get("without")), func(item document.Node) bool { return item.Text == "instructions" })
	for key, value := range base.Get("agent").Pairs() {
		switch own := merged.Get(key.Text); {
		case key.Text == "instructions" && dropsInstructions:
		case own == nil:
			merged.Items = append(merged.Items, *key, *value)
		case own.Unset():
			*own = *value
		case key.Text == "instructions":
			own.Text = value.Text + "\n" + own.Text
		}
	}
	return &merged
}

// adjustTools applies with and without. Taking away what the role lacks is a
// fault, since the group that was meant would stay.
func (spec *AgentSpec) adjustTools(r *document.Reader, n *document.Node) {
	for _, group := range readWords(r, n.Get("with"), "with", func(item *document.Node) { checkGroup(r, item, "with") }) {
		if !slices.Contains(spec.Tools, group) {
			spec.Tools = append(spec.Tools, group)
		}
	}
	had := slices.Clone(spec.Tools)
	if !n.Get("extends").Unset() {
		had = append(had, "instructions")
	}
	without := readWords(r, n.Get("without"), "without", func(item *document.Node) {
		if !slices.Contains(had, item.Text) {
			r.Fault(item, "without names %s, but the role has only %s%s", document.Quote(item.Text), strings.Join(had, ", "), r.Suggest(item.Text, had))
		}
	})
	spec.Tools = slices.DeleteFunc(spec.Tools, func(group string) bool { return slices.Contains(without, group) })
}
