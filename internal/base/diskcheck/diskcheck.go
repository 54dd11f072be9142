// Package diskcheck tells whether files can be made in a folder.
package diskcheck

import (
	"cmp"
	"errors"
	"os"
	"syscall"
)

// leastRoom is what a disk must have free, unless that is a large part of it.
const leastRoom = 1 << 20

// Look fails if dir is missing, read-only or as good as full. It writes nothing, and so misses a quota.
func Look(dir string) error {
	const writeAndEnter = 0x2 | 0x1
	// The dot makes a file fail as what it is.
	if err := syscall.Access(dir+"/.", writeAndEnter); err != nil {
		return err
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return err
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	if size := uint64(disk.Bsize); free*size < min(leastRoom, disk.Blocks*size/16) {
		return syscall.ENOSPC
	}
	return nil
}

// Try is Look, and then writes a file there and removes it. The error doesn't
// name that file, so that one fault always reads the same.
func Try(dir string) error {
	if err := Look(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".rostrum-check-")
	if err == nil {
		_ = os.Remove(f.Name()) // first, so that no crash leaves it behind
		_, err = f.Write(make([]byte, 4096))
		err = cmp.Or(err, f.Close())
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
