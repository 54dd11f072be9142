package files

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/testing/expect"
)

type args = map[string]any

type fixture struct {
	*testing.T
	directory
}

// setUp runs script in a new working directory, whose parent is the test's too.
func setUp(t *testing.T, script string, hidden ...string) fixture {
	t.Helper()
	f := fixture{t, directory{dir: t.TempDir(), mask: func(text string) string { return text }}}
	for _, name := range hidden {
		f.hidden = append(f.hidden, f.dir+"/"+name)
	}
	f.sh(script)
	return f
}

func (f fixture) sh(script string) string { return expect.Script(f, f.dir, script) }

func (f fixture) call(name string, a args) (string, error) {
	raw, _ := json.Marshal(a)
	for _, tool := range slices.Concat(readTools(f.directory), writeTools(f.directory)) {
		if tool.Name == name && json.Valid(tool.Schema) {
			return tool.Run(f.Context(), raw)
		}
	}
	return "", fmt.Errorf("no tool %s with a valid schema", name)
}

func (f fixture) gives(name string, a args, want string) {
	f.Helper()
	if got, err := f.call(name, a); got != want || err != nil {
		f.Errorf("%s %v: got %.200q, %v; want %.200q", name, a, got, err, want)
	}
}

func (f fixture) fails(name string, a args, want string) {
	f.Helper()
	if got, err := f.call(name, a); err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("%s %v: got %.200q, %v; want an error with %q", name, a, got, err, want)
	}
}

func TestReading(t *testing.T) {
	f := setUp(t, `mkdir -p d/e; printf 'a\nb\nc' >d/f; ln -s d/f rel; ln -s "$PWD/d" abs; ln -s d/e deep; ln -s loop loop
		: >empty; printf 'a\0' >bin; printf 'a\377' >latin; mkfifo fifo; seq 2001 >long`)
	for _, path := range []string{"d/f", "./d//f", f.dir + "/d/f", "rel", "abs/f", "d/../d/f", "deep/../f"} {
		f.gives("read_file", args{"path": path}, "a\nb\nc")
	}
	f.gives("read_file", args{"path": "d/f", "offset": 2, "limit": 1}, "b\n[These are lines 2 to 2: continue with offset 3.]")
	f.gives("read_file", args{"path": "long"}, f.sh("seq 2000")+"[These are lines 1 to 2000: continue with offset 2001.]")
	f.gives("read_file", args{"path": "long", "offset": 2001}, "2001\n")
	f.gives("read_file", args{"path": "empty"}, "(the file is empty)")
	f.gives("read_file", args{"path": "latin"}, "a\uFFFD")
	f.fails("read_file", args{"path": "d/f", "offset": 9}, "only 3 lines")
	for path, want := range map[string]string{
		"bin": "binary file of 2 bytes", "fifo": "a pipe", "d": "a folder", "nope": "does not exist", "d/f/g": "a file as a folder",
		"loop": "too many levels", "": "empty", "a\x00": "can't be a path",
	} {
		f.fails("read_file", args{"path": path}, want)
	}
}

func TestPagesAddUpToALongLine(t *testing.T) {
	f, line := setUp(t, ""), strings.Repeat("€", pageBytes)
	f.gives("write_file", args{"path": "f", "content": "x\n" + line}, fmt.Sprintf("Wrote %d bytes to f.", len(line)+2))
	var whole string
	for skip, more := 0, true; more; {
		got, err := f.call("read_file", args{"path": "f", "offset": 2, "skip": skip})
		expect.NoError(t, err)
		var note string
		got, note, more = strings.Cut(got, "\n[Line 2 goes on: continue with offset 2 and skip ")
		whole += got
		_, _ = fmt.Sscanf(note, "%d", &skip)
	}
	if whole != line {
		t.Errorf("got %d bytes, want %d", len(whole), len(line))
	}
}

func TestAHugeFile(t *testing.T) {
	f := setUp(t, "seq 9000 >huge")
	expect.NoError(t, os.Truncate(f.dir+"/huge", 64<<30))
	f.gives("read_file", args{"path": "huge", "limit": 1}, "1\n[These are lines 1 to 1: continue with offset 2.]")
	f.fails("edit_file", args{"path": "huge", "old": "1", "new": "2"}, "too large")
}

