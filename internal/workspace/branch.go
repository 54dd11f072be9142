package workspace

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Branch makes a new branch of a commit, in the repository that dir is in, and
// changes nothing else there. Each commit of the branch has what git add would
// have stored. It returns the last of them, and what the user should know.
func (r *Repo) Branch(ctx context.Context, id, dir, name string) (tip string, notes []string, err error) {
	user, ref := usersGit(dir), "refs/heads/"+name
	succeeds := func(args ...string) bool {
		_, err := user.run(ctx, args...)
		return err == nil
	}
	if _, err := user.run(ctx, "rev-parse", "--git-dir"); err != nil {
		return "", nil, refuse("--branch works inside the workspace's repository (%v): go there, or use --dir", err)
	}
	switch current, _ := user.run(ctx, "symbolic-ref", "-q", "HEAD"); {
	case name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || !succeeds("check-ref-format", ref):
		return "", nil, refuse("%q can't be the name of a branch", name)
	case current == ref || succeeds("show-ref", "--verify", "-q", ref):
		return "", nil, refuse("branch %s already exists: name a new one", name)
	case r.shallow != "" && !succeeds("cat-file", "-e", r.shallow+"^{commit}"):
		return "", nil, refuse("this repository lacks commit %s, which the run began from: fetch it, go to the right repository, or use --dir", r.shallow)
	}
	c, err := r.converter(ctx, user)
	if err != nil {
		return "", nil, err
	}
	h := &history{converter: c, files: map[version]*file{}, ignored: map[string]bool{}, withheld: map[version]bool{}}
	if tip, err = h.rewrite(ctx, id); err != nil {
		return "", nil, err
	}
	revisions := tip + "\n"
	if r.shallow != "" {
		revisions += "^" + r.shallow + "\n"
	}
	var pack bytes.Buffer
	if err := r.stream(ctx, strings.NewReader(revisions), &pack, "pack-objects", "--revs", "--stdout", "-q"); err != nil {
		return "", nil, err
	}
	if err := user.unpack(ctx, pack.Bytes()); err != nil {
		return "", nil, err
	}
	// The empty old value refuses a branch that has appeared meanwhile.
	_, err = user.run(ctx, "update-ref", "-m", "orchestrator checkout", ref, tip, "")
	if exited(err, 128) {
		return "", nil, refuse("can't make branch %s: %v", name, err)
	}
	return tip, h.notes(), err
}

// history turns a run's commits into a branch's. A version of a file is converted
// once, so merges agree with their parents even if a filter never gives the same bytes twice.
type history struct {
	*converter
	// commits are the base and those after it, parents first.
	commits []commit
	// changes are each commit's, from its first parent. The base's are from the origin.
	changes map[string][]change
	files   map[version]*file
	// ignored are new files of steps that the user's own rules ignore.
	ignored map[string]bool
	// withheld are versions of the user's untracked files that the result doesn't have.
	withheld map[version]bool
}

type change struct {
	path     string
	from, to entry
}

func differences(from, to entries) (changes []change) {
	all := entries{}
	maps.Copy(all, from)
	maps.Copy(all, to)
	for _, path := range all.paths() {
		if from[path] != to[path] {
			changes = append(changes, change{path, from[path], to[path]})
		}
	}
	return changes
}

// rewrite returns the branch's commit for one of the run's.
func (h *history) rewrite(ctx context.Context, result string) (string, error) {
	folders, err := h.repo.entries(ctx, "ls-tree", "-r", "-d", result)
	if err != nil {
		return "", err
	}
	if changed, _, err := h.repo.changedSubmodules(ctx, h.origin, folders); err != nil {
		return "", err
	} else if len(changed) > 0 {
		return "", refuse("the run changed files in submodule %s, which a branch can't hold: use --dir", listPaths(changed))
	}
	if err := h.read(ctx, result); err != nil {
		return "", err
	}
	last, err := h.repo.entries(ctx, "ls-tree", "-r", result)
	if err != nil {
		return "", err
	}
	h.findWithheld(last)
	h.findMovedExecutables()
	files, err := h.collect(ctx)
	if err == nil {
		err = h.convert(ctx, files, result)
	}
	if err != nil {
		return "", err
	}
	return h.write(ctx, result)
}

