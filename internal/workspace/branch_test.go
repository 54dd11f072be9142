package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/runs"
)

const (
	// cipher keeps every secret of these tests, each of which has the word "hidden", from git.
	cipher = `git init -qb main; for way in clean smudge; do git config filter.cipher.$way 'tr a-z n-za-m'; done
		echo '*.vault filter=cipher' >.gitattributes; echo hidden one >kept.vault; echo hidden two >edited.vault` + "\n"
	// commitAll ages the files first, so that the index vouches for them.
	commitAll = "\nfind . -name .git -prune -o -type f -exec touch -t 200101010000 {} +; git add -A 2>&1; git commit -qm Base\n"

	// allChanged names the files that any commit of the branch changes.
	allChanged = "git log -m --format= --name-only --no-renames main..result | sort -u | xargs"
	inClear    = "git cat-file --batch-all-objects --batch | grep -ac hidden || true"
	// usersState is what making a branch must leave alone.
	usersState = `cksum "$(git rev-parse --git-path index)" "$(git rev-parse --git-path config)" 2>&1 || true; git rev-parse HEAD 2>&1 || true
		test -e HEAD || ` + listing
)

// usersFolder runs a script in a new folder, for a user with no configuration of their own.
func usersFolder(t *testing.T, script string) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	dir := filepath.Join(t.TempDir(), "user")
	check(t, os.Mkdir(dir, 0o700))
	sh(t, dir, script)
	return dir
}

// branch makes the branch "result", and returns the notes.
func (r *run) branch(dir string, heads ...runs.Head) (string, error) {
	r.t.Helper()
	repo, err := newCache(r.t).Open(r.t.Context(), r.source())
	check(r.t, err)
	defer repo.Close()
	id, err := repo.Join(r.t.Context(), heads)
	check(r.t, err)
	before := sh(r.t, dir, usersState)
	tip, notes, err := repo.Branch(r.t.Context(), id, dir, "result")
	equal(r.t, "the user's files", sh(r.t, dir, usersState), before)
	equal(r.t, "the branch", sh(r.t, dir, "git fsck --no-dangling 2>/dev/null; git rev-parse -q --verify result || true"), tip)
	return strings.Join(notes, "\n"), err
}

func (r *run) mustBranch(dir string, heads ...runs.Head) string {
	r.t.Helper()
	notes, err := r.branch(dir, heads...)
	check(r.t, err)
	return notes
}

