package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/runs"
)

// plainTime dates the snapshot of a folder with no commit, so that the same
// files are the same commit, and executors find it in their caches.
const plainTime = 946684800

// folder is what a snapshot needs to know of the user's.
type folder struct {
	// top is the root of its repository, and prefix the way down from there. A plain folder is its own top.
	top, prefix string
	// common is the git directory with the objects; head is empty if there is no commit to build on.
	common, head string
	sha256       bool
	excludesFile string
	// tracked is its index, by paths from the top, and absent what a sparse checkout leaves out of that.
	tracked entries
	absent  map[string]bool
	// submodules are those that are checked out, each with its HEAD, and inner the files that they track.
	submodules, inner entries
	// ignored are the paths that submodules ignore by rules of their own.
	ignored []string
	// excludes are as the origin has them.
	excludes map[string]string
}

// Snapshot bundles dir as it is, less ignored files and the folders in private.
// It writes nothing in dir or its repository, runs no filter, and leaves out the history.
func (c Cache) Snapshot(ctx context.Context, dir string, private ...string) (*runs.Bundle, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, refuse("the workspace %s is not a folder", dir)
	}
	f, err := inspect(ctx, resolve(dir))
	if err != nil {
		return nil, err
	}
	tmp, err := c.scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer tmp.close()
	g, err := ownGit(filepath.Join(tmp.dir, "git"), f.sha256)
	if err != nil {
		return nil, err
	}
	s, err := f.stage(ctx, g, append(cachePlaces(), private...))
	if err != nil {
		return nil, err
	}
	b, err := f.bundle(ctx, g, s)
	if errors.Is(err, errTooLarge) {
		return nil, s.tooLarge("the workspace " + dir + " is")
	}
	return b, err
}

