package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The modes that git gives to what a tree holds.
const (
	plainFile  = "100644"
	executable = "100755"
	symlink    = "120000"
	gitlink    = "160000"
)

// entry is what a tree has at a path. The zero entry is nothing.
type entry struct{ mode, id string }

func (e entry) regular() bool { return strings.HasPrefix(e.mode, "100") }

// entries are by path.
type entries map[string]entry

func (es entries) paths() []string { return slices.Sorted(maps.Keys(es)) }

// entries runs ls-tree or ls-files --stage, with further arguments.
func (g git) entries(ctx context.Context, command string, args ...string) (entries, error) {
	lines, err := g.list(ctx, append([]string{command, "-z"}, args...)...)
	es := make(entries, len(lines))
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); command == "ls-tree" {
			es[path] = entry{fields[0], fields[2]}
		} else {
			es[path] = entry{fields[0], fields[1]}
		}
	}
	return es, err
}

func (g git) updateIndex(ctx context.Context, lines []string, args ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := g.runWithInput(ctx, nulTerminated(lines), append([]string{"update-index", "-z"}, args...)...)
	return err
}

func nulTerminated(lines []string) string { return strings.Join(lines, "\x00") + "\x00" }

// writeIndex writes an index file that has es and nothing else.
func (g git) writeIndex(ctx context.Context, index string, es entries) error {
	if err := os.Remove(index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := es.paths()
	for i, path := range lines {
		lines[i] = es[path].mode + " " + es[path].id + "\t" + path
	}
	return g.with("GIT_INDEX_FILE="+index).updateIndex(ctx, lines, "--index-info")
}

// writeTree needs none of the objects that es names.
func (g git) writeTree(ctx context.Context, es entries) (string, error) {
	index := filepath.Join(g.dir, "tree-index")
	if err := g.writeIndex(ctx, index, es); err != nil {
		return "", err
	}
	return g.with("GIT_INDEX_FILE="+index).run(ctx, "write-tree", "--missing-ok")
}
