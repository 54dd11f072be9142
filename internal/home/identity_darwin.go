package home

import "golang.org/x/sys/unix"

func examine(path string) (d directory) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return d
	}
	d.Inode, d.device, d.Birth = stat.Ino, uint64(stat.Dev), max(stat.Btim.Nano(), 0)
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) == nil {
		// These don't use an inode's number again, but they let a program move a birth back.
		kind := unix.ByteSliceToString(disk.Fstypename[:])
		d.keepsInode = kind == "apfs" || kind == "hfs"
	}
	return d
}
