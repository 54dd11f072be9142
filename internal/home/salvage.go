package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/home/keys"
)

// ErrUnfit says that a folder can't be salvaged from, or to, as it is.
var ErrUnfit = errors.New("can't salvage")

// Freeze keeps every orchestrator out of the folder until release is called. It writes nothing there.
func (f Folder) Freeze() (release func(), err error) {
	if entries, err := os.ReadDir(string(f)); err != nil || len(entries) == 0 {
		return nil, fmt.Errorf("%w: there is no data folder at %s; name the damaged one with --data", ErrUnfit, f)
	}
	// A format file that is damaged is no reason to stop: each record has its version too.
	if _, err := f.format(); errors.Is(err, pack.ErrNewer) {
		return nil, err
	}
	lock := flock.New(f.path(storeLock), flock.SetFlag(os.O_RDONLY))
	switch free, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !free:
		return nil, fmt.Errorf("%w: %s is in use; stop its orchestrator first", ErrUnfit, f)
	}
	return func() { _ = lock.Unlock() }, nil
}

// CheckNew refuses a folder that holds anything, or lies within old.
func (f Folder) CheckNew(old Folder) error {
	if entries, err := os.ReadDir(string(f)); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w to %s: it is not an empty folder, and nothing is overwritten; name a new one", ErrUnfit, f)
	}
	within, err := os.Stat(string(old))
	for dir := string(f); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, within) {
			return fmt.Errorf("%w to %s: it lies within the damaged folder, which must not change; name another", ErrUnfit, f)
		}
	}
	return nil
}

// Inherit copies the secrets of an old folder, the record of its directory, and the roles that its local runs were given.
// It returns the names of the secrets that are lost, in whose place the next orchestrator makes new ones.
func (h *Hold) Inherit(old Folder) (lost []string, err error) {
	for _, name := range []string{credentialsFile, keyFile, notifyFile} {
		data, err := os.ReadFile(old.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			if _, err := os.Stat(old.path(name + ".pub")); err != nil {
				continue // it was never made
			}
		}
		switch name {
		case credentialsFile:
			_, err = old.parseCredentials(data, err)
		case keyFile:
			_, err = keys.ParsePrivate(data)
		}
		if err != nil {
			lost = append(lost, name)
		} else if err := h.write(name, data); err != nil {
			return nil, err
		}
	}
	// It counts only once the new folder has the old one's name, which may not be that of the directory's present path.
	if p := old.project(); p != nil {
		if err := h.write(projectFile, jsonv.Must(p)); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(old.Overrides()); err != nil {
		return lost, nil
	}
	if err := os.Mkdir(h.Overrides(), 0o700); err != nil {
		return nil, err
	}
	return lost, os.CopyFS(h.Overrides(), os.DirFS(old.Overrides()))
}

// Overrides has a file for each local run that was given other roles than its files'.
func (f Folder) Overrides() string { return f.path("overrides") }
