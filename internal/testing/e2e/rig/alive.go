package rig

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Alive reports whether the process whose id a script wrote down still runs.
// A zombie doesn't: in a container, there may be nothing to reap an orphan.
func Alive(pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	n, err := strconv.Atoi(pid)
	return err == nil && n > 0 && syscall.Kill(n, 0) == nil
}
