package process

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// watchdogScript keeps a table of groups, from lines of "SLOT GROUP" where 0
// clears the slot, and kills them all when its input ends. The kernel ends that
// input however this process dies. Linux's parent-death signal would reach only
// a group's leader. Then it kills the other groups of their sessions, where /proc shows those.
const watchdogScript = `trap '' HUP INT QUIT TERM
last=-1
while read -r slot group; do
	eval "group$slot=\$group"
	[ "$slot" -le "$last" ] || last=$slot
done
while [ "$last" -ge 0 ]; do
	eval "group=\${group$last:-0}"
	[ "$group" -le 1 ] || { kill -s KILL -- "-$group"; sessions="$sessions $group "; }
	last=$((last - 1))
done
[ -n "$sessions" ] || exit
for stat in /proc/[0-9]*/stat; do
	line=
	while read -r part; do line=$part; done <"$stat" # the last, since a name may have line breaks
	[ -n "$line" ] || continue
	set -- ${line##*) }
	case $sessions in *" $4 "*) [ "$3" -le 1 ] || kill -s KILL -- "-$3" ;; esac
done`

// sharedWatchdog guards every group that this process starts.
var sharedWatchdog watchdog

// watchdog has groups killed if this process dies before it has stopped them.
// Its shell starts on first use, and is replaced if it is found dead.
type watchdog struct {
	mu    sync.Mutex
	pipe  *os.File
	slots []group
}

// watch guards g from its return until release is called.
func (w *watchdog) watch(g group) (release func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	slot := slices.Index(w.slots, 0)
	if slot < 0 {
		slot = len(w.slots)
		w.slots = append(w.slots, 0)
	}
	if err := w.set(slot, g); err != nil {
		w.slots[slot] = 0
		return nil, fmt.Errorf("start the watchdog of scripts: %w", err)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		_ = w.set(slot, 0)
	}, nil
}

func (w *watchdog) set(slot int, g group) error {
	w.slots[slot] = g
	if w.pipe != nil && w.send(slot) == nil {
		return nil
	}
	if err := w.start(); err != nil {
		return err
	}
	for slot := range w.slots {
		if err := w.send(slot); err != nil {
			return err
		}
	}
	return nil
}

// send writes a line in one call, so that the shell never reads half of one.
func (w *watchdog) send(slot int) error {
	_, err := fmt.Fprintf(w.pipe, "%d %d\n", slot, w.slots[slot])
	return err
}

func (w *watchdog) start() error {
	closeAll(w.pipe)
	w.pipe = nil
	r, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(r)
	// It holds none of this process's streams, folders or secrets, and a signal
	// to this process's group misses it.
	cmd := &exec.Cmd{
		Path: shell, Args: []string{"sh", "-c", watchdogScript, "rostrum-watchdog"},
		Env: []string{}, Dir: "/", Stdin: r, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		closeAll(pipe)
		return err
	}
	go func() { _ = cmd.Wait() }()
	w.pipe = pipe
	return nil
}
