package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// group is a process group's id.
type group int

// signal reports whether the group had a member to receive sig.
func (g group) signal(sig syscall.Signal) bool { return syscall.Kill(-int(g), sig) == nil }

// stop ends every member. The leader's exit is not enough, as its children may ignore SIGTERM.
func (g group) stop(leaderExited <-chan struct{}, grace time.Duration) {
	if g.signal(syscall.SIGTERM) {
		g.signal(syscall.SIGCONT) // a stopped process can't act on SIGTERM
	}
	if !g.await(leaderExited, grace) {
		g.signal(syscall.SIGKILL)
		g.await(leaderExited, outputWait)
	}
}

// await reports whether the group emptied within limit.
func (g group) await(leaderExited <-chan struct{}, limit time.Duration) bool {
	expired := time.After(limit)
	select {
	case <-leaderExited:
	case <-expired:
		return false
	}
	for pause := time.Millisecond; g.alive(); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-expired:
			return false
		}
	}
	return true
}

// alive reports whether any member still runs. It must not be called before the
// leader has been waited for.
func (g group) alive() bool {
	if !g.signal(0) {
		return false
	}
	running := !g.onlyZombies()
	if !running {
		// A member may have forked and died while /proc was being read.
		g.signal(syscall.SIGKILL)
	}
	// As a container's first process, this one inherits orphans and must reap them.
	for {
		if pid, _ := syscall.Wait4(-int(g), nil, syscall.WNOHANG, nil); pid <= 0 {
			return running
		}
	}
}

// onlyZombies tells the dead from the living where /proc can: a zombie still
// takes signals, and in some containers nothing ever reaps it.
func (g group) onlyZombies() (found bool) {
	for p := range processes {
		if p.group == g && !p.zombie {
			return false
		}
		found = found || p.group == g
	}
	return found
}

// stopSession is stop for a session's first group, and for the others in it. A program such as
// timeout makes a group of its own, though nobody meant it to outlive the script.
func (g group) stopSession(leaderExited <-chan struct{}, grace time.Duration) {
	var others sync.WaitGroup
	for other := range g.othersInSession() {
		others.Go(func() { other.stop(leaderExited, grace) })
	}
	g.stop(leaderExited, grace)
	others.Wait()
	for late := range g.othersInSession() {
		late.stop(leaderExited, 0)
	}
}

func (g group) othersInSession() map[group]bool {
	others := map[group]bool{}
	for p := range processes {
		if p.session == g && p.group != g && !p.zombie {
			others[p.group] = true
		}
	}
	return others
}

// member is a process, as /proc has it.
type member struct {
	group, session group
	zombie         bool
}

// processes yields none where there is no /proc.
func processes(yield func(member) bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if c := entry.Name()[0]; c < '0' || c > '9' {
			continue
		}
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat"))
		var p member
		var state string
		var parent int
		_, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &p.group, &p.session) // after the name
		if p.zombie = state == "Z"; err == nil && !yield(p) {
			return
		}
	}
}
