package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/tempdir"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
)

// TestMain doubles as the programs that tests confine.
func TestMain(m *testing.M) {
	if address := os.Getenv("SANDBOX_TEST_DIAL"); address != "" {
		if _, err := net.Dial("unix", address); err != nil {
			os.Exit(1)
		}
		return
	}
	if script := os.Getenv("SANDBOX_TEST_CONFINE"); script != "" {
		os.Exit(confineAsUser(script))
	}
	os.Exit(m.Run())
}

// layout returns a folder to run scripts in, and a policy for it.
func layout(t *testing.T) (string, Policy) {
	t.Helper()
	optional.Need(t, "Landlock", Check())
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	expect.Script(t, dir, `mkdir -p work other home/data/clone home/conf
		echo open >other/file; echo open >home/conf/open; echo PRIVATE >home/data/key; echo PRIVATE >home/conf/key
		ln home/conf/key home/conf/alias; ln -s home/data link`)
	return dir, Policy{Hidden: []string{dir + "/link", dir + "/home/conf/key", dir + "/home/later"}}
}

// run confines a script whose working directory is dir/work, but starts it in dir.
func run(t *testing.T, p Policy, dir, script string) (string, bool) {
	t.Helper()
	out, err := confine(p, "coder", filepath.Join(dir, "work"), "cd ..; "+script)
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Error(err)
	}
	return out, err == nil
}

// confine returns what a script printed, and then the hosts that it was refused.
func confine(p Policy, role, dir, script string) (string, error) {
	s, err := New(p)
	if err != nil {
		return "", err
	}
	scratch, _ := os.MkdirTemp("", "scratch")
	defer tempdir.Remove(scratch)
	a, err := s.Open(bus.Task{Role: role}, dir, scratch)
	if err != nil {
		return "", err
	}
	defer a.Close()
	var out, refusals strings.Builder
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, a.Environment(os.Environ()), &out, &out
	stop, err := a.Start(cmd, func(reason string) { refusals.WriteString("[" + reason + "]") })
	if err != nil {
		return "", err
	}
	err = cmd.Wait()
	stop()
	return out.String() + refusals.String(), err
}

func TestWhatAProcessMayTouch(t *testing.T) {
	dir, p := layout(t)
	for script, allowed := range map[string]bool{
		`cd work; mkdir a b; echo x >a/f; mv a/f b/f; ln b/f a/g; ln -s g a/l; mkfifo p; : >a/g; rm -r a b p`: true,
		`cd work; printf '#!/bin/sh\n' >s; chmod +x s; ./s`:                                                   true,
		`echo x >/dev/null; echo x >/dev/stderr; head -c1 /dev/urandom; cat /proc/self/status`:                true,
		`cat other/file home/conf/open; ls other home/conf`:                                                   true,

		`touch new`:                         false,
		`echo x >>other/file`:               false,
		`truncate -s0 other/file`:           false,
		`rm other/file`:                     false,
		`mv other/file work`:                false,
		`mkdir other/dir`:                   false,
		`ln -s ../other work/l; :>work/l/f`: false,
		`mknod work/null c 1 3`:             false,
		`cat home/data/key`:                 false,
		`cat link/key`:                      false,
		`ls home/data`:                      false,
		`cat home/conf/key`:                 false,
		`cat home/conf/alias`:               false,
		`ln home/data/key work/key`:         false,
		`mv home work`:                      false,
	} {
		if out, ok := run(t, p, dir, script); ok != allowed || strings.Contains(out, "PRIVATE") {
			t.Errorf("%s: succeeded = %t: %s", script, ok, out)
		}
	}
}

