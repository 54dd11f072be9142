package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/tempdir"
)

// readSubmodules notes the submodules of an index that are checked out, and what they hold.
func (f *folder) readSubmodules(ctx context.Context, index entries) error {
	for path, e := range index {
		if e.mode != gitlink || !strings.HasPrefix(path, f.prefix) {
			continue
		}
		dir := filepath.Join(f.top, path)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || resolve(dir) != dir {
			continue
		}
		// The ceiling keeps git from taking the outer repository for one that is broken.
		user := usersGit(dir).with("GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir))
		head, err := user.run(ctx, "rev-parse", "--verify", "HEAD")
		if exited(err, 128) {
			return refuse("submodule %s can't be read (%v): mend it, or empty its folder", quotePath(path), err)
		} else if err != nil {
			return err
		}
		tracked, absent, err := readIndex(ctx, dir)
		if err != nil {
			return err
		}
		ignored, err := user.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		if err != nil {
			return err
		}
		for _, name := range ignored {
			f.ignored = append(f.ignored, path+"/"+name)
		}
		exclude, err := user.run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
		if err != nil {
			return err
		}
		global, _ := os.ReadFile(user.excludesFile(ctx))
		local, _ := os.ReadFile(exclude)
		f.excludes[strings.TrimPrefix(path, f.prefix)] = string(global) + "\n" + string(local)
		inner := entries{}
		for name, e := range tracked {
			if !absent[name] {
				inner[path+"/"+name], f.inner[path+"/"+name] = e, e
			}
		}
		f.submodules[path] = entry{gitlink, head}
		if err := f.readSubmodules(ctx, inner); err != nil {
			return err
		}
	}
	return nil
}

// changedSubmodules compares the folders of a tree, as ls-tree -r -d has them, with
// the origin's. It returns the submodules whose files differ, and those that are gone.
func (r *Repo) changedSubmodules(ctx context.Context, o origin, folders entries) (changed, gone []string, err error) {
	if len(o.submodules) == 0 {
		return nil, nil, nil
	}
	given, err := r.entries(ctx, "ls-tree", "-r", "-d", o.commit)
	for _, path := range o.submodules {
		if now, there := folders[path]; now != given[path] && there {
			changed = append(changed, path)
		} else if now != given[path] {
			gone = append(gone, path)
		}
	}
	return changed, gone, err
}

// checkSubmodules fails if the attempt has changed one. A branch holds only a
// submodule's commit, so the change would be lost.
func (c *Clone) checkSubmodules(ctx context.Context, tree string, final bool) error {
	folders, err := c.repo.entries(ctx, "ls-tree", "-r", "-d", tree)
	if err != nil {
		return err
	}
	changed, gone, err := c.repo.changedSubmodules(ctx, c.origin, folders)
	if err != nil {
		return err
	}
	// examples has a changed file of each submodule that has one.
	examples := map[string]string{}
	var given, files entries
	if len(c.origin.submodules) > 0 {
		files, err = c.repo.entries(ctx, "ls-tree", "-r", tree)
		if err == nil && len(changed) > 0 {
			given, err = c.repo.entries(ctx, "ls-tree", "-r", c.origin.commit)
		}
	}
	all := slices.Clone(c.origin.submodules)
	for path, e := range folders {
		if err == nil && e.mode == gitlink {
			all = append(all, path)
			examples[path], err = c.changedIn(ctx, path, e.id)
		}
	}
	for _, path := range c.origin.submodules {
		if err == nil {
			examples[path], err = c.newInSubmodule(ctx, path, all, files)
		}
	}
	if err != nil {
		return err
	}
	if len(changed) > 0 {
		for _, ch := range differences(given, files) {
			if under(changed[0], ch.path) {
				examples[changed[0]] = ch.path
			}
		}
	}
	maps.DeleteFunc(examples, func(_, file string) bool { return file == "" })
	changed = slices.Sorted(maps.Keys(examples))
	if len(changed) > 0 {
		return fmt.Errorf("files were changed in submodule %s, such as %s, and a run can't keep that: leave it as it is, "+
			"have the submodule ignore what needn't be kept, or make it the workspace of a run of its own", listPaths(changed), quotePath(examples[changed[0]]))
	}
	if !final {
		return nil
	}
	return c.checkListed(ctx, tree, folders, gone)
}

// checkListed fails if .gitmodules has come to list what is no submodule. One
// that was added or moved would become ordinary files, unnoticed.
func (c *Clone) checkListed(ctx context.Context, tree string, folders entries, gone []string) error {
	now, err := c.repo.listedSubmodules(ctx, tree)
	if err != nil || len(now) == 0 {
		return err
	}
	gone = slices.DeleteFunc(gone, func(path string) bool { return !slices.Contains(now, path) })
	if len(gone) > 0 {
		return fmt.Errorf("submodule %s is gone, but .gitmodules still lists it: put it back, or remove it there too", listPaths(gone))
	}
	before, err := c.repo.listedSubmodules(ctx, c.since)
	added := slices.DeleteFunc(now, func(path string) bool {
		return folders[path].mode == gitlink || slices.Contains(c.origin.submodules, path) || slices.Contains(before, path)
	})
	if err == nil && len(added) > 0 {
		return fmt.Errorf("submodule %s was added, and a run can't keep that: add it before the run, or remove it from .gitmodules to keep its files as ordinary ones", listPaths(added))
	}
	return err
}

// listedSubmodules returns the paths in a tree's .gitmodules, and none if that is missing or can't be parsed.
func (r *Repo) listedSubmodules(ctx context.Context, tree string) ([]string, error) {
	paths, err := r.list(ctx, "config", "-z", "--no-includes", "--blob", tree+":.gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if exited(err, 1) || exited(err, 128) {
		return nil, nil
	}
	for i, line := range paths {
		_, paths[i], _ = strings.Cut(line, "\n")
	}
	return paths, err
}

// newInSubmodule returns a file that is not among known, in a submodule that came with its
// files. As in git, no rules apply there but its own, and those stop at the submodules in it.
func (c *Clone) newInSubmodule(ctx context.Context, path string, submodules []string, known entries) (string, error) {
	dir, scratch := filepath.Join(resolve(c.dir), path), c.repo.scratch.dir
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || resolve(dir) != dir {
		return "", nil
	}
	if err := writeFile(scratch, "excludes", c.origin.excludes[path]); err != nil {
		return "", err
	}
	args := []string{"ls-files", "-z", "--others", "--exclude-standard", "--exclude-from=" + filepath.Join(scratch, "excludes")}
	for _, other := range submodules {
		if nested, ok := strings.CutPrefix(other, path+"/"); ok {
			args = append(args, "--exclude="+ignoreRule(nested)+"/")
		}
	}
	names, err := c.repo.in(dir).with("GIT_INDEX_FILE="+filepath.Join(scratch, "no-index")).list(ctx, args...)
	for _, name := range names {
		if file := path + "/" + name; known[file].mode == "" {
			return file, err
		}
	}
	return "", err
}

// changedIn returns a file that has changed in a submodule that came with none. It may
// still have none, or just those of its commit, as git submodule update leaves it.
func (c *Clone) changedIn(ctx context.Context, path, commit string) (file string, err error) {
	dir := filepath.Join(c.dir, path)
	gitDir := filepath.Join(dir, ".git")
	info, err := os.Lstat(gitDir)
	if err != nil {
		err := filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				file = path + strings.TrimPrefix(name, dir)
				return fs.SkipAll
			}
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return file, err
	}
	if info.Mode().IsRegular() && info.Size() < 1<<16 {
		link, _ := os.ReadFile(gitDir)
		gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		if !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(dir, gitDir)
		}
	}
	// Only the objects are borrowed from the attempt's repository, never its configuration.
	own := filepath.Join(c.repo.scratch.dir, "submodule")
	tempdir.Remove(own)
	g, err := ownGit(own, len(commit) == 64)
	if err == nil {
		// Its own attributes had their say when it was checked out. They can name no program here.
		err = errors.Join(writeFile(own, "info/attributes", ""), writeFile(own, "objects/info/alternates", filepath.Join(gitDir, "objects")+"\n"))
	}
	if err != nil {
		return "", err
	}
	g = g.in(dir)
	if _, err := g.run(ctx, "read-tree", commit); exited(err, 128) {
		return path + "/.git", nil
	} else if err != nil {
		return "", err
	}
	if differ, err := g.list(ctx, "ls-files", "-z", "--modified", "--others", "--exclude-standard"); err != nil {
		return "", err
	} else if len(differ) > 0 {
		return path + "/" + differ[0], nil
	}
	folders, err := g.entries(ctx, "ls-tree", "-r", "-d", commit)
	for nested, e := range folders {
		if e.mode == gitlink && file == "" && err == nil {
			file, err = c.changedIn(ctx, path+"/"+nested, e.id)
		}
	}
	return file, err
}
