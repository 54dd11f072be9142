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

	"example.com/rostrum/internal/testing/expect"
)

func TestLocate(t *testing.T) {
	state, project, link := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	expect.NoError(t, os.Symlink(project, link))
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("ROSTRUM_DATA", "")
	from := func(dir string) Folder {
		t.Chdir(dir)
		return expect.Must(Locate(""))
	}
	if own := from(project); filepath.Dir(string(own)) != filepath.Join(state, "rostrum") || own != from(link) || own == from(state) {
		t.Errorf("own = %s, by a link = %s, another's = %s", own, from(link), from(state))
	}
	t.Setenv("ROSTRUM_DATA", project)
	if variable, flag := expect.Must(Locate("")), expect.Must(Locate(state)); variable != Folder(project) || flag != Folder(state) {
		t.Errorf("by variable = %s, by flag = %s", variable, flag)
	}
}

func TestOwnerIsFoundUntilItLeaves(t *testing.T) {
	t.Parallel()
	f := Folder(t.TempDir())
	hold, want := expect.Must(f.Own(t.Context())), Owner{PID: 42, API: "the API"}
	expect.NoError(t, hold.Announce(want))
	if owner, visit, err := f.Visit(t.Context()); err != nil || visit != nil || *owner != want {
		t.Errorf("Visit = %v, %v, %v", owner, visit, err)
	}
	if _, err := f.Own(t.Context()); !errors.Is(err, ErrOwned) || !strings.Contains(err.Error(), "process 42") {
		t.Errorf("a second owner got %v", err)
	}
	hold.Release()
	// An owner that is killed leaves its addresses behind.
	expect.NoError(t, hold.Announce(want))
	if _, _, err := Find(string(f)); !errors.Is(err, ErrNoOwner) {
		t.Errorf("with no owner, FindBus = %v", err)
	}
}

func TestVisitorKeepsOthersWaiting(t *testing.T) {
	t.Parallel()
	f := Folder(t.TempDir())
	_, hold, err := f.Visit(t.Context())
	expect.NoError(t, err)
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
	expect.Must(f.Own(t.Context())).Release()
}

func TestSecretsArePrivateAndOutliveTheirOwner(t *testing.T) {
	t.Parallel()
	f := Folder(filepath.Join(t.TempDir(), "data"))
	first := expect.Must(f.Own(t.Context()))
	creds, key := expect.Must(first.Credentials()), expect.Must(first.SigningKey())
	first.Release()
	second := expect.Must(f.Own(t.Context()))
	defer second.Release()
	if expect.Must(second.Credentials()) != creds || !expect.Must(second.SigningKey()).Equal(key) {
		t.Error("the next owner has other secrets")
	}
	for name, want := range map[string]fs.FileMode{"": 0o700, credentialsFile: 0o600, keyFile: 0o600} {
		if got := expect.Must(os.Stat(f.path(name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", f.path(name), got, want)
		}
	}
	expect.NoError(t, f.write(credentialsFile, []byte("{}")))
	if _, err := second.Credentials(); err == nil {
		t.Error("empty credentials were accepted")
	}
}