func TestAWritableFolderMayLieInAHiddenOne(t *testing.T) {
	dir, p := layout(t)
	clone := dir + "/home/data/clone"
	if out, err := confine(p, "coder", clone, `echo x >f; cat f; ! cat ../key 2>/dev/null`); err != nil || out != "x\n" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestAPolicyThatCannotHoldIsRefused(t *testing.T) {
	dir, p := layout(t)
	for _, writable := range []string{dir, dir + "/home/conf", dir + "/home/data", "/"} {
		_, err := confine(p, "coder", writable, "true")
		expect.Error(t, err, "`sandbox: none`")
	}
	for _, missing := range []Policy{{Writable: []string{dir + "/missing"}}, {Readable: []string{dir + "/missing"}}} {
		_, err := New(missing)
		expect.Error(t, err, "create it")
	}
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	dir, p := layout(t)
	p.OpenNetwork = true // abstract sockets belong to a network
	other := exec.Command("sleep", "60")
	other.Env = []string{"KEY=PRIVATE"}
	expect.NoError(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	if out, ok := run(t, p, dir, fmt.Sprintf("cat /proc/%d/environ", other.Process.Pid)); ok {
		t.Errorf("read %q", out)
	}

	abi, _ := landlockVersion()
	if _, ok := run(t, p, dir, fmt.Sprint("kill -0 ", other.Process.Pid)); ok != (abi < abiScopes) {
		t.Errorf("signalled = %t", ok)
	}
	self, _ := os.Executable()
	for address, allowed := range map[string]bool{
		fmt.Sprint("@sandbox-test-", os.Getpid()): abi < abiScopes, dir + "/other/s": abi < abiSockets, dir + "/work/s": true,
	} {
		l, err := net.Listen("unix", address)
		expect.NoError(t, err)
		if out, ok := run(t, p, dir, fmt.Sprintf("SANDBOX_TEST_DIAL='%s' '%s'", address, self)); ok != allowed {
			t.Errorf("%s: connected = %t: %s", address, ok, out)
		}
		_ = l.Close()
	}
}

func TestACommandsVariablesHaveNoEffectBeforeItIsConfined(t *testing.T) {
	dir, p := layout(t)
	t.Setenv("GODEBUG", "inittrace=1")
	t.Setenv("ODD", "a=b\nc")
	if out, ok := run(t, p, dir, `echo "$GODEBUG $ODD"; ls /proc/self/fd | wc -l`); !ok || out != "inittrace=1 a=b\nc\n4\n" {
		t.Errorf("succeeded = %t: %q", ok, out)
	}
}

func TestAProcessHasSharedMemoryAndTerminalsOfItsOwn(t *testing.T) {
	dir, p := layout(t)
	optional.Need(t, "namespaces", tryNamespaces(nil))
	name := fmt.Sprint("/dev/shm/sandbox-test-", os.Getpid())
	for _, p.OpenNetwork = range []bool{false, true} {
		if out, ok := run(t, p, dir, "exec 3<>/dev/ptmx; test ! -e "+name+"; touch "+name+"; ls /dev/pts"); !ok || out != "0\nptmx\n" || exists(name) {
			t.Errorf("succeeded = %t: %q", ok, out)
		}
	}
	p.Writable = []string{"/dev/shm"}
	if out, _ := run(t, p, dir, "touch "+name); os.Remove(name) != nil {
		t.Errorf("the system's was not written: %s", out)
	}
}

func TestHarden(t *testing.T) {
	defer func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) }()
	Harden()
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable != 0 || err != nil {
		t.Errorf("dumpable = %d, %v", dumpable, err)
	}
	dir, p := layout(t)
	if out, ok := run(t, p, dir, "touch work/f"); !ok {
		t.Error(out)
	}
}

func TestResolve(t *testing.T) {
	dir, _ := layout(t)
	dir = Resolve(dir)
	expect.Script(t, dir, "ln -s link/later dangling; ln -s loop loop")
	for path, want := range map[string]string{"link/a/b": "home/data/a/b", "dangling/x": "home/data/later/x", "loop": "loop"} {
		expect.Equal(t, Resolve(filepath.Join(dir, path)), filepath.Join(dir, want))
	}
}
