package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rostrum/internal/base/tempdir"
)

// version is a file as one of the run's commits has it.
type version struct {
	path string
	entry
}

// file is a version on its way to the branch.
type file struct {
	version
	// commit is the first to have it, and rules the commit whose rule files apply there.
	commit, rules string
	attributes
	// usersRule says that the filter is the user's choice for this path, not a step's.
	usersRule bool
	// stored is the blob that git add makes of it.
	stored string
}

// converter finds what git add would store, by running the user's git on copies
// of the files. It writes objects only in the cache.
type converter struct {
	repo   *Repo
	origin origin
	// start and given are the files of the origin's parent and of the origin.
	start, given entries

	user git
	// top is that of the user's work tree, if there is one.
	top                          string
	filters                      map[string]bool
	fileMode, symlinks, autoCRLF bool
	rules                        map[string]git // by commit

	// emptyBlob is the id of an empty file, which is no secret.
	emptyBlob string
	// movedExecutables are the paths that steps moved executable files to.
	movedExecutables map[string]bool
	// keptFilter are paths that keep a filter which the result's rules don't give them.
	keptFilter []string
}

func (r *Repo) converter(ctx context.Context, user git) (c *converter, err error) {
	c = &converter{repo: r, rules: map[string]git{}, movedExecutables: map[string]bool{}}
	if c.emptyBlob, err = r.run(ctx, "hash-object", "--stdin"); err != nil {
		return nil, err
	}
	if c.origin, err = r.origin(ctx); err != nil {
		return nil, err
	}
	if c.origin.commit != "" {
		if c.start, err = r.entries(ctx, "ls-tree", "-r", c.origin.start); err != nil {
			return nil, err
		}
		if c.given, err = r.entries(ctx, "ls-tree", "-r", c.origin.commit); err != nil {
			return nil, err
		}
	}
	gitDir, err := user.run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	if c.filters, err = user.filters(ctx); err != nil {
		return nil, err
	}
	c.top, _ = user.run(ctx, "rev-parse", "--show-toplevel")
	setting := func(key string) string {
		value, _ := user.run(ctx, "config", "--type=bool-or-str", key)
		return value
	}
	c.fileMode, c.symlinks = setting("core.fileMode") != "false", setting("core.symlinks") != "false"
	c.autoCRLF = cmp.Or(setting("core.autocrlf"), "false") != "false"
	c.user = user.with("GIT_DIR="+gitDir, "GIT_OBJECT_DIRECTORY="+r.storePath("objects")).
		withConfig("core.splitIndex", "false", "core.sparseCheckout", "false", "index.sparse", "false")
	for name, cleans := range c.filters {
		if cleans { // or git would store the file as it is if the filter failed
			c.user = c.user.withConfig("filter."+name+".required", "true")
		}
	}
	return c, nil
}

// mode is the one that git add would give v.
func (c *converter) mode(v version) string {
	switch was := c.start[v.path]; {
	case !v.regular():
		return v.mode
	case was.mode != "" && v.mode == c.given[v.path].mode, was.mode == symlink && !c.symlinks, was.regular() && !c.fileMode:
		return was.mode
	case !c.fileMode && c.movedExecutables[v.path]:
		return executable
	case !c.fileMode:
		return plainFile
	}
	return v.mode
}

