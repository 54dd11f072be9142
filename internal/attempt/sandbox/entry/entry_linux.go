package entry

import (
	"syscall"
	"unsafe"
)

// The copy's whole environment is its settings. Each variable's name starts with
// one of these letters, so the command's own, such as LD_PRELOAD, have no effect on it.
const (
	Program  = 'p'
	Argument = 'a'
	Variable = 'v'
	// Sockets says that the copy has namespaces, and asks for a socket of its network for each letter of its value.
	Sockets = 's'
	// Rights are Landlock's, in decimal, to grant on the copy's own devices.
	Rights = 'r'
	// SharedMemory asks for a /dev/shm of its own.
	SharedMemory = 'm'
)

// Marker is the first variable of a copy.
const Marker = "ROSTRUM_SANDBOX=enter"

// The descriptors that the copy is given, after the standard three. On the first
// it sends a byte with the sockets, and waits for one back. Then that closes at
// the exec, or else brings the number of an error.
const (
	parent  = 3
	ruleset = 4
)

// From Linux's headers, which syscall predates.
const (
	prSetNoNewPrivs      = 38
	capabilityVersion3   = 0x20080522
	closeRange           = 436
	closeRangeOnExec     = 4
	landlockAddRule      = 445
	landlockPathBeneath  = 1
	oPath                = 0x200000
	landlockRestrictSelf = 446

	ofDevices = 1<<1 | 1<<2 | 1<<15 // Landlock's rights to write, read and ioctl

	// keptCapabilities are CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETGID, SETUID and
	// NET_BIND_SERVICE, which let root's commands handle files and users as they expect.
	// Some of the others reach around Landlock, to the kernel or other processes' memory.
	keptCapabilities = 1<<0 | 1<<1 | 1<<3 | 1<<4 | 1<<6 | 1<<7 | 1<<10
)

// init stays on one thread, which matters as Landlock and capabilities bind a thread.
func init() {
	if settings := syscall.Environ(); len(settings) > 0 && settings[0] == Marker {
		errno, _ := enter(settings[1:]).(syscall.Errno) //nolint:errorlint // syscall wraps nothing
		_, _ = syscall.Write(parent, []byte{byte(errno)})
		syscall.Exit(126)
	}
}

// enter returns only if it fails.
func enter(settings []string) error {
	given := map[byte][]string{}
	for _, setting := range settings {
		at := 0
		for setting[at] != '=' {
			at++
		}
		given[setting[0]] = append(given[setting[0]], setting[at+1:])
	}
	if sockets := given[Sockets]; sockets != nil {
		if err := sendSockets(len(sockets[0])); err != nil {
			return err
		}
		var rights uint64
		for _, digit := range given[Rights][0] {
			rights = 10*rights + uint64(digit-'0')
		}
		mountDevices(rights, given[SharedMemory] != nil)
	}
	if err := confine(); err != nil {
		return err
	}
	syscall.CloseOnExec(parent)
	syscall.CloseOnExec(ruleset)
	// Descriptors that the executor inherited would lead outside the sandbox. A container may forbid this call.
	_, _, _ = syscall.RawSyscall(closeRange, parent, 1<<31-1, closeRangeOnExec)
	return syscall.Exec(given[Program][0], given[Argument], given[Variable])
}

// sendSockets returns once the parent has set the namespaces up.
func sendSockets(n int) (err error) {
	sockets := make([]int, n)
	for i := range sockets {
		if sockets[i], err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0); err != nil {
			return err
		}
	}
	if err := syscall.Sendmsg(parent, []byte{0}, syscall.UnixRights(sockets...), nil, 0); err != nil {
		return err
	}
	n, err = syscall.Read(parent, make([]byte, 1))
	if n == 0 {
		return syscall.EPIPE
	}
	return err
}

// mountDevices gives the process shared memory and pseudo-terminals of its own,
// which test runners need. Where that is forbidden, the system's stay unwritable.
func mountDevices(rights uint64, sharedMemory bool) {
	if syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SLAVE, "") != nil {
		return // the mounts below would be visible outside
	}
	if sharedMemory && syscall.Mount("shm", "/dev/shm", "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, "") == nil {
		grant("/dev/shm", rights)
	}
	if syscall.Mount("devpts", "/dev/pts", "devpts", syscall.MS_NOSUID, "newinstance,ptmxmode=0666") == nil {
		// Where /dev/ptmx is a link, it already leads there.
		_ = syscall.Mount("/dev/pts/ptmx", "/dev/ptmx", "", syscall.MS_BIND, "")
		grant("/dev/pts", rights)
		grant("/dev/ptmx", rights&ofDevices)
	}
}

func grant(path string, rights uint64) {
	if fd, err := syscall.Open(path, oPath|syscall.O_CLOEXEC, 0); err == nil {
		rule := struct {
			rights uint64
			fd     int32
		}{rights, int32(fd)}
		_, _, _ = syscall.RawSyscall6(landlockAddRule, ruleset, landlockPathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	}
}

func confine() error {
	// This also keeps exec from giving root its capabilities back.
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var held [2]struct{ effective, permitted, inheritable uint32 }
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&held)), 0); errno != 0 {
		return errno
	}
	var kept [2]struct{ effective, permitted, inheritable uint32 }
	kept[0].effective, kept[0].permitted = held[0].effective&keptCapabilities, held[0].permitted&keptCapabilities
	if kept != held {
		if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&kept)), 0); errno != 0 {
			return errno
		}
	}
	if _, _, errno := syscall.RawSyscall(landlockRestrictSelf, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