func TestWhatIsOutOfReach(t *testing.T) {
	f := setUp(t, `mkdir data; echo PRIVATE | tee ../outside data/key creds; echo PRIVATE not >open
		ln -s ../outside up; ln -s "$PWD/../outside" abs; ln -s .. parent; ln -s ../new dangling
		ln -s data alias; ln -s data/key key; ln creds hard; ln -s later soon`, "data", "creds", "later")
	for want, paths := range map[string][]string{
		"outside the working directory": {"../outside", f.dir + "/../outside", f.dir + "2/f", "up", "abs", "parent/outside", "dangling", "no/../../outside"},
		"private":                       {"data", "data/key", "data/new", f.dir + "/data/key", "alias/key", "key", "creds", "hard", "later/f", "soon/f", "no/../creds"},
	} {
		for _, path := range paths {
			f.fails("read_file", args{"path": path}, want)
			f.fails("grep", args{"pattern": ".", "path": path}, want)
			f.fails("list_files", args{"pattern": path + "/*"}, want)
			f.fails("write_file", args{"path": path, "content": "x"}, want)
			f.fails("edit_file", args{"path": path, "old": "P", "new": "x"}, want)
		}
	}
	f.gives("grep", args{"pattern": "PRIVATE"}, "open:1:PRIVATE not")
	f.gives("list_files", args{"pattern": "**"}, "abs\nalias\ndangling\nkey\nopen\nparent\nsoon\nup")

	f.hidden = []string{f.dir}
	f.fails("read_file", args{"path": "open"}, "private")
	f.hidden = []string{f.dir + "/.."}
	f.gives("read_file", args{"path": "open"}, "PRIVATE not\n")
}

func TestNothingIsWrittenInAGit(t *testing.T) {
	f := setUp(t, `mkdir -p .git sub/store; echo x | tee .git/config sub/store/config; ln -s .git g; ln -s .git/config c; ln -s store sub/.git; ln -s .git/new n`)
	for _, path := range []string{".git", ".git/config", ".GIT/x", "a/b/.Git/hooks/x", "a/.git", "g/config", "c", "n", "sub/.git/config", "sub/store/config", ".g\u200cit/x"} {
		f.fails("write_file", args{"path": path, "content": "y"}, "part of a .git")
		f.fails("edit_file", args{"path": path, "old": "x", "new": "y"}, "part of a .git")
	}
	f.gives("list_files", args{"pattern": "*/"}, ".git/\nsub/")
	f.gives("read_file", args{"path": ".git/config"}, "x\n")
	f.gives("write_file", args{"path": ".github/.gitignore", "content": ""}, "Wrote 0 bytes to .github/.gitignore.")
}

func TestWriting(t *testing.T) {
	f := setUp(t, `echo old >run; chmod 751 run; ln -s run link; mkfifo fifo; mkdir d`)
	before, err := os.Open(f.dir + "/run")
	expect.NoError(t, err)
	defer before.Close()
	f.gives("write_file", args{"path": "link", "content": "one\ntwo\n"}, "Wrote 8 bytes to run.")
	f.gives("edit_file", args{"path": "link", "old": "two", "new": "$1"}, "Edited run at line 2.")
	expect.Equal(t, f.sh("cat run; readlink link; ls -l run | cut -c1-10; ls -A"), "one\n$1\nrun\n-rwxr-x--x\nd\nfifo\nlink\nrun\n")
	if info, _ := before.Stat(); info.Size() != 4 {
		t.Error("a reader saw the file change under it")
	}
	for path, want := range map[string]string{"fifo": "a pipe", "d": "a folder", ".": "a folder", "new/": "a folder", "run/x": "a file as a folder"} {
		f.fails("write_file", args{"path": path, "content": "x"}, want)
	}
}

func TestEditing(t *testing.T) {
	f := setUp(t, `printf 'aaa\nb\nb\n' >f; printf 'a\r\nb\r\n\377' >dos; printf 'a\0' >bin`)
	for old, want := range map[string]string{"aa": "more than once", "b": "lines 2 and 3", "z": "does not occur", "": "empty", "new": "the same"} {
		f.fails("edit_file", args{"path": "f", "old": old, "new": "new"}, want)
	}
	f.fails("edit_file", args{"path": "bin", "old": "a", "new": ""}, "binary")
	f.fails("edit_file", args{"path": "nope", "old": "a", "new": ""}, "does not exist")
	f.gives("edit_file", args{"path": "dos", "old": "a\nb", "new": "c\nd"}, "Edited dos at line 1.")
	expect.Equal(t, f.sh("cat f dos"), "aaa\nb\nb\nc\r\nd\r\n\xff")
}

