package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/internal/testing/proctest"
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

const stubborn = `sh -c 'trap "" TERM; echo $$ >pid; exec sleep 600'`

func TestCancellingStopsTheWholeGroup(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		killed bool
	}{
		"willing":            {`sh -c 'echo $$ >pid; exec sleep 600' & wait`, false},
		"stubborn leader":    {`exec ` + stubborn, true},
		"stubborn child":     {stubborn + ` & wait`, true},
		"silent child":       {stubborn + ` >/dev/null 2>&1 & wait`, true},
		"claims its success": {`trap 'exit 0' TERM; echo '{"output": 1}' >"$ROSTRUM_RESULT"; sh -c 'echo $$ >pid; exec sleep 600' & wait`, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, cause := t.TempDir(), errors.New("timed out")
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			done := make(chan *outcome, 1)
			r := shellThatKills(c.killed)
			go func() { done <- try(ctx, r, in(dir, c.script)) }()
			pid := proctest.AwaitID(t, dir+"/pid")
			start := time.Now()
			cancel(cause)
			o := <-done
			if took := time.Since(start); took >= r.grace != c.killed || took > 30*time.Second {
				t.Errorf("stopping took %s", took)
			}
			if !errors.Is(o.err, cause) {
				t.Errorf("got %s, %v", o.output, o.err)
			}
			proctest.AwaitEnd(t, pid)
		})
	}
}

// inOwnGroup prefixes a command with one that makes it a process group, within the script's session.
func inOwnGroup(t *testing.T) string {
	_, lack := exec.LookPath("timeout")
	_, noProc := os.Stat("/proc/self/stat")
	optional.Need(t, "timeout, with /proc", errors.Join(lack, noProc))
	return "timeout 600 "
}

func TestCancellingStopsTheOtherGroupsOfTheSession(t *testing.T) {
	t.Parallel()
	dir, script := t.TempDir(), inOwnGroup(t)+stubborn+"; echo done"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan *outcome, 1)
	go func() { done <- try(ctx, shellThatKills(true), in(dir, script)) }()
	pid := proctest.AwaitID(t, dir+"/pid")
	cancel()
	<-done
	proctest.AwaitEnd(t, pid)
}

func TestAScriptMayCleanUpAndItsUsageCounts(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan *outcome, 1)
	go func() {
		done <- try(ctx, shellThatKills(false), in(dir, `
			bye() { echo bye >&2; echo '{"usage": {"usd": 2}}' >"$ROSTRUM_RESULT"; }
			trap bye TERM; sh -c 'echo $$ >pid; exec sleep 600' & wait`))
	}()
	proctest.AwaitID(t, dir+"/pid")
	cancel()
	if o := <-done; !strings.Contains(o.log.String(), "bye") || o.usage.USD != 2 || !errors.Is(o.err, context.Canceled) {
		t.Errorf("log %q, usage %+v, %v", &o.log, o.usage, o.err)
	}
}

func TestTheUsageOfAKilledOrFailingScriptCounts(t *testing.T) {
	const spend = `printf '{"usage": {"usd": 2}, "output": "' >"$ROSTRUM_RESULT"; `
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan *outcome, 1)
	go func() {
		done <- try(ctx, shellThatKills(true), in(dir, spend+`trap '' TERM; echo $$ >pid; exec sleep 600`))
	}()
	proctest.AwaitID(t, dir+"/pid")
	cancel()
	for _, o := range []*outcome{<-done, try(t.Context(), Shell(nil), in(dir, spend+"exit 3"))} {
		if o.usage.USD != 2 || o.err == nil {
			t.Errorf("usage %+v, %v", o.usage, o.err)
		}
	}
}

const awaitPID = `until [ -s pid ]; do sleep 0.01; done; `

func TestLeftoversAreStopped(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"holding the pipes": `sleep 600 & echo $! >pid; `,
		"redirected":        `sleep 600 >/dev/null 2>&1 & echo $! >pid; `,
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
			proctest.AwaitEnd(t, proctest.AwaitID(t, dir+"/pid"))
		})
	}
}

func TestADaemonHoldingThePipesDoesNotHoldTheStep(t *testing.T) {
	_, lack := exec.LookPath("setsid")
	optional.Need(t, "setsid", lack)
	dir := t.TempDir()
	task := in(dir, `exec 3<&0; setsid sh -c 'echo $$ >pid; exec sleep 600' <&3 & `+awaitPID+`echo done`)
	task.Prompt = strings.Repeat("x", 1<<20)
	o := try(t.Context(), Shell(nil), task)
	if pid := proctest.AwaitID(t, dir+"/pid"); !proctest.Running(pid) || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Error("the step waited for the daemon")
	}
	o.succeeds(t, `"done"`)
}

func TestAPipeDeliversWhatWasWrittenBeforeTheDeadline(t *testing.T) {
	r, w, err := os.Pipe()
	expect.NoError(t, err)
	defer closeAll(r, w)
	_, err = w.WriteString("last words")
	expect.NoError(t, errors.Join(err, r.SetReadDeadline(time.Now())))
	var got []byte
	readPipe(r, func(p []byte) { got = append(got, p...) })
	expect.Equal(t, string(got), "last words")
}

func TestAKilledExecutorTakesItsGroupsWithIt(t *testing.T) {
	t.Run("their own", func(t *testing.T) { killExecutor(t, `sleep 600 & echo $! >$ROSTRUM_STEP`) })
	t.Run("others of their sessions", func(t *testing.T) {
		killExecutor(t, inOwnGroup(t)+`sh -c 'echo $$ >$ROSTRUM_STEP; exec sleep 600'`)
	})
	t.Run("one whose only member has a line break in its name", func(t *testing.T) {
		const alone = `kill -9 $PPID; printf "a\nb" >/proc/$$/comm; mkfifo $$.fifo; echo $$ >$ROSTRUM_STEP; read never <$$.fifo`
		killExecutor(t, inOwnGroup(t)+"sh -c '"+alone+"'; sleep 600")
	})
}

func killExecutor(t *testing.T, script string) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, io.Discard, io.Discard
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, `PROCESS_TEST_SCRIPT=trap '' TERM; `+script+`; wait`)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	expect.NoError(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	pids := []int{proctest.AwaitID(t, dir+"/0"), proctest.AwaitID(t, dir+"/1"), proctest.AwaitID(t, dir+"/2")}
	group(cmd.Process.Pid).signal(syscall.SIGKILL)
	_ = cmd.Wait()
	for _, pid := range pids {
		proctest.AwaitEnd(t, pid)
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
		expect.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		release, err := w.watch(group(cmd.Process.Pid))
		expect.NoError(t, err)
		return cmd, release
	}
	first, _ := watched()

	// The first shell lives on, but its pipe looks broken.
	original := w.pipe
	defer closeAll(original)
	r, broken, err := os.Pipe()
	expect.NoError(t, err)
	closeAll(r)
	w.pipe = broken

	released, release := watched()
	release()
	closeAll(w.pipe)
	expect.Equal(t, fmt.Sprint(first.Wait()), "signal: killed")
	_, _ = original.WriteString("0 0\n")
	// Slots are swept from the last, so a wrong SIGKILL would have come by now.
	_ = released.Process.Signal(syscall.SIGTERM)
	expect.Equal(t, fmt.Sprint(released.Wait()), "signal: terminated")
}
