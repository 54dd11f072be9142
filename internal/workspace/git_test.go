package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestAnOldGitIsNamedAsTheCause(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	script := "#!/bin/sh\nif [ $1 = version ]; then echo git version $VERSION; else echo usage >&2; exit 129; fi\n"
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "git"), []byte(script), 0o700))
	for version, want := range map[string]string{
		"2.34.1": "2.39.1 or later, and PATH has git version 2.34.1", "2.39.0": "PATH has", "2.9.5": "PATH has",
		"2.39.1": "git merge-tree: usage", "2.39.5 (Apple Git-154)": "usage", "3.0.0": "usage", "unknown": "usage",
	} {
		t.Setenv("VERSION", version)
		_, err := usersGit(dir).run(t.Context(), "merge-tree")
		says(t, err, false, want)
	}
}

func TestMakingABranchRunsNoHookOfTheUsers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, dir, repository+`mkdir -p .git/hooks; hook=$PWD/.git/hooks/reference-transaction
		printf '#!/bin/sh\ntouch %s/ran\n' "$PWD" >"$hook"; chmod +x "$hook"
		git config hook.mine.command "$hook"; git config hook.mine.event reference-transaction`)
	_, err := usersGit(dir).run(t.Context(), "update-ref", "refs/heads/new", "HEAD", "")
	expect.NoError(t, err)
	equal(t, "the files", sh(t, dir, names), "base")
}
