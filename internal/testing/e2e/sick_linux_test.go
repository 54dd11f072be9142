//go:build slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func TestAnExecutorWhoseDiskIsFullOrReadOnlyCostsNoStep(t *testing.T) {
	t.Parallel()
	remount := func(flags uintptr) func(smallDisk) {
		return func(d smallDisk) { expect.NoError(d.t, syscall.Mount("", d.dir, "", syscall.MS_REMOUNT|flags, "")) }
	}
	fill := func(d smallDisk) { d.fill(0) }
	for name, c := range map[string]struct {
		variable, fault string
		spoil, mend     func(smallDisk)
	}{
		"full temporary folder":      {"TMPDIR", "no space left", fill, smallDisk.free},
		"read-only temporary folder": {"TMPDIR", "read-only", remount(syscall.MS_RDONLY), remount(0)},
		"full cache":                 {"XDG_CACHE_HOME", "cache of workspaces", fill, smallDisk.free},
	} {
		t.Run(name, func(t *testing.T) {
			_, disk := onSmallDisk(t)
			r := parallelRig(t)
			expect.Script(t, r.Dir, "mkdir files; echo x >files/x")
			r.Serve()
			ex := r.Command("executor", "--name", "x", "--role", "shell")
			ex.Cmd.Env = append(ex.Cmd.Env, c.variable+"="+disk.dir)
			ex.Start().Await("msg=serving")
			c.spoil(disk)
			id := r.Submit("{workspace: {path: files}, steps: [{id: a, for_each: [1, 2, 3], on_lost: fail, run: 'cat x >$(mktemp)'}]}")
			expect.Has(t, awaitSick(t, r), c.fault)
			awaitHeldUp(t, r, id)
			c.mend(disk)
			r.Do(0, "watch", id)
			wantNoSetback(t, r, id)
		})
	}
}

func TestAStepThatFillsTheDiskItselfFails(t *testing.T) {
	t.Parallel()
	for name, plan := range map[string]string{
		"in the temporary folder":  `steps: [{id: a, run: 'cat /dev/zero >$TMPDIR/big'}]`,
		"in its workspace":         `{workspace: {path: small}, steps: [{id: a, run: 'head -c 20000000 /dev/urandom >big'}]}`,
		"with its workspace alone": `{workspace: {path: large}, steps: [{id: a, run: 'true'}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, disk := onSmallDisk(t)
			r := parallelRig(t)
			expect.Script(t, r.Dir, "mkdir small large; touch small/x; head -c 40000000 /dev/zero >large/x")
			r.Serve()
			ex := r.Command("executor", "--name", "x", "--role", "shell")
			ex.Cmd.Env = append(ex.Cmd.Env, "TMPDIR="+disk.dir, "XDG_CACHE_HOME="+disk.dir)
			ex.Start().Await("msg=serving")
			id := r.Submit(plan)
			r.Do(1, "watch", id)
			r.WantAttempts(id, "step.started a 1 x", "attempt.failed a 1")
			_ = os.Remove(filepath.Join(disk.dir, "big"))
			r.Do(0, "watch", r.Submit("steps: [{id: a, run: 'true'}]"))
		})
	}
}

func TestAnExecutorThatRunsOutOfDescriptorsCostsNoStep(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	pid := r.Executor("x", "--role", "shell").Cmd.Process.Pid
	open := uint64(len(expect.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))))
	var limit unix.Rlimit
	expect.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
	allow := func(more uint64) {
		limit.Cur = open + more
		expect.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil))
	}
	allow(3)
	id := r.Submit("steps: [{id: a, on_lost: fail, run: 'sleep 0.1', for_each: [" + strings.Repeat("0,", 40) + "]}]")
	expect.Has(t, awaitSick(t, r), "too many open files")
	awaitHeldUp(t, r, id)
	allow(30) // which is too few for all its slots
	r.Do(0, "watch", id)
	wantNoSetback(t, r, id)
}

// The lease is this test's subject. The neighbours wait for their third attempts, and the killer for each of theirs.
func TestATaskThatKillsItsExecutorFailsAlone(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--lease", "4s")
	roles := r.Write("roles.yaml", "roles: {other: {shell: {}}}")
	const neighbour = "run: 'echo x >>starts; [ $ROSTRUM_ATTEMPT = 3 ] || sleep 600'"
	innocent := r.Submit("steps: [{id: a, " + neighbour + "}, {id: b, role: other, " + neighbour + "}]")
	guilty := r.Submit(`steps: [{id: a, run: 'until [ $(wc -l <starts) -ge $((2 * (ROSTRUM_ATTEMPT > 1) + 2)) ]; do sleep 0.05; done; kill -9 $PPID'}]`)
	r.Write("starts", "")
	for range 3 {
		r.Command("executor", "--name", "x", "--roles", roles, "--role", "shell", "--role", "other").Start().Exits(rig.Killed)
	}
	r.Executor("x", "--roles", roles, "--role", "shell", "--role", "other")
	r.Do(1, "watch", guilty).Says("lost its executor 3 times")
	r.Do(0, "watch", innocent)
	expect.Equal(t, len(r.Events(innocent, ledger.AttemptLost)), 4)
}
