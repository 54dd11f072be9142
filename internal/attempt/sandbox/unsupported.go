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

func available() error { return errors.New(runtime.GOOS + " has no Landlock") }

func start(paths, bool, []netip.AddrPort, *exec.Cmd) ([]net.Listener, error) { return nil, Check() }
