package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
)

// usersHome makes a home folder as people have them, and returns it.
func usersHome(t *testing.T) string {
	t.Helper()
	optional.Need(t, "Landlock", Check())
	home := Resolve(t.TempDir())
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "GOMODCACHE", "GOPATH"} {
		t.Setenv(name, "")
	}
	t.Setenv("PATH", strings.ReplaceAll("~/bin:~/.local/bin:~/.cargo/bin:~/tools/node/bin:~/.pyenv/shims:~/code/other/bin:~/code/app/.venv/bin:", "~", home)+os.Getenv("PATH"))
	expect.Script(t, home, `
		put() { mkdir -p "$(dirname "$1")"; printf "$2" >"$1"; }
		tool() { put "$1" "#!/bin/sh\ncat $2\n"; chmod +x "$1"; }
		for f in .ssh/id .aws/credentials .netrc .cargo/credentials.toml .local/share/keyrings/login .config/gh/hosts.yml \
			code/other/lib/code code/other/.git/HEAD tools/node/login .nvm/versions/node/v1/etc/npmrc bin/.env \
			.cache/rostrum/workspaces/stores/x/HEAD; do put $f PRIVATE; done
		put .gitconfig '[user]\nname = A \\"B\\" C\nemail = a@example.com\n[http]\nextraHeader = PRIVATE\n'
		put notes/today OPEN
		put tools/node/lib/data works; tool tools/node/bin/node-tool "$HOME/tools/node/lib/data"
		put .pyenv/versions/3/data works; tool .pyenv/shims/shim '~/.pyenv/versions/3/data'
		put venvs/x/pyvenv.cfg works; tool venvs/x/bin/linked "$HOME/venvs/x/pyvenv.cfg"
		mkdir -p .local/bin bin .cargo/bin code/other/bin code/app/.venv/bin; ln -s ../../venvs/x/bin/linked .local/bin`)
	return home
}

func TestTheHomeFolderIsClosedButForToolchains(t *testing.T) {
	home := usersHome(t)
	app := home + "/code/app"
	for script, want := range map[string]string{
		`node-tool; shim; linked`: "worksworksworks",
		`cat ~/notes/today; cat $REAL/notes/today; ! (echo x >>~/notes/today) 2>/dev/null`:              "OPENOPEN",
		`git init -q; git commit -q --allow-empty -m x; git log --format='%an %ae'; git status -s -uno`: "A \"B\" C a@example.com\n",
		`touch ~/.profile; test ! -e $REAL/.profile; ! touch $REAL/.profile 2>/dev/null`:                "",
	} {
		if out, err := confine(Policy{Readable: []string{home + "/notes"}}, "coder", app, "REAL="+home+"; "+script); err != nil || out != want {
			t.Errorf("%s: got %q, %v", script, out, err)
		}
	}

	// Links and pointers that one attempt leaves open nothing for the next.
	plant := `rm -rf .git; mkdir -p "$GOCACHE/worktrees/w"; echo "$PWD/.git" >"$GOCACHE/worktrees/w/gitdir"; echo "$0/.ssh" >"$GOCACHE/worktrees/w/commondir"
		echo "gitdir: $GOCACHE/worktrees/w" >.git; rm -r .venv/bin; ln -s "$0/.aws" .venv/bin`
	if out, err := confine(Policy{}, "coder", app, strings.ReplaceAll(plant, "$0", home)); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	search := "cd " + home + `; cat .ssh/id .aws/credentials .netrc .gitconfig ~/.gitconfig .cargo/credentials.toml .local/share/keyrings/login \
		.config/gh/hosts.yml code/other/lib/code tools/node/login .cache/rostrum/workspaces/stores/x/HEAD notes/today \
		.nvm/versions/node/v1/etc/npmrc bin/.env`
	if out, _ := confine(Policy{}, "coder", app, search); strings.Count(out, "Permission denied") != 13 {
		t.Errorf("got %s", out)
	}
	if out, _ := confine(Policy{Readable: []string{home}, Hidden: []string{home + "/.aws"}}, "coder", app, "cat ~/.netrc ~/.aws/credentials"); strings.Count(out, "PRIVATE") != 1 {
		t.Errorf("with all of it readable, got %s", out)
	}
	_, err := confine(Policy{}, "coder", home, "true")
	expect.Error(t, err, "must be kept from commands")
}

