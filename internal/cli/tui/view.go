// Package tui follows a run on the terminal, in a live view or else a line an event,
// and puts its questions to the person there.
//
// It styles text with x/ansi, not lipgloss, whose initialisation runs `tmux info`
// and so would hold up every command of a program that imports it.
package tui

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// view is the live view of one run, on standard error.
type view struct {
	poller poller
	// model outlasts each call of draw, which ends when the orchestrator changes.
	model model
	paint palette
	// suspendsLate says that Ctrl-Z doesn't stop the process at once.
	suspendsLate bool

	mu      sync.Mutex
	program *tea.Program // nil while nothing is drawn
	ended   chan struct{}
	broken  bool // the terminal refused a program
	spaced  bool // an empty line stands above the view
	last    *snapshot
}

// newView returns nil unless standard error is a terminal that can move its cursor.
func newView(run string) *view {
	if kind := os.Getenv("TERM"); kind == "" || kind == "dumb" || !show.IsTerminal(os.Stderr) {
		return nil
	}
	return &view{poller: poller{run: run, changed: make(chan struct{}, 1), failures: map[string]failure{}}, paint: os.Getenv("NO_COLOR") == ""}
}

// drawing reports whether the view has the terminal. A process in the background doesn't.
func (v *view) drawing() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.broken && foreground(os.Stderr)
}

// Write prints whole lines above the view, where they stay.
func (v *view) Write(lines []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program == nil || v.broken || len(lines) == 0 {
		return os.Stderr.Write(lines)
	}
	v.program.Send(tea.Println(string(lines[:len(lines)-1]))())
	return len(lines), nil
}

// leave prints the frame that stays on the screen: the steps of run or, if that
// is nil, the view as it last was.
func (v *view) leave(run *runs.Run) {
	if !v.drawing() || run == nil && v.last == nil {
		return
	}
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	f := frame{snapshot: v.last, paint: v.paint, width: width, now: time.Now()}
	var lines []string
	if run == nil {
		lines = append(f.header(), "")
	} else {
		f.snapshot = v.poller.snapshot(run, nil)
	}
	const reserved = 8 // rows for what the command prints next
	fmt.Fprintln(os.Stderr, f.join(append(lines, f.table(max(height-reserved, 6))...)))
}

// draw runs a bubbletea program, and starts a new one whenever the process's access to the terminal changes.
// When ctx ends it erases the view and restores the terminal at once, since a second interrupt kills the process.
func (v *view) draw(ctx context.Context, c *client.Client, snapshots <-chan *snapshot) {
	signals := make(chan os.Signal, 1)
	m := &v.model
	m.paint, m.signals, m.prompt.send = v.paint, signals, func(r reply) error { return r.send(ctx, c) }
	defer v.erase()
	for current := noAccess; ; {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			v.erase()
			current = noAccess
			if signal == syscall.SIGTSTP && v.suspendsLate {
				raiseSuspension(ctx)
				continue
			}
			raise(signal)
			if signal == os.Interrupt {
				return
			}
		case v.last = <-snapshots:
			if now := currentAccess(len(v.last.questions) > 0); now != current {
				v.erase()
				current = now
				if current != noAccess {
					m.snapshot, m.keys = v.last, current == screenAndKeys
					v.launch(m)
				}
			}
			if v.program != nil {
				v.program.Send(v.last)
			}
		}
	}
}

func (v *view) launch(m *model) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.broken {
		return
	}
	// tmux adds to its history whatever is erased from the top row, where a cleared screen leaves the cursor.
	if !v.spaced {
		fmt.Fprintln(os.Stderr)
		v.spaced = true
	}
	// Naming a colour profile saves detecting one. The palette already honours NO_COLOR.
	options := []tea.ProgramOption{tea.WithOutput(os.Stderr), tea.WithoutSignalHandler(), tea.WithFPS(30), tea.WithColorProfile(colorprofile.ANSI)}
	if !m.keys {
		options = append(options, tea.WithInput(nil))
	}
	program, ended := tea.NewProgram(m, options...), make(chan struct{})
	v.program, v.ended = program, ended
	go func() {
		_, err := program.Run()
		close(ended)
		if err != nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.broken = true
		}
	}()
}

func (v *view) erase() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program != nil {
		v.program.Send(eraseMsg{})
		<-v.ended
		v.program = nil
	}
}

// eraseMsg takes the view off the screen, and ends the program.
type eraseMsg struct{}