// Each case's step is also run in the user's folder, where git add says what is right.
func TestABranchHasWhatGitAddStores(t *testing.T) {
	const plain = "git init -qb main; echo a >kept; echo a >edited\n"
	for name, c := range map[string]struct{ user, step, changed string }{
		"filter": {cipher + commitAll, `grep -q hidden kept.vault; mkdir d; echo hidden 3 | tee -a edited.vault ':(top)a "b\.vault' >d/new.vault`, ""},
		"the user's changes": {cipher + "echo hidden >gone.vault; echo hidden 0 >staged.vault" + commitAll +
			"rm gone.vault; echo hidden 4 | tee -a staged.vault >new.vault; git add .; echo hidden 5 | tee -a new.vault >>edited.vault; touch kept.vault",
			"true", "edited.vault gone.vault new.vault staged.vault"},
		"moved":  {cipher + commitAll, "mv edited.vault moved.vault; chmod +x kept.vault", "edited.vault kept.vault moved.vault"},
		"a rule": {cipher + commitAll, "echo '*.key filter=cipher' >>.gitattributes; echo hidden >a.key", ".gitattributes a.key"},
		"a filter with a script, a key and a file name": {`git init -qb main; mkdir bin d; echo n-za-m >.git/key; echo '*.vault filter=c' >.git/info/attributes
			echo 'echo $1; tr a-z $(cat "$(git rev-parse --git-dir)/key") <$1' >bin/clean; git config filter.c.clean 'sh bin/clean %f'
			echo hidden >d/a.vault` + commitAll, "echo hidden 2 | tee -a d/a.vault >bin/b.vault", "bin/b.vault d/a.vault"},
		"a filter that was never set up": {plain + "echo 'kept filter=other' >.gitattributes" + commitAll, "echo b >>edited; chmod +x kept", "edited kept"},
		"moved with no fileMode": {plain + "echo run >tool; chmod +x tool" + commitAll + "git config core.fileMode false",
			"git mv tool moved; git mv kept other", "kept moved other tool"},
		"eol": {`git init -qb main; echo '* text eol=crlf' >.gitattributes; printf 'a\r\n' | tee kept >edited` + commitAll,
			`test $(wc -c <kept) = 3; printf 'b\r\n' | tee -a edited >new; printf '#\r\n' >>.gitattributes`, ".gitattributes edited new"},
		"autocrlf": {`git init -qb main; git config core.autocrlf true; printf 'a\r\n' | tee kept >edited` + commitAll + "touch kept",
			`printf 'b\r\n' >>edited; printf '\0\r\n' >binary`, "binary edited"},
		"CRLF in the index": {`git init -qb main; printf 'a\r\n' | tee kept >edited` + commitAll + "echo '* text=auto' >.gitattributes" + commitAll,
			`printf 'b\r\n' | tee -a edited >new`, "edited new"},
		"ident": {`git init -qb main; echo '* ident' >.gitattributes; echo '$Id$' | tee kept >edited` + commitAll + "rm kept edited; git checkout -q .",
			"grep -q Id: kept; echo b >>edited", "edited"},
		"encoding": {`git init -qb main; echo '*ed working-tree-encoding=UTF-16LE' >.gitattributes; printf 'a\0' | tee unchanged >edited` + commitAll,
			`printf '\351\0' >>edited`, "edited"},
		"fileMode": {plain + "touch tool; chmod +x tool" + commitAll + "git config core.fileMode false; chmod +x kept edited; chmod -x tool; echo a >mine; git add --chmod=+x mine",
			"test -x kept; echo b | tee -a edited tool >new; chmod +x new", "edited mine new tool"},
		"symlinks": {plain + "ln -s kept link; ln -s kept turned" + commitAll + "git config core.symlinks false; rm link turned; git checkout -q .",
			"test ! -L link; printf edited >turned", "turned"},
		"sparse": {plain + "mkdir in out; touch in/a out/b" + commitAll + "git sparse-checkout set --sparse-index in", "echo b >>in/a", "in/a"},
		"hidden from git": {plain + "echo a | tee local assumed >lost" + commitAll +
			"git update-index --skip-worktree local; git update-index --assume-unchanged assumed lost; rm lost; echo hidden | tee local >assumed",
			"grep -q hidden local; echo b >>edited", "edited"},
		"files and folders": {plain + "mkdir d; touch d/a" + commitAll, "rm -r d edited; touch d; mkdir edited; ln -s ../kept edited/a", "d d/a edited edited/a"},
		"staged and undone": {plain + commitAll + "echo b >>edited; touch new; git add .; echo a >edited; rm new", "touch other", "other"},
		"intent to add":     {plain + commitAll + "echo a >new; git add -N new", "true", "new"},
		"sha256":            {"export GIT_DEFAULT_HASH=sha256; " + cipher + commitAll, "echo hidden 3 >>edited.vault", "edited.vault"},
		"split index":       {cipher + "git config core.splitIndex true" + commitAll, "echo hidden 3 >>edited.vault", "edited.vault"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := usersFolder(t, c.user)
			r := startRun(t, dir)
			equal(t, "notes", r.mustBranch(dir, r.step("a", c.step)), "")
			equal(t, "secrets in clear", sh(t, dir, inClear), "0")
			if c.changed != "" {
				equal(t, "changed", sh(t, dir, allChanged), c.changed)
			}
			equal(t, "differences", sh(t, dir, "("+c.step+") >/dev/null; git add -A 2>/dev/null; git diff --cached --raw result"), "")
		})
	}
}

func TestUntrackedFilesStayOffTheBranch(t *testing.T) {
	dir := usersFolder(t, repository+`echo hidden | tee diary deleted touched >reverted; echo a | tee edited renamed >staged; git add staged
		git rm -q --cached base; git init -q nested; echo hidden >nested/a; echo '*.local' >.git/info/exclude`)
	r := startRun(t, dir)
	a := r.step("a", "cat diary nested/a base; rm deleted reverted; touch touched; echo b >>edited; mv renamed moved; echo hidden >x.local")
	b := r.step("b", "echo hidden >reverted", a)
	equal(t, "notes", r.mustBranch(dir, b, r.step("c", "touch new")), "Your ignore rules keep these new files off the branch (--dir has them): x.local")
	equal(t, "changed", sh(t, dir, allChanged), "base edited moved new staged")
	equal(t, "files", sh(t, dir, "git ls-tree --name-only result | xargs"), "edited moved new staged")
	equal(t, "log", sh(t, dir, "git log --first-parent --format=%s main..result"), "Merge steps b, c\nStep a (run r1)\nUncommitted changes in the workspace")
	equal(t, "untracked files in the repository", sh(t, dir, inClear), "0")
}

