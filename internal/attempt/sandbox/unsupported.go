//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"runtime"
)

// Harden does nothing: only Linux shows a process's keys in /proc.
func Harden() {}

func landlockVersion() (int, error) { return 0, errors.New(runtime.GOOS + " has no Landlock") }

func start(paths, bool, []netip.AddrPort, *exec.Cmd) ([]net.Listener, error) { return nil, Check() }