func (h *history) read(ctx context.Context, result string) error {
	r := h.repo
	base, err := r.read(ctx, r.source.Base)
	if err != nil {
		return err
	}
	baseFiles, err := r.entries(ctx, "ls-tree", "-r", base.id)
	if err != nil {
		return err
	}
	later, err := r.log(ctx, "--topo-order", "--reverse", result, "^"+base.id)
	if err != nil {
		return err
	}
	h.commits, h.changes = append([]commit{base}, later...), map[string][]change{base.id: differences(h.given, baseFiles)}
	var pairs strings.Builder
	known := map[string]bool{base.id: true}
	for _, c := range later {
		if len(c.parents) == 0 || slices.ContainsFunc(c.parents, func(id string) bool { return !known[id] }) {
			return refuse("commit %s does not descend from the run's base", c.id)
		}
		known[c.id] = true
		fmt.Fprintln(&pairs, c.id, c.parents[0])
	}
	out, err := r.runWithInput(ctx, pairs.String(), "diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none")
	at := func(mode, id string) entry {
		if mode == "000000" {
			return entry{}
		}
		return entry{mode, id}
	}
	var id string
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[1:] {
		if about := strings.Fields(strings.TrimPrefix(fields[0], ":")); len(about) == 5 {
			fields = fields[1:]
			h.changes[id] = append(h.changes[id], change{fields[0], at(about[0], about[2]), at(about[1], about[3])})
		} else {
			id = fields[0]
		}
	}
	return err
}

// findWithheld keeps an untracked file out of every commit unless the last has a change to it,
// since a push publishes them all. That goes for the names that it had on the way too.
func (h *history) findWithheld(last entries) {
	paths, blobs := map[string]bool{}, map[string]bool{}
	for path, e := range h.given {
		if h.start[path].mode == "" && (last[path] == e || last[path].mode == "") && h.submoduleOf(path) == "" {
			paths[path] = true
			blobs[e.id] = blobs[e.id] || last[path] == e && e.id != h.emptyBlob
		}
	}
	for _, c := range h.commits[1:] {
		// A file that is moved and edited at once can't be told from the others that are new.
		moved := slices.ContainsFunc(h.changes[c.id], func(ch change) bool { return paths[ch.path] && ch.to.mode == "" })
		for _, ch := range h.changes[c.id] {
			if (blobs[ch.to.id] || moved && ch.from.mode == "") && h.start[ch.path].mode == "" && last[ch.path].mode == "" {
				paths[ch.path] = true
			}
			if ch.to.mode != "" && (paths[ch.path] || blobs[ch.to.id] && ch.to.id != last[ch.path].id) {
				h.withheld[version{ch.path, ch.to}] = true
			}
		}
	}
}

// findMovedExecutables finds where executable files were moved, as git mv keeps their mode whatever core.fileMode says.
func (h *history) findMovedExecutables() {
	for _, c := range h.commits[1:] {
		gone := map[string]bool{}
		for _, ch := range h.changes[c.id] {
			if ch.to.mode == "" && (h.start[ch.path].mode == executable || h.movedExecutables[ch.path]) {
				gone[ch.from.id] = true
			}
		}
		for _, ch := range h.changes[c.id] {
			if gone[ch.to.id] {
				h.movedExecutables[ch.path] = true
			}
		}
	}
}

// collect returns the versions that may need converting.
func (h *history) collect(ctx context.Context) (files []*file, err error) {
	base := h.commits[0].id
	rules, added, seen := map[string]string{}, map[string][]string{}, map[string]bool{}
	for _, c := range h.commits {
		rules[c.id] = c.id
		if c.id != base && !slices.ContainsFunc(h.changes[c.id], func(ch change) bool { return isRuleFile(ch.path) }) {
			rules[c.id] = rules[c.parents[0]]
		}
		for _, ch := range h.changes[c.id] {
			v := version{ch.path, ch.to}
			if v.mode == "" || v.entry == h.given[v.path] || h.withheld[v] || h.submoduleOf(v.path) != "" {
				continue
			}
			if c.id != base && !seen[v.path] && h.given[v.path].mode == "" && h.start[v.path].mode == "" {
				added[rules[c.id]] = append(added[rules[c.id]], h.origin.prefix+v.path)
			}
			seen[v.path] = true
			if h.files[v] == nil && (entry{mode: h.mode(v)}).regular() {
				h.files[v] = &file{version: v, commit: c.id, rules: rules[c.id]}
				files = append(files, h.files[v])
			}
		}
	}
	// A clone has neither the user's own ignore files nor those of the folders above it.
	for id, paths := range added {
		g, err := h.rulesAt(ctx, id)
		if err != nil {
			return nil, err
		}
		ignored, err := g.checkPaths(ctx, paths, "check-ignore", "--no-index")
		if err != nil && !exited(err, 1) {
			return nil, err
		}
		for _, path := range ignored {
			h.ignored[strings.TrimPrefix(path, "./"+h.origin.prefix)] = true
		}
	}
	return slices.DeleteFunc(files, func(f *file) bool { return h.ignored[f.path] }), nil
}

