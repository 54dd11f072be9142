package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// attributes are those by which git add converts a file.
type attributes struct {
	filter, encoding string
	// others are as a line of .gitattributes has them.
	others string
}

// rule gives every file these attributes.
func (a attributes) rule() string {
	rule := "* !filter !working-tree-encoding !text !eol !crlf !ident" + a.others
	if a.filter != "" {
		rule += " filter=" + a.filter
	}
	if a.encoding != "" {
		rule += " working-tree-encoding=" + a.encoding
	}
	return rule + "\n"
}

// checkPaths gives paths to check-attr or check-ignore, which would take a leading colon for magic.
func (g git) checkPaths(ctx context.Context, paths []string, command string, args ...string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	out, err := g.runWithInput(ctx, "./"+strings.Join(paths, "\x00./")+"\x00", append([]string{command, "-z", "--stdin"}, args...)...)
	fields := strings.Split(out, "\x00")
	return fields[:len(fields)-1], err
}

func (g git) attributes(ctx context.Context, paths []string) (map[string]attributes, error) {
	fields, err := g.checkPaths(ctx, paths, "check-attr", "--all")
	found := map[string]attributes{}
	for ; len(fields) >= 3; fields = fields[3:] {
		path, name, value := strings.TrimPrefix(fields[0], "./"), fields[1], fields[2]
		a, valued := found[path], value != "set" && value != "unset"
		switch {
		case name == "filter" && valued:
			a.filter = value
		case name == "working-tree-encoding" && valued:
			a.encoding = value
		case !slices.Contains([]string{"text", "eol", "crlf", "ident"}, name):
		case valued:
			a.others += " " + name + "=" + value
		case value == "set":
			a.others += " " + name
		default:
			a.others += " -" + name
		}
		found[path] = a
	}
	return found, err
}

// filters has the filters that the configuration mentions, and whether each has a command to store files with.
func (g git) filters(ctx context.Context) (map[string]bool, error) {
	lines, err := g.list(ctx, "config", "-z", "--get-regexp", `^filter\..+\.`)
	if err != nil && !exited(err, 1) {
		return nil, err
	}
	settings, filters := map[string]string{}, map[string]bool{}
	for _, line := range lines {
		key, value, _ := strings.Cut(strings.TrimPrefix(line, "filter."), "\n")
		name := key[:strings.LastIndexByte(key, '.')]
		settings[key] = value
		filters[name] = cmp.Or(settings[name+".process"], settings[name+".clean"]) != ""
	}
	return filters, nil
}

var ruleFiles = []string{".gitattributes", ".gitignore"}

func isRuleFile(file string) bool { return slices.Contains(ruleFiles, path.Base(file)) }

// rulesAt returns the user's git in a work tree that has only the rule files of
// one of the run's commits, and those of the folders above the workspace.
func (c *converter) rulesAt(ctx context.Context, id string) (git, error) {
	if g, known := c.rules[id]; known {
		return g, nil
	}
	all, err := c.repo.entries(ctx, "ls-tree", "-r", id)
	if err != nil {
		return git{}, err
	}
	files := entries{}
	for file, e := range all {
		if e.regular() && isRuleFile(file) {
			files[c.origin.prefix+file] = e
		}
	}
	dir, err := os.MkdirTemp(c.repo.scratch.dir, "rules")
	if err == nil {
		err = c.checkOut(ctx, c.repo.in(dir), files)
	}
	for above := path.Clean(c.origin.prefix); err == nil && above != "." && c.top != ""; {
		above = path.Dir(above)
		for _, name := range ruleFiles {
			text, unread := os.ReadFile(filepath.Join(c.top, above, name))
			if unread == nil {
				err = cmp.Or(err, writeFile(dir, path.Join(above, name), string(text)))
			} else if !errors.Is(unread, fs.ErrNotExist) {
				err = unread
			}
		}
	}
	// Git looks in the index for rules that are not on disk, so this one has none.
	c.rules[id] = c.user.in(dir).with("GIT_INDEX_FILE=" + dir + ".index")
	return c.rules[id], err
}