// convert sets the stored form of files, which are on the way to the commit result.
func (c *converter) convert(ctx context.Context, files []*file, result string) error {
	// A blob that the start has is in stored form already, wherever it has been moved to.
	sources := map[string]string{}
	for _, f := range files {
		sources[f.id] = ""
	}
	for _, path := range c.start.paths() {
		if source, wanted := sources[c.start[path].id]; wanted && source == "" {
			sources[c.start[path].id] = path
		}
	}
	copied := slices.DeleteFunc(c.given.paths(), func(path string) bool {
		_, wanted := sources[c.given[path].id]
		return !wanted
	})
	began, err := c.classify(ctx, files, result, slices.AppendSeq(slices.Clone(copied), maps.Values(sources)))
	if err != nil {
		return err
	}
	var originals []*file
	for _, path := range copied {
		originals = append(originals, &file{version: version{path, c.given[path]}, attributes: began[path]})
	}
	if err := c.checkCopies(originals, files, sources); err != nil {
		return err
	}
	var touched, edited []*file
	usersOwn := map[string]bool{}
	for _, f := range files {
		usersOwn[f.path] = usersOwn[f.path] || f.commit == c.repo.source.Base
		wasLocked := f.filter != "" && c.origin.filters[f.filter] == "" && !usersOwn[f.path]
		was, source, special := c.start[f.path], began[sources[f.id]], f.filter != "" || f.encoding != ""
		switch {
		case was.regular() && f.id == c.given[f.path].id:
			f.stored = was.id
		case special && source.filter == f.filter && source.encoding == f.encoding, f.attributes == attributes{} && !c.autoCRLF:
			f.stored = f.id
		case !special || !was.regular():
		case f.commit == c.repo.source.Base && c.filters[f.filter]:
			touched = append(touched, f)
		case was.id == c.given[f.path].id && (c.repo.source.URL != "" || wasLocked || c.notOnDisk(f.path)):
			edited = append(edited, f)
		}
	}
	c.keepUnchanged(ctx, touched)
	if err := c.checkEdits(ctx, edited, began); err != nil {
		return err
	}
	return c.clean(ctx, slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.stored != "" }))
}

// checkCopies refuses a step's file that has the contents of a filtered one, but not its
// filter. Blobs that the start has, which are those with a source, are no secret.
func (c *converter) checkCopies(originals, files []*file, sources map[string]string) error {
	secrets := map[string]*file{}
	for _, f := range slices.Concat(originals, files) {
		if f.filter != "" && f.filter != "lfs" && f.id != c.emptyBlob && sources[f.id] == "" && secrets[f.id] == nil {
			secrets[f.id] = f
		}
	}
	for _, f := range files {
		if secret := secrets[f.id]; secret != nil && f.filter != secret.filter && f.commit != c.repo.source.Base {
			return refuse("%s has the contents of %s but not its filter %s, so the branch could have them in clear: give it that filter in your .gitattributes, or use --dir",
				quotePath(f.path), quotePath(secret.path), secret.filter)
		}
	}
	return nil
}

func (c *converter) notOnDisk(path string) bool {
	_, err := os.Lstat(filepath.Join(c.top, c.origin.prefix, path))
	return err != nil
}

// classify sets the attributes of files, and returns those that they and more paths had when the run began.
//
// A file has those of its own commit, except that it is filtered if it was when
// the run began, is in the user's folder, or is in the result. So a step's change
// to .gitattributes, early or late, leaves no commit with the file in clear.
func (c *converter) classify(ctx context.Context, files []*file, result string, more []string) (map[string]attributes, error) {
	prefix, base := c.origin.prefix, c.repo.source.Base
	paths, byRules := slices.Concat(more, slices.Collect(maps.Values(c.origin.filters))), map[string][]string{}
	for _, f := range files {
		paths = append(paths, f.path)
		byRules[f.rules] = append(byRules[f.rules], f.path)
	}
	byRules[base], byRules[result] = paths, paths
	if c.top != "" {
		byRules["user"], c.rules["user"] = paths, usersGit(c.top)
	}
	found := map[string]map[string]attributes{}
	for id, paths := range byRules {
		g, err := c.rulesAt(ctx, id)
		if err != nil {
			return nil, err
		}
		var asked []string
		for _, path := range paths {
			if path != "" {
				asked = append(asked, prefix+path)
			}
		}
		answers, err := g.attributes(ctx, asked)
		if err != nil {
			return nil, err
		}
		found[id] = map[string]attributes{}
		for path, a := range answers {
			found[id][strings.TrimPrefix(path, prefix)] = a
		}
	}
	for name, path := range c.origin.filters {
		if found[base][path].filter != name && found["user"][path].filter != name {
			return nil, refuse("%s had the filter %s when the run began, and no rule in this repository says so: go to the repository that the run began in, or use --dir", quotePath(path), name)
		}
	}
	for _, f := range files {
		f.attributes = found[f.rules][f.path]
		f.filter = ""
		for _, id := range []string{base, "user", result, f.rules} {
			if name := found[id][f.path].filter; name != "" {
				f.filter, f.usersRule = name, id == base || id == "user"
				break
			}
		}
		// Git would store it as it is, which is how a locked repository comes to hold secrets in clear.
		if f.filter != "" && !c.filters[f.filter] && f.id != c.start[f.path].id {
			return nil, refuse("%s needs the filter %s, which this repository doesn't have: unlock it or set it up (filter.%[2]s.clean), or use --dir", quotePath(f.path), f.filter)
		}
		if f.filter != "" && f.commit != base && f.filter != found[result][f.path].filter {
			c.keptFilter = append(c.keptFilter, f.path)
		}
	}
	return found[base], nil
}

