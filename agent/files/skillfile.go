package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/rostrum/internal/base/document"
)

const (
	skillFileName    = "SKILL.md"
	skillBytes       = 256 << 10
	descriptionRunes = 1024
)

var (
	frontMatter = regexp.MustCompile(`(?s)\A(\s*)---[ \t]*(\n.*?\n)---[ \t]*(?:\n|\z)`)
	topKey      = regexp.MustCompile(`^([\w-]+):(?:[ \t]+|$)`)
	skillName   = regexp.MustCompile(`^[\pL\pN][\pL\pN ._:-]*$`)
)

// skillFile is what a SKILL.md says.
type skillFile struct{ name, description, body string }

// parseSkill passes over keys that it doesn't know, as other tools have their own.
func parseSkill(folder, text string, mask func(string) string) (skillFile, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	match := frontMatter.FindStringSubmatch(text)
	if match == nil || strings.TrimSpace(match[2]) == "" {
		return skillFile{}, errors.New(skillFileName + " must start with a name and a description, in YAML between two lines of ---")
	}
	// The lines before it are kept, so that faults have the file's line numbers.
	head := match[1] + match[2]
	r, root := document.Read(skillFileName, []byte(head))
	if root == nil {
		fault := r.Err()
		r, root = document.Read(skillFileName, []byte(repairFrontMatter(head)))
		if root == nil {
			return skillFile{}, fault
		}
	}
	r.Map(root, "the part between the lines of ---")
	file := skillFile{
		name:        cmp.Or(r.Text(root.Get("name"), "name"), folder),
		description: fmt.Sprintf("%.*s", descriptionRunes, strings.Join(strings.Fields(mask(r.Text(root.Get("description"), "description"))), " ")),
		body:        strings.TrimSpace(text[len(match[0]):]),
	}
	switch {
	case r.Err() != nil:
		return skillFile{}, r.Err()
	case !skillName.MatchString(file.name) || utf8.RuneCountInString(file.name) > 64:
		return skillFile{}, fmt.Errorf("the name %s must be 1 to 64 letters, digits and hyphens", document.Quote(file.name))
	case file.description == "":
		return skillFile{}, errors.New(skillFileName + " has no description: add one that says when to use the skill")
	}
	return file, nil
}

// repairFrontMatter rewrites front matter that other tools take though it is not YAML, as
// with "description: Use when: …" or "argument-hint: [a] [b]". The keys that are
// not read become blank lines, and a plain description becomes a quoted one.
func repairFrontMatter(head string) string {
	lines := strings.Split(head, "\n")
	key, quoting := "", false
	closeAt := -1
	for i, line := range lines {
		if match := topKey.FindStringSubmatch(line); match != nil {
			value := line[len(match[0]):]
			key = match[1]
			quoting = key == "description" && value != "" && !strings.ContainsAny(value[:1], `"'>|[{`)
			if quoting {
				lines[i], closeAt = match[0]+"'"+strings.ReplaceAll(value, "'", "''"), i
			}
		} else if quoting && strings.TrimSpace(line) != "" && line[0] != '#' {
			lines[i], closeAt = " "+strings.ReplaceAll(line, "'", "''"), i
		}
		if key != "name" && key != "description" {
			lines[i] = ""
		}
	}
	if closeAt >= 0 {
		lines[closeAt] += "'"
	}
	return strings.Join(lines, "\n")
}