type tickMsg struct{}

// redrawMsg comes when a question that was held back may be shown.
type redrawMsg struct{}

// readyMsg comes once the keys that were typed ahead have been read and dropped:
// they must not answer a question that nobody has seen.
type readyMsg struct{}

// model outlasts the programs that draw it, so a half-typed answer survives Ctrl-Z.
type model struct {
	snapshot      *snapshot
	prompt        prompt
	paint         palette
	width, height int
	keys          bool
	ready, erased bool
	signals       chan<- os.Signal
}

func tick() tea.Cmd { return tea.Tick(time.Second/2, func(time.Time) tea.Msg { return tickMsg{} }) }

func (m *model) Init() tea.Cmd {
	m.ready, m.erased, m.prompt.sending = false, false, false
	return tea.Tick(100*time.Millisecond, func(time.Time) tea.Msg { return readyMsg{} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case readyMsg:
		m.ready = true
		m.prompt.setOpen(m.snapshot.questions)
		m.prompt.unlisted = m.snapshot.unlistedQuestions()
		return m, tick()
	case tickMsg:
		return m, tick()
	case redrawMsg:
		return m, nil
	case eraseMsg:
		m.erased = true
		return m, tea.Quit
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case *snapshot:
		m.snapshot = msg
		if m.ready {
			m.prompt.setOpen(msg.questions)
			m.prompt.unlisted = msg.unlistedQuestions()
		}
	case replied:
		m.prompt.finishReply(msg)
	case tea.PasteMsg:
		m.prompt.insert(msg.Content)
	case tea.KeyPressMsg:
		if signal, ok := keySignals[msg.String()]; ok {
			trySend(m.signals, signal)
		} else {
			cmd = m.prompt.press(msg)
		}
	}
	if wait := m.prompt.ignoringFor(); wait > 0 {
		cmd = tea.Batch(cmd, tea.Tick(wait, func(time.Time) tea.Msg { return redrawMsg{} }))
	}
	return m, cmd
}

func (m *model) View() tea.View {
	if m.erased || m.width == 0 {
		return tea.NewView("")
	}
	// Writing in the last column wraps some terminals. One row is the cursor's, and the
	// top one is left alone, because tmux adds to its history whatever is erased from there.
	f := frame{snapshot: m.snapshot, paint: m.paint, width: max(1, m.width-1), now: time.Now()}
	height := max(1, m.height-2)
	lines := append(f.header(), "")
	panel, column := m.prompt.panel(f, height-len(lines)-min(len(f.rows)+1, height/4), m.keys)
	lines = append(append(lines, f.table(height-len(lines)-len(panel))...), panel...)
	lines = lines[max(0, len(lines)-height):]
	view := tea.NewView(f.join(lines))
	view.DisableBracketedPasteMode = !m.keys
	// The cursor is never hidden, so that even a killed process leaves one.
	view.Cursor = tea.NewCursor(column, len(lines)-1)
	if column == 0 {
		view.Content += "\n"
		view.Cursor.Y++
	}
	return view
}

// access is how much of the terminal the view may use.
type access int

const (
	noAccess access = iota
	screenOnly
	screenAndKeys
)

func currentAccess(asking bool) access {
	switch {
	case !foreground(os.Stderr):
		return noAccess
	// A pager further down the pipe wants the keys too, so there they are taken only for a question.
	case canAsk() && (asking || !isPipe(os.Stdout)):
		return screenAndKeys
	}
	return screenOnly
}

// canAsk reports whether a person can be asked here. A process that reads the
// terminal from the background is stopped.
func canAsk() bool {
	return show.IsTerminal(os.Stdin) && show.IsTerminal(os.Stderr) && foreground(os.Stdin)
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

// foreground is also true of a terminal that doesn't control this process.
func foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err != nil || group == syscall.Getpgrp()
}

// keySignals are what the terminal would send, were it not in raw mode.
var keySignals = map[string]os.Signal{"ctrl+c": os.Interrupt, "ctrl+z": syscall.SIGTSTP, `ctrl+\`: syscall.SIGQUIT}

// raise signals the whole job, as the terminal does, so that a script around the command stops too.
func raise(signal os.Signal) {
	target := os.Getpid()
	if _, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP); err == nil {
		target = -syscall.Getpgrp()
	}
	_ = syscall.Kill(target, signal.(syscall.Signal))
}