func TestGitWorksInASubfolderAndInALinkedWorktree(t *testing.T) {
	home := usersHome(t)
	expect.Script(t, home+"/code/app", "git init -q; mkdir sub; git commit -q --allow-empty -m First; git worktree add -q ../linked")
	for _, dir := range []string{"/code/app/sub", "/code/linked"} {
		if out, err := confine(Policy{}, "coder", home+dir, "git log --format=%s"); out != "First\n" {
			t.Errorf("%s: got %q, %v", dir, out, err)
		}
	}
}

func TestCachesLastAndBelongToOneRole(t *testing.T) {
	home := usersHome(t)
	t.Setenv("GOCACHE", home+"/elsewhere")
	app := home + "/code/app"
	const script = `for c in "$GOCACHE" "$GOMODCACHE" "$PIP_CACHE_DIR" "$npm_config_cache" ~/.cargo/registry ~/.cargo; do mkdir -p "$c"; printf x >>"$c/n"; done
		cat "$GOCACHE/n" ~/.cargo/registry/n ~/.cargo/n`
	for _, turn := range [][2]string{{"coder", "xxx"}, {"coder", "xxxxx"}, {"tester", "xxx"}} {
		if out, err := confine(Policy{}, turn[0], app, script); out != turn[1] {
			t.Errorf("%s: got %q, %v", turn[0], out, err)
		}
	}
	t.Setenv("GOCACHE", "")
	wide := Policy{Writable: []string{home + "/.cache"}}
	out, err := confine(wide, "coder", app, `test -z "$GOCACHE"; touch ~/.cache/shared`)
	if err != nil || !exists(home, ".cache/shared") {
		t.Errorf("with the user's own writable: %q, %v", out, err)
	}

	// That role can put links in the place of any role's caches.
	if out, err := confine(wide, "coder", app, `for c in ~/.cache/rostrum/sandbox/*; do rm -r "$c"; ln -s `+home+`/.ssh "$c"; done`); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for role, p := range map[string]Policy{"coder": wide, "tester": {}} {
		if out, _ := confine(p, role, app, "cat "+home+"/.ssh/id"); !strings.Contains(out, "Permission denied") {
			t.Errorf("%s then read %q", role, out)
		}
	}
}

func TestGoKeepsTheUsersProxyButNotItsPassword(t *testing.T) {
	home := usersHome(t)
	file := home + "/.config/go/env"
	t.Setenv("GOPROXY", "")
	t.Setenv("GOPRIVATE", "")
	const open, closed = "https://proxy.example.com", "https://me:made-up-42@proxy.example.com"
	for _, c := range []struct {
		proxy, want string
		readable    []string
	}{{open, open, nil}, {closed, "off", nil}, {closed, closed, []string{file}}} {
		expect.NoError(t, cmp.Or(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("GOPRIVATE=example.com\nGOPROXY="+c.proxy+"\n"), 0o600)))
		if out, err := confine(Policy{Readable: c.readable}, "coder", home+"/code/app", `printf "$GOPRIVATE $GOPROXY"`); out != "example.com "+c.want {
			t.Errorf("got %q, %v; want %s", out, err, c.want)
		}
	}
}

func TestGoFindsTheUsersModulesWithNoNetwork(t *testing.T) {
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	optional.Need(t, "go", err)
	version, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "golang.org/x/sys").Output()
	expect.NoError(t, err)
	home := usersHome(t)
	t.Setenv("GOMODCACHE", strings.TrimSpace(string(modules)))
	script := "go mod init example.com/app 2>/dev/null; GONOSUMDB=golang.org go mod download golang.org/x/sys@" + string(version)
	if out, err := confine(Policy{}, "coder", home+"/code/app", script); err != nil || out != "" {
		t.Errorf("got %q, %v", out, err)
	}
}
