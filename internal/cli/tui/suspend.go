package tui

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// OnSuspend has Ctrl-Z call around, whose argument suspends the process until it is continued.
// It lasts as long as the process, because Go can't give a signal its default action back.
func (f *Follower) OnSuspend(around func(suspend func())) {
	// Outside a shell's job nothing would continue the process, and the kernel ignores Ctrl-Z.
	if session, err := unix.Getsid(0); err != nil || session == syscall.Getpgrp() || signal.Ignored(syscall.SIGTSTP) {
		return
	}
	if f.view != nil {
		f.view.suspendsLate = true
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for received := range signals {
			if received != syscall.SIGTSTP {
				continue
			}
			around(func() {
				for len(signals) > 0 { // it may have been continued already
					received = <-signals
				}
				if received == syscall.SIGTSTP {
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				}
				for received != syscall.SIGCONT { // this thread may run on for a moment
					received = <-signals
				}
			})
		}
	}()
}

// raiseSuspension returns once the process has been continued, so that the view doesn't take the terminal again before it stops.
func raiseSuspension(ctx context.Context) {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	raise(syscall.SIGTSTP)
	select {
	case <-continued:
	case <-ctx.Done():
	}
}
