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
	roles := r.Write("roles.yaml", "roles: {echo: {command: [sh, -c, 'exit 1']}}")
	r.Do(1, "run", r.Write("plan.yaml", "steps: [{id: a, role: echo}]"), "--roles", roles)
	before := listed(r)

	expect.NoError(t, os.Rename(first, second))
	expect.NoError(t, os.Mkdir(first, 0o700))
	r.Do(0, "list").Prints("").Says("No runs", first, "--data")
	r.Dir = second
	if got := listed(r); !slices.Equal(got, before) || len(got) != 2 {
		t.Fatalf("it lists %v, want %v", got, before)
	}
	r.Do(2, "retry", "@latest").Says(filepath.Join(second, roles))
	r.Do(0, "resume", run)
	r.Do(0, "output", run, "a").Prints(second + "\n")
}
