package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// repository returns what git reads outside dir when it is run there. A confined
// process can rewrite dir's .git, so a pointer in it counts only if something that
// the process can't write bears it out.
func repository(dir string, writable []string) (found []string) {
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
	own := pointer(dotGit)
	if filepath.Base(filepath.Dir(own)) == "worktrees" && !withinAny(own, writable) && pointer(filepath.Join(own, "gitdir")) == dotGit {
		found = append(found, filepath.Dir(filepath.Dir(own)))
	}
	// A workspace's clone, CACHE/scratch/ID/work, is new at this point, and borrows objects from a store.
	if scratch := filepath.Dir(filepath.Dir(top)); filepath.Base(scratch) == "scratch" {
		if store := pointer(filepath.Join(dotGit, "objects/info/alternates")); Within(store, filepath.Join(scratch, "../stores")) {
			found = append(found, store)
		}
	}
	return found
}

// pointer returns the path that one of git's small files holds, if it is one.
func pointer(file string) string {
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
