package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what is used here.
const (
	abiTruncate = 3 // before it, any file could be emptied
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
)

const (
	list  = unix.LANDLOCK_ACCESS_FS_READ_DIR
	read  = list | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	ioctl = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// connect counts as writing, because a daemon's socket, such as
	// Docker's, would be a way to write anywhere.
	connect = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// makeDevice is never granted: a disk's device would show every file on it.
	makeDevice = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	write      = (connect<<1 - 1) &^ makeDevice
	// ofFiles are the rights that can be granted on what isn't a folder.
	ofFiles = read&^list | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | ioctl | connect
)

// harmlessDevices are the devices that keep nothing, and that anything may write to.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

func landlockVersion() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("no Landlock: %w", errno)
	}
	if abi < abiTruncate {
		return 0, fmt.Errorf("version %d of Landlock is too old", abi)
	}
	return int(abi), nil
}

// ruleset denies the rights in handled, except where it has granted them.
type ruleset struct {
	file    *os.File
	handled uint64
}

func newRuleset(p paths) (ruleset, error) {
	abi, err := landlockVersion()
	if err != nil {
		return ruleset{}, err
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: ioctl - 1}
	if abi >= abiIoctl {
		attr.Handled_access_fs |= ioctl
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiSockets {
		attr.Handled_access_fs |= connect
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, errno
	}
	r := ruleset{os.NewFile(fd, "ruleset"), attr.Handled_access_fs}
	err = r.grantExcept("/", slices.Concat(p.hidden, p.closed))
	for _, path := range p.readable {
		err = errors.Join(err, r.grantExcept(path, p.hidden))
	}
	for _, path := range p.tools {
		err = errors.Join(err, r.grantExcept(path, slices.Concat(p.hidden, p.logins)))
	}
	for _, path := range slices.Concat(harmlessDevices, p.writable) {
		err = errors.Join(err, r.grant(path, write))
	}
	if err != nil {
		r.close()
		return ruleset{}, err
	}
	return r, nil
}

// grantExcept lets all that is below dir be read, but for the hidden paths. A
// grant covers a whole tree, so the folders above a hidden path get none, and
// their other entries get one each.
func (r ruleset) grantExcept(dir string, hidden []string) error {
	if slices.Contains(hidden, dir) {
		return nil
	}
	var hiddenFiles []os.FileInfo
	toward, listable := map[string]bool{}, true
	for _, path := range hidden {
		info, err := os.Stat(path)
		if err == nil {
			hiddenFiles = append(hiddenFiles, info)
		}
		if Within(path, dir) {
			listable = listable && err == nil && !info.IsDir()
			for filepath.Dir(path) != dir {
				path = filepath.Dir(path)
			}
			toward[path] = true
		}
	}
	if len(toward) == 0 {
		return r.grant(dir, read)
	}
	var err error
	if listable {
		err = r.grant(dir, list)
	}
	entries, _ := os.ReadDir(dir) // what can't be listed stays unreadable
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		// A grant is tied to the file, so one on a hard link would hold under its hidden name too.
		info, statErr := entry.Info()
		if statErr == nil && !toward[path] && !slices.ContainsFunc(hiddenFiles, func(h os.FileInfo) bool { return os.SameFile(h, info) }) {
			err = errors.Join(err, r.grant(path, read))
		}
	}
	for path := range toward {
		err = errors.Join(err, r.grantExcept(path, hidden))
	}
	return err
}

// grant passes over a symbolic link, whose target has its own rights, and over
// a path that is gone or closed to this user.
func (r ruleset) grant(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return fmt.Errorf("open %s: %w", path, err)
	}
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= ofFiles
	}
	if rights == 0 {
		return nil
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.file.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	// EBADFD is for the kernel's own objects, such as a mounted namespace, which take no rules.
	if errno != 0 && errno != unix.EBADFD {
		return fmt.Errorf("grant access to %s: %w", path, errno)
	}
	return nil
}

func (r ruleset) close() { _ = r.file.Close() }
