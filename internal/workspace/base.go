package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Base writes what the run's base has at or under the given paths, with what its
// links there lead to, into a new folder that lasts as long as the clone. That is
// inside the clone's .git, where a confined command can read it and git takes no notice.
func (c *Clone) Base(ctx context.Context, paths ...string) (dir string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	chosen := selection{paths: slices.Clone(paths)}
	names, err := c.fromBase(ctx, &chosen)
	if err == nil {
		dir, err = os.MkdirTemp(filepath.Join(c.dir, ".git"), "base-")
	}
	if err != nil {
		return "", err
	}
	return dir, c.writeBase(ctx, dir, names)
}

// Revert puts back to the run's base every file and folder that has one of the
// given names, at any depth and in any letter case, and what the base's links there
// lead to. It returns the files that differed. It is for a clone whose changes are
// dropped, before anything has run there; HEAD keeps the work's own versions.
func (c *Clone) Revert(ctx context.Context, names ...string) (differed []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	chosen := selection{names: names}
	inBase, err := c.fromBase(ctx, &chosen)
	if err != nil {
		return nil, err
	}
	differed, err = c.repo.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", c.repo.source.Base, c.head.id)
	differed = slices.DeleteFunc(differed, func(p string) bool { return !chosen.has(p) })
	if err != nil || len(differed) == 0 {
		return nil, err
	}
	// What only the base has may lie behind a link of the work's, so only the work's own files are removed.
	added, err := c.repo.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", c.repo.source.Base, c.head.id)
	if err != nil {
		return nil, err
	}
	for _, name := range added {
		if chosen.has(name) {
			if err := os.Remove(filepath.Join(c.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return differed, c.writeBase(ctx, c.dir, inBase)
}

// selection is some of a tree's files.
type selection struct{ names, paths []string }

// has is also true of a link that stands where a folder on the way to a path would.
func (s selection) has(file string) bool {
	for part := range strings.SplitSeq(file, "/") {
		if slices.ContainsFunc(s.names, func(name string) bool { return strings.EqualFold(name, part) }) {
			return true
		}
	}
	return slices.ContainsFunc(s.paths, func(p string) bool { return under(p, file) || under(file, p) })
}

func under(dir, file string) bool {
	return dir == "." || file == dir || strings.HasPrefix(file, dir+"/")
}

// fromBase lists the base's files that s has, once it is widened by what its links lead to.
func (c *Clone) fromBase(ctx context.Context, s *selection) (names []string, err error) {
	if c.repo == nil {
		return nil, errors.New("the workspace's folder has been removed")
	}
	files, err := c.repo.entries(ctx, "ls-tree", "-r", c.repo.source.Base)
	left := files.paths()
	for widened := true; widened && err == nil; {
		widened = false
		left = slices.DeleteFunc(left, func(name string) bool {
			if err != nil || !s.has(name) {
				return false
			}
			names = append(names, name)
			if files[name].mode == symlink {
				var target string
				target, err = c.repo.run(ctx, "cat-file", "blob", files[name].id)
				// A link to a folder above itself would take in all of the work.
				if full := path.Join(path.Dir(name), target); !path.IsAbs(target) && !under(full, name) {
					s.paths = append(s.paths, full)
					widened = true
				}
			}
			return true
		})
	}
	return names, err
}

// writeBase replaces whatever is in the way, and follows no link.
func (c *Clone) writeBase(ctx context.Context, dir string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	g := c.repo.in(dir).with("GIT_INDEX_FILE=" + filepath.Join(c.repo.scratch.dir, "base-index"))
	_, err := g.run(ctx, "read-tree", c.repo.source.Base)
	if err == nil {
		_, err = g.runWithInput(ctx, nulTerminated(names), "checkout-index", "--force", "-z", "--stdin")
	}
	return err
}
