// Package home is the data folder: where it is, who holds it, and the addresses
// and credentials by which other processes on the machine find its owner.
package home

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Folder is the absolute path of a data folder, which may not exist yet.
type Folder string

// Locate returns the folder named by dir, or else by ROSTRUM_DATA, or else the
// current directory's own. That one lies outside the directory, out of reach of
// agents that work there.
func Locate(dir string) (Folder, error) {
	dir = cmp.Or(dir, os.Getenv("ROSTRUM_DATA"))
	if dir != "" {
		abs, err := filepath.Abs(dir)
		return Folder(abs), err
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default data folder (%w): name one with --data or ROSTRUM_DATA", err)
		}
		state = filepath.Join(user, ".local", "state")
	}
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(cwd))
	return Folder(filepath.Join(state, "rostrum", fmt.Sprintf("%.40s-%x", filepath.Base(cwd), sum[:6]))), nil
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Streams is where the embedded bus keeps its streams.
func (f Folder) Streams() string { return f.path("store") }

// create makes the folder, which only its user can read.
func (f Folder) create() error {
	if err := f.checkFormat(); err != nil {
		return err
	}
	err := os.MkdirAll(string(f), 0o700)
	if err == nil {
		// Fails on a volume that another user mounted; what is put inside is private all the same.
		_ = os.Chmod(string(f), 0o700)
		err = os.MkdirAll(f.Streams(), 0o700)
	}
	if err != nil {
		return fmt.Errorf("make the data folder: %w; name another with --data", err)
	}
	return nil
}

// write replaces a file atomically, so that no reader or crash sees half of it.
func (f Folder) write(name string, data []byte) error {
	tmp, err := os.CreateTemp(string(f), name+".*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), f.path(name))
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
	}
	return err
}

// readOrMake returns a file's content, first generating it if there is none.
// The caller holds the store's lock.
func (f Folder) readOrMake(name string, generate func() []byte) ([]byte, error) {
	data, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		data = generate()
		err = f.write(name, data)
	}
	return data, err
}
