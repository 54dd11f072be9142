// Package tui draws a run on the terminal as it goes, and puts its questions to
// the person there.
//
// It styles text with x/ansi, not lipgloss, whose initialisation runs `tmux info`
// and so would hold up every command of a program that imports it.
package tui

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"example.com/rostrum/client"
	"example.com/rostrum/runs"
)

// View is the live view of one run, on standard error.
type View struct {
	poller poller
	paint  palette

	mu      sync.Mutex
	program *tea.Program // nil while nothing is drawn
	ended   chan struct{}
	broken  bool // the terminal refused a program
	spaced  bool // an empty line stands above the view
	last    *snapshot
}

// New returns nil unless standard error is a terminal that can move its cursor.
func New(run string) *View {
	if kind := os.Getenv("TERM"); kind == "" || kind == "dumb" || !isTerminal(os.Stderr) {
		return nil
	}
	return &View{poller: poller{run: run, changed: make(chan struct{}, 1), failures: map[string]failure{}}, paint: os.Getenv("NO_COLOR") == ""}
}

// Drawing reports whether the view has the terminal. A process in the background doesn't.
func (v *View) Drawing() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.broken && foreground(os.Stderr)
}

// Write prints whole lines above the view, where they stay.
func (v *View) Write(lines []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program == nil || v.broken || len(lines) == 0 {
		return os.Stderr.Write(lines)
	}
	v.program.Send(tea.Println(string(lines[:len(lines)-1]))())
	return len(lines), nil
}

// Start draws until ctx ends or stop is called. Either erases the view and
// restores the terminal at once, since a second interrupt kills the process.
func (v *View) Start(ctx context.Context, c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	snapshots := make(chan *snapshot)
	running.Go(func() { v.poller.poll(ctx, c, snapshots) })
	running.Go(func() { v.draw(ctx, c, snapshots) })
	return func() { cancel(); running.Wait() }
}

// Leave prints the frame that stays on the screen: the steps of run or, if that
// is nil, the view as it last was.
func (v *View) Leave(run *runs.Run) {
	if !v.Drawing() || run == nil && v.last == nil {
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
func (v *View) draw(ctx context.Context, c *client.Client, snapshots <-chan *snapshot) {
	signals := make(chan os.Signal, 1)
	m := &model{paint: v.paint, signals: signals, prompt: prompt{send: func(r reply) error { return r.send(ctx, c) }}}
	defer v.erase()
	for current := noAccess; ; {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			v.erase()
			current = noAccess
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

func (v *View) launch(m *model) {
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

func (v *View) erase() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program != nil {
		v.program.Send(eraseMsg{})
		<-v.ended
		v.program = nil
	}
}