// withStartBlobs returns copies of files that have the start's blobs.
func (c *converter) withStartBlobs(files []*file) (copies []*file) {
	for _, f := range files {
		was := *f
		was.id = c.start[f.path].id
		copies = append(copies, &was)
	}
	return copies
}

// keepUnchanged gives the start's blob to those of the user's files that are as
// git would check it out. A filter that adds salt would make each look changed.
func (c *converter) keepUnchanged(ctx context.Context, files []*file) {
	copies := c.withStartBlobs(files)
	// Whatever fails here is left to be cleaned.
	_ = c.roundTrip(ctx, copies, c.user.with("GIT_LFS_SKIP_SMUDGE=1"), c.repo.git)
	for i, f := range files {
		if copies[i].stored == f.id {
			f.stored = copies[i].id
		}
	}
}

// checkEdits is for files that steps were given in stored form, as from a URL or a locked repository.
// One that was written anew is converted like any other, but no edit is converted twice.
func (c *converter) checkEdits(ctx context.Context, files []*file, began map[string]attributes) error {
	var ids []string
	for _, f := range files {
		ids = append(ids, c.start[f.path].id, f.id)
	}
	texts, err := c.repo.blobs(ctx, ids)
	if err != nil {
		return err
	}
	var mixed []*file
	for i, f := range files {
		before, after := texts[2*i], texts[2*i+1]
		if began[f.path].encoding != "" && utf8.ValidString(after) && !strings.Contains(after, "\x00") {
			f.encoding = ""
		}
		if f.filter != "" && began[f.path].filter == f.filter && sharesLine(before, after) {
			mixed = append(mixed, f)
		}
	}
	// Some filters, such as that of Git LFS, know their own work and leave it alone.
	copies := c.withStartBlobs(mixed)
	if err := c.clean(ctx, copies); err != nil {
		return err
	}
	for _, was := range copies {
		if was.stored != was.id {
			return refuse("a step edited %s as the filter %s stores it, so that it can neither be filtered again nor be left as it is: use --dir, or start the run from a folder that has the file checked out", quotePath(was.path), was.filter)
		}
	}
	return nil
}

func sharesLine(before, after string) bool {
	old := map[string]bool{}
	for line := range strings.Lines(before) {
		old[line] = strings.ContainsFunc(line, unicode.IsLetter)
	}
	return before != "" && strings.Contains(after, before) || slices.ContainsFunc(slices.Collect(strings.Lines(after)), func(line string) bool { return old[line] })
}

// blobs returns the contents of each.
func (g git) blobs(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	out, err := g.runWithInput(ctx, strings.Join(ids, "\n")+"\n", "cat-file", "--batch=%(objectsize)")
	texts := make([]string, len(ids))
	for i := 0; err == nil && i < len(ids); i++ {
		header, rest, _ := strings.Cut(out, "\n")
		var size int
		size, err = strconv.Atoi(header)
		if err == nil {
			texts[i], out = rest[:size], strings.TrimPrefix(rest[size:], "\n")
		}
	}
	return texts, err
}

// temporaryPrefix starts the paths of files that are converted away from their own.
var temporaryPrefix = regexp.MustCompile(`rostrum-[A-Z2-7]{26}/\d+/`)

