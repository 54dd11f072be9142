package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/optional"
)

// TestMain doubles as an executor for tests to kill. It runs a script three
// times at once, after another script has come and gone.
func TestMain(m *testing.M) {
	text := os.Getenv("PROCESS_TEST_SCRIPT")
	if text == "" {
		os.Exit(m.Run())
	}
	try(context.Background(), Shell(nil), bus.Task{Script: "true"})
	var scripts sync.WaitGroup
	for i := range 3 {
		scripts.Go(func() { try(context.Background(), Shell(nil), bus.Task{Step: strconv.Itoa(i), Script: text}) })
	}
	scripts.Wait()
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, limit := time.Tick(5*time.Millisecond), time.After(20*time.Second)
	for !holds() {
		select {
		case <-tick:
		case <-limit:
			t.Fatal("never happened: " + what)
		}
	}
}

// pidIn waits for a script to write a process id to a file.
func pidIn(t *testing.T, dir, name string) (pid int) {
	t.Helper()
	until(t, "the script writes "+name, func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		return err == nil
	})
	return pid
}

func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return !strings.Contains(string(stat), ") Z ") && syscall.Kill(pid, 0) == nil
}

// shellThatKills returns a runner whose grace is short if it is to kill, and otherwise longer than a test lasts.
func shellThatKills(kills bool) *Runner {
	r := Shell(nil)
	r.grace = time.Hour
	if kills {
		r.grace = 100 * time.Millisecond
	}
	return r
}

func in(dir, text string) bus.Task {
	return bus.Task{Script: `cd "$D"; ` + text, Env: map[string]string{"D": dir}}
}

const stubborn = `sh -c 'trap "" TERM; echo $$ >pid; exec sleep 60'`

func TestCancellingStopsTheWholeGroup(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		killed bool
	}{
		"willing":            {`sh -c 'echo $$ >pid; exec sleep 60' & wait`, false},
		"stubborn leader":    {`exec ` + stubborn, true},
		"stubborn child":     {stubborn + ` & wait`, true},
		"silent child":       {stubborn + ` >/dev/null 2>&1 & wait`, true},
		"claims its success": {`trap 'exit 0' TERM; echo '{"output": 1}' >"$ROSTRUM_RESULT"; sh -c 'echo $$ >pid; exec sleep 60' & wait`, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, cause := t.TempDir(), errors.New("timed out")
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			done := make(chan *outcome, 1)
			r := shellThatKills(c.killed)
			go func() { done <- try(ctx, r, in(dir, c.script)) }()
			pid := pidIn(t, dir, "pid")
			start := time.Now()
			cancel(cause)
			o := <-done
			if took := time.Since(start); took >= r.grace != c.killed || took > 30*time.Second {
				t.Errorf("stopping took %s", took)
			}
			if !errors.Is(o.err, cause) {
				t.Errorf("got %s, %v", o.output, o.err)
			}
			until(t, "the process is gone", func() bool { return !running(pid) })
		})
	}
}

func TestAScriptMayCleanUpAndItsUsageCounts(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan *outcome, 1)
	go func() {
		done <- try(ctx, shellThatKills(false), in(dir, `
			bye() { echo bye >&2; echo '{"usage": {"usd": 2}}' >"$ROSTRUM_RESULT"; }
			trap bye TERM; sh -c 'echo $$ >pid; exec sleep 60' & wait`))
	}()
	pidIn(t, dir, "pid")
	cancel()
	if o := <-done; !strings.Contains(o.log.String(), "bye") || o.usage.USD != 2 || !errors.Is(o.err, context.Canceled) {
		t.Errorf("log %q, usage %+v, %v", &o.log, o.usage, o.err)
	}
}

const awaitPID = `until [ -s pid ]; do sleep 0.01; done; `

func TestLeftoversAreStopped(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"holding the pipes": `sleep 60 & echo $! >pid; `,
		"redirected":        `sleep 60 >/dev/null 2>&1 & echo $! >pid; `,
		"stubborn":          stubborn + ` & ` + awaitPID,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, start := t.TempDir(), time.Now()
			r := shellThatKills(name == "stubborn")
			try(t.Context(), r, in(dir, text+"echo done")).succeeds(t, `"done"`)
			if took := time.Since(start); took >= r.grace != (name == "stubborn") || took > 30*time.Second {
				t.Errorf("the step took %s", took)
			}
			pid := pidIn(t, dir, "pid")
			until(t, "the leftover is gone", func() bool { return !running(pid) })
		})
	}
}

func TestADaemonHoldingThePipesDoesNotHoldTheStep(t *testing.T) {
	_, lack := exec.LookPath("setsid")
	optional.Need(t, "setsid", lack)
	dir := t.TempDir()
	task := in(dir, `exec 3<&0; setsid sh -c 'echo $$ >pid; exec sleep 60' <&3 & `+awaitPID+`echo done`)
	task.Prompt = strings.Repeat("x", 1<<20)
	o := try(t.Context(), Shell(nil), task)
	if pid := pidIn(t, dir, "pid"); !running(pid) || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Error("the step waited for the daemon")
	}
	o.succeeds(t, `"done"`)
}

func TestAPipeDeliversWhatWasWrittenBeforeTheDeadline(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(r, w)
	_, err = w.WriteString("last words")
	if err := errors.Join(err, r.SetReadDeadline(time.Now())); err != nil {
		t.Fatal(err)
	}
	var got []byte
	readPipe(r, func(p []byte) { got = append(got, p...) })
	if string(got) != "last words" {
		t.Errorf("got %q", got)
	}
}

func TestAKilledExecutorTakesItsGroupsWithIt(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, io.Discard, io.Discard
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, `PROCESS_TEST_SCRIPT=trap '' TERM; sleep 60 & echo $! >$ROSTRUM_STEP; wait`)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill() }()
	pids := []int{pidIn(t, dir, "0"), pidIn(t, dir, "1"), pidIn(t, dir, "2")}
	group(cmd.Process.Pid).signal(syscall.SIGKILL)
	_ = cmd.Wait()
	for _, pid := range pids {
		until(t, "the grandchild is gone", func() bool { return !running(pid) })
	}
}

func TestNothingRunsBeforeTheStartLine(t *testing.T) {
	if out, err := exec.Command(shell, "-c", awaitStart+"echo ran").Output(); err == nil || len(out) > 0 {
		t.Errorf("with its executor gone, the script printed %q, %v", out, err)
	}
}

func TestAReplacedWatchdogKillsOnlyWhatIsStillWatched(t *testing.T) {
	var w watchdog
	watched := func() (*exec.Cmd, func()) {
		cmd := exec.Command("sleep", "60")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		release, err := w.watch(group(cmd.Process.Pid))
		if err != nil {
			t.Fatal(err)
		}
		return cmd, release
	}
	first, _ := watched()

	// The first shell lives on, but its pipe looks broken.
	original := w.pipe
	defer closeAll(original)
	r, broken, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	closeAll(r)
	w.pipe = broken

	released, release := watched()
	release()
	closeAll(w.pipe)
	if err := first.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("the watched group: %v", err)
	}
	_, _ = original.WriteString("0 0\n")
	// Slots are swept from the last, so a wrong SIGKILL would have come by now.
	_ = released.Process.Signal(syscall.SIGTERM)
	if err := released.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the released group: %v", err)
	}
}
