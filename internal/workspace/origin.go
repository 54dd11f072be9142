package workspace

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// The snapshot of a repository is up to three commits on top of its HEAD:
//
//  1. The index, in stored form. A branch starts from these files.
//  2. The origin: what else the disk has that is no change of the user's:
//     working forms, untracked files and the files of submodules.
//  3. The user's changes on disk.
//
// So a branch is the first with whatever has changed since the second. Each is
// left out if it would say nothing, and with no origin the first is too.
const (
	snapshotSubject = "Snapshot of the workspace\n"
	stagedSubject   = "Staged changes in the workspace\n"
	originSubject   = "The workspace as it is checked out\n"
	changesSubject  = "Uncommitted changes in the workspace\n"

	prefixTrailer    = "Rostrum-Folder: %q\n"
	filterTrailer    = "Rostrum-Filter: %q for %q\n"
	submoduleTrailer = "Rostrum-Submodule: %q ignores %q\n"
)

// origin is what a branch needs to know of the folder that a run was started in.
type origin struct {
	// commit is the origin, and start its parent. With no origin, both are the
	// commit that the run began from, and empty for a plain folder.
	commit, start string
	// prefix is the way down to the workspace from the top of its repository.
	prefix string
	// filters are those that were in use, each with one of its files.
	filters map[string]string
	// submodules are those whose files the origin has in place of a gitlink, nested ones too.
	submodules []string
	// excludes are, for each of them, the user's ignore rules that are in no .gitignore.
	excludes map[string]string
}

func (o origin) message() string {
	var text strings.Builder
	if o.prefix != "" {
		fmt.Fprintf(&text, prefixTrailer, o.prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(o.filters)) {
		fmt.Fprintf(&text, filterTrailer, name, o.filters[name])
	}
	for _, path := range o.submodules {
		fmt.Fprintf(&text, submoduleTrailer, path, o.excludes[path])
	}
	if text.Len() == 0 {
		return originSubject
	}
	return originSubject + "\n" + text.String()
}

func (r *Repo) origin(ctx context.Context) (origin, error) {
	o := origin{commit: r.shallow, start: r.shallow, filters: map[string]string{}, excludes: map[string]string{}}
	if r.source.Base == r.shallow {
		return o, nil
	}
	commits, err := r.log(ctx, "-2", r.source.Base)
	// The user's own HEAD, whatever it says, has no parent here.
	i := slices.IndexFunc(commits, func(c commit) bool { return len(c.parents) == 1 && strings.HasPrefix(c.message, originSubject) })
	if i < 0 {
		return o, err
	}
	o.commit, o.start = commits[i].id, commits[i].parents[0]
	for line := range strings.Lines(commits[i].message) {
		var name, path, rules string
		if n, _ := fmt.Sscanf(line, filterTrailer, &name, &path); n == 2 {
			o.filters[name] = path
		} else if n, _ := fmt.Sscanf(line, submoduleTrailer, &path, &rules); n == 2 {
			o.submodules = append(o.submodules, path)
			o.excludes[path] = rules
		} else if n, _ := fmt.Sscanf(line, prefixTrailer, &path); n == 1 {
			o.prefix = path
		}
	}
	if o.prefix != "" && (!filepath.IsLocal(o.prefix) || !strings.HasSuffix(o.prefix, "/")) {
		return o, refuse("the run's snapshot names the folder %q, which can't be in a repository", o.prefix)
	}
	return o, err
}

// layer is a commit of a snapshot, with paths from the top of the repository.
type layer struct {
	files   entries
	message string
}

// layers divides what is on disk into the commits of a snapshot.
func (f *folder) layers(ctx context.Context, onDisk entries) (_ []layer, o origin, err error) {
	user := usersGit(f.top)
	filters, err := user.filters(ctx)
	if err != nil {
		return nil, o, err
	}
	// With its filters off, git names every file that its index can't vouch for.
	// Making a branch tells those that were changed from those that were only touched.
	for name := range filters {
		user = user.withConfig("filter."+name+".clean", "", "filter."+name+".process", "", "filter."+name+".required", "false")
	}
	unsure, err := user.with("GIT_LITERAL_PATHSPECS=1").list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=all", "--", "./"+f.prefix)
	if err != nil {
		return nil, o, err
	}
	o = origin{prefix: f.prefix, submodules: slices.Sorted(maps.Keys(f.excludes)), excludes: f.excludes}
	staged, checkedOut := maps.Clone(f.tracked), maps.Clone(onDisk)
	for _, path := range f.tracked.paths() {
		if head, ok := f.submodules[path]; ok {
			staged[path] = head
		} else if f.tracked[path].mode == gitlink {
			unsure = append(unsure, path)
		}
	}
	for _, path := range unsure {
		was, tracked := f.tracked[path]
		if _, there := onDisk[path]; tracked && there {
			checkedOut[path] = was
		} else if _, submodule := f.submodules[path]; !submodule {
			delete(staged, path)
		}
	}
	if o.filters, err = f.filtersInUse(ctx, filters, onDisk); err != nil {
		return nil, o, err
	}
	first := stagedSubject
	if f.head == "" {
		first = snapshotSubject
	}
	return []layer{{staged, first}, {checkedOut, o.message()}, {onDisk, changesSubject}}, o, nil
}

// filtersInUse returns those of the user's that a file has.
func (f *folder) filtersInUse(ctx context.Context, filters map[string]bool, onDisk entries) (map[string]string, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	paths := slices.DeleteFunc(onDisk.paths(), func(path string) bool { return f.inner[path] != entry{} })
	found, err := usersGit(f.top).attributes(ctx, paths)
	used := map[string]string{}
	for _, path := range paths {
		if name := found[path].filter; filters[name] && used[name] == "" {
			used[name] = strings.TrimPrefix(path, f.prefix)
		}
	}
	return used, err
}
