package backlog

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// What a plan allows, in characters.
const (
	maxName      = 200
	maxMilestone = 4096
)

// write lays a plan out for a person to edit: what the steps share is said once,
// under defaults.
func write(b *backlog, opts Options, shared []review) []byte {
	var p yamlWriter
	p.text("", "name", clip(b.name, maxName))
	p.text("", "description", b.goal)
	if opts.Workspace != "" {
		p.WriteString("workspace:\n")
		p.text("  ", "path", opts.Workspace)
	}
	p.WriteString("defaults:\n")
	p.text("  ", "role", opts.Role)
	if b.maxReworks != nil {
		fmt.Fprintf(&p, "  max_reworks: %d\n", *b.maxReworks)
	}
	p.reviews("  ", shared)
	if len(b.tasks) == 0 {
		p.WriteString("steps: []\n")
		return p.Bytes()
	}
	p.WriteString("steps:")
	for _, t := range b.tasks {
		const indent = "    "
		p.WriteString("\n  - id: " + scalar(t.id) + "\n")
		p.ids(indent, "needs", t.needs)
		p.text(indent, "role", t.role)
		if t.retries > 0 {
			fmt.Fprintf(&p, "%sretries: %d\n", indent, t.retries)
		}
		p.text(indent, "prompt", escape(t.prompt))
		p.list(indent, "acceptance", t.acceptance)
		p.text(indent, "milestone", clip(strings.Join(t.milestones, "; "), maxMilestone))
		p.reviews(indent, t.reviews)
	}
	return p.Bytes()
}

// escape is only for the fields in which a plan looks for expressions. In any
// other, the extra $ would stay.
func escape(text string) string { return strings.ReplaceAll(text, "${{", "$${{") }

func clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// yamlWriter is YAML being written. Its methods leave out a field that is empty.
type yamlWriter struct{ bytes.Buffer }

func (p *yamlWriter) reviews(indent string, reviews []review) {
	if len(reviews) > 0 {
		p.WriteString(indent + "reviews:\n")
	}
	for _, r := range reviews {
		p.WriteString(indent + "  - id: " + scalar(r.id) + "\n")
		inner := indent + "    "
		p.ids(inner, "needs", r.needs)
		p.text(inner, "role", r.role)
		p.text(inner, "run", escape(r.run))
		p.text(inner, "prompt", escape(r.prompt))
		p.list(inner, "checklist", r.checklist)
	}
}

func (p *yamlWriter) text(indent, key, text string) {
	if text != "" {
		p.WriteString(indent + key + ": " + block(indent+"  ", text) + "\n")
	}
}

func (p *yamlWriter) list(indent, key string, entries []string) {
	if len(entries) > 0 {
		p.WriteString(indent + key + ":\n")
	}
	for _, entry := range entries {
		p.WriteString(indent + "  - " + block(indent+"    ", entry) + "\n")
	}
}

func (p *yamlWriter) ids(indent, key string, ids []string) {
	if len(ids) == 0 {
		return
	}
	written := make([]string, len(ids))
	for i, id := range ids {
		written[i] = scalar(id)
	}
	p.WriteString(indent + key + ": [" + strings.Join(written, ", ") + "]\n")
}

// block writes several lines as they are, where a literal block can hold them exactly.
func block(indent, text string) string {
	hidden := func(c rune) bool { return !isVisible(c) && c != '\n' && c != '\t' }
	if !strings.Contains(text, "\n") || text != strings.TrimSpace(text) || strings.ContainsFunc(text, hidden) {
		return scalar(text)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = indent + line
		}
	}
	return "|-\n" + strings.Join(lines, "\n")
}

var (
	plain    = regexp.MustCompile(`\A[\pL/]([\pL\pN ./_()'-]*[\pL\pN./_)])?\z`)
	reserved = regexp.MustCompile(`(?i)\A(true|false|null|yes|no|on|off|y|n)\z`)
)

// scalar quotes all that any version of YAML might take for something else.
// Every escape that Go writes for valid UTF-8 means the same in YAML.
func scalar(text string) string {
	if plain.MatchString(text) && !reserved.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
