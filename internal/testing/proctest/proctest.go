// Package proctest watches the processes that a test's scripts start.
package proctest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

// AwaitID waits for a script to write a process id to a file, on a line.
func AwaitID(t testing.TB, file string) (pid int) {
	t.Helper()
	expect.Until(t, "a process id in "+file, func() bool {
		text, _ := os.ReadFile(file)
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		return err == nil
	})
	return pid
}

// Running is false for a zombie too, which in some containers nothing reaps.
func Running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return !strings.Contains(string(stat), ") Z ") && syscall.Kill(pid, 0) == nil
}

// AwaitEnd waits for a process to end.
func AwaitEnd(t testing.TB, pid int) {
	t.Helper()
	expect.Until(t, fmt.Sprint("the end of process ", pid), func() bool { return !Running(pid) })
}