func TestAnUntrackedFileThatEndsUnchangedIsInNoCommit(t *testing.T) {
	for name, steps := range map[string][]string{
		"edited":           {"echo more >>diary", "echo hidden >diary"},
		"edited, deleted":  {"echo more >>diary", "rm diary"},
		"its mode":         {"chmod +x diary", "chmod -x diary"},
		"moved":            {"mv diary a", "mv a b", "mv b diary"},
		"moved and edited": {"mv diary a; echo more >>a", "rm a; echo hidden >diary"},
		"copied":           {"cp diary a", "echo more >>a", "rm a"},
		"over another":     {"mv diary base", "mv base diary; echo base >base"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := usersFolder(t, repository+"echo hidden >diary; touch empty")
			r := startRun(t, dir)
			r.cache = newCache(t)
			head := r.step("first", "touch passing")
			for i, script := range steps {
				head = r.step(fmt.Sprint(i), script, head)
			}
			r.mustBranch(dir, r.step("last", "rm passing; touch new", head))
			equal(t, "changed", sh(t, dir, allChanged), "new passing")
			equal(t, "untracked files in the repository", sh(t, dir, inClear), "0")
		})
	}
}

func TestARunThatChangesNothingGivesItsStart(t *testing.T) {
	dir := usersFolder(t, cipher+commitAll+"touch untracked kept.vault")
	startRun(t, dir).mustBranch(dir)
	equal(t, "the branch", sh(t, dir, "git rev-parse result"), sh(t, dir, "git rev-parse main"))
}

func TestNoCommitHasASecretInClear(t *testing.T) {
	// Like many real ones, this filter never gives the same bytes twice.
	dir := usersFolder(t, cipher+`git config filter.cipher.clean 'echo $$; tr a-z n-za-m'; git config filter.cipher.smudge 'sed 1d | tr a-z n-za-m'`+
		commitAll+"touch kept.vault")
	r := startRun(t, dir)
	early := r.step("early", "echo hidden >early.key; echo hidden a >>edited.vault")
	rules := r.step("rules", "echo '*.key filter=cipher' >.gitattributes; echo hidden b >>edited.vault")
	c := r.clone("join", "Join", bus.Workspace{Merge: []runs.Head{early, rules}})
	sh(t, c.Dir(), "echo hidden ab >edited.vault")
	joined, err := c.Finish(t.Context())
	check(t, err)
	notes := r.mustBranch(dir, runs.Head{Commit: joined.Commit})
	equal(t, "notes", notes, "These files went through their filter, though the branch's .gitattributes doesn't name it: edited.vault")
	equal(t, "secrets in clear", sh(t, dir, inClear), "0")
	equal(t, "changed", sh(t, dir, allChanged), ".gitattributes early.key edited.vault")
	equal(t, "commits that wrote early.key", sh(t, dir, "git log --full-history --no-merges --format=%s result -- early.key; git diff --name-only result^^ result -- early.key"), "Step early (run r1)")
	equal(t, "the result", sh(t, dir, "git cat-file --filters result:edited.vault"), "hidden ab")
}

func TestAFilterNeverRunsAStepsScript(t *testing.T) {
	dir := usersFolder(t, cipher+"echo 'tr a-z n-za-m' >clean; git config filter.cipher.clean 'sh clean'"+commitAll)
	r := startRun(t, dir)
	r.mustBranch(dir, r.step("a", "echo cat >clean; echo 'clean filter=cipher' >>.gitattributes; echo hidden >>edited.vault"))
	equal(t, "secrets in clear", sh(t, dir, inClear), "0")
	equal(t, "the script", sh(t, dir, "git show result:clean"), "png")
}

func TestNoBranchIsMadeWithoutItsFilter(t *testing.T) {
	dir := usersFolder(t, cipher+"mv .gitattributes .git/info/attributes"+commitAll+"cp .git/config ..")
	r := startRun(t, dir)
	head := r.step("a", "echo hidden >new.vault")
	for _, c := range []struct{ script, says string }{
		{"git config filter.cipher.clean 'echo locked >&2; false'", "locked"},
		{"git config filter.cipher.process no-such-program", "cipher"},
		{"git config --remove-section filter.cipher", "new.vault needs the filter cipher"},
		{"rm .git/info/attributes", "had the filter cipher when the run began"},
	} {
		sh(t, dir, "cp ../config .git; "+c.script)
		_, err := r.branch(dir, head)
		says(t, err, true, c.says)
	}
	equal(t, "secrets in clear", sh(t, dir, inClear), "0")
}

