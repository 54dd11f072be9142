// Package sdktest finds the worker packages and their interpreters, for the tests that run them.
package sdktest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
)

// Python returns the interpreter's own file, which unlike a version manager's shim works in any environment.
// It skips the test if there is none.
func Python(t testing.TB) string {
	t.Helper()
	return interpreter(t, "Python 3.10 or later", "python3", "-c", "import sys; assert sys.version_info >= (3, 10); print(sys.executable)")
}

// Node is as Python.
func Node(t testing.TB) string {
	t.Helper()
	return interpreter(t, "Node 20 or later", "node", "-p", "assert(parseInt(process.versions.node) >= 20), process.execPath")
}

func interpreter(t testing.TB, what, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		err = fmt.Errorf("%s: %w", program, err)
	}
	optional.Need(t, what, err)
	_, err = root()
	expect.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// Dir returns the folder of a package: python or typescript.
func Dir(t testing.TB, name string) string {
	t.Helper()
	dir, err := root()
	expect.NoError(t, err)
	return filepath.Join(dir, name)
}

// root returns the sdk folder, and opens all that is in it. That keeps go test from reusing
// a result after a file has changed: it notes what a test opens, but not what its programs do.
var root = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(filepath.Dir(string(goMod)), "sdk")
	return dir, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "__pycache__" || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return file.Close()
	})
})