func TestSearching(t *testing.T) {
	f := setUp(t, `mkdir -p src/in '[id]' .git node_modules; echo Hit | tee a.go é.md src/b.go .git/c.go node_modules/d.go '[id]/e'
		printf 'x\r\nhit' >src/in/c.go; printf 'Hit\0' >bin; mkfifo fifo`)
	for pattern, want := range map[string]string{
		"*.go": "a.go", "**/*.go": "a.go\nsrc/b.go\nsrc/in/c.go", "src": "src/b.go\nsrc/in/", "src/**": "src/b.go\nsrc/in/\nsrc/in/c.go",
		f.dir + "/s*/?.go": "src/b.go", "./*.{go,md}": "a.go\né.md", "é*": "é.md", "[!a].*": "é.md", "node_modules/*": "node_modules/d.go", "[id]": "[id]/e", "a.go": "a.go",
		"*.c": "Nothing matches. To look in every folder, start the pattern with **/.",
	} {
		f.gives("list_files", args{"pattern": pattern}, want)
	}
	f.fails("list_files", args{"pattern": "{a"}, "not a valid glob")
	f.fails("list_files", args{"pattern": ".."}, "outside")
	f.gives("grep", args{"pattern": "^Hit$"}, "[id]/e:1:Hit\na.go:1:Hit\nsrc/b.go:1:Hit\né.md:1:Hit")
	f.gives("grep", args{"pattern": "hit", "ignore_case": true, "glob": "*.go", "path": "src"}, "src/b.go:1:Hit\nsrc/in/c.go:2:hit")
	f.gives("grep", args{"pattern": "x$", "path": "src/in/c.go"}, "src/in/c.go:1:x")
	f.gives("grep", args{"pattern": "miss"}, "No matches.")
	f.fails("grep", args{"pattern": "("}, "RE2")
	f.fails("grep", args{"pattern": ".", "path": "fifo"}, "a pipe")
}

func TestSearchesComeInPages(t *testing.T) {
	f := setUp(t, `seq 201 >n; mkdir d; cd d; touch $(seq 1000 2000)`)
	f.gives("grep", args{"pattern": "."}, f.sh(`seq 200 | sed 's/.*/n:&:&/'`)+"[There are more: narrow the search, or continue with offset 200.]")
	f.gives("grep", args{"pattern": ".", "offset": 200}, "n:201:201")
	f.gives("list_files", args{"pattern": "d/*", "offset": 1000}, "d/2000")
	expect.NoError(t, os.WriteFile(f.dir+"/wide", []byte(strings.Repeat("x ", lineBytes+500)+"hit\nhit\n"), 0o600))
	f.gives("grep", args{"pattern": "hit"}, "wide:1:…"+strings.Repeat("x ", quoteBytes/2)+"hit\nwide:2:hit")
}

func TestAMaskIsNotWrittenOverASecret(t *testing.T) {
	f := setUp(t, "echo TOKEN=sekrit-value >.env; echo '[secret]' >notes")
	f.fails("write_file", args{"path": ".env", "content": "TOKEN=[secret]"}, "would destroy")
	f.gives("read_file", args{"path": ".env"}, "TOKEN=[secret]\n")
	f.gives("write_file", args{"path": "notes", "content": "[secret]!"}, "Wrote 9 bytes to notes.")
}

// FuzzGlob holds compileGlob to path.Match, in the syntax that they share.
func FuzzGlob(f *testing.F) {
	f.Add(`src/*.g?`, "src/é.go")
	f.Add(`a\*(b)+`, "a*(b)+")
	f.Add(`**/{a,[!b]}.go`, "x/y/c.go")
	f.Fuzz(func(t *testing.T, glob, name string) {
		re, err := compileGlob(glob)
		// path.Match lets a * end inside a character, for a ? to take the rest.
		differs := strings.Contains(glob, "**") || strings.Contains(glob, "*?") || strings.ContainsAny(glob, "[{")
		want, unfit := path.Match(glob, name)
		if differs || unfit != nil || strings.HasSuffix(glob, `\`) || !utf8.ValidString(glob) || !utf8.ValidString(name) {
			return
		}
		if err != nil || re.MatchString(name) != want {
			t.Fatalf("got %v, %v; want a match to be %v", re, err, want)
		}
	})
}