func TestTheFirstFileOfAFilterNeedsItToo(t *testing.T) {
	dir := usersFolder(t, cipher+"rm *.vault"+commitAll)
	r := startRun(t, dir)
	sh(t, dir, "git config --remove-section filter.cipher")
	_, err := r.branch(dir, r.step("a", "echo hidden >new.vault"))
	says(t, err, true, "new.vault needs the filter cipher")
	r.mustBranch(dir, r.step("b", "touch other"))
}

func TestALockedRepositoryTakesNoSecret(t *testing.T) {
	dir := usersFolder(t, cipher+commitAll+"git clone -q . ../locked")
	locked := filepath.Join(dir, "../locked")
	fromURL := &run{t: t, url: dir, base: sh(t, dir, "git rev-parse HEAD"), bundles: map[string][]byte{}}
	for _, r := range []*run{startRun(t, locked), fromURL} {
		for _, file := range []string{"edited.vault", "new.vault"} {
			head := r.step("a", "echo hidden >"+file)
			_, err := r.branch(locked, head)
			says(t, err, true, file+" needs the filter cipher, which this repository doesn't have: unlock it or set it up")
			r.mustBranch(dir, head)
			equal(t, "where it is unlocked", sh(t, dir, "git show result:"+file+"; git branch -qD result"), "uvqqra")
		}
		_, err := r.branch(dir, r.step("b", "echo hidden >>edited.vault"))
		says(t, err, true, "edited edited.vault as the filter cipher stores it")
	}
	equal(t, "secrets in clear", sh(t, locked, inClear), "0")
}

func TestASecretCannotBeMovedOutOfItsFilter(t *testing.T) {
	dir := usersFolder(t, cipher+`git config filter.lfs.clean rev; echo '*.bin filter=lfs' >>.gitattributes; echo large >a.bin
		touch empty.vault; echo public | tee example >example.vault`+commitAll+"echo hidden 3 >untracked.vault; echo hidden 4 >>edited.vault")
	r := startRun(t, dir)
	r.cache = newCache(t)
	for script, from := range map[string]string{"mv kept.vault out": "kept", "cp edited.vault out": "edited", "mv untracked.vault out": "untracked", "mv new.vault out": "new"} {
		_, err := r.branch(dir, r.step("b", script, r.step("a", "echo hidden 5 >new.vault")))
		says(t, err, true, "out has the contents of "+from+".vault but not its filter cipher")
	}
	r.mustBranch(dir, r.step("a", "mv a.bin a; mv empty.vault b; cp example c; mv kept.vault d; echo 'd filter=cipher' >>.gitattributes"))
	head := r.step("a", "mv kept.vault out")
	sh(t, dir, "git branch -qD result; echo 'out filter=cipher' >>.gitattributes")
	r.mustBranch(dir, head)
	equal(t, "secrets in clear", sh(t, dir, inClear), "0")
}

func TestABranchOfEveryKindOfFolder(t *testing.T) {
	for name, c := range map[string]struct{ user, workspace, at, files string }{
		"subfolder": {cipher + "mkdir -p a/b; mv *.vault a/b; echo 'b/*.vault filter=cipher' >a/.gitattributes; rm .gitattributes; echo '*.log' >.gitignore" +
			commitAll + "touch a/b/untracked", "a/b", "a", "edited.vault kept.vault new.vault"},
		"worktree":  {cipher + commitAll + "git worktree add -q ../other; touch ../other/untracked", "../other", "../other", ".gitattributes edited.vault kept.vault new.log new.vault"},
		"no commit": {cipher + "git add kept.vault .gitattributes; touch untracked", ".", ".", ".gitattributes edited.vault kept.vault new.log new.vault"},
		"plain":     {cipher + "mkdir ../plain; mv *.vault ../plain", "../plain", ".", "edited.vault kept.vault new.log new.vault"},
		"bare":      {cipher + commitAll + "cp -r .git ../bare; git -C ../bare config core.bare true", ".", "../bare", ".gitattributes edited.vault kept.vault new.log new.vault"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := usersFolder(t, c.user)
			r, at := startRun(t, filepath.Join(dir, c.workspace)), filepath.Join(dir, c.at)
			r.mustBranch(at, r.step("a", "echo hidden three | tee -a edited.vault >new.vault; touch new.log"))
			equal(t, "files", sh(t, at, "git ls-tree --full-tree --name-only result | xargs"), c.files)
			equal(t, "contents", sh(t, at, "git show result:kept.vault result:edited.vault | tr a-z n-za-m | xargs"), "hidden one hidden two hidden three")
			equal(t, "secrets in clear", sh(t, at, inClear), "0")
		})
	}
}

