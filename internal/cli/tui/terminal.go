package tui

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/rostrum/internal/cli/show"
)

// access is how much of the terminal the view may use.
type access int

const (
	noAccess access = iota
	screenOnly
	screenAndKeys
)

func currentAccess(asking bool) access {
	switch {
	case !foreground(os.Stderr):
		return noAccess
	// A pager further down the pipe wants the keys too, so there they are taken only for a question.
	case canAsk() && (asking || !isPipe(os.Stdout)):
		return screenAndKeys
	}
	return screenOnly
}

// canAsk reports whether a person can be asked here. A process that reads the
// terminal from the background is stopped.
func canAsk() bool {
	return show.IsTerminal(os.Stdin) && show.IsTerminal(os.Stderr) && foreground(os.Stdin)
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// foreground is also true of a terminal that doesn't control this process.
func foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err != nil || group == syscall.Getpgrp()
}

// keySignals are what the terminal would send, were it not in raw mode.
var keySignals = map[string]os.Signal{"ctrl+c": os.Interrupt, "ctrl+z": syscall.SIGTSTP, `ctrl+\`: syscall.SIGQUIT}

// raise signals the whole job, as the terminal does, so that a script around the command stops too.
func raise(signal os.Signal) {
	target := os.Getpid()
	if _, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP); err == nil {
		target = -syscall.Getpgrp()
	}
	_ = syscall.Kill(target, signal.(syscall.Signal))
}
