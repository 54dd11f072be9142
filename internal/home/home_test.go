package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestLocate(t *testing.T) {
	state, project, link := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(project, link); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("ROSTRUM_DATA", "")
	from := func(dir string) Folder {
		t.Chdir(dir)
		return must(Locate(""))
	}
	if own := from(project); filepath.Dir(string(own)) != filepath.Join(state, "rostrum") || own != from(link) || own == from(state) {
		t.Errorf("own = %s, by a link = %s, another's = %s", own, from(link), from(state))
	}
	t.Setenv("ROSTRUM_DATA", project)
	if variable, flag := must(Locate("")), must(Locate(state)); variable != Folder(project) || flag != Folder(state) {
		t.Errorf("by variable = %s, by flag = %s", variable, flag)
	}
}

func TestOwnerIsFoundUntilItLeaves(t *testing.T) {
	t.Parallel()
	f := Folder(t.TempDir())
	hold, want := must(f.Own(t.Context())), Owner{PID: 42, API: "the API"}
	if err := hold.Announce(want); err != nil {
		t.Fatal(err)
	}
	if owner, visit, err := f.Visit(t.Context()); err != nil || visit != nil || *owner != want {
		t.Errorf("Visit = %v, %v, %v", owner, visit, err)
	}
	if _, err := f.Own(t.Context()); !errors.Is(err, ErrOwned) || !strings.Contains(err.Error(), "process 42") {
		t.Errorf("a second owner got %v", err)
	}
	hold.Release()
	// An owner that is killed leaves its addresses behind.
	if err := hold.Announce(want); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Find(string(f)); !errors.Is(err, ErrNoOwner) {
		t.Errorf("with no owner, FindBus = %v", err)
	}
}

func TestVisitorKeepsOthersWaiting(t *testing.T) {
	t.Parallel()
	f := Folder(t.TempDir())
	_, hold, err := f.Visit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	briefly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	if _, _, err := f.Visit(briefly()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("another visitor got %v", err)
	}
	if _, err := f.Own(briefly()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an owner got %v", err)
	}
	hold.Release()
	must(f.Own(t.Context())).Release()
}

func TestSecretsArePrivateAndOutliveTheirOwner(t *testing.T) {
	t.Parallel()
	f := Folder(filepath.Join(t.TempDir(), "data"))
	first := must(f.Own(t.Context()))
	creds, key := must(first.Credentials()), must(first.SigningKey())
	first.Release()
	second := must(f.Own(t.Context()))
	defer second.Release()
	if must(second.Credentials()) != creds || !must(second.SigningKey()).Equal(key) {
		t.Error("the next owner has other secrets")
	}
	for name, want := range map[string]fs.FileMode{"": 0o700, credentialsFile: 0o600, keyFile: 0o600} {
		if got := must(os.Stat(f.path(name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", f.path(name), got, want)
		}
	}
	if err := f.write(credentialsFile, []byte("{}")); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Credentials(); err == nil {
		t.Error("empty credentials were accepted")
	}
}