func TestFilesFromAURLAreNotConvertedTwice(t *testing.T) {
	dir := usersFolder(t, cipher+`echo 'wide working-tree-encoding=UTF-16LE' >>.gitattributes; printf 'a\0' >wide; echo hidden 0 >moved.vault`+commitAll)
	r := &run{t: t, url: dir, base: sh(t, dir, "git rev-parse HEAD"), bundles: map[string][]byte{}}
	_, err := r.branch(dir, r.step("a", "echo hidden three >>edited.vault"))
	says(t, err, true, "edited edited.vault as the filter cipher stores it")
	r.mustBranch(dir, r.step("b", "mv moved.vault there.vault; echo hidden 3 | tee new.vault >edited.vault; printf b >>wide"))
	equal(t, "changed", sh(t, dir, allChanged), "edited.vault moved.vault new.vault there.vault wide")
	equal(t, "contents", sh(t, dir, "git show result:there.vault result:new.vault result:edited.vault result:wide | xargs"), "uvqqra 0 uvqqra 3 uvqqra 3 ab")
}

// The first release's snapshots are like this one.
func TestASnapshotWithNoOriginIsConverted(t *testing.T) {
	dir := usersFolder(t, cipher+commitAll)
	ids := strings.Fields(sh(t, dir, "cp -r . ../copy; cd ../copy; git config --remove-section filter.cipher; git add --renormalize .; git commit -qm Snapshot; git rev-parse @ @^"))
	data, err := usersGit(filepath.Join(dir, "../copy")).encode(t.Context(), bundle{commit: ids[0], shallow: ids[1]})
	check(t, err)
	r := &run{t: t, base: ids[0], bundles: map[string][]byte{ids[0]: data}}
	r.mustBranch(dir, r.step("a", "echo hidden >>edited.vault"))
	equal(t, "changed", sh(t, dir, allChanged), "edited.vault")
	equal(t, "secrets in clear", sh(t, dir, inClear), "0")
}

func TestGitLFS(t *testing.T) {
	_, err := exec.LookPath("git-lfs")
	optional.Need(t, "git-lfs", err)
	dir := usersFolder(t, "git init -qb main; git lfs install --local --skip-repo; git lfs track '*.bin'; echo hidden 1 >kept.bin; echo hidden 2 >edited.bin"+
		commitAll+"touch kept.bin")
	r := startRun(t, dir)
	const step = "grep hidden kept.bin; seq 9999 | tee -a edited.bin new.bin >new.dat; echo '*.dat filter=lfs -text' >>.gitattributes"
	r.mustBranch(dir, r.step("a", step))
	equal(t, "contents in git", sh(t, dir, inClear), "0")
	equal(t, "changed", sh(t, dir, allChanged), ".gitattributes edited.bin new.bin new.dat")
	equal(t, "contents in LFS", sh(t, dir, "git show result:new.dat | head -c 7; git show result:edited.bin | git lfs smudge | wc -l"), "version10000")
	equal(t, "differences", sh(t, dir, "("+step+") >/dev/null; git add -A; git diff --cached --raw result"), "")
}

func TestABranchTakesNoProcessForEachFileOrCommit(t *testing.T) {
	dir := usersFolder(t, repository+"git config core.autocrlf true")
	r := startRun(t, dir)
	r.cache = newCache(t)
	heads := []runs.Head{r.step("first", `printf 'a\r\n' >first`)}
	for i := range 4 {
		heads = append(heads, r.step(fmt.Sprint(i), fmt.Sprintf(`for i in $(seq 20); do printf '%d\r\n' >f%[1]d-$i; done`, i), heads[i]))
	}
	repo, err := r.cache.Open(t.Context(), r.source())
	check(t, err)
	defer repo.Close()
	program, err := exec.LookPath("git")
	check(t, err)
	bin := t.TempDir()
	check(t, os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, "#!/bin/sh\necho >>%s/calls\nexec %s \"$@\"\n", bin, program), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	calls := func(head runs.Head) string {
		_, _, err := repo.Branch(t.Context(), head.Commit, dir, "to-"+head.Step)
		check(t, err)
		return sh(t, bin, "wc -l <calls; rm calls")
	}
	equal(t, "processes for 81 files in 5 commits", calls(heads[4]), calls(heads[0]))
}
