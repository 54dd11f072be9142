package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve returns where path is, or would be if it were created: an absolute
// path with no symbolic links.
func Resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	rest := ""
	for links := 0; ; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		parent := filepath.Dir(path)
		if target, err := os.Readlink(path); err == nil && links < 40 {
			links++
			if !filepath.IsAbs(target) {
				parent, _ = filepath.EvalSymlinks(parent)
				target = filepath.Join(parent, target)
			}
			path = filepath.Clean(target)
			continue
		}
		if parent == path {
			return filepath.Join(path, rest)
		}
		path, rest = parent, filepath.Join(filepath.Base(path), rest)
	}
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return Within(path, dir) })
}

// reachedThrough reports whether the way to path leads through one of dirs, where
// a confined process could have put a link to anywhere.
func reachedThrough(path string, dirs []string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if withinAny(Resolve(path), dirs) {
			return true
		}
	}
	return false
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
