package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/rostrum/internal/attempt/sandbox/entry"
)

// Harden makes this process non-dumpable, so that its user's other processes
// can't read its environment or memory. Root's still can, unless confined.
func Harden() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // it fails only for another value
}

// namespaceRefusals are the errors by which a system refuses a process its namespaces.
var namespaceRefusals = []syscall.Errno{unix.EPERM, unix.ENOSPC, unix.EINVAL, unix.EUSERS, unix.EACCES, unix.ENOSYS}

// start is cmd.Start, by way of package entry. With ownNamespaces, the process has mounts
// of its own. Given addresses, it has its own network too, and start returns a listener at each there.
func start(p paths, ownNamespaces bool, addresses []netip.AddrPort, cmd *exec.Cmd) (listeners []net.Listener, err error) {
	rules, err := newRuleset(p)
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox: %w", err)
	}
	defer rules.close()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox: %w", err)
	}
	near, far := os.NewFile(uintptr(ends[0]), "sandbox"), os.NewFile(uintptr(ends[1]), "sandbox")
	defer func() { _ = near.Close() }()
	cmd.ExtraFiles = []*os.File{far, rules.file}
	startViaEntry(cmd)
	if ownNamespaces {
		addNamespaces(cmd, len(addresses), write&rules.handled)
		// A new one would cover the folders that the process is to use there.
		if !slices.ContainsFunc(slices.Concat(p.writable, p.readable), func(path string) bool { return Within(path, "/dev/shm") }) {
			addSetting(cmd, entry.SharedMemory, "")
		}
	}
	err = cmd.Start()
	_ = far.Close()
	if err != nil {
		if errno, _ := errors.AsType[syscall.Errno](err); ownNamespaces && slices.Contains(namespaceRefusals, errno) {
			err = noNamespace(errors.Unwrap(err))
		}
		return nil, err
	}
	if ownNamespaces {
		listeners, err = setUpNamespaces(near, cmd, addresses)
	}
	if err == nil {
		var errno [1]byte
		if n, _ := near.Read(errno[:]); n > 0 {
			err = fmt.Errorf("enter the sandbox: %w", syscall.Errno(errno[0]))
		}
	}
	if err != nil {
		for _, l := range listeners {
			_ = l.Close()
		}
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return nil, err
	}
	return listeners, nil
}

// startViaEntry makes cmd start a copy of this program, in which package entry confines itself and runs the command.
func startViaEntry(cmd *exec.Cmd) {
	program, args, env := cmd.Path, cmd.Args, cmd.Environ()
	// This path holds even after an upgrade has replaced the program's file.
	cmd.Path, cmd.Args, cmd.Env = "/proc/self/exe", []string{"rostrum-sandbox"}, []string{entry.Marker}
	addSetting(cmd, entry.Program, program)
	addSetting(cmd, entry.Argument, args...)
	addSetting(cmd, entry.Variable, env...)
}

func addSetting(cmd *exec.Cmd, kind rune, values ...string) {
	for _, value := range values {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%c%d=%s", kind, len(cmd.Env), value))
	}
}

// addNamespaces gives a cmd from startViaEntry its namespaces, with a network if it is to send sockets.
func addNamespaces(cmd *exec.Cmd, sockets int, rights uint64) {
	addSetting(cmd, entry.Sockets, strings.Repeat("s", sockets))
	addSetting(cmd, entry.Rights, fmt.Sprint(rights))
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	attr := cmd.SysProcAttr
	attr.Cloneflags |= unix.CLONE_NEWNS
	if sockets > 0 {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	// A user namespace lets anyone make the others, but would cost root its powers over others' files.
	if !mayMakeNamespaces() {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN} // for the mounts; entry then drops it
	}
}

func mayMakeNamespaces() bool {
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN
	var held [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]) == nil && held[0].Effective&needed == needed
}

// setUpNamespaces works from outside, where this process has every power over those that it made.
func setUpNamespaces(child *os.File, cmd *exec.Cmd, addresses []netip.AddrPort) (listeners []net.Listener, err error) {
	sockets, err := receiveSockets(child, len(addresses))
	if err != nil {
		return nil, fmt.Errorf("enter the sandbox: %w", err)
	}
	defer func() {
		for _, socket := range sockets {
			_ = socket.Close()
		}
	}()
	if cmd.SysProcAttr.Cloneflags&unix.CLONE_NEWUSER != 0 {
		err = keepIDs(cmd.Process.Pid)
	}
	if err == nil && len(sockets) > 0 {
		err = raiseLoopback(int(sockets[0].Fd()))
	}
	if err != nil {
		return nil, noNamespace(err)
	}
	for i, address := range addresses {
		l, err := listen(sockets[i], address)
		if err != nil {
			return listeners, fmt.Errorf("listen at %s in the sandbox: %w", address, err)
		}
		listeners = append(listeners, l)
	}
	_, err = child.Write([]byte{0})
	return listeners, err
}

func receiveSockets(child *os.File, n int) (sockets []*os.File, err error) {
	errno, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4*n))
	got, size, _, _, err := unix.Recvmsg(int(child.Fd()), errno, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || got == 0 || errno[0] != 0 {
		return nil, cmp.Or(err, error(cmp.Or(syscall.Errno(errno[0]), unix.EPIPE)))
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, fd := range descriptors {
			sockets = append(sockets, os.NewFile(uintptr(fd), "socket"))
		}
	}
	if len(sockets) < n {
		return nil, unix.EMFILE
	}
	return sockets, nil
}

// keepIDs maps the user and group to themselves in a process's namespace.
// os/exec would do so before the exec, when the process is still non-dumpable
// and so these files are root's.
func keepIDs(pid int) error {
	write := func(name, text string) error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, name), []byte(text), 0)
	}
	return cmp.Or(
		write("uid_map", fmt.Sprintf("%d %[1]d 1", os.Geteuid())),
		write("setgroups", "deny"),
		write("gid_map", fmt.Sprintf("%d %[1]d 1", os.Getegid())),
	)
}

func raiseLoopback(socket int) error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func listen(socket *os.File, address netip.AddrPort) (net.Listener, error) {
	fd := int(socket.Fd())
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}); err != nil {
		return nil, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}
