//go:build slow

package examples

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

// The page's commands run as they are written, but for the URL and the commits.
func TestAUsersModuleGetsThisOneAsTheManualSays(t *testing.T) {
	app, repository := t.TempDir(), filepath.Join(t.TempDir(), "rostrum.git")
	env := append(os.Environ(), "REPOSITORY="+repository, "GOWORK=off", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_AUTHOR_NAME=u", "GIT_AUTHOR_EMAIL=u@example.com", "GIT_COMMITTER_NAME=u", "GIT_COMMITTER_EMAIL=u@example.com")
	sh := func(dir, script string) string {
		t.Helper()
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, &stderr)
		}
		return strings.TrimSpace(string(out))
	}
	git := func(arguments string) string { return sh("..", `git --git-dir "$REPOSITORY" --work-tree . `+arguments) }

	// Tidying reads dependencies that a build leaves out of the cache. Once they are there, the commands
	// must need nothing from a proxy: some refuse a module that they don't know with more than a 404.
	sh("..", "go mod tidy -diff")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
	defer proxy.Close()
	env = append(env, "GOPROXY="+proxy.URL, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file")

	sh(".", `git init --bare "$REPOSITORY"`)
	git("add --all")
	for name := range strings.SplitSeq(git("ls-files"), "\n") {
		_, _ = os.Stat("../" + name) // so that go test doesn't reuse the result after a change
	}
	commit := func() string {
		git("commit --allow-empty --message Release")
		return git("rev-parse HEAD")
	}
	pinned := commit()
	commit() // which a plain clone would get

	page, err := readPage(os.DirFS(".."), "docs/go.md")
	expect.NoError(t, err)
	blocks := slices.DeleteFunc(page.blocks, func(b block) bool { return b.language != "sh" })
	if len(blocks) != 3 {
		t.Fatalf("want the commands to get, pin and upgrade the module, and found %+v", blocks)
	}
	follow := func(b block, commit string) {
		sh(app, strings.NewReplacer("/srv/rostrum.git", `"$REPOSITORY"`, "NEWER_COMMIT", commit, "COMMIT", commit).Replace(b.text))
	}
	wantBuiltAt := func(commit string) {
		t.Helper()
		sh(app, "go build . && git add go.mod go.sum main.go third_party && git commit --message Pin")
		if recorded := sh(app, "git rev-parse HEAD:third_party/rostrum"); recorded != commit {
			t.Errorf("the user's repository records %s, want %s", recorded, commit)
		}
	}
	expect.NoError(t, os.WriteFile(app+"/main.go", []byte(read(t, "go-handler/main.go")), 0o600))
	sh(app, "git init && go mod init example.org/app")
	follow(blocks[0], pinned)
	follow(blocks[1], pinned)
	wantBuiltAt(pinned)
	newer := commit()
	follow(blocks[2], newer)
	wantBuiltAt(newer)

	colleague := t.TempDir()
	sh(colleague, `git clone "`+app+`" . && git -c protocol.file.allow=always submodule update --init && go list -deps .`)
}