// submoduleOf returns the submodule that a file lies in, if the run has that submodule's files.
func (h *history) submoduleOf(file string) string {
	for above := path.Dir(file); above != "." && len(h.origin.submodules) > 0; above = path.Dir(above) {
		if h.start[above].mode == gitlink && h.given[above].mode == "" {
			return above
		}
	}
	return ""
}

// stored returns what the branch has for a version.
func (h *history) stored(v version) entry {
	switch f := h.files[v]; {
	case v.entry == h.given[v.path] || h.withheld[v]:
		return h.start[v.path]
	case v.mode == "" || h.ignored[v.path]:
		return entry{}
	case f != nil:
		return entry{h.mode(v), f.stored}
	}
	return entry{h.mode(v), v.id}
}

// edits returns what a commit changes on the branch. The zero entry deletes.
func (h *history) edits(id string) entries {
	edits, submodules := entries{}, entries{}
	for _, ch := range h.changes[id] {
		submodule := h.submoduleOf(ch.path)
		switch to := h.stored(version{ch.path, ch.to}); {
		case submodule != "" && ch.to.mode == "": // its files come and go together
			submodules[submodule] = entry{}
		case submodule != "":
			submodules[submodule] = h.start[submodule]
		case to != h.stored(version{ch.path, ch.from}):
			edits[ch.path] = to
		}
	}
	for path, e := range submodules {
		if edits[path].mode == "" {
			edits[path] = e
		}
	}
	return edits
}

// write makes the branch's commits in one process, and leaves out those that would be empty.
func (h *history) write(ctx context.Context, result string) (string, error) {
	r, base := h.repo, h.commits[0]
	var script strings.Builder
	marks := 0
	add := func(c commit, edits entries) string {
		if len(c.parents) == 1 && len(edits) == 0 {
			return c.parents[0]
		}
		marks++
		fmt.Fprintf(&script, "reset refs/branch\ncommit refs/branch\nmark :%d\ncommitter %s %d +0000\ndata %d\n%s\n", marks, author, c.time, len(c.message), c.message)
		word := "from"
		for _, parent := range c.parents {
			fmt.Fprintln(&script, word, parent)
			word = "merge"
		}
		// Deletions go first, since a file may take the place of a folder.
		for path, e := range edits {
			if e.mode == "" {
				fmt.Fprintf(&script, "D \"%s\"\n", escaped.Replace(path))
			}
		}
		for _, path := range edits.paths() {
			if e := edits[path]; e.mode != "" {
				fmt.Fprintf(&script, "M %s %s \"%s\"\n", e.mode, e.id, escaped.Replace(path))
			}
		}
		script.WriteString("\n")
		return fmt.Sprint(":", marks)
	}

	// All that the user had changed, staged or not, is one commit.
	first, before, after := commit{time: base.time, message: snapshotSubject}, entries{}, entries{}
	if r.shallow != "" {
		var err error
		if before, err = r.entries(ctx, "ls-tree", "-r", r.shallow); err != nil {
			return "", err
		}
		first.parents, first.message = []string{r.shallow}, changesSubject
	}
	maps.Copy(after, h.start)
	maps.Copy(after, h.edits(base.id))
	edits := entries{}
	for _, ch := range differences(before, after) {
		edits[ch.path] = ch.to
	}
	made := map[string]string{base.id: add(first, edits)}
	for _, c := range h.commits[1:] {
		var parents []string
		for _, id := range c.parents {
			if !slices.Contains(parents, made[id]) {
				parents = append(parents, made[id])
			}
		}
		c.parents = parents
		made[c.id] = add(c, h.edits(c.id))
	}
	if made[result] == r.shallow {
		return r.shallow, nil
	}
	return r.runWithInput(ctx, script.String()+"get-mark "+made[result]+"\n", "fast-import", "--quiet", "--force")
}

// escaped writes a path between quotes for fast-import.
var escaped = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (h *history) notes() (notes []string) {
	if h.repo.shallow == "" {
		notes = append(notes, "The workspace was not the top of a repository with commits, so this branch shares no history with any other.")
	}
	if len(h.ignored) > 0 {
		notes = append(notes, "Your ignore rules keep these new files off the branch (--dir has them): "+listPaths(slices.Sorted(maps.Keys(h.ignored))))
	}
	slices.Sort(h.keptFilter)
	if len(h.keptFilter) > 0 {
		notes = append(notes, "These files went through their filter, though the branch's .gitattributes doesn't name it: "+listPaths(slices.Compact(h.keptFilter)))
	}
	return notes
}
