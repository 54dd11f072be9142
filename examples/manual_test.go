package examples

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// block is fenced code, whose fence opens on the given line.
type block struct {
	line           int
	language, text string
}

// page is a Markdown file, with its blocks blanked out of its prose.
type page struct {
	prose  []string
	blocks []block
}

var (
	fence     = regexp.MustCompile("^([ \t>]*)(```+|~~~+)(.*)$")
	document  = regexp.MustCompile(`(?m)^\s*\{?\s*"?(steps|roles|models)"?:|^\s*- \{?id:`)
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]*)|^\[[^\]]+\]:\s*(\S+)|(?:href|src)="([^"]*)"`)
	heading   = regexp.MustCompile(`^#+ +(.*)`)
	linkedTo  = regexp.MustCompile(`\]\([^)]*\)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(files fs.FS, name string) (*page, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	p := new(page)
	var opened []string
	for i, line := range strings.Split(string(data), "\n") {
		switch m := fence.FindStringSubmatch(line); {
		case opened == nil && m == nil:
			p.prose = append(p.prose, line)
			continue
		case opened == nil:
			opened, p.blocks = m, append(p.blocks, block{line: i + 1, language: strings.TrimSpace(m[3])})
		case m != nil && strings.HasPrefix(m[2], opened[2]) && m[3] == "":
			opened = nil
		default:
			p.blocks[len(p.blocks)-1].text += strings.TrimPrefix(line, opened[1]) + "\n"
		}
		p.prose = append(p.prose, "")
	}
	if opened != nil {
		return nil, fmt.Errorf("%s:%d: the block is never closed", name, p.blocks[len(p.blocks)-1].line)
	}
	return p, nil
}

// anchors are those that GitHub gives the headings.
func (p *page) anchors() (slugs []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		if m := heading.FindStringSubmatch(line); m != nil {
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(linkedTo.ReplaceAllString(m[1], "")), ""), " ", "-")
			seen[slug]++
			if seen[slug] > 1 {
				slug = fmt.Sprintf("%s-%d", slug, seen[slug]-1)
			}
			slugs = append(slugs, slug)
		}
	}
	return slugs
}

// check leaves a plan no way past it: every YAML block must be a plan or a roles
// file, and nothing that looks like one may go by another language.
func (b block) check() error {
	switch {
	case b.language == "yaml", b.language == "json" && startsAsDocument(b.text):
		return validate("block", b.text)
	case !slices.Contains([]string{"", "go", "js", "json", "markdown", "promql", "python", "sh", "text"}, b.language):
		return fmt.Errorf("unknown language %q: a plan or a roles file is marked yaml", b.language)
	case b.language != "json" && document.MatchString(b.text):
		return errors.New("this looks like a plan or a roles file: make it whole, and mark it yaml")
	}
	return nil
}

// startsAsDocument tells a plan in JSON from a run, which also has steps but begins with its id.
func startsAsDocument(text string) bool {
	return regexp.MustCompile(`"(steps|roles|models)"\s*:`).MatchString(text) && !regexp.MustCompile(`^\{\s*"id"`).MatchString(text)
}

func checkLink(files fs.FS, from, target string) error {
	if strings.Contains(target, "://") {
		return nil
	}
	file, anchor, hasAnchor := strings.Cut(target, "#")
	name := from
	if file != "" {
		name = path.Join(path.Dir(from), file)
	}
	if _, err := fs.Stat(files, name); err != nil || !hasAnchor {
		return err
	}
	p, err := readPage(files, name)
	if err == nil && !slices.Contains(p.anchors(), anchor) {
		err = fmt.Errorf("%s has no heading #%s", name, anchor)
	}
	return err
}

func checkPage(files fs.FS, name string) error {
	p, err := readPage(files, name)
	if err != nil {
		return err
	}
	var faults []error
	fault := func(line int, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("%s:%d: %w", name, line, err))
		}
	}
	for _, b := range p.blocks {
		fault(b.line, b.check())
	}
	for i, line := range p.prose {
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			fault(i+1, checkLink(files, name, strings.Join(m[1:], "")))
		}
	}
	return errors.Join(faults...)
}

func TestManualsPlansAndLinksAreValid(t *testing.T) {
	files, readme := os.DirFS(".."), read(t, "../README.md")
	pages := []string{"README.md", "CONTRIBUTING.md"}
	err := fs.WalkDir(files, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
			if !strings.Contains(readme, "]("+name) {
				t.Errorf("the README doesn't link to %s", name)
			}
		}
		return err
	})
	if err != nil || !slices.Contains(pages, "docs/plans.md") {
		t.Fatalf("found %v: %v", pages, err)
	}
	for _, name := range pages {
		if err := checkPage(files, name); err != nil {
			t.Error(err)
		}
	}
}

func TestManualsCheckFindsFaults(t *testing.T) {
	const bad = "steps: [{id: a, run: x, needs: lost}]"
	for text, want := range map[string]string{
		"```yaml\n" + bad + "\n```":                                   "lost",
		"- Item\n  ```yaml\n  " + bad + "\n  ```":                     "lost",
		"~~~yaml\n" + bad + "\n~~~":                                   "lost",
		"```yaml\nroles: {a: {shel: {}}}\n```":                        "shel",
		"```yaml\nretries: 2\n```":                                    "retries",
		"```json\n{\"steps\": [{\"id\": \"a\", \"rn\": \"x\"}]}\n```": "rn",
		"```yml\nsteps: []\n```":                                      "unknown language",
		"```text\n  - id: a\n```":                                     "mark it yaml",
		"```\nsteps: []\n```":                                         "mark it yaml",
		"```yaml\nsteps: []":                                          "never closed",
		"[a](gone.md)":                                                "gone.md",
		"[a]: gone.md":                                                "gone.md",
		"[`a`](other.md#gone)":                                        "no heading #gone",
		"[a](#comment)\n```sh\n# comment\n```":                        "no heading #comment",
		"[a](other.md#its-system-ledger), `[b](gone.md)`":             "",
	} {
		files := fstest.MapFS{"docs/page.md": {Data: []byte(text)}, "docs/other.md": {Data: []byte("## It's `@system` ledger")}}
		if err := checkPage(files, "docs/page.md"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
