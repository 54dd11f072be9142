package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"example.com/rostrum/internal/testing/e2e/rig"
)

// terminal is the person's side of a command that runs on a pseudo-terminal.
type terminal struct {
	*rig.Process
	t        *testing.T
	rig      *rig.Rig
	keyboard *os.File

	mu     sync.Mutex
	screen string
	seen   int // how much of the screen expect has passed
}

func onTerminal(t *testing.T, r *rig.Rig, args ...string) *terminal {
	t.Helper()
	ours, theirs, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	term := &terminal{Process: r.Command("orchestrator", args...), t: t, rig: r, keyboard: ours}
	t.Cleanup(func() {
		_ = ours.Close()
		if t.Failed() {
			t.Logf("the screen: %q", term.text())
		}
	})
	term.Cmd.Stdin, term.Cmd.Stdout, term.Cmd.Stderr = theirs, theirs, theirs
	term.Cmd.SysProcAttr.Setctty = true
	term.Start()
	go func() {
		for buf := make([]byte, 4096); ; {
			n, err := ours.Read(buf)
			term.mu.Lock()
			term.screen += string(buf[:n])
			term.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return term
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen
}

// expect waits for text to appear after what was last expected, and then types keys.
func (term *terminal) expect(text, keys string) {
	term.t.Helper()
	term.rig.Until("the screen to show "+text, func() bool {
		i := strings.Index(term.text()[term.seen:], text)
		if i >= 0 {
			term.seen += i + len(text)
		}
		return i >= 0
	})
	if keys == "" {
		return
	}
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func TestQuestionsAreAskedAtADumbTerminal(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Env["TERM"] = "dumb"
	term := onTerminal(t, r, "run", r.Write("plan.yaml", questionThenApproval))
	term.expect("count asks: How many?", "")
	term.expect("> ", "several\n")
	term.expect("> ", "41\n")
	term.expect("confirm asks: Ship 41?", "")
	term.expect("Approve? [y/n] ", "y\n")
	term.expect("\n42\r\n", "")
	term.Exits(0)
	if strings.Contains(term.text(), "\x1b") {
		t.Error("a dumb terminal was sent an escape sequence")
	}
}

func TestDumbTerminalGivesWayToAnAnswerFromElsewhereAndToCtrlC(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	term := onTerminal(t, r, "run", r.Write("plan.yaml", questionThenApproval))
	term.expect("> ", "")
	r.Do(0, "answer", r.AwaitQuestion("@latest").ID, "1")
	term.expect("no longer needed", "")
	term.expect("Approve? [y/n] ", "\x03")
	term.expect("orchestrator resume", "")
	term.Exits(130)
}

func TestADumbTerminalTakesARepeatedReplyOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Env["TERM"] = "dumb"
	term := onTerminal(t, r, "run", r.Write("plan.yaml", `
steps:
  - {id: a, role: echo, reviews: [{id: ok, ask: Stage?}]}
  - {id: b, role: echo, needs: a, max_reworks: 0, reviews: [{id: ok, ask: Ship?}]}`))
	term.expect("Approve? [y/n] ", "y\ny\n")
	term.expect("Ship?", "")
	term.expect("Approve? [y/n] ", "n\n\nnot on a Friday\n")
	term.Exits(1)
	r.Do(0, "ledger", "@latest", "--json").Shows("not on a Friday")
}

func TestStepsCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	failed := r.Do(1, "run", r.Write("plan.yaml", `
steps:
  - id: noisy
    run: printf 'be\033]0;title\007fore\033[2J af\010ter\n' >&2; exit 1
`)).Says("before after")
	logs := onTerminal(t, r, "logs", "@latest", "noisy")
	logs.expect("before after", "")
	logs.Exits(0)
	status := r.Do(0, "status", "@latest")
	for _, text := range []string{failed.Stderr(), logs.text(), status.Stdout(), status.Stderr(), r.Do(0, "ledger", "@latest").Stdout()} {
		if strings.ContainsAny(text, "\x1b\a\b") {
			t.Errorf("control characters in %q", text)
		}
	}
	r.Do(0, "logs", "@latest", "noisy").Prints("be\x1b]0;title\afore\x1b[2J af\bter\n") // a pipe gets the bytes
}