func inspect(ctx context.Context, dir string) (*folder, error) {
	user, f := usersGit(dir), &folder{top: dir, submodules: entries{}, inner: entries{}, excludes: map[string]string{}}
	f.excludesFile = user.excludesFile(ctx)
	top, err := user.run(ctx, "rev-parse", "--show-toplevel")
	if _, noGit := os.Lstat(filepath.Join(dir, ".git")); exited(err, 128) && noGit != nil && strings.Contains(err.Error(), "not a git repository") {
		return f, nil
	} else if exited(err, 128) {
		return nil, refuse("the workspace %s is in a repository that can't be used: %v", dir, err)
	} else if err != nil {
		return nil, err
	}
	rel, inside := within(top, dir)
	if !inside {
		return f, nil
	}
	if rel != "." {
		if _, err := usersGit(top).run(ctx, "check-ignore", "-q", "./"+rel); err == nil {
			return f, nil // the repository ignores it
		}
		f.prefix = rel + "/"
	} else {
		f.head, err = user.run(ctx, "rev-parse", "-q", "--verify", "HEAD^{commit}")
	}
	if err != nil && !exited(err, 1) {
		return nil, err
	}
	out, err := user.run(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	format, common, _ := strings.Cut(out, "\n")
	f.top, f.common, f.sha256 = resolve(top), common, format == "sha256"
	if f.tracked, f.absent, err = readIndex(ctx, dir); err != nil {
		return nil, err
	}
	return f, f.readSubmodules(ctx, f.tracked)
}

// excludesFile is the user's global ignore file, which need not exist.
func (g git) excludesFile(ctx context.Context) string {
	file, _ := g.run(ctx, "config", "--path", "core.excludesFile")
	return cmp.Or(file, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", "ignore"))
}

// readIndex returns what the user's index has under dir, and which of that it doesn't expect on disk.
func readIndex(ctx context.Context, dir string) (tracked entries, absent map[string]bool, err error) {
	lines, err := usersGit(dir).list(ctx, "ls-files", "-z", "--stage", "-t", "--full-name")
	tracked, absent = entries{}, map[string]bool{}
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		tracked[path], absent[path] = entry{fields[1], fields[2]}, fields[0] == "S"
	}
	return tracked, absent, err
}

var specialInIgnoreRule = regexp.MustCompile(`[\\*?\[ ]`)

// ignoreRule is an ignore rule for one path.
func ignoreRule(path string) string { return "/" + specialInIgnoreRule.ReplaceAllString(path, `\$0`) }

// stage fills an index of g's with what the user's has, so that a tracked file counts even if it is ignored.
func (f *folder) stage(ctx context.Context, g git, private []string) (*stage, error) {
	// A sparse checkout has not deleted what it leaves out.
	s := &stage{idLength: 40, absent: f.absent}
	s.git = g.in(f.top).with("GIT_LITERAL_PATHSPECS=1").withConfig("core.excludesFile", f.excludesFile)
	if f.sha256 {
		s.idLength = 64
	}
	if f.common != "" {
		rules, _ := os.ReadFile(filepath.Join(f.common, "info", "exclude"))
		for _, path := range f.ignored {
			rules = append(rules, "\n"+strings.ReplaceAll(ignoreRule(path), "\n", "?")...)
		}
		if err := writeFile(g.dir, "info/exclude", string(rules)); err != nil {
			return nil, err
		}
	}
	var hidden []string
	for _, dir := range private {
		if _, inside := within(dir, filepath.Join(f.top, f.prefix)); inside {
			return nil, refuse("the workspace is inside %s, which is never sent anywhere: keep the two apart", dir)
		}
		rel, inside := within(f.top, dir)
		if !inside {
			continue
		}
		hidden = append(hidden, rel+"/")
		s.scope = append(s.scope, "--exclude="+ignoreRule(rel))
		if f.head == "" {
			continue
		}
		if _, err := usersGit(f.top).run(ctx, "cat-file", "-e", f.head+":"+rel); err == nil {
			return nil, refuse("%s is committed in the workspace, but holds Rostrum's own data, which is never sent anywhere: remove it from git", dir)
		}
	}
	if f.prefix != "" {
		s.scope = append(s.scope, "--", f.prefix)
	}
	unwanted := func(path string, _ entry) bool {
		return !strings.HasPrefix(path, f.prefix) || slices.ContainsFunc(hidden, func(dir string) bool { return strings.HasPrefix(path, dir) })
	}
	maps.DeleteFunc(f.tracked, unwanted)
	known := maps.Clone(f.inner)
	maps.Copy(known, f.tracked)
	maps.DeleteFunc(known, func(path string, e entry) bool { return unwanted(path, e) || f.submodules[path] != entry{} })
	return s, g.writeIndex(ctx, filepath.Join(g.dir, "index"), known)
}

// bundle packs the commits that origin describes.
func (f *folder) bundle(ctx context.Context, g git, s *stage) (*runs.Bundle, error) {
	if _, err := s.update(ctx); err != nil {
		return nil, fmt.Errorf("read the workspace: %w", err)
	}
	onDisk, err := g.entries(ctx, "ls-files", "--stage")
	if err != nil {
		return nil, err
	}
	layers, o := []layer{{onDisk, snapshotSubject}}, origin{}
	if f.common != "" {
		if layers, o, err = f.layers(ctx, onDisk); err != nil {
			return nil, err
		}
	}
	trees := make([]string, len(layers))
	for i, l := range layers {
		if i > 0 && maps.Equal(l.files, layers[i-1].files) {
			trees[i] = trees[i-1]
			continue
		}
		files := make(entries, len(l.files))
		for path, e := range l.files {
			files[strings.TrimPrefix(path, f.prefix)] = e
		}
		if trees[i], err = g.writeTree(ctx, files); err != nil {
			return nil, err
		}
	}
	// The user's objects are borrowed only now: git would touch each one that it was asked to write.
	if f.common != "" {
		if err := writeFile(g.dir, "objects/info/alternates", filepath.Join(f.common, "objects")+"\n"); err != nil {
			return nil, err
		}
	}
	last := commit{time: plainTime}
	if f.head != "" {
		if err := writeFile(g.dir, "shallow", f.head+"\n"); err != nil {
			return nil, err
		}
		if last, err = g.read(ctx, f.head); err != nil {
			return nil, err
		}
	}
	for i, l := range layers {
		if trees[i] == last.tree && (l.message != o.message() || last.id == f.head && len(o.filters) == 0) {
			continue
		}
		if last, err = g.write(ctx, commit{tree: trees[i], parents: strings.Fields(last.id), time: last.time, message: l.message}); err != nil {
			return nil, err
		}
	}
	data, err := g.encode(ctx, bundle{commit: last.id, shallow: f.head})
	return &runs.Bundle{Commit: last.id, Data: data}, err
}
