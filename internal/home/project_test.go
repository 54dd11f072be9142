package home

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

// projects are real directories, with their default data folders.
type projects struct {
	*testing.T
	dir string
}

func newProjects(t *testing.T) projects {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("ROSTRUM_DATA", "")
	return projects{t, expect.Must(filepath.EvalSymlinks(t.TempDir()))}
}

func (p projects) path(name string) string { return filepath.Join(p.dir, name) }

// locate makes the directory if it is not there, and enters it.
func (p projects) locate(name string) Folder {
	expect.NoError(p, os.MkdirAll(p.path(name), 0o700))
	p.Chdir(p.path(name))
	return expect.Must(Locate(""))
}

// use is what a command does in a directory.
func (p projects) use(name string) Folder {
	f := p.locate(name)
	expect.NoError(p, f.create())
	return f
}

func (p projects) move(from, to string) {
	expect.NoError(p, os.MkdirAll(filepath.Dir(p.path(to)), 0o700))
	expect.NoError(p, os.Rename(p.path(from), p.path(to)))
}

func (p projects) want(name string, want Folder) {
	p.Helper()
	if got := p.use(name); got != want {
		p.Errorf("%s has the folder %s, want %s", name, got, want)
	}
}

func (p projects) wantNew(name string) Folder {
	p.Helper()
	if _, err := os.Stat(string(p.locate(name))); err == nil {
		p.Errorf("%s was given %s, which is another directory's", name, p.locate(name))
	}
	return p.use(name)
}

func TestDataFolderFollowsItsDirectory(t *testing.T) {
	p := newProjects(t)
	own := p.use("a/app")
	p.move("a/app", "a/renamed")
	p.want("a/renamed", own)
	p.move("a", "b")
	p.want("b/renamed", own)
	p.move("b/renamed", "a/app")
	p.want("a/app", own)
	if inside := expect.Must(os.ReadDir(p.path("a/app"))); len(inside) != 0 {
		t.Errorf("the directory has gained %v", inside)
	}
}

func TestNewDirectoryUnderAnOldNameHasItsOwnFolder(t *testing.T) {
	p := newProjects(t)
	first := p.use("app")
	p.move("app", "old")
	second := p.wantNew("app") // before any command has been given in the old one
	p.want("old", first)
	p.want("app", second)

	expect.NoError(t, os.Remove(p.path("app"))) // which frees its inode for the next
	third := p.wantNew("app")
	if got, want := third.Strays(), []Stray{{second, p.path("app")}}; !slices.Equal(got, want) {
		t.Errorf("strays = %v, want %v", got, want)
	}
	if strays := first.Strays(); strays != nil {
		t.Errorf("a folder that was named has the strays %v", strays)
	}
	expect.NoError(t, os.RemoveAll(string(third)))
	expect.NoError(t, os.Rename(string(second), string(third)))
	p.want("app", third)
	p.move("app", "last")
	p.want("last", third)

	expect.NoError(t, os.Remove(p.path("last")))
	p.wantNew("unrelated")
}

func TestDirectoriesSwapNames(t *testing.T) {
	p := newProjects(t)
	p.locate("unused")
	a, b := p.use("a"), p.use("b")
	p.move("a", "spare")
	p.move("b", "a")
	p.move("unused", "b")
	p.wantNew("b")
	p.want("a", b)
	p.want("spare", a)
}

func TestFolderWithNoRecordIsFoundByItsPathAndThenFollows(t *testing.T) {
	p := newProjects(t)
	sum := sha256.Sum256([]byte(p.path("app")))
	old := Folder(filepath.Join(os.Getenv("XDG_STATE_HOME"), "rostrum", fmt.Sprintf("app-%x", sum[:6])))
	expect.NoError(t, os.MkdirAll(old.Streams(), 0o700))
	if got := p.locate("app"); got != old {
		t.Fatalf("the folder is %s, want %s", got, old)
	}
	p.move("app", "renamed")
	p.wantNew("app")
	p.want("renamed", old)
}

func TestOwnerIsFoundAfterItsDirectoryMoves(t *testing.T) {
	p := newProjects(t)
	f := p.locate("app")
	hold := expect.Must(f.Own(t.Context()))
	defer hold.Release()
	expect.NoError(t, hold.Announce(Owner{PID: 42}))
	expect.NoError(t, os.WriteFile(p.path("app/roles.yaml"), nil, 0o600))
	p.move("app", "renamed") // with this process in it
	if owner, _, err := expect.Must(Locate("")).Owner(); owner == nil || owner.PID != 42 {
		t.Errorf("the owner is %v (%v)", owner, err)
	}
	for from, want := range map[string]string{"app/roles.yaml": "renamed/roles.yaml", "app/gone.yaml": "app/gone.yaml", "apple/roles.yaml": "apple/roles.yaml"} {
		if got := f.Moved(p.path(from)); got != p.path(want) {
			t.Errorf("%s has moved to %s, want %s", from, got, want)
		}
	}
}

func TestRacingCommandsShareOneFolder(t *testing.T) {
	p := newProjects(t)
	for range 5 {
		p.locate("app")
		var found [8]Folder
		var commands sync.WaitGroup
		for i := range found {
			commands.Go(func() {
				found[i] = expect.Must(Locate(""))
				if err := found[i].create(); err != nil {
					t.Error(err)
				}
			})
		}
		commands.Wait()
		if distinct := slices.Compact(found[:]); len(distinct) != 1 {
			t.Fatalf("they found %v", distinct)
		}
		expect.NoError(t, os.Remove(p.path("app")))
	}
}

