package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"example.com/rostrum/internal/workspace"
)

// gitPaths returns what git reads outside dir when it is run there. A confined
// process can rewrite dir's .git, so a pointer in it counts only if something that
// the process can't write confirms it.
func gitPaths(dir string, writable []string) (found []string) {
	top := dir
	for ; !exists(top, ".git"); top = filepath.Dir(top) {
		if top == "/" {
			return nil
		}
	}
	// A home folder may be a repository, of its owner's settings.
	if holdsAny(top, homes()) {
		return nil
	}
	found = append(found, top)
	dotGit := filepath.Join(top, ".git")
	// A linked worktree's own folder is COMMON/worktrees/NAME, and points back.
	own := readPointer(dotGit)
	if filepath.Base(filepath.Dir(own)) == "worktrees" && !withinAny(own, writable) && readPointer(filepath.Join(own, "gitdir")) == dotGit {
		found = append(found, filepath.Dir(filepath.Dir(own)))
	}
	// A workspace's clone is new at this point, and borrows objects from a store.
	if stores, isClone := workspace.StoresOf(top); isClone {
		if store := readPointer(filepath.Join(dotGit, "objects/info/alternates")); Within(store, stores) {
			found = append(found, store)
		}
	}
	return found
}

// readPointer returns the path that one of git's small files holds, if it is one.
func readPointer(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	text, _ := os.ReadFile(file)
	path := strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: ")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return Resolve(path)
}
