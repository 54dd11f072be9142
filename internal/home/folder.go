// Package home is the data folder: where it is, who holds it, and the addresses
// and credentials by which other processes on the machine find its owner.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"example.com/rostrum/internal/base/pack"
)

// Folder is the absolute path of a data folder, which may not exist yet.
type Folder string

// Locate returns the folder named by dir, or else by ROSTRUM_DATA, or else the
// current directory's own. That one lies outside the directory, out of reach of
// agents that work there, and stays the directory's when that is renamed or moved.
func Locate(dir string) (Folder, error) {
	dir = cmp.Or(dir, os.Getenv("ROSTRUM_DATA"))
	if dir != "" {
		abs, err := filepath.Abs(dir)
		return Folder(abs), err
	}
	pl, err := here()
	if err != nil {
		return "", err
	}
	return pl.locate(), nil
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
	f.recordProject()
	return nil
}

// write replaces a file atomically, so that no reader or crash sees half of it.
func (f Folder) write(name string, data []byte) error {
	tmp, err := os.CreateTemp(string(f), name+".*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	err = errors.Join(err, tmp.Sync(), tmp.Close())
	if err == nil {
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

// formatFile is read before NATS sees the store, because an older server may
// "repair" files that a newer one wrote.
const formatFile = "format"

// checkFormat refuses a folder that a later release has written. It changes nothing.
func (f Folder) checkFormat() error {
	data, err := os.ReadFile(f.path(formatFile))
	if err != nil {
		return nil // the folder is new, or else writeFormat or create will say what is wrong with it
	}
	switch version, err := strconv.Atoi(strings.TrimSpace(string(data))); {
	case err != nil || version < 1:
		return fmt.Errorf("%s is damaged: it should hold the folder's format version, such as %d", f.path(formatFile), pack.Version)
	case version > pack.Version:
		return fmt.Errorf("the data folder %s: %w", f, pack.Newer(version, pack.Version))
	}
	return nil
}

// writeFormat gives a new folder its format. It checks again, because a later release
// may have had the store while this one waited for it.
func (h *Hold) writeFormat() error {
	if _, err := h.readOrMake(formatFile, func() []byte { return fmt.Appendln(nil, pack.Version) }); err != nil {
		return fmt.Errorf("open the data folder: %w; name another with --data", err)
	}
	return h.checkFormat()
}

// reserve is kept free, or a tenth of a disk too small for that.
const reserve = 128 << 20

// Room returns an error unless the folder's disk has need bytes besides its reserve.
func (f Folder) Room(need int) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(string(f), &disk) != nil || disk.Blocks == 0 {
		return nil // a write will tell
	}
	free, size := disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)
	if want := uint64(need) + min(reserve, size/10); free < want {
		return fmt.Errorf("%s has %d MiB free, and needs %d", f, free>>20, want>>20+1)
	}
	return nil
}
