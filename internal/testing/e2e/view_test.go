package e2e

import (
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"example.com/rostrum/internal/testing/e2e/rig"
)

// screen is a command on an emulated terminal of 80 by 24.
type screen struct {
	*rig.Process
	t        *testing.T
	rig      *rig.Rig
	keyboard *os.File
	modes    *term.State

	mu       sync.Mutex
	emulator *vt.Emulator
	received strings.Builder
}

func onScreen(t *testing.T, r *rig.Rig, keys bool, args ...string) *screen {
	t.Helper()
	ours, theirs, err := pty.Open()
	if err == nil {
		err = pty.Setsize(ours, &pty.Winsize{Cols: 80, Rows: 24})
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &screen{Process: r.Command("orchestrator", args...), t: t, rig: r, keyboard: ours, emulator: vt.NewEmulator(80, 24)}
	t.Cleanup(func() {
		_, _ = ours.Close(), theirs.Close()
		if t.Failed() {
			t.Logf("the screen:\n%s", s.text())
		}
	})
	s.modes, _ = term.GetState(int(ours.Fd()))
	s.Cmd.Env = append(s.Cmd.Env, "TERM=xterm-256color")
	s.Cmd.Stdout, s.Cmd.Stderr = theirs, theirs
	if keys {
		s.Cmd.Stdin = theirs
	}
	s.Cmd.SysProcAttr.Setctty, s.Cmd.SysProcAttr.Ctty = true, 2
	s.Start()
	go func() { _, _ = io.Copy(ours, s.emulator) }() // its replies to queries
	go func() { _, _ = io.Copy(s, ours) }()
	return s
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received.Write(data)
	return s.emulator.Write(data)
}

// text has single spaces between its words.
func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return regexp.MustCompile(` +`).ReplaceAllString(s.emulator.String(), " ")
}

func (s *screen) shows(parts ...string) *screen {
	s.t.Helper()
	for _, part := range parts {
		s.rig.Until("the screen to show "+part, func() bool { return strings.Contains(s.text(), part) })
	}
	return s
}

func (s *screen) press(keys string) {
	s.t.Helper()
	if _, err := s.keyboard.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

// leaves waits for the exit, and insists on one table and on a terminal as it was found.
func (s *screen) leaves(status int, parts ...string) {
	s.t.Helper()
	s.Exits(status)
	if n := strings.Count(s.shows(parts...).text(), "STEP STATUS"); n != 1 {
		s.t.Errorf("%d tables are left on the screen", n)
	}
	if now, err := term.GetState(int(s.keyboard.Fd())); err != nil || !reflect.DeepEqual(now, s.modes) {
		s.t.Errorf("the terminal's modes were %v, and are %v (%v)", s.modes, now, err)
	}
}

func TestViewAsksInPlace(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := onScreen(t, r, true, "run", r.Write("plan.yaml", questionThenApproval))
	s.shows("needs you: How many?", "confirm pending needs count", "count asks: How many?").press("several\r")
	if top, _, _ := strings.Cut(s.text(), "\n"); strings.TrimSpace(top) != "" {
		t.Errorf("the top row, which tmux would copy to its history, has %q", top)
	}
	s.shows("doesn't fit").press("\x1541x\x7f\r")
	s.shows("confirm asks: Ship 41?", "Approve? [y/n]").press("y\r")
	s.leaves(0, "count succeeded", "confirm succeeded", "\n42")
}

func TestViewShowsAChildsCandidateAndTakesARejection(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Env["NO_COLOR"] = "1"
	s := onScreen(t, r, true, "run", r.Write("plan.yaml", `
steps:
  - id: outer
    plan:
      steps:
        - id: write
          run: grep -q shorter && echo second draft || printf 'first\033]0;title\007\033[2J draft'
          acceptance: [It is short]
          reviews: [{id: editor, ask: "Good enough?"}]
`))
	s.shows("needs you: Good enough?", "- It is short", "│ first draft", "Approve? [y/n]").press("n\r")
	s.shows("Why not?").press("shorter\r")
	s.shows("│ second draft", "Approve? [y/n]").press("y\r")
	s.leaves(0, "outer succeeded")
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9;]*m|title`).FindString(s.received.String()); found != "" {
		t.Errorf("the terminal was sent %q", found)
	}
}

func TestViewGivesWayToAnAnswerFromElsewhereAndToCtrlC(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := onScreen(t, r, true, "run", r.Write("plan.yaml", questionThenApproval)).shows("count asks")
	r.Do(0, "answer", r.AwaitQuestion("@latest").ID, "1")
	s.shows("no longer needed", "Approve? [y/n]").press("\x03")
	s.leaves(130, "orchestrator resume")
	r.Do(0, "status", "@latest").Shows("is paused")

	s = onScreen(t, r, true, "resume", "@latest").shows("Approve? [y/n]")
	s.Signal(syscall.SIGTERM)
	s.leaves(130, "orchestrator resume")
}

func TestViewWithoutAKeyboardNamesTheCommand(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	id := r.Submit(questionThenApproval)
	s := onScreen(t, r, false, "watch", id).shows("orchestrator answer " + r.AwaitQuestion(id).ID + " VALUE")
	s.Signal(syscall.SIGINT)
	s.leaves(130, "count waiting", "The run goes on")
}
