// Package rig runs real orchestrator and executor processes for tests. Each Rig
// has its own folders and a bare environment, listens on loopback ports that
// the system chooses, and ends the processes that it started.
package rig

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
)

const (
	// Timeout bounds a wait. Only a failing test spends it. It is no longer than the product's
	// last resorts, such as a worker's time to start, so no test passes by falling back on one.
	Timeout = time.Minute
	// HeavyTimeout bounds a wait for seconds of computing, which take tens of times as long on a busy machine.
	HeavyTimeout = 10 * time.Minute
)

// Main is a TestMain that runs at least eight parallel tests at once. Tests of real
// processes mostly wait, so the default of one a core leaves a small machine idle.
func Main(m *testing.M) {
	// The command line is parsed later, and outranks this.
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
	m.Run()
}

// Rig is one user's machine.
type Rig struct {
	// Dir is the working directory of every process, and Data is their data folder.
	Dir, Data string
	// Env is the whole environment of the processes that start from now on.
	Env map[string]string
	// ExitTimeout bounds the wait for a process to end. It starts as Timeout.
	ExitTimeout time.Duration

	t       testing.TB
	outputs string
}

// New returns a rig on which nothing runs yet.
func New(t testing.TB) *Rig {
	t.Helper()
	r := &Rig{t: t, Dir: t.TempDir(), Data: filepath.Join(t.TempDir(), "data"), ExitTimeout: Timeout, outputs: t.TempDir()}
	r.Env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "TMPDIR": t.TempDir(), "ROSTRUM_DATA": r.Data,
		// The race detector otherwise holds every exit for a second.
		"GORACE": "atexit_sleep_ms=0",
	}
	return r
}

// Write puts a file in Dir, and returns its name.
func (r *Rig) Write(name, content string) string {
	r.t.Helper()
	expect.NoError(r.t, os.WriteFile(filepath.Join(r.Dir, name), []byte(content), 0o600))
	return name
}

// Read returns a file in Dir, or "" if there is none.
func (r *Rig) Read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.Dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		expect.NoError(r.t, err)
	}
	return string(data)
}

// Until waits for a condition, and stops the test if it doesn't come.
func (r *Rig) Until(what string, holds func() bool) {
	r.t.Helper()
	expect.Until(r.t, what, holds)
}

// AwaitLines waits until a file in Dir has at least n whole lines, and returns its lines.
func (r *Rig) AwaitLines(name string, n int) []string {
	r.t.Helper()
	r.Until("lines in "+name, func() bool { return strings.Count(r.Read(name), "\n") >= n })
	return strings.Split(strings.TrimSuffix(r.Read(name), "\n"), "\n")
}
