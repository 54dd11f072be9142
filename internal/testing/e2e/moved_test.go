package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestRunsFollowTheirDirectory(t *testing.T) {
	r := parallelRig(t)
	delete(r.Env, "ROSTRUM_DATA")
	top := expect.Must(filepath.EvalSymlinks(r.Dir))
	first, second := filepath.Join(top, "app"), filepath.Join(top, "renamed")
	expect.NoError(t, os.Mkdir(first, 0o700))
	r.Dir = first
	run := r.Submit("steps: [{id: a, run: 'pwd -P'}]")

	expect.NoError(t, os.Rename(first, second))
	expect.NoError(t, os.Mkdir(first, 0o700))
	r.Do(0, "list").Prints("").Says("No runs", first, "--data")
	r.Dir = second
	if got := listed(r); !slices.Equal(got, []string{run}) {
		t.Fatalf("it lists %v, want %s", got, run)
	}
	r.Do(0, "resume", run)
	r.Do(0, "output", run, "a").Prints(second + "\n")
}
