package shell

import (
	"cmp"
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
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/internal/testing/proctest"
)

// startChild starts a child in the background, and goes on once that has written its id.
const startChild = `sh -c 'echo $$ >pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done; `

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
	if kit, err := start(Config{Timeout: time.Hour}, dir); err == nil {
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
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	kit, err := start(c, dir)
	expect.NoError(t, err)
	t.Cleanup(kit.Close)
	return func(text string) string {
		out, err := kit.Tools[0].Run(t.Context(), command(text))
		if err != nil {
			return "error: " + err.Error()
		}
		return out
	}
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
		expect.Equal(t, sh(text), want)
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
	expect.NoError(t, os.WriteFile(data+"/key", []byte("PRIVATE"), 0o600))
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
	_, err := start(c, filepath.Dir(data)) // with the data folder inside
	expect.Error(t, err, "`sandbox: none`")
	c.NoSandbox = true
	expect.Equal(t, open(t, c, dir)("touch ../outside && cat "+data+"/key"), "PRIVATE")
}

// Package process tests children that ignore SIGTERM, which take seconds to end.
func TestNothingOutlivesACall(t *testing.T) {
	dir := t.TempDir()
	expect.Equal(t, open(t, Config{}, dir)(startChild+"echo so far"), "so far\n")
	proctest.AwaitEnd(t, proctest.AwaitID(t, dir+"/pid"))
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
			proctest.AwaitEnd(t, proctest.AwaitID(t, dir+"/pid"))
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
	expect.NoError(t, executor.Start())
	defer func() { _, _ = executor.Process.Kill(), executor.Wait() }()
	pid := proctest.AwaitID(t, dir+"/pid")
	_ = executor.Process.Kill()
	proctest.AwaitEnd(t, pid)
}

func TestARefusedCommandRunsNoPartOfItself(t *testing.T) {
	sh := open(t, Config{Deny: []string{"date"}}, t.TempDir())
	expect.Equal(t, sh("touch ran; date")+sh("ls"), "error: nothing was run: date is not allowed in this role: do without it(no output)")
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
		_, err := New(c)
		expect.Error(t, err, want)
	}
}

func TestTheModelIsToldThatTMPDIRDoesNotLast(t *testing.T) {
	for _, c := range []Config{{}, {NoSandbox: true}} {
		expect.Has(t, (&tool{Config: c}).describe(), "$TMPDIR is emptied whenever your work waits")
	}
}
