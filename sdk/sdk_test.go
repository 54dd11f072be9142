package sdk

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/sdk/internal/sdktest"
)

func TestPython(t *testing.T) {
	t.Parallel()
	expect.Has(t, run(t, sdktest.Dir(t, "python"), sdktest.Python(t), "-B", "-m", "unittest"), "\nOK\n", "!Ran 0 tests")
}

func TestTypeScript(t *testing.T) {
	t.Parallel()
	dir := sdktest.Dir(t, "typescript")
	files := expect.Must(filepath.Glob(filepath.Join(dir, "test", "*.test.js")))
	// Node's timeout bounds a whole file, and not only each test in it.
	timeout := fmt.Sprint("--test-timeout=", rig.HeavyTimeout.Milliseconds())
	args := append([]string{"--test", "--test-reporter=tap", timeout}, files...)
	expect.Has(t, run(t, dir, sdktest.Node(t), args...), "# skipped 0\n", "!# pass 0\n")
}

// run returns what a program prints, and ends the test if it fails.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
