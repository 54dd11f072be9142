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

	// The commands must not ask a proxy for this module: some refuse one that they don't know with more
	// than a 404, which ends the search. Its dependencies come from the machine's own proxies.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		if strings.HasPrefix(r.URL.Path, "/example.com/") {
			status = http.StatusBadRequest
		}
		w.WriteHeader(status)
	}))
	defer proxy.Close()
	env = append(env, "GOPROXY="+proxy.URL+","+sh(".", "go env GOPROXY"), "GOSUMDB=off")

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
