package home

import (
	"encoding/hex"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

func examine(path string) (d directory) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return d
	}
	d.Inode, d.device = stat.Ino, stat.Dev
	var more unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MNT_ID, &more) == nil {
		if more.Mask&unix.STATX_BTIME != 0 {
			d.Birth = more.Btime.Sec*1e9 + int64(more.Btime.Nsec)
		}
		d.mount = more.Mnt_id
	}
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil {
		return d
	}
	// Others, such as FUSE, FAT and shares with a virtual machine, may make these up at each mount.
	switch uint32(disk.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, zfsMagic, unix.TMPFS_MAGIC, unix.NFS_SUPER_MAGIC:
		d.keepsInode, d.keepsBirth = true, true
		if handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, path, 0); err == nil {
			d.Handle = hex.EncodeToString(handle.Bytes())
		}
	case unix.OVERLAYFS_SUPER_MAGIC:
		d.keepsBirth, d.layered = true, true
	}
	return d
}
