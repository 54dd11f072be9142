package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/attempt/sandbox"
)

const (
	maxLinks  = 40
	pathBytes = 4096
)

var errOutside = errors.New("leads outside the working directory")

// directory is a folder that the tools work in, and what is hidden in it.
type directory struct {
	dir    string
	hidden []string
	// mask hides the secrets that the agent knows of.
	mask func(string) string
	// since, unless it is zero, makes an error of whatever has changed after it.
	since time.Time
}

// tree is a directory, open for one call. Its root is what keeps every operation
// inside; resolve decides what is allowed there.
type tree struct {
	directory
	root *os.Root
	// resolved is dir with no symbolic links.
	resolved string
	// Hidden paths are known by name, as they may not exist yet, and by identity,
	// as hard links and some file systems give a file other names.
	hiddenPaths []string
	hiddenFiles []fs.FileInfo
}

func (d directory) open() (*tree, error) {
	t := &tree{directory: d, resolved: sandbox.Resolve(d.dir)}
	for _, hidden := range d.hidden {
		if hidden == "" {
			continue
		}
		hidden = sandbox.Resolve(hidden)
		if hidden == t.resolved {
			return nil, errors.New("the working directory is private to the executor, so no file in it can be used")
		}
		t.hiddenPaths = append(t.hiddenPaths, hidden)
		if info, err := os.Stat(hidden); err == nil {
			t.hiddenFiles = append(t.hiddenFiles, info)
		}
	}
	var err error
	if t.root, err = os.OpenRoot(d.dir); err != nil {
		return nil, fmt.Errorf("the working directory can't be used: %w", err)
	}
	return t, nil
}

// hides reports whether name itself is hidden. info is nil if it doesn't exist.
func (t *tree) hides(name string, info fs.FileInfo) bool {
	full := path.Join(t.resolved, name)
	return slices.ContainsFunc(t.hiddenPaths, func(h string) bool { return h == full || info == nil && strings.EqualFold(h, full) }) ||
		slices.ContainsFunc(t.hiddenFiles, func(h fs.FileInfo) bool { return os.SameFile(h, info) })
}

// relative returns what follows the working directory in an absolute path.
func (t *tree) relative(name string) (rest string, inside bool) {
	for _, dir := range []string{t.dir, t.resolved} {
		if sandbox.Within(name, dir) {
			return "./" + name[len(dir):], true
		}
	}
	return "", false
}

// resolve returns the relative path, free of symbolic links, that name leads
// to. It need not exist. Every step on the way is checked, so a link can't
// lead out, to a hidden path, or (when writing) into a .git.
func (t *tree) resolve(name string, writing bool) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty: give one relative to the working directory")
	case len(name) > pathBytes || strings.ContainsRune(name, 0):
		return "", fmt.Errorf("%.80q can't be a path", name)
	}
	outside := fmt.Errorf("%s %w (%s): only files inside it can be used", name, errOutside, t.dir)
	at, links := ".", 0
	var rest []string
	var gits []fs.FileInfo // what each .git on the way is, or links to
	follow := func(target string) bool {
		inside := true
		if path.IsAbs(target) {
			at = "."
			target, inside = t.relative(target)
		}
		rest = append(strings.Split(target, "/"), rest...)
		return inside
	}
	if !follow(name) {
		return "", outside
	}
	for len(rest) > 0 {
		step := rest[0]
		rest = rest[1:]
		if step == "" || step == "." {
			continue
		}
		if step == ".." {
			if at == "." {
				return "", outside
			}
			at = path.Dir(at)
			continue
		}
		next := path.Join(at, step)
		info, err := t.root.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", explain(name, err)
		}
		if t.hides(next, info) {
			return "", fmt.Errorf("%s is private to the executor: do without it", name)
		}
		if err := t.checkUnchanged(next, info); err != nil {
			return "", err
		}
		if writing {
			if git, err := os.Stat(path.Join(t.resolved, at, ".git")); err == nil {
				gits = append(gits, git)
			}
			if isGit(step) || slices.ContainsFunc(gits, func(git fs.FileInfo) bool { return os.SameFile(git, info) }) {
				return "", fmt.Errorf("%s is part of a .git, where nothing may be written: change the project's own files", name)
			}
		}
		if info == nil || info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		links++
		if links > maxLinks {
			return "", explain(name, syscall.ELOOP)
		}
		target, err := t.root.Readlink(next)
		if err != nil {
			return "", explain(name, err)
		}
		if !follow(target) {
			return "", outside
		}
	}
	return at, nil
}

// isGit also knows the spellings that other systems take for .git.
func isGit(name string) bool {
	name = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1 // HFS+ ignores these
		}
		return r
	}, name)
	return strings.EqualFold(strings.TrimRight(name, ". "), ".git")
}

// openFile opens a resolved path for reading, if it is a regular file.
func (t *tree) openFile(name string) (*os.File, fs.FileInfo, error) {
	info, err := t.root.Lstat(name)
	if err != nil {
		return nil, nil, explain(name, err)
	}
	if err := checkRegular(name, info); err != nil {
		return nil, nil, err
	}
	// Had it just become a FIFO, opening it would otherwise wait for ever.
	f, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, explain(name, err)
	}
	if opened, err := f.Stat(); err != nil || !os.SameFile(info, opened) {
		_ = f.Close()
		return nil, nil, fmt.Errorf("%s was replaced while it was being opened: try again", name)
	}
	return f, info, nil
}

func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name a file in it", name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe, a socket or a device: only regular files can be used", name)
	}
	return nil
}

// explain rewords a system error so that a model can act on it.
func explain(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist: check the path, which is relative to the working directory", name)
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%s treats a file as a folder: check the path", name)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s: %w", name, err)
}
