package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxStaged saves compressing what could hardly come to fit in a bundle.
const maxStaged = 1 << 30

// stage brings an index up to date with a work tree. It is git add -A, except
// that it never starts git in a nested repository, and takes its files as any others.
type stage struct {
	git
	// idLength is that of the repository's object ids.
	idLength int
	// scope is further arguments to ls-files, to bound the search for new files.
	scope []string
	// absent are paths that stay in the index though they are not on disk.
	absent map[string]bool

	// sizes has the files that the last update found to be new or changed.
	sizes map[string]int64
}

// update reports whether the index may have changed.
func (s *stage) update(ctx context.Context) (bool, error) {
	s.sizes = map[string]int64{}
	raw, err := s.list(ctx, "diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return false, err
	}
	var changed, gone []string
	for ; len(raw) >= 2; raw = raw[2:] {
		path, deleted := raw[1], strings.HasSuffix(raw[0], "D")
		switch {
		case deleted && s.absent[path], strings.HasPrefix(raw[0], ":"+gitlink+" "+gitlink):
		case !deleted && s.measure(path):
			changed = append(changed, path)
		default:
			gone = append(gone, path)
		}
	}
	if err := s.updateIndex(ctx, gone, "--force-remove", "--stdin"); err != nil {
		return false, err
	}
	fresh, err := s.untracked(ctx)
	if err != nil {
		return false, err
	}
	changed = append(changed, slices.DeleteFunc(fresh, func(path string) bool { return !s.measure(path) })...)
	var total int64
	for _, size := range s.sizes {
		total += size
	}
	if total > maxStaged {
		return false, errTooLarge
	}
	return len(changed)+len(gone) > 0, s.updateIndex(ctx, changed, "--add", "--remove", "--replace", "--stdin")
}

// measure reports whether path is a kind of file that git keeps, and notes its size.
func (s *stage) measure(path string) bool {
	info, err := os.Lstat(filepath.Join(s.dir, path))
	if err != nil || info.Mode().Type()&^os.ModeSymlink != 0 {
		return false
	}
	s.sizes[path] = info.Size()
	return true
}

// untracked lists the new files that are not ignored. Git looks inside a nested
// repository only if the index has a path there, so it is given a placeholder.
func (s *stage) untracked(ctx context.Context) (paths []string, err error) {
	var placeholders []string
	for {
		if paths, err = s.list(ctx, append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, s.scope...)...); err != nil {
			return nil, err
		}
		var entries []string
		for _, dir := range paths {
			if strings.HasSuffix(dir, "/") && !slices.ContainsFunc(placeholders, func(p string) bool { return filepath.Dir(p)+"/" == dir }) {
				path := dir + rand.Text()
				placeholders = append(placeholders, path)
				entries = append(entries, plainFile+" "+strings.Repeat("1", s.idLength)+"\t"+path)
			}
		}
		if len(entries) == 0 {
			return paths, s.updateIndex(ctx, placeholders, "--force-remove", "--stdin")
		}
		if err := s.updateIndex(ctx, entries, "--index-info"); err != nil {
			return nil, err
		}
	}
}

// tooLarge is the refusal that starts with subject, such as "the workspace is". It names the largest files.
func (s *stage) tooLarge(subject string) error {
	paths := slices.Collect(maps.Keys(s.sizes))
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(cmp.Compare(s.sizes[b], s.sizes[a]), cmp.Compare(a, b)) })
	paths = paths[:min(len(paths), 3)]
	for i, path := range paths {
		paths[i] = fmt.Sprintf("%s (%.1f MiB)", quotePath(path), float64(s.sizes[path])/(1<<20))
	}
	return refuse("%s %v: list what isn't needed in .gitignore. The largest files: %s", subject, errTooLarge, strings.Join(paths, ", "))
}

// quotePath quotes a path only if it would be unclear without.
func quotePath(path string) string {
	if quoted := fmt.Sprintf("%q", path); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}

func listPaths(paths []string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = quotePath(path)
	}
	return listFirst(names, 10)
}