func (c *converter) clean(ctx context.Context, files []*file) error {
	err := c.roundTrip(ctx, files, c.repo.git, c.user)
	if failure, ok := errors.AsType[*gitError](err); ok && failure.command == "update-index" {
		return refuse("git could not store the run's files, so no branch was made (%.2000s): mend that, or use --dir", temporaryPrefix.ReplaceAllString(failure.stderr, ""))
	}
	return err
}

// roundTrip has one git write files on disk and another read them back, and sets what that one stored.
// Files with the same attributes go together, so only a filter starts a process for each.
func (c *converter) roundTrip(ctx context.Context, files []*file, writer, reader git) error {
	type group struct{ rule, commit string }
	groups, temporary := map[group]map[string]*file{}, "rostrum-"+rand.Text()
	for i, f := range files {
		// Filters read the file by its name, or salt with that. But only the user's rules
		// put one in its place: a step's could name the very script that the filter runs.
		g, name := group{f.rule(), f.commit}, c.origin.prefix+f.path
		if isRuleFile(name) {
			name += "~"
		}
		if !f.usersRule {
			g.commit, name = "", fmt.Sprintf("%s/%d/%s", temporary, i, name)
		}
		if groups[g] == nil {
			groups[g] = map[string]*file{}
		}
		groups[g][name] = f
	}
	for g, placed := range groups {
		if err := c.roundTripGroup(ctx, g.rule, placed, writer, reader); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) roundTripGroup(ctx context.Context, rule string, placed map[string]*file, writer, reader git) error {
	dir := filepath.Join(c.repo.scratch.dir, "convert")
	defer tempdir.Remove(dir)
	files, before := entries{}, entries{}
	for name, f := range placed {
		files[name] = entry{plainFile, f.id}
		// Under text=auto, git leaves CRLF in a file that has it in the index.
		if was := c.start[f.path]; was.regular() {
			before[name] = entry{plainFile, was.id}
		}
	}
	if err := cmp.Or(writeFile(dir, ".gitattributes", rule), c.linkNeighbours(dir, files)); err != nil {
		return err
	}
	if err := c.checkOut(ctx, writer.in(dir), files); err != nil {
		return err
	}
	index := dir + ".index"
	if err := c.repo.writeIndex(ctx, index, before); err != nil {
		return err
	}
	if err := reader.in(dir).with("GIT_INDEX_FILE="+index).updateIndex(ctx, files.paths(), "--add", "--stdin"); err != nil {
		return err
	}
	stored, err := c.repo.with("GIT_INDEX_FILE="+index).entries(ctx, "ls-files", "--stage")
	for name, f := range placed {
		f.stored = stored[name].id
		if f.stored == "" && err == nil {
			err = refuse("git will not store %s in this repository: use --dir", quotePath(f.path))
		}
	}
	return err
}

// checkOut has g write files in its work tree.
func (c *converter) checkOut(ctx context.Context, g git, files entries) error {
	index := filepath.Join(c.repo.scratch.dir, "checkout.index")
	if err := c.repo.writeIndex(ctx, index, files); err != nil {
		return err
	}
	_, err := g.with("GIT_INDEX_FILE="+index).run(ctx, "checkout-index", "--all", "--force")
	return err
}

// linkNeighbours makes the folders of files in dir, and links all else that the user
// has in those folders, so that a filter finds its scripts and keys where they always are.
func (c *converter) linkNeighbours(dir string, files entries) error {
	if c.top == "" {
		return nil
	}
	folders := map[string]bool{".": true}
	for name := range files {
		if temporaryPrefix.MatchString(name) {
			continue
		}
		for above := path.Dir(name); !folders[above]; above = path.Dir(above) {
			folders[above] = true
		}
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o700); err != nil {
			return err
		}
	}
	for folder := range folders {
		beside, _ := os.ReadDir(filepath.Join(c.top, folder))
		for _, d := range beside {
			name := path.Join(folder, d.Name())
			if _, ours := files[name]; ours || isRuleFile(name) {
				continue
			}
			if err := os.Symlink(filepath.Join(c.top, name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}
