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
	"example.com/rostrum/internal/testing/expect"
)

// screen is the person's side of a command that runs on an emulated terminal of 80 by 24.
type screen struct {
	*rig.Process
	t        *testing.T
	rig      *rig.Rig
	keyboard *os.File
	modes    *term.State

	mu       sync.Mutex
	emulator *vt.Emulator
	received strings.Builder
	seen     int // how much of what was received expect has passed
}

// onScreen is onTerminal, for a terminal that can show the live view.
func onScreen(t *testing.T, r *rig.Rig, keys bool, args ...string) *screen {
	t.Helper()
	r.Env["TERM"] = "xterm-256color"
	return onTerminal(t, r, keys, args...)
}

// onTerminal starts a command on a terminal of the kind that r's TERM names. With keys, that is its input too.
func onTerminal(t *testing.T, r *rig.Rig, keys bool, args ...string) *screen {
	t.Helper()
	ours, theirs, err := pty.Open()
	expect.NoError(t, err)
	expect.NoError(t, pty.Setsize(ours, &pty.Winsize{Cols: 80, Rows: 24}))
	s := &screen{Process: r.Command("orchestrator", args...), t: t, rig: r, keyboard: ours, emulator: vt.NewEmulator(80, 24)}
	t.Cleanup(func() {
		_, _ = ours.Close(), theirs.Close()
		if t.Failed() {
			t.Logf("the screen:\n%s", s.text())
		}
	})
	s.modes, _ = term.GetState(int(ours.Fd()))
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

// raw is every byte that the terminal was sent.
func (s *screen) raw() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.received.String()
}

// expect waits for text to be sent after what was last expected.
func (s *screen) expect(text string) *screen {
	s.t.Helper()
	s.rig.Until("the terminal to be sent "+text, func() bool { return strings.Contains(s.raw()[s.seen:], text) })
	s.seen += strings.Index(s.raw()[s.seen:], text) + len(text)
	return s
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
	_, err := s.keyboard.WriteString(keys)
	expect.NoError(s.t, err)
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
	r := parallelRig(t)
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
	r := parallelRig(t)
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
	if found := regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9;]*m|title`).FindString(s.raw()); found != "" {
		t.Errorf("the terminal was sent %q", found)
	}
}

func TestViewGivesWayToAnAnswerFromElsewhereAndToCtrlC(t *testing.T) {
	r := parallelRig(t)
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
	r := parallelRig(t)
	r.Serve()
	id := r.Submit(questionThenApproval)
	s := onScreen(t, r, false, "watch", id).shows("orchestrator answer " + r.AwaitQuestion(id).ID + " VALUE")
	s.Signal(syscall.SIGINT)
	s.leaves(130, "count waiting", "The run goes on")
}

func TestAChoiceIsTypedAsItIsOffered(t *testing.T) {
	r := parallelRig(t)
	s := onScreen(t, r, true, "run", r.Write("plan.yaml", `
steps:
  - {id: here, ask: "Where from?", output: {enum: [eu, us]}}
  - {id: there, needs: here, ask: "Where to?", output: {enum: [eu, us]}}
output: ${{ steps.here.output }} to ${{ steps.there.output }}`))
	s.shows("here asks", "One of: eu, us").press("eu\r")
	s.shows("there asks")
	id := r.AwaitQuestion("@latest").ID
	r.Do(0, "__complete", "answer", id, "u").Shows("us")
	r.Do(2, "answer", id, "asia")
	r.Do(0, "answer", id, "us")
	s.leaves(0, "eu to us")
}

func TestQuestionsAreAskedAtADumbTerminal(t *testing.T) {
	r := parallelRig(t)
	r.Env["TERM"] = "dumb"
	s := onTerminal(t, r, true, "run", r.Write("plan.yaml", questionThenApproval))
	s.expect("count asks: How many?")
	s.expect("> ").press("several\n")
	s.expect("> ").press("41\n")
	s.expect("confirm asks: Ship 41?")
	s.expect("Approve? [y/n] ").press("y\n")
	s.expect("\n42\r\n")
	s.Exits(0)
	if strings.Contains(s.raw(), "\x1b") {
		t.Error("a dumb terminal was sent an escape sequence")
	}
}

func TestDumbTerminalGivesWayToAnAnswerFromElsewhereAndToCtrlC(t *testing.T) {
	r := parallelRig(t)
	s := onTerminal(t, r, true, "run", r.Write("plan.yaml", questionThenApproval))
	s.expect("> ")
	r.Do(0, "answer", r.AwaitQuestion("@latest").ID, "1")
	s.expect("no longer needed")
	s.expect("Approve? [y/n] ").press("\x03")
	s.expect("orchestrator resume")
	s.Exits(130)
}

func TestADumbTerminalTakesARepeatedReplyOnce(t *testing.T) {
	r := parallelRig(t)
	r.Env["TERM"] = "dumb"
	s := onTerminal(t, r, true, "run", r.Write("plan.yaml", `
steps:
  - {id: a, role: echo, reviews: [{id: ok, ask: Stage?}]}
  - {id: b, role: echo, needs: a, max_reworks: 0, reviews: [{id: ok, ask: Ship?}]}`))
	s.expect("Approve? [y/n] ").press("y\ny\n")
	s.expect("Ship?")
	s.expect("Approve? [y/n] ").press("n\n\nnot on a Friday\n")
	s.Exits(1)
	r.Do(0, "ledger", "@latest", "--json").Shows("not on a Friday")
}

func TestStepsCannotSteerTheTerminal(t *testing.T) {
	r := parallelRig(t)
	failed := r.Do(1, "run", r.Write("plan.yaml", `
steps:
  - id: noisy
    run: printf 'be\033]0;title\007fore\033[2J af\010ter\n' >&2; exit 1
`)).Says("before after")
	logs := onTerminal(t, r, true, "logs", "@latest", "noisy")
	logs.expect("before after")
	logs.Exits(0)
	status := r.Do(0, "status", "@latest")
	for _, text := range []string{failed.Stderr(), logs.raw(), status.Stdout(), status.Stderr(), r.Do(0, "ledger", "@latest").Stdout()} {
		if strings.ContainsAny(text, "\x1b\a\b") {
			t.Errorf("control characters in %q", text)
		}
	}
	r.Do(0, "logs", "@latest", "noisy").Prints("be\x1b]0;title\afore\x1b[2J af\bter\n") // a pipe gets the bytes
}

func TestServeShowsItsLinkToAPersonAndToNoLog(t *testing.T) {
	t.Parallel()
	const link, hint = "/#code=", "`orchestrator web` prints a link"
	r := rig.New(t)
	server := r.Serve("--log-level", "debug").Await(hint)
	if logged := server.Signal(syscall.SIGTERM).Exits(0).Stdout() + server.Stderr(); strings.Contains(logged, link) {
		t.Errorf("the log holds a link:\n%s", logged)
	}

	serve := []string{"serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0"}
	onScreen(t, r, true, append(serve, "--log-level", "error")...).shows(link).Signal(syscall.SIGTERM).Exits(0)

	s := onScreen(t, r, true, append(serve, "--log-format", "json")...).shows("orchestrator web")
	if strings.Contains(strings.ReplaceAll(s.text(), "\n", ""), link) {
		t.Error("a JSON log on a terminal holds a link")
	}
}