// machine is what the system says of each path at one time. The data folder is "data".
type machine map[string]directory

func TestOtherFileSystems(t *testing.T) {
	disk := func(device, inode uint64, birth int64) directory {
		return directory{identity: identity{Inode: inode, Birth: birth}, device: device, keepsInode: true, keepsBirth: true}
	}
	nfs := func(inode uint64, handle string) directory {
		return directory{identity: identity{Inode: inode, Handle: handle}, device: 1, keepsInode: true, keepsBirth: true}
	}
	overlay := func(inode uint64, birth int64) directory {
		return directory{identity: identity{Inode: inode, Birth: birth}, device: 1, keepsBirth: true, layered: true}
	}
	share := func(inode uint64, birth int64) directory {
		return directory{identity: identity{Inode: inode, Birth: birth}, device: 1}
	}
	root, app := disk(1, 2, 1), disk(1, 7, 50)
	for name, c := range map[string]struct {
		before, after machine // at /app, and then at the path
		path          string
		same, stray   bool
	}{
		"moved, and the device has a new number": {machine{"/": root, "/app": app}, machine{"/": disk(9, 2, 1), "/new": disk(9, 7, 50)}, "/new", true, false},
		"moved to another file system":           {machine{"/": root, "/app": app}, machine{"/": root, "/mnt": disk(2, 2, 3), "/mnt/new": disk(2, 7, 90)}, "/mnt/new", false, true},
		"copied":                                 {machine{"/": root, "/app": app}, machine{"/": root, "/app": app, "/new": disk(1, 8, 90)}, "/new", false, false},
		"in a snapshot":                          {machine{"/": root, "/app": app}, machine{"/": root, "/app": app, "/new": disk(2, 7, 50)}, "/new", false, false},
		"mounted at a second path":               {machine{"/": root, "/app": app}, machine{"/": root, "/app": app, "/new": app}, "/new", true, false},
		"on a new disk":                          {machine{"/": root, "/app": app}, machine{"/": disk(1, 2, 80), "/app": disk(1, 8, 90)}, "/app", true, false},
		"restored with its data folder":          {machine{"/": root, "/app": app, "data": disk(1, 3, 60)}, machine{"/": root, "/app": disk(1, 8, 90), "data": disk(1, 4, 90)}, "/app", true, false},
		"a new mount at each start":              {machine{"/": root, "/app": disk(2, 7, 50)}, machine{"/": root, "/app": disk(2, 8, 90)}, "/app", true, false},
		"in a new container":                     {machine{"/": overlay(2, 10), "/app": overlay(7, 50)}, machine{"/": overlay(2, 80), "/app": overlay(8, 90)}, "/app", true, false},
		"copied up from an image":                {machine{"/": overlay(2, 10), "/app": overlay(7, 5)}, machine{"/": overlay(2, 10), "/app": overlay(7, 90)}, "/app", true, false},
		"renumbered in a container":              {machine{"/": overlay(2, 10), "/app": overlay(7, 50)}, machine{"/": overlay(2, 10), "/app": overlay(8, 50)}, "/app", true, false},
		"made again in a container":              {machine{"/": overlay(2, 10), "/app": overlay(7, 50)}, machine{"/": overlay(2, 10), "/app": overlay(7, 90)}, "/app", false, true},
		"renumbered on a share":                  {machine{"/": share(1, 0), "/app": share(7, 50)}, machine{"/": share(1, 0), "/app": share(8, 90)}, "/app", true, false},
		"no birth, moved":                        {machine{"/": nfs(2, "a"), "/app": nfs(7, "b")}, machine{"/": nfs(2, "a"), "/new": nfs(7, "b")}, "/new", true, false},
		"no birth, made again":                   {machine{"/": nfs(2, "a"), "/app": nfs(7, "b")}, machine{"/": nfs(2, "a"), "/app": nfs(7, "c")}, "/app", false, true},
		"only an inode, in place":                {machine{"/": nfs(2, ""), "/app": nfs(7, "")}, machine{"/": nfs(2, ""), "/app": nfs(7, "")}, "/app", true, false},
		"only an inode, used again":              {machine{"/": nfs(2, ""), "/app": nfs(7, "")}, machine{"/": nfs(2, ""), "/new": nfs(7, "")}, "/new", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			folders := t.TempDir()
			use := func(m machine, path string) (Folder, []Stray) {
				pl := place{m[path], path, folders, func(path string) directory {
					if strings.HasPrefix(path, folders) {
						path = "data"
					}
					return m[path]
				}}
				f := pl.locate()
				expect.NoError(t, os.MkdirAll(string(f), 0o700))
				if again := pl.locate(); again != f {
					t.Errorf("%s had the folder %s, and then %s", path, f, again)
				}
				return f, pl.strays(f)
			}
			first, _ := use(c.before, "/app")
			second, strays := use(c.after, c.path)
			if (first == second) != c.same || slices.Contains(strays, Stray{first, "/app"}) != c.stray {
				t.Errorf("the folder was %s and is %s, with the strays %v", first, second, strays)
			}
		})
	}
}

func TestSalvagedFolderTakesThePlaceOfOneThatHasMoved(t *testing.T) {
	p := newProjects(t)
	own := p.use("app")
	p.move("app", "renamed")
	p.want("renamed", own)
	saved := expect.Must(Folder(p.path("saved")).Own(t.Context()))
	expect.Must(saved.Inherit(own))
	saved.Release()
	expect.NoError(t, os.RemoveAll(string(own)))
	expect.NoError(t, os.Rename(p.path("saved"), string(own)))
	p.want("renamed", own)
	p.wantNew("app")
}
