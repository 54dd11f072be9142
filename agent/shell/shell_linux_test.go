package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/optional"
)

// startChild starts a child in the background, and goes on once that has written its id.
const startChild = `sh -c 'echo $$ >pid; exec sleep 60' & until [ -s pid ]; do sleep 0.01; done; `

// TestMain doubles as an executor for a test to kill.
func TestMain(m *testing.M) {
	dir := os.Getenv("SHELL_TEST_DIR")
	if dir == "" {
		// Sandboxes keep their caches there.
		cache, _ := os.MkdirTemp("", "cache")
		defer os.RemoveAll(cache)
		_ = os.Setenv("XDG_CACHE_HOME", cache)
		m.Run()
		return
	}
	if kit, err := start(Config{Timeout: time.Minute}, dir); err == nil {
		_, _ = kit.Tools[0].Run(context.Background(), command(`trap "" TERM; `+startChild+"wait"))
	}
}

func start(c Config, dir string) (agent.Kit, error) {
	box, err := c.sandbox()
	if err != nil {
		return agent.Kit{}, err
	}
	return c.kit(box, bus.Task{Role: "coder"}, dir, new(agent.Session))
}

func command(text string) json.RawMessage {
	raw, _ := json.Marshal(map[string]string{"command": text})
	return raw
}

