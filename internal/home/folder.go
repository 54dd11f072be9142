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
	if _, err := f.format(); err != nil {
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

// format returns the folder's version, or 0 if it has none yet. It refuses one that a later release has written.
func (f Folder) format() (int, error) {
	data, err := os.ReadFile(f.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("open the data folder: %w; name another with --data", err)
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(data)))
	switch {
	case err != nil || version < 1:
		return 0, fmt.Errorf("%s is damaged: it should hold the folder's format version, such as %d", f.path(formatFile), pack.Version)
	case version > pack.Version:
		return 0, fmt.Errorf("the data folder %s: %w", f, pack.Newer(version, pack.Version))
	}
	return version, nil
}

// writeFormat raises a new or older folder to this build's format, before the store takes anything that an earlier
// build would misread. It reads the file again, because a later release may have had the store while this one waited.
func (h *Hold) writeFormat() error {
	version, err := h.format()
	if err != nil || version == pack.Version {
		return err
	}
	if err := h.write(formatFile, fmt.Appendln(nil, pack.Version)); err != nil {
		return fmt.Errorf("open the data folder: %w; name another with --data", err)
	}
	return nil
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