// open returns a shell in dir, which reports a failure as "error: …".
func open(t *testing.T, c Config, dir string) func(string) string {
	t.Helper()
	optional.Need(t, "Landlock", sandbox.Check())
	if c.Timeout == 0 {
		c.Timeout = time.Minute
	}
	kit, err := start(c, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kit.Close)
	return func(text string) string {
		out, err := kit.Tools[0].Run(t.Context(), command(text))
		if err != nil {
			return "error: " + err.Error()
		}
		return out
	}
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

func awaitChild(t *testing.T, dir string) (pid int) {
	t.Helper()
	until(t, "the child starts", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		return err == nil
	})
	return pid
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	until(t, "the child ends", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestResults(t *testing.T) {
	t.Setenv("UNLISTED", "a")
	t.Setenv("LISTED", "b")
	t.Setenv("OPENAI_API_KEY", "c")
	dir := t.TempDir()
	sh := open(t, Config{Env: []string{"LISTED"}}, dir)
	for text, want := range map[string]string{
		`pwd`:                                    dir + "\n",
		`echo 1; echo 2 >&2; echo 3`:             "1\n2\n3\n",
		`cat`:                                    "(no output)",
		`echo why >&2; exit 3`:                   "error: exit status 3\nwhy",
		`kill -9 $$`:                             "error: signal: killed",
		`printf 'a\377\0b'`:                      "a\uFFFD\uFFFDb",
		`echo "$UNLISTED$LISTED$OPENAI_API_KEY"`: "b\n",
		" ":                                      "error: the command is empty",
		strings.Repeat(":", commandBytes+1):      "error: the command is longer than 120 KiB: split it over several calls",
	} {
		if got := sh(text); got != want {
			t.Errorf("%.40s: got %q, want %q", text, got, want)
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	sh := open(t, Config{}, t.TempDir())
	got := sh("seq 1000000")
	if len(got) > 2*keptBytes+100 || !strings.HasPrefix(got, "1\n2\n") || !strings.HasSuffix(got, "\n1000000\n") || !strings.Contains(got, "bytes were dropped") {
		t.Errorf("got %d bytes: %.40q", len(got), got)
	}
	if got := sh("yes"); !strings.HasPrefix(got, "error: the command was stopped for printing") {
		t.Errorf("got %.100q", got)
	}
}

func TestConfinement(t *testing.T) {
	dir, extra, data := t.TempDir(), t.TempDir(), t.TempDir()
	if err := os.WriteFile(data+"/key", []byte("PRIVATE"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := Config{Writable: []string{extra}, Hidden: []string{data}}
	var temp string
	t.Run("confined", func(t *testing.T) {
		sh := open(t, c, dir)
		temp = sh(`touch here ` + extra + `/f && mkdir $TMPDIR/d && touch $TMPDIR/d/f && chmod 500 $TMPDIR/d && printf $TMPDIR`)
		if got := sh(`ls $TMPDIR`); got != "d\n" {
			t.Errorf("got %q after %q", got, temp)
		}
		for _, text := range []string{"touch ../outside", "cat " + data + "/key"} {
			if got := sh(text); !strings.HasPrefix(got, "error: exit status 1") {
				t.Errorf("%s: %s", text, got)
			}
		}
	})
	if _, err := os.Stat(temp); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary folder is left: %v", err)
	}
	if _, err := start(c, filepath.Dir(data)); err == nil || !strings.Contains(err.Error(), "`sandbox: none`") {
		t.Errorf("with the data folder inside: %v", err)
	}
	c.NoSandbox = true
	if got := open(t, c, dir)("touch ../outside && cat " + data + "/key"); got != "PRIVATE" {
		t.Error(got)
	}
}

// Package process tests children that ignore SIGTERM, which take seconds to end.
func TestNothingOutlivesACall(t *testing.T) {
	dir := t.TempDir()
	if got := open(t, Config{}, dir)(startChild + "echo so far"); got != "so far\n" {
		t.Errorf("got %q", got)
	}
	awaitEnd(t, awaitChild(t, dir))
}

func TestNothingOutlivesATimeout(t *testing.T) {
	// A busy machine may use up a timeout just to start the child, and then gets a longer one.
	for timeout := 100 * time.Millisecond; timeout < 20*time.Second; timeout *= 2 {
		dir := t.TempDir()
		got := open(t, Config{Timeout: timeout}, dir)(startChild + "echo so far; wait")
		printed, timedOut := strings.CutPrefix(got, fmt.Sprintf("error: the command timed out after %s and was stopped: do less in one call", timeout))
		if !timedOut {
			t.Fatalf("got %q", got)
		}
		if strings.HasPrefix(printed, "\nso far") {
			awaitEnd(t, awaitChild(t, dir))
			return
		}
	}
	t.Error("what the command printed before its timeout is lost")
}

func TestNothingOutlivesTheExecutor(t *testing.T) {
	optional.Need(t, "Landlock", sandbox.Check())
	dir := t.TempDir()
	self, _ := os.Executable()
	executor := exec.Command(self)
	executor.Env = append(os.Environ(), "SHELL_TEST_DIR="+dir, "TMPDIR="+t.TempDir())
	if err := executor.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = executor.Process.Kill(), executor.Wait() }()
	pid := awaitChild(t, dir)
	_ = executor.Process.Kill()
	awaitEnd(t, pid)
}

func TestARefusedCommandRunsNoPartOfItself(t *testing.T) {
	sh := open(t, Config{Deny: []string{"date"}}, t.TempDir())
	if got := sh("touch ran; date") + sh("ls"); got != "error: nothing was run: date is not allowed in this role: do without it(no output)" {
		t.Error(got)
	}
}

func TestBadConfigs(t *testing.T) {
	dir := t.TempDir()
	for want, c := range map[string]Config{
		"timeout":         {Timeout: -1},
		"only names":      {Env: []string{"A=b"}},
		`"git push"`:      {Deny: []string{"git push"}},
		"create it":       {Writable: []string{dir + "/missing"}},
		"`sandbox: none`": {Writable: []string{dir}, Hidden: []string{dir + "/data"}},
	} {
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheModelIsToldThatTMPDIRDoesNotLast(t *testing.T) {
	for _, c := range []Config{{}, {NoSandbox: true}} {
		if text := (&tool{Config: c}).describe(); !strings.Contains(text, "$TMPDIR is emptied whenever your work waits") {
			t.Errorf("got %q", text)
		}
	}
}
